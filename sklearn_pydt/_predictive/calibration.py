"""Adjust a target's distribution by what training rows show when they are left out.

The trees have one noise for all the rows, so their intervals follow a changing noise only in part.
Under a right distribution, a row's rank among its draws has a standard normal score. If that has
the deviation r instead, the quantile at the score z belongs at r z.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from .._columns.kind import Draws, Kind
from .._columns.numbers import Number
from .._columns.scaling import compress, expand
from .._jit import Array
from .conditionals import Statistic
from .draw_predictive import GOLDEN

MOST_INFLATION = 2.0  # either way; bounds what a row beyond the training rows gets


def normal_scores(targets: Array, kind: Kind, draws: Draws, rows: Array) -> Array:
    """The statistic of each row's normal score. A tie takes a random place among its draws."""
    rng, own = np.random.default_rng(rows), targets[rows, None]
    drawn = kind.draw(np.concatenate(draws.latent), rng).reshape(len(rows), -1)
    below = (drawn < own) + (drawn == own) * rng.random(own.shape)
    least = 0.5 / below.shape[1]
    return ndtri((draws.weights * below).sum(axis=1).clip(least, 1 - least))


def with_offsets(
    statistic: Statistic,
    unit: float,
    offsets: Array,
    deviations: Array,
    kind: Kind,
    draws: Draws,
    rows: Array,
) -> Array:
    """A statistic of draws that have first been moved by a normal offset for each row.

    The offsets are to asinh(y / unit), or to y if the unit is 0. Growth by a factor goes on only
    along its tangent, so that one far cell gives no absurd answer, and decay stops at 0.
    """
    moved = np.flatnonzero((offsets[rows] != 0) | (deviations[rows] > 0))
    if len(moved) and isinstance(kind, Number):
        shocks = ndtri((0.5 + GOLDEN * np.arange(draws.weights.shape[1])) % 1)
        steps = offsets[rows[moved], None] + deviations[rows[moved], None] * shocks
        values = compress(kind.values_at(draws.latent[moved, :, 0]), unit)
        if unit:
            steps = np.where(steps > 0, np.log1p(steps.clip(0)), steps.clip(-values.clip(0)))
        draws.latent[moved, :, 0] = kind.coordinates(expand(values + steps, unit))
    return statistic(kind, draws, rows)


def inflated_quantiles(q: Array, inflations: Array, kind: Kind, draws: Draws, rows: Array) -> Array:
    """The statistic of (rows, len(q)) quantiles, after each row's inflation."""
    inflation = inflations[rows].clip(1 / MOST_INFLATION, MOST_INFLATION)
    order = draws.latent.sum(axis=2).argsort(axis=1)
    ranks = np.take_along_axis(draws.weights, order, 1).cumsum(axis=1)[:, :-1].clip(max=1.0)
    weights = np.diff(ndtr(ndtri(ranks) / inflation), prepend=0.0, append=1.0).clip(0)
    latent = np.take_along_axis(draws.latent, order[..., None], 1)
    return kind.quantiles(Draws(latent, weights), q).T
