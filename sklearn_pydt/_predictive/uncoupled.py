"""The density of the cells that Sigma does not couple, as in very wide tables.

It is a product over the coordinates, so it needs no particles. A batch of rows has few distinct
intervals, which are weighed under every component once.
"""

import math

import numpy as np

from .._columns.cells import Intervals
from .._jit import Array, kernel
from .._normal import interval_mass
from .._sizes import CELLS_A_CALL
from .mixture import Mixture


def log_uncoupled(mixture: Mixture, intervals: Intervals) -> Array:
    """Return the (rows, scales, places) log densities. There must be one shape."""
    (block, rest), places = mixture.covariance, mixture.places
    own = Intervals(*(bound[:, len(block) :] * rest for bound in intervals))
    location, is_exact = mixture.location[:, len(block) :] * rest, ~own.is_latent()
    log_variance = mixture.scales[0][:, None] + places.log_variance
    total = np.zeros((len(is_exact), *log_variance.shape))
    if is_exact.any():
        squared, length = np.empty((2, len(is_exact), len(location)))
        values = np.where(is_exact, own.lower, 0.0)
        _distances(values, 1.0 * is_exact, location, mixture.parent, squared, length)
        node, f = places.node, places.fraction
        above = squared[:, mixture.parent[node]]
        squared = f * above + (1 - f) * (squared[:, node] - f * length[:, node])  # by Stewart
        total -= np.multiply.outer(is_exact.sum(axis=1), log_variance + math.log(2 * math.pi)) / 2
        total += (is_exact @ np.log(rest))[:, None, None]
        total -= squared[:, None] * np.exp(-log_variance) / 2

    row, column = np.nonzero(own.is_latent() & ~own.is_unbounded())
    if not len(row):
        return total
    cells = np.c_[column, own.lower[row, column], own.upper[row, column]]
    _, example, interval = np.unique(cells.view("V24"), return_index=True, return_inverse=True)
    holds = np.zeros((len(own.lower), len(example)))
    holds[row, interval.ravel()] = 1.0
    stride = max(1, CELLS_A_CALL // len(example))
    for scale, root in enumerate(np.exp(-log_variance / 2)):
        for start in range(0, len(root), stride):
            part = slice(start, start + stride)
            ends = places.node[part], mixture.parent[places.node[part]], places.fraction[part]
            masses = np.empty((len(root[part]), len(example)))
            _weigh_intervals(location, ends, root[part], cells[example], masses)
            total[:, scale, part] += holds @ np.log(masses).T
    return total


@kernel
def _distances(
    values: Array, counted: Array, location: Array, parent: Array, squared: Array, length: Array
) -> None:
    """Write each node's squared distance from each row and from its parent, over counted cells."""
    for b in range(len(location)):
        a = parent[b]
        for row in range(len(values)):
            to_row = to_parent = 0.0
            for j in range(values.shape[1]):
                to_row += counted[row, j] * (values[row, j] - location[b, j]) ** 2
                to_parent += counted[row, j] * (location[a, j] - location[b, j]) ** 2
            squared[row, b], length[row, b] = to_row, to_parent


@kernel
def _weigh_intervals(
    location: Array, ends: tuple[Array, Array, Array], root: Array, intervals: Array, masses: Array
) -> None:
    """Write the probability of each (coordinate, lower, upper) at places of some root precision."""
    node, above, fraction = ends
    for k in range(len(masses)):
        for i in range(len(intervals)):
            j = int(intervals[i, 0])
            own = location[node[k], j]
            centre = own + fraction[k] * (location[above[k], j] - own)
            low, high = (intervals[i, 1] - centre) * root[k], (intervals[i, 2] - centre) * root[k]
            masses[k, i] = interval_mass(low, high)[0]
