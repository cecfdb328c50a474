"""Unequal weights as a sample: rows get leaves with a probability that follows their weight.

The chains then see the weighted distribution, and all of them see the same rows. A kept row carries
its weight over that probability, and what is left unequal acts on the predictive.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestRegressor

from .._jit import Array
from .._sizes import ENOUGH_ROWS, SMALL_GROUP

LEAF_ROWS = 5  # of the forest that smooths the weights
# These trade the weights' effect on a density's shape against the rows that it is learned from.
# The benchmark's `weights` suite shows the trade.
MOST_EXCESS = 0.03  # of the weight, that heavy rows may hold beyond one leaf's
LIGHT = 0.1  # of the mean weight; a lighter row is thinned whatever its cells are
FEWEST_LEAVES = 100  # that thinning leaves a joint density
LEAVES_A_COVARIANCE = 4  # likewise, for each pair of numeric columns


def fewest_leaves(n_numbers: int, is_joint: bool) -> int:
    """Return how far thinning may go. A model of one target needs fewer than a joint density."""
    n_covariances = n_numbers * (n_numbers + 1) // 2
    return max(FEWEST_LEAVES, LEAVES_A_COVARIANCE * n_covariances) if is_joint else 2 * SMALL_GROUP


def inclusion_probabilities(cells: Array, weights: Array, counts: Array, fewest: int) -> Array:
    """Return the probability that each distinct row is kept, given its weight for each count.

    Weights that do not depend on the cells change no distribution, so only the part that a
    regression explains is thinned away. At least `fewest` rows stay, if so many are not light.
    """
    weights = (weights / np.average(weights, weights=counts)).round(12)
    if not np.ptp(weights):
        return np.ones(len(weights))
    first, carried = (weights / LIGHT).clip(max=1), weights.clip(LIGHT)
    counts = counts * first
    explained = _regressed(cells, carried, counts)
    unit, own = _unit(explained, counts), np.maximum(explained, carried)
    while unit > LIGHT and counts @ (own / unit).clip(max=1) < fewest:
        unit *= 0.9
    return first * (own / unit).clip(max=1).round(9)


def _regressed(cells: Array, weights: Array, counts: Array) -> Array:
    """Return a forest's estimate of each row's weight, shrunk by its slope on rows left out."""
    total, ranks = counts.sum(), _ranks(cells)
    n_drawn = int(np.clip(total, 2, ENOUGH_ROWS))
    rows = np.searchsorted(counts.cumsum(), (np.arange(n_drawn) + 0.5) * total / n_drawn)
    forest = RandomForestRegressor(
        12, min_samples_leaf=LEAF_ROWS, max_features=min(cells.shape[1], 30), random_state=0
    )
    mean, (seen, unseen) = np.average(weights, weights=counts), (rows[::2], rows[1::2])
    trial = forest.fit(ranks[seen], weights[seen]).predict(ranks[unseen]) - mean
    slope = np.clip(trial @ (weights[unseen] - mean) / (trial @ trial + 1e-12), 0, 1)
    return mean + slope * (forest.fit(ranks[rows], weights[rows]).predict(ranks) - mean)


def _unit(weights: Array, counts: Array) -> float:
    """Return the least weight above which no more than `MOST_EXCESS` of the total lies."""
    order = np.argsort(-weights)
    weights, counts = weights[order], counts[order]
    excess = (weights * counts).cumsum() - weights * counts.cumsum()
    return float(weights[excess <= MOST_EXCESS * (weights @ counts)].min())


def _ranks(cells: Array) -> Array:
    return rankdata(np.nan_to_num(cells, nan=-np.inf), axis=0)


def systematic_sample(cells: Array, probabilities: Array, seed: int) -> Array:
    """Mark each row with its probability, evenly over the table.

    Along the order of a k-d tree, a row is taken whenever the probabilities add up to one more.
    """
    order = KDTree(_ranks(np.c_[probabilities, cells]), leafsize=1).indices
    reached = np.random.RandomState(seed).random_sample() + probabilities[order].cumsum()
    return (np.diff(np.floor(reached), prepend=0) > 0)[np.argsort(order)]


def unevenness(weights: Array) -> float:
    """Return the total variation distance between some leaves' weights and equal ones."""
    return float(np.abs(weights / weights.sum() - 1 / len(weights)).sum() / 2)
