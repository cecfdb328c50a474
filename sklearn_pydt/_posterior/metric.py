"""Place rows so that a squared distance is about the log probability that it costs two siblings."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from .._jit import Array
from .covariance import Covariance
from .posterior import Posterior

SIBLING_DEVIATION = 0.5  # of each from their parent; it makes the two lie d^2 = -log density apart
LEVEL_COORDINATES = 24  # more levels than this share them, and their distances become rough


class Metric(NamedTuple):
    """That of one state of a chain, for siblings that part at its tree's median time."""

    covariance: Covariance
    noise: Array  # of each direction
    g: float  # that time
    log_rates: Array
    frequencies: Sequence[Array]

    @classmethod
    def of(cls, posterior: Posterior, draw: int) -> "Metric":
        """Return a draw's metric."""
        g = float(np.median(posterior.shape_and_times(draw)[1][posterior.n_leaves :]))
        substitution = posterior.log_rates[draw], posterior.columns.frequencies
        return cls(posterior.covariance(draw), posterior.noise(draw), g, *substitution)

    def scales(self) -> Array:
        """Return the factor of each direction, once Sigma has whitened it."""
        return SIBLING_DEVIATION / np.sqrt(math.exp(self.g) + self.noise)

    def level_lengths(self) -> Array:
        """Return for each level the root of half the log odds that sharing it gives siblings."""
        mu, gamma, epsilon = np.exp(self.log_rates).T
        odds = 1 / np.expm1(2 * (mu * np.exp(gamma * self.g) + epsilon).clip(1e-9, 50))
        gains = [np.log1p(each / own) for each, own in zip(odds, self.frequencies, strict=True)]
        return np.sqrt(np.concatenate([[], *gains]) / 2)

    def points(self, values: Array, levels: Array, rng: np.random.Generator) -> Array:
        """Place some rows."""
        points = self.covariance.whiten(values) * self.scales()
        return (
            np.c_[points, level_points(levels, self.level_lengths(), rng)]
            if levels.size
            else points
        )


def level_points(levels: Array, lengths: Array, rng: np.random.Generator) -> Array:
    """Give each level a vector at right angles to the others, and each row the sum of its own."""
    width = min(len(lengths), LEVEL_COORDINATES)
    vectors = np.linalg.qr(rng.standard_normal((len(lengths), width)))[0]
    vectors *= (lengths / np.linalg.norm(vectors, axis=1))[:, None]
    vectors = np.vstack([vectors, np.zeros(width)])  # the last is a missing cell's
    return sum((vectors[column] for column in levels.T), np.zeros((len(levels), width)))


def squared_distances(posterior: Posterior, draws: Array, leaves: Array) -> Iterator[Array]:
    """Yield some leaves' condensed squared distances, under each draw's metric and its diagonal.

    The diagonal suits groups that lie along the metric's long axes, as where the rows are too few
    to tell groups from correlation. Equal cells take the mean of their latent values, whose scatter
    would differ from seed to seed.
    """
    columns = posterior.columns
    intervals = columns.intervals(posterior.cells[posterior.row_of_leaf[leaves]])
    # A missing number keeps its own value. Other open intervals, such as missing levels, are alike.
    is_number = np.isin(np.arange(columns.n_coordinates), columns.numbers)
    pools = _pools(
        np.where(intervals.is_unbounded(), np.where(is_number, np.nan, np.inf), intervals.lower)
    )
    metrics = [Metric.of(posterior, draw) for draw in draws]
    squared_lengths = np.square([metric.level_lengths() for metric in metrics]).mean(axis=0)
    by_level = _level_distances(posterior.leaf_levels[leaves], squared_lengths)
    for draw, metric in zip(draws, metrics, strict=True):
        values = posterior.leaf_values(draw)[leaves]
        sums, sizes = np.bincount(pools.ravel(), values.ravel()), np.bincount(pools.ravel())
        values, covariance, scales = sums[pools] / sizes[pools], metric.covariance, metric.scales()
        for points in (
            covariance.whiten(values) * scales,
            values / covariance.deviations(1 / scales),
        ):
            yield pdist(points, "sqeuclidean") + by_level


def _pools(keys: Array) -> Array:
    """Number the cells so that only equal ones of a column share a number. NaN equals nothing."""
    order = np.argsort(keys, axis=0)
    ranked = np.take_along_axis(keys, order, 0)
    pools = np.empty(keys.shape, dtype=np.intp)
    ranks = np.vstack([np.zeros_like(pools[:1]), ranked[1:] != ranked[:-1]]).cumsum(axis=0)
    np.put_along_axis(pools, order, ranks, 0)
    return pools + len(keys) * np.arange(keys.shape[1])


def _level_distances(levels: Array, squared_lengths: Array) -> Array | float:
    """Return condensed squared distances, where each level lies on an axis of its own."""
    total: Array | float = 0.0
    for column in levels.T:
        own = np.append(squared_lengths, 0)[column]  # the last is a missing cell's
        total += squareform((own + own[:, None]) * (column != column[:, None]), checks=False)
    return total
