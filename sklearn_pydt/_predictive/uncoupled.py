"""The probability of the boxes that Sigma does not couple, as in very wide tables.

It is a product over the coordinates, so it needs no particles. A batch of rows has few distinct
intervals, which are weighed under every component once.
"""

import math

import numpy as np

from .._columns.kind import Boxes
from .._jit import Array, kernel
from .._normal import interval_mass
from .descent import Terms

TABLE_CELLS = 2**18  # intervals times components at a time, which stay in the cache


def log_uncoupled(terms: Terms, boxes: Boxes) -> Array:
    """Return (rows, components) log probabilities, or no rows if there is no such box."""
    first = boxes.lower.shape[1] - len(terms.rest)
    own = Boxes(boxes.lower[:, first:], boxes.upper[:, first:])
    row, column = np.nonzero(own.is_latent() & ~own.is_unbounded())
    if not len(row):
        return np.empty((0, 0))
    cells = np.c_[first + column, own.lower[row, column], own.upper[row, column]]
    _, example, interval = np.unique(cells.view("V24"), return_index=True, return_inverse=True)
    holds = np.zeros((len(own.lower), len(example)))
    holds[row, interval.ravel()] = 1.0

    total = np.empty((len(holds), len(terms.components)))
    stride = max(1, TABLE_CELLS // len(example))
    for start in range(0, total.shape[1], stride):
        masses = np.empty((min(stride, total.shape[1] - start), len(example)))
        _weigh_intervals(terms, cells[example], start, masses)
        total[:, start : start + stride] = holds @ np.log(masses).T
    return total


@kernel
def _weigh_intervals(terms: Terms, intervals: Array, start: int, masses: Array) -> None:
    """Write the probability of each (coordinate, lower, upper) under some components."""
    location, first = terms.location, terms.location.shape[1] - len(terms.rest)
    for k in range(len(masses)):
        component = terms.components[start + k]
        node, above = component.node, terms.branches[component.node].parent
        root = math.sqrt(component.precision)
        for i in range(len(intervals)):
            j = int(intervals[i, 0])
            centre = location[node, j] + component.fraction * (
                location[above, j] - location[node, j]
            )
            scale = root * terms.rest[j - first]
            low, high = (intervals[i, 1] - centre) * scale, (intervals[i, 2] - centre) * scale
            masses[k, i] = interval_mass(low, high)[0]
