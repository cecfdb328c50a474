"""The cut that parts rows the most, and their neighbours the least.

A cut's gain is the scatter that it removes, as in Ward's method. Its leak is the affinity that
crosses it, for each row of its smaller side. The best cut has the most gain over squared leak.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._jit import Array, kernel

# Added to each leak. Less peels off small islands first, and more cuts through curves.
LEAST_LEAK = 0.003
N_STEPS = 15  # of power iteration


def bottleneck(dissimilarity: Array, affinity: Array) -> Array:
    """Return a mask of one side of the best cut that is found, in O(n^3).

    With a side's centred indicator as the unit vector v, the gain is v'Gv and the leak v'Lv.
    Letting v be any vector gives an order of the rows. So does the leak alone, which parts a ring
    from one around it. Each order is then cut at its best place.
    """
    gram, laplacian = gram_of(dissimilarity), -affinity
    laplacian[np.diag_indices_from(affinity)] += affinity.sum(axis=1)
    shifted = laplacian.copy().T  # in LAPACK's order
    shifted[np.diag_indices_from(affinity)] += LEAST_LEAK
    factor = cho_factor(shifted, overwrite_a=True, check_finite=False)
    vectors = gram[:, [gram.diagonal().argmax()] * 2]
    for _ in range(N_STEPS):
        vectors[:, 0] = gram @ vectors[:, 0]
        for _ in range(2):
            vectors = cho_solve(factor, vectors - vectors.mean(axis=0), check_finite=False)
        vectors /= np.abs(vectors).max(axis=0) + 1e-300
    orders = np.argsort(vectors.T, kind="stable")
    scores = [swept(gram, order) / (swept(laplacian, order) + LEAST_LEAK) ** 2 for order in orders]
    best, last = np.unravel_index(np.argmax(scores), np.shape(scores))
    return np.argsort(orders[best]) <= last


def gram_of(dissimilarity: Array) -> Array:
    """Return the inner products about the mean, if the dissimilarities are squared distances."""
    means = dissimilarity.mean(axis=0)
    gram = means - dissimilarity
    gram += means[:, None] - means.mean()
    gram /= 2
    return gram


def gain_of(dissimilarity: Array, side: Array) -> float:
    """Return the scatter that a cut removes."""
    centred = side - side.mean()
    return float(-centred @ dissimilarity @ centred / (2 * centred @ centred))


def swept(matrix: Array, order: Array) -> Array:
    """Return v'Mv for the cut after each row of an order but the last. M's rows must sum to 0."""
    n, sizes, added = len(order), np.arange(1, len(order)), np.empty(len(order))
    _added_sums(matrix, np.argsort(order), added)
    return added.cumsum()[:-1] * n / (sizes * (n - sizes))


@kernel
def _added_sums(matrix: Array, place: Array, added: Array) -> None:
    """Write, at each row's place, what it adds to the sum over the square of the earlier rows."""
    for row in range(len(place)):
        total = 0.0
        for other in range(len(place)):
            total += matrix[row, other] * (place[other] < place[row])
        added[place[row]] = 2 * total + matrix[row, row]
