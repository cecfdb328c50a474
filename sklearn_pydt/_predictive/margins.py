"""How likely each cell is by itself, as a stand-in for what a wrong cell looks like."""

import numpy as np

from .._columns.levels import Category
from .._columns.numbers import Number
from .._jit import Array
from .predictive import Predictive

NEAR_SHARE = 0.01  # of the draws; more would blur the margins, and make their tails heavier
EVEN_SHARE = 0.1  # the least chance of a level, beside an even one


def log_margins(predictive: Predictive, cells: Array) -> Array:
    """Return each cell's log density or probability, by the model's draws that lie near it."""
    columns, logs = predictive.columns, np.zeros((len(cells), len(predictive.columns.labels)))
    latent = predictive.sample_of_margins(rng := np.random.default_rng(0))
    for kind, span in columns.parts():
        own, log_chances = cells[:, kind.feature], np.zeros(len(cells))
        if isinstance(kind, Number):
            lower, upper = np.hstack(kind.bounds(own)).T
            drawn = np.sort(latent[:, span.start])
            log_chances = kind.log_factor(own) + _log_near(drawn, lower, upper)
        elif isinstance(kind, Category):
            codes, n_levels = kind.codes(kind.draw(latent[:, span], rng)), len(kind.levels)
            shares = np.bincount(codes, minlength=n_levels + 1) / len(codes)  # and an unseen one
            log_chances = np.log(shares.clip(EVEN_SHARE / n_levels))[kind.codes(own)]
        logs[:, np.atleast_1d(kind.feature)] = log_chances[:, None]
    return logs


def _log_near(drawn: Array, lower: Array, upper: Array) -> Array:
    """Return the log density of sorted draws at exact values, or their log share in wider boxes."""
    reach = round(NEAR_SHARE * len(drawn))
    below, above = np.searchsorted(drawn, [lower, upper])
    padded = np.r_[np.full(reach, -np.inf), drawn, np.full(reach, np.inf)]
    centre = np.where(lower == upper, lower, 0.0)
    # The nearer side keeps the tails heavy, whatever the farthest draws are.
    width = np.minimum(centre - padded[below], padded[below + 2 * reach - 1] - centre).clip(1e-300)
    return np.log(np.where(lower < upper, above - below + 1, reach / width) / len(drawn))
