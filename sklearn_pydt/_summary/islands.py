"""Groups of rows with empty space all around them.

Ward's method would rather halve a large group than set a small one apart, however far off it lies.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

from .._jit import Array

N_NEIGHBOURS = 5  # an island has more rows than this, so strays never make one
REACH = 2.0
CROSSING = 26.0  # a factor, so that the islands keep their order of nearness


def crossing_costs(islands: Array) -> Array:
    """Return a condensed matrix of what to multiply each pair's squared distance by."""
    return np.where(pdist(islands[:, None], "hamming"), CROSSING, 1.0)


def islands_of(points: Array) -> Array:
    """Label the sets that are joined if each row reaches twice as far as its nearest few lie."""
    square = squareform(pdist(points))
    rank = min(N_NEIGHBOURS, len(points) - 1)
    reach = REACH * np.partition(square, rank, axis=1)[:, [rank]]
    return connected_components(csr_array(square <= reach), directed=False)[1]
