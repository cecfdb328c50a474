"""Groups of rows, and stray rows, with empty space all around them.

Ward's method would rather halve a large group than set a small one apart, however far off it lies.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

from .._columns.repeats import equal_rows
from .._jit import Array

N_NEIGHBOURS = 5  # an island has more rows than this, so strays never make one
REACH = 2.0
CROSSING = 26.0  # a factor, so that the islands keep their order of nearness
STRAY = 5.0  # times the distance within which nine rows in ten have their neighbours


def crossing_costs(islands: Array) -> Array:
    """Return a condensed matrix of what to multiply each pair's squared distance by."""
    return np.where(pdist(islands[:, None], "hamming"), CROSSING, 1.0)


def islands_of(points: Array) -> Array:
    """Label the sets that are joined if each row reaches twice as far as its nearest few lie."""
    square = squareform(pdist(points))
    reach = REACH * _neighbourhood_radii(square)[:, None]
    return connected_components(csr_array(square <= reach), directed=False)[1]


def strays_of(points: Array) -> Array:
    """Mark the rows whose nearest few lie far further off than is usual among distinct rows."""
    square = squareform(pdist(points))
    distinct = equal_rows(points).first
    usual = np.quantile(_neighbourhood_radii(square[np.ix_(distinct, distinct)]), 0.9)
    return _neighbourhood_radii(square) > STRAY * usual


def _neighbourhood_radii(square: Array) -> Array:
    rank = min(N_NEIGHBOURS, len(square) - 1)
    return np.partition(square, rank, axis=1)[:, rank]
