"""Adjust a target's distribution by what training rows show when they are left out.

The trees have one noise for all the rows, so their intervals follow a changing noise only in part.
Under a right distribution, a row's rank among its draws has a standard normal score. If that has
the deviation r instead, the quantile at the score z belongs at r z.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from .._columns.index import Index
from .._columns.kind import Draws, Kind
from .._jit import Array

MOST_STRETCH = 2.0  # either way; bounds what a row beyond the training rows gets


def normal_scores(targets: Array, kind: Kind, draws: Draws, rows: Array) -> Array:
    """The reading of each row's normal score. A tie takes a random place among its draws."""
    rng, own = np.random.default_rng(rows), targets[rows, None]
    drawn = kind.draw(np.concatenate(draws.latent), rng).reshape(len(rows), -1)
    below = (drawn < own) + (drawn == own) * rng.random(own.shape)
    least = 0.5 / below.shape[1]
    return ndtri((draws.weights * below).sum(axis=1).clip(least, 1 - least))


def learn_stretches(kinds: list[Kind], cells: Array, weights: Array, scores: Array) -> Index:
    """Regress the relative sizes of some rows' normal scores on their cells."""
    sizes = np.abs(scores) / np.average(np.abs(scores), weights=weights)
    return Index.learn(kinds, cells, sizes[:, None], weights)[0]


def stretched_quantiles(q: Array, stretches: Array, kind: Kind, draws: Draws, rows: Array) -> Array:
    """The reading of (rows, len(q)) quantiles, after each row's stretch. NaN is no stretch."""
    stretch = np.nan_to_num(stretches[rows], nan=1.0).clip(1 / MOST_STRETCH, MOST_STRETCH)
    order = draws.latent.sum(axis=2).argsort(axis=1)
    ranks = np.take_along_axis(draws.weights, order, 1).cumsum(axis=1)[:, :-1].clip(max=1.0)
    weights = np.diff(ndtr(ndtri(ranks) / stretch), prepend=0.0, append=1.0).clip(0)
    latent = np.take_along_axis(draws.latent, order[..., None], 1)
    return kind.quantiles(Draws(latent, weights), q).T
