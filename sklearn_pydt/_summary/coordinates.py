"""Where the leaves lie under the learned metric."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import pdist, squareform

from .._jit import Array
from .._posterior.metric import SIBLING_DEVIATION, level_lengths, level_points, sibling_points
from .._posterior.posterior import Posterior


def spaced(n_items: int, most: int) -> Array:
    """Return up to `most` indices, spread evenly over ``range(n_items)``."""
    n = min(n_items, most)
    return (2 * np.arange(n) + 1) * n_items // (2 * n)


def coordinates(posterior: Posterior, draw: int, leaves: Array) -> Array:
    """Return some leaves' places under one draw's metric, at its tree's median time.

    Missing cells, boxes and rounded numbers take the draw's latent values, and inherited levels
    scatter as siblings do. So the steps between possible values do not pass for gaps.
    """
    noise, middle = _noise_and_time(posterior, draw)
    whitened = posterior.covariance(draw).whiten(_opened_values(posterior, draw, leaves))
    rng = np.random.default_rng(draw)
    lengths = level_lengths(posterior.log_rates[draw], posterior.columns.shares, middle)
    levels = level_points(posterior.leaf_levels[leaves], lengths, rng)
    return np.c_[sibling_points(whitened, noise, middle), rng.normal(levels, SIBLING_DEVIATION)]


def squared_distances(posterior: Posterior, draws: Array, leaves: Array) -> Iterator[Array]:
    """Yield some leaves' condensed squared distances, under each draw's metric and its diagonal.

    The diagonal suits groups that lie along the metric's long axes, as where the rows are too few
    to tell groups from correlation. Equal cells take the mean of their latent values, whose scatter
    would differ from seed to seed.
    """
    columns = posterior.columns
    boxes = columns.boxes(posterior.cells[posterior.row_of_leaf[leaves]])
    # A missing number keeps its own value. Other open boxes, such as forks not reached, are alike.
    is_number = np.isin(np.arange(columns.n_coordinates), columns.numbers)
    pools = _pools(np.where(boxes.is_unbounded(), np.where(is_number, np.nan, np.inf), boxes.lower))
    metrics = [_noise_and_time(posterior, draw) for draw in draws]
    lengths = [
        level_lengths(posterior.log_rates[draw], columns.shares, middle)
        for draw, (_, middle) in zip(draws, metrics, strict=True)
    ]
    by_level = _level_distances(posterior.leaf_levels[leaves], np.square(lengths).mean(axis=0))
    for draw, (noise, middle) in zip(draws, metrics, strict=True):
        values = _opened_values(posterior, draw, leaves)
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


def fixed_coordinates(posterior: Posterior, cells: Array) -> Array:
    """Return any rows' places under the last draw's metric, from their cells alone.

    A box stands at its middle, but within one unit of an edge. Inherited levels are left out, and
    a row with a missing number gets NaN.
    """
    draw, numbers, warp = posterior.n_draws - 1, posterior.columns.numbers, posterior.warps[-1]
    opened = warp._replace(slopes=filled(warp.slopes))
    boxes = opened.boxes(posterior.columns.boxes(cells), numbers)
    lower, upper = np.where(boxes.is_unbounded(), 0.0, boxes)
    values = np.where(lower == -np.inf, upper - 1, lower + np.minimum(upper - lower, 2) / 2)
    values[boxes.is_unbounded()[:, numbers].any(axis=1)] = np.nan
    whitened = posterior.covariance(draw).whiten(values)
    return sibling_points(whitened, *_noise_and_time(posterior, draw))


def _opened_values(posterior: Posterior, draw: int, leaves: Array) -> Array:
    """Return a draw's values, as if its warps had no dips."""
    values, numbers = posterior.leaf_values(draw)[leaves], posterior.columns.numbers
    warp = posterior.warps[posterior.chain[draw]]
    opened = warp._replace(slopes=filled(warp.slopes))
    if (opened.slopes != warp.slopes).any():
        learned = values[:, numbers]
        unsqueezed = opened.forward(warp.inverse(learned))[0]
        # Sigma was learned on the scale of the first.
        before, after = (
            np.ptp(np.quantile(x, [0.05, 0.95], axis=0), axis=0) for x in (learned, unsqueezed)
        )
        values[:, numbers] = unsqueezed * np.divide(before, after, out=after + 1, where=after > 0)
    return values


def _noise_and_time(posterior: Posterior, draw: int) -> tuple[Array, float]:
    """Return a draw's noise in each direction, and the median g of its tree."""
    g = posterior.shape_and_times(draw)[1]
    noise = posterior.scalars[draw, 3] * np.exp(posterior.noise_offsets[draw])
    return noise, float(np.median(g[g > -np.inf]))


def filled(slopes: Array) -> Array:
    """Return the least slopes, at or above the given ones, that have no dip along a column.

    A warp whose slope dips makes a column look more Gaussian by squeezing its middle, which closes
    the gap between two clusters. Warps that undo skew or heavy tails have no dip.
    """
    return np.minimum(np.maximum.accumulate(slopes), np.maximum.accumulate(slopes[::-1])[::-1])
