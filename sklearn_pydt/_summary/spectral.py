"""Ways to propose a cut: the spectral one, which parts few neighbours, and 2-means.

A cut's gain is the scatter that it removes, as in Ward's method. Its weight is the affinity that
crosses it, for each row of its smaller side. The spectral cut has the most gain over squared
weight.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._jit import Array, kernel

# Added to each cut weight. Less peels off small islands first, and more cuts through curves.
LEAST_WEIGHT = 0.003
N_STARTS = 4  # of 2-means
N_STEPS = 15  # of power iteration


def spectral_cut(dissimilarity: Array, affinity: Array) -> Array:
    """Return a mask of one side of the best cut that is found, in O(n^3).

    With a side's centred indicator as the unit vector v, the gain is v'Gv and the weight v'Lv.
    Letting v be any vector gives an order of the rows. So does the weight alone, which parts a ring
    from one around it. Each order is then cut at its best place.
    """
    gram, laplacian = gram_of(dissimilarity), -affinity
    laplacian[np.diag_indices_from(affinity)] += affinity.sum(axis=1)
    shifted = laplacian.copy().T  # in LAPACK's order
    shifted[np.diag_indices_from(affinity)] += LEAST_WEIGHT
    factor = cho_factor(shifted, overwrite_a=True, check_finite=False)
    vectors = gram[:, [gram.diagonal().argmax()] * 2]
    for _ in range(N_STEPS):
        vectors[:, 0] = gram @ vectors[:, 0]
        for _ in range(2):
            vectors = cho_solve(factor, vectors - vectors.mean(axis=0), check_finite=False)
        vectors /= np.abs(vectors).max(axis=0) + 1e-300
    orders = np.argsort(vectors.T, kind="stable")
    scores = [
        swept(gram, order) / (swept(laplacian, order) + LEAST_WEIGHT) ** 2 for order in orders
    ]
    best, last = np.unravel_index(np.argmax(scores), np.shape(scores))
    return np.argsort(orders[best]) <= last


def two_means(points: Array) -> Array:
    """Return a mask of one of the two means of centred points, from their principal components."""
    sides = np.linalg.svd(points, full_matrices=False)[0][:, :N_STARTS] > 0
    for _ in range(2 * N_STEPS):
        sums, sizes = points.T @ sides, sides.sum(axis=0)
        first, second = sums / sizes.clip(1), -sums / (len(points) - sizes).clip(1)
        sides = points @ (first - second) > (first**2 - second**2).sum(axis=0) / 2
    sizes = sides.sum(axis=0)
    gains = ((points.T @ sides) ** 2).sum(axis=0) / (sizes * (len(points) - sizes)).clip(1)
    return sides[:, gains.argmax()]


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
