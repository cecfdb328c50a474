"""How far apart some leaves are under each draw's metric, before the trees have their say."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import pdist, squareform

from .._jit import Array
from .._posterior.metric import level_lengths, sibling_points
from .._posterior.posterior import Posterior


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
    metrics = [noise_and_time(posterior, draw) for draw in draws]
    lengths = [
        level_lengths(posterior.log_rates[draw], columns.frequencies, middle)
        for draw, (_, middle) in zip(draws, metrics, strict=True)
    ]
    by_level = _level_distances(posterior.leaf_levels[leaves], np.square(lengths).mean(axis=0))
    for draw, (noise, middle) in zip(draws, metrics, strict=True):
        values = posterior.leaf_values(draw)[leaves]
        sums, sizes = np.bincount(pools.ravel(), values.ravel()), np.bincount(pools.ravel())
        values, covariance = sums[pools] / sizes[pools], posterior.covariance(draw)
        scales = sibling_points(np.ones(len(noise)), noise, middle)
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


def noise_and_time(posterior: Posterior, draw: int) -> tuple[Array, float]:
    """Return a draw's noise in each direction, and the median g of its tree."""
    g = posterior.shape_and_times(draw)[1]
    noise = posterior.scalars[draw, 3] * np.exp(posterior.noise_offsets[draw])
    return noise, float(np.median(g[g > -np.inf]))
