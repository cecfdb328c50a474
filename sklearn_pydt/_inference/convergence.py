"""Read the chains' log joints for signs of trouble."""

import numpy as np

from .._jit import Array


def is_climbing(log_joint: Array, shape: tuple[int, ...]) -> bool:
    return False
