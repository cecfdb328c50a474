"""How far apart rows are, according to random walks among their neighbours.

A clade is a compact lump, so each tree breaks a long or curved group into pieces, and every tree
at other places. A walk crosses those breaks, and seldom a real gap.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from .._columns.repeats import Groups
from .._jit import Array

N_STEPS = 32
N_STRETCHES = 200
STRIDE = 1 / 3  # the mean rank of the neighbour stepped to, over the root of the number of rows
LONGEST_STEP = 5  # in strides
DIRECT_SHARE = 0.3  # orders the rows whose walks end alike, or never meet


def walked(squared: Array, equal: Groups) -> Array:
    """Return condensed squared distances that follow the shape of the rows, from direct ones.

    The rows must be in their order along a tree. Equal rows walk as one, and stay at distance 0.
    """
    ends = _destinations(squareform(squared)[np.ix_(equal.first, equal.first)])[equal.group]
    return pdist(ends, "sqeuclidean") / 2 + DIRECT_SHARE * np.sqrt(squared / squared.mean())


def _destinations(square: Array) -> Array:
    """Return a unit vector for each row, which says where walks from it end.

    The ends are counted by stretches of the tree and not by row, which spares an O(n^3) product.
    """
    n_stretches = min(len(square), N_STRETCHES)
    ends = np.eye(n_stretches)[np.arange(len(square)) * n_stretches // len(square)]
    steps = _step_matrix(square)
    for _ in range(N_STEPS):
        ends = steps @ ends
    return ends / np.linalg.norm(ends, axis=1, keepdims=True)


def _step_matrix(square: Array) -> csr_array:
    """Return the symmetric form of a walk that picks a neighbour by rank, whatever the scale."""
    n = len(square)
    stride = STRIDE * np.sqrt(n)
    n_near = min(n, int(np.ceil(LONGEST_STEP * stride)))
    near = np.argpartition(square, n_near - 1, axis=1)[:, :n_near]
    near = np.take_along_axis(near, np.take_along_axis(square, near, 1).argsort(axis=1), 1)
    weights = np.tile(np.exp(-np.arange(n_near) / stride), n)
    links = csr_array((weights, near.ravel(), np.arange(n + 1) * n_near), shape=(n, n))
    links = links + links.T
    scale = links.sum(axis=1) ** -0.5
    return csr_array(links * scale * scale[:, None])
