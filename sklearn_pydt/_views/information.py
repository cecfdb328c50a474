"""A Gaussian stand-in for how much some columns say of one another, quick enough to search on."""

from functools import cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from .._columns.kind import Kind
from .._columns.levels import Category
from .._jit import Array

MOST_LEVELS = 6  # of a column that get an indicator, the commonest first
# Noise variances, which bound what a feature can share. With less, columns that repeat one another
# take up the views, and with more, tight relations look like loose ones.
NUMBER_NOISE, WAVE_NOISE, LEVEL_NOISE = 0.003, 0.1, 0.25


class Information:
    """The total correlation of any set of kinds, were a few features of each jointly Gaussian.

    The features of an ordered column are its normal scores and two waves of its ranks, which show
    curves and changes of spread. Those of an unordered one are indicators.
    """

    def __init__(self, kinds: list[Kind], known: Array) -> None:
        parts = [_features(kind, known[:, kind.feature]) for kind in kinds]
        features, noise = (np.hstack(each) for each in zip(*parts, strict=True))
        self.correlation = features.T @ features / np.sqrt(np.outer(1 + noise, 1 + noise))
        np.fill_diagonal(self.correlation, 1)
        self.sizes, self.n_rows = [len(own) for _, own in parts], len(known)
        self.spans = np.split(np.arange(len(noise)), np.cumsum(self.sizes)[:-1])
        self.of = cache(self._of)

    def _of(self, kinds: frozenset[int]) -> float:
        """Return it in nats a row, less what chance would give."""
        if len(kinds) < 2:
            return 0.0
        own = np.concatenate([self.spans[j] for j in kinds])
        n_pairs = (len(own) ** 2 - sum(self.sizes[j] ** 2 for j in kinds)) / 2
        return -np.linalg.slogdet(self.correlation[own][:, own])[1] / 2 - n_pairs / self.n_rows


def _features(kind: Kind, cells: Array) -> tuple[Array, Array]:
    """Return orthonormal features of a column, which are 0 where it is missing, and their noise."""
    if isinstance(kind, Category):
        cells = np.where((codes := kind.codes(cells)) < 0, np.nan, codes)
    values, counts = np.unique(seen := cells[~np.isnan(cells)], return_counts=True)
    if len(values) < 2:
        return np.empty((len(cells), 0)), np.empty(0)
    if kind.is_ordered and np.isscalar(kind.feature) and len(values) > 2:
        ranks = rankdata(seen) / (len(seen) + 1)
        own = np.c_[ndtri(ranks), np.cos(np.outer(np.pi * ranks, [2, 3]))][:, : len(values) - 1]
        ties = ((counts / len(seen)) ** 3).sum()  # the variance of the ranks that ties hide
        noise = max(NUMBER_NOISE, ties) + np.array([0, WAVE_NOISE, WAVE_NOISE])[: own.shape[1]]
    else:
        own = 1.0 * (seen[:, None] == values[np.argsort(-counts)[:-1][:MOST_LEVELS]])
        noise = np.full(own.shape[1], LEVEL_NOISE)
    features = np.zeros((len(cells), len(noise)))
    features[~np.isnan(cells)] = np.linalg.qr(own - own.mean(axis=0))[0]
    return features, noise
