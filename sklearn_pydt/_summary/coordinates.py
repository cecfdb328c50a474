"""Where the leaves lie under the learned metric."""

from dataclasses import replace

import numpy as np

from .._columns.cells import Cells
from .._columns.warp import Warp
from .._jit import Array
from .._posterior.metric import SIBLING_DEVIATION, level_lengths, level_points, sibling_points
from .._posterior.posterior import Posterior


def coordinates(posterior: Posterior, draw: int, leaves: Array) -> Array:
    """Return some leaves' places under one draw's metric, at its tree's median time.

    Missing cells and intervals take the draw's latent values, and inherited levels
    scatter as siblings do. So the steps between possible values do not pass for gaps.
    """
    noise, middle = noise_and_time(posterior, draw)
    whitened = posterior.covariance(draw).whiten(opened_values(posterior, draw, leaves))
    rng = np.random.default_rng(draw)
    lengths = level_lengths(posterior.log_rates[draw], posterior.columns.frequencies, middle)
    levels = level_points(posterior.leaf_levels[leaves], lengths, rng)
    return np.c_[sibling_points(whitened, noise, middle), rng.normal(levels, SIBLING_DEVIATION)]


def fixed_coordinates(posterior: Posterior, cells: Cells) -> Array:
    """Return any rows' places under the last draw's metric, from their cells alone.

    An interval stands at its middle, but within one unit of an edge. Inherited levels are left
    out, and a row with a missing number gets NaN.
    """
    draw, numbers, warp = posterior.n_draws - 1, posterior.columns.numbers, posterior.warps[-1]
    intervals = without_dips(warp).intervals(posterior.columns.intervals(cells), numbers)
    lower, upper = np.where(intervals.is_unbounded(), 0.0, intervals)
    values = np.where(lower == -np.inf, upper - 1, lower + np.minimum(upper - lower, 2) / 2)
    values[intervals.is_unbounded()[:, numbers].any(axis=1)] = np.nan
    whitened = posterior.covariance(draw).whiten(values)
    return sibling_points(whitened, *noise_and_time(posterior, draw))


def opened_values(posterior: Posterior, draw: int, leaves: Array) -> Array:
    """Return a draw's values, as if its warps had no dips."""
    values, numbers = posterior.leaf_values(draw)[leaves], posterior.columns.numbers
    warp = posterior.warps[posterior.chain[draw]]
    opened = without_dips(warp)
    if (opened.slopes != warp.slopes).any():
        learned = values[:, numbers]
        unsqueezed = opened.forward(warp.inverse(learned))[0]
        # Sigma was learned on the scale of the first.
        before, after = (
            np.ptp(np.quantile(x, [0.05, 0.95], axis=0), axis=0) for x in (learned, unsqueezed)
        )
        values[:, numbers] = unsqueezed * np.divide(before, after, out=after + 1, where=after > 0)
    return values


def noise_and_time(posterior: Posterior, draw: int) -> tuple[Array, float]:
    """Return a draw's noise in each direction, and the median g of its tree."""
    g = posterior.shape_and_times(draw)[1]
    noise = posterior.scalars[draw, 3] * np.exp(posterior.noise_offsets[draw])
    return noise, float(np.median(g[g > -np.inf]))


def without_dips(warp: Warp) -> Warp:
    """Return the warp with the least slopes, at or above its own, that have no dip along a column.

    A warp whose slope dips makes a column look more Gaussian by squeezing its middle, which closes
    the gap between two clusters. Warps that undo skew or heavy tails have no dip.
    """
    rising, falling = (np.maximum.accumulate(x) for x in (warp.slopes, warp.slopes[::-1]))
    return replace(warp, slopes=np.minimum(rising, falling[::-1]))
