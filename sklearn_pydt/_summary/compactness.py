"""Evidence for groups that overlap, or have too few rows, to show a valley.

A cut must then beat one Gaussian, as Gaussians of one free shape on its clusters. This is asked
only of a table without any valley, because it would cut up every curved group.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._jit import Array
from .._tree.arrays import cut_linkage
from .valleys import FEWEST_ROWS

ROWS_A_COORDINATE = 10  # the fewest with which a free shape does not fit any cut by chance


def compactness(views: Sequence[Array], pairs: Array, unit: Array) -> list[float]:
    """Return the evidence for the splits from the root down, for as long as it is positive.

    `views` holds some rows' coordinates in a few draws, and `unit` their leaves in the hierarchy.
    A row's log likelihood ratio has a deviation of about 1, which puts the evidence on a z's scale.
    """
    n_rows, n_coordinates = views[0].shape
    found: list[float] = []
    if n_rows < ROWS_A_COORDINATE * n_coordinates:
        return found
    before = np.mean([log_likelihood(points, np.zeros_like(unit)) for points in views])
    for n_clusters in range(2, len(pairs) + 2):
        labels = np.unique(cut_linkage(pairs, n_clusters)[unit], return_inverse=True)[1]
        after = np.mean([log_likelihood(points, labels) for points in views])
        if after <= before or np.bincount(labels).min() < FEWEST_ROWS:
            break
        found.append(float(after - before) * math.sqrt(n_rows))
        before = after
    return found


def log_likelihood(points: Array, labels: Array) -> float:
    """Return, by row and after BIC, that of the labels and of Gaussians with one covariance."""
    (n, n_columns), size = points.shape, np.bincount(labels)
    residuals = points - (np.eye(len(size))[labels].T @ points / size[:, None])[labels]
    scatter = residuals.T @ residuals + 1e-12 * np.eye(n_columns)
    penalty = 0.5 * len(size) * (n_columns + 1) * math.log(n)
    return float(-0.5 * np.linalg.slogdet(scatter)[1] + (size @ np.log(size / n) - penalty) / n)
