"""How likely each cell is given the rest of its row, and what would be usual in its place."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_expit, logsumexp

from .._columns.cells import Cells
from .._columns.kind import Draws, Kind
from .._columns.levels import Category
from .._columns.numbers import Number
from .._jit import Array
from .._parallel import Monitor
from .._posterior.posterior import Posterior
from .conditionals import draws_by_kind
from .held_out import roughly_held_out
from .predictive import Predictive

MOST_PASSES = 24  # in a wider table, each hides several columns from one another
LOGISTIC_SCALE = 3**0.5 / np.pi  # gives a variance of 1


class Verdicts(NamedTuple):
    """What the rest of its row says of each cell. All are NaN where a cell is not known."""

    log_probability: Array  # its log density or probability
    usual: Array  # its median, or the likeliest unordered level
    usual_log_probability: Array


def judge_cells(posterior: Posterior, cells: Cells, leaves: Array, n_jobs: int | None) -> Verdicts:
    """Judge some rows' cells without the rows' own leaves, in at most `MOST_PASSES` passes."""
    columns = posterior.columns
    n_passes = min(len(columns.kinds), MOST_PASSES)
    answer = partial(_judge, [columns.kinds[i::n_passes] for i in range(n_passes)])
    found = np.empty((len(cells), 3, len(columns.labels)))
    for rows, predictive in roughly_held_out(posterior, leaves):
        n_draws = len(predictive.per_draw) * predictive.n_particles * (8 + columns.n_coordinates)
        found[rows] = predictive.in_batches(answer, cells[rows], n_jobs, n_draws)
    return Verdicts(*np.where(np.isnan(cells.known()), np.nan, found.swapaxes(0, 1)))


def _judge(
    groups: list[list[Kind]], predictive: Predictive, cells: Cells, _: Any, monitor: Monitor
) -> Array:
    found = np.empty((len(cells), 3, len(predictive.columns.labels)))
    for group in groups:
        hidden, asked = cells, np.zeros(found[:, 0].shape, bool)
        for kind in group:
            hidden = hidden.replaced(np.s_[:, kind.feature], np.nan)
            asked[:, kind.feature] = True
        # The few particles of such a pass could all miss a row's intervals.
        found_by_kind = draws_by_kind(predictive, hidden, asked, monitor, moments=True, exact="all")
        for kind, _, draws in found_by_kind:
            found[:, 1, kind.feature] = usual = kind.median(draws)
            for i, own in ((0, cells.values[:, kind.feature]), (2, usual)):
                log_probabilities = _log_probabilities(predictive, kind, draws, own)
                found[:, i, np.atleast_1d(kind.feature)] = log_probabilities[:, None]
    return found


def _log_probabilities(predictive: Predictive, kind: Kind, draws: Draws, cells: Array) -> Array:
    """Return the log density or probability of one kind's cells, under some draws of it."""
    log_factor = kind.log_factor(cells)
    if isinstance(kind, Category):
        codes = kind.codes(cells)
        logs = np.log(kind.probabilities(draws)[np.arange(len(codes)), codes])
        return log_factor + np.where(codes < 0, 0.0, logs - kind.model.log_factor(codes))
    if not isinstance(kind, Number) or draws.moments is None:
        return log_factor

    # Few particles miss the rare wide components, so each has the tails of a logistic instead.
    intervals, j = kind.intervals(cells), predictive.columns.kinds.index(kind)
    by_tree = (
        each.warp.column(j).intervals_and_jacobian(intervals, np.r_[0])
        for each in predictive.per_draw
    )
    ends = np.dstack([np.c_[*warped, log_slope] for warped, log_slope in by_tree])
    lower, upper, log_slope = ends.repeat(predictive.n_particles, axis=2).swapaxes(0, 1)
    mean, scale = draws.moments[:, 0, 0], draws.moments[:, 0, 1] * LOGISTIC_SCALE
    logs = log_expit((mean - lower) / scale) + log_expit((upper - mean) / scale)
    # F(b) - F(a) = F(b) (1 - F(a)) (1 - exp(a - b)), and its limit is the density.
    is_exact = lower == upper
    spread = np.log(-np.expm1(np.where(is_exact, -np.inf, lower - upper) / scale))
    logs += np.where(is_exact, log_slope - np.log(scale), spread)
    with np.errstate(divide="ignore"):  # as `b`, a tiny weight on the greatest term would overflow
        logs += np.log(draws.weights)
    return log_factor - intervals.log_widths()[:, 0] + logsumexp(logs, axis=1)
