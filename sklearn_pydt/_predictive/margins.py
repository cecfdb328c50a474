"""How likely each cell is by itself, as a stand-in for what a wrong cell looks like."""

import numpy as np

from .._columns.cells import Cells, Intervals
from .._columns.levels import Category
from .._columns.numbers import Number
from .._jit import Array
from .predictive import Predictive

NEAR_PROPORTION = 0.01  # of the draws; more would blur the margins, and make their tails heavier
LEAST_PROBABILITY = 0.1  # the least probability of a level, beside an even one


def log_margins(predictive: Predictive, cells: Cells) -> Array:
    """Return each cell's log density or probability, by the model's draws that lie near it."""
    columns, logs = predictive.columns, np.zeros((len(cells), len(predictive.columns.labels)))
    latent = predictive.sample_of_margins(rng := np.random.default_rng(0))
    for kind, span in columns.parts():
        own, log_probabilities = cells.values[:, kind.feature], np.zeros(len(cells))
        if isinstance(kind, Number):
            intervals = Intervals(*np.hstack(kind.intervals(own)).T)
            drawn = np.sort(latent[:, span.start])
            log_probabilities = kind.log_factor(own) + _log_near(drawn, intervals)
        elif isinstance(kind, Category):
            codes, n_levels = kind.codes(kind.draw(latent[:, span], rng)), len(kind.levels)
            counts = np.bincount(codes, minlength=n_levels + 1)  # and an unseen one
            proportions = (counts / len(codes)).clip(LEAST_PROBABILITY / n_levels)
            log_probabilities = np.log(proportions)[kind.codes(own)]
        logs[:, np.atleast_1d(kind.feature)] = log_probabilities[:, None]
    return logs


def _log_near(drawn: Array, intervals: Intervals) -> Array:
    """Return sorted draws' log density around finite intervals, or log proportion in half-lines."""
    reach, is_finite = round(NEAR_PROPORTION * len(drawn)), np.isfinite(np.subtract(*intervals))
    n_inside = np.diff(np.searchsorted(drawn, intervals), axis=0)[0]
    centre = np.where(is_finite, intervals, 0.0).mean(axis=0)
    padded = np.r_[np.full(reach, -np.inf), drawn, np.full(reach, np.inf)]
    below = np.searchsorted(drawn, centre)
    # The nearer side keeps the tails heavy, whatever the farthest draws are.
    width = np.minimum(centre - padded[below], padded[below + 2 * reach - 1] - centre).clip(1e-300)
    counted = np.log(n_inside + 1) - intervals.log_widths()
    logs = np.where(is_finite & (n_inside < reach), np.log(reach / width), counted)
    return logs - np.log(len(drawn))
