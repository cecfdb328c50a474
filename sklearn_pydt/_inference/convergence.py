"""Read the chains' log joints for clear signs of trouble.

The log joint is a density over trees, so it wanders with the hyperparameters: on ordinary tables,
chains that predict equally well lie up to a nat a row apart. The margins are set beyond that.
"""

import math

import numpy as np

from .._jit import Array


def _margin(shape: tuple[int, ...]) -> float:
    n_rows, n_columns = shape
    return n_rows * (0.3 + 0.02 * n_columns) + 3 * math.sqrt(n_rows * (n_columns + 2))


def are_stuck(log_joints: list[Array], shape: tuple[int, ...]) -> Array:
    """Return which chains spent their second half far below the best one."""
    levels = np.array([trace[len(trace) // 2 :].mean() for trace in log_joints])
    return levels < levels.max() - 4 * _margin(shape)
