"""Numbers that clusters keep while their model goes on."""

import numpy as np
from scipy.sparse import coo_array

from .._jit import Array


def lasting_numbers(clusters: Array, earlier: Array, weights: Array, n_used: int) -> Array:
    """Return a number for each cluster, given the earlier labels of the first rows.

    An earlier cluster's heir is the one that holds most of its weight. An heir takes the number of
    the cluster that left it most. The others take numbers from `n_used` on.
    """
    n = len(earlier)
    shape = earlier.max() + 1, clusters.max() + 1
    shared = coo_array((weights[:n], (earlier, clusters[:n])), shape=shape).tocsr()
    heir, inflow = shared.argmax(axis=1).ravel(), shared.max(axis=1).toarray().ravel()
    numbers = np.full(shape[1], -1)
    for number in np.argsort(-inflow, kind="stable")[: np.count_nonzero(inflow)][::-1]:
        numbers[heir[number]] = number
    numbers[numbers < 0] = n_used + np.arange(np.count_nonzero(numbers < 0))
    return numbers
