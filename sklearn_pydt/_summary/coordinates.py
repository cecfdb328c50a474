"""Where the leaves lie under the learned metric."""

import numpy as np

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
    g = posterior.shape_and_times(draw)[1]
    middle = float(np.median(g[g > -np.inf]))
    noise = posterior.scalars[draw, 3] * np.exp(posterior.noise_offsets[draw])
    points = sibling_points(posterior.covariance(draw).whiten(values), noise, middle)
    rng = np.random.default_rng(draw)
    lengths = level_lengths(posterior.log_rates[draw], posterior.columns.shares, middle)
    levels = level_points(posterior.leaf_levels[leaves], lengths, rng)
    return np.c_[points, rng.normal(levels, SIBLING_DEVIATION)]


def filled(slopes: Array) -> Array:
    """Return the least slopes, at or above the given ones, that have no dip along a column.

    A warp whose slope dips makes a column look more Gaussian by squeezing its middle, which closes
    the gap between two clusters. Warps that undo skew or heavy tails have no dip.
    """
    return np.minimum(np.maximum.accumulate(slopes), np.maximum.accumulate(slopes[::-1])[::-1])
