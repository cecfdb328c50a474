"""What each cell adds to its row's `mean_log_density`."""

from functools import partial

import numpy as np

from .._jit import Array
from .._posterior.posterior import Posterior
from .conditionals import medians, summarise
from .held_out import N_FOLDS, predictive_without
from .predictive import Predictive

N_USUAL_CELLS, MOST_USUAL_ROWS = 2000, 50  # that `usual_cell_scores` takes its medians over


def cell_gains(predictive: Predictive, cells: Array, n_jobs: int | None) -> Array:
    """Return how much each row's score rises when one cell becomes its conditional median."""
    score = partial(predictive.mean_log_density, n_jobs=n_jobs)
    columns, is_seen = predictive.columns, ~np.isnan(cells)
    before, gains = score(cells), np.zeros((len(cells), len(columns.labels)))
    for kind in columns.kinds:
        filled = summarise(predictive, columns.replaced(cells, kind, np.nan), medians, 1, n_jobs)[0]
        usual = np.where(is_seen[:, kind.feature], filled[:, kind.feature], np.nan)
        gain = score(columns.replaced(cells, kind, usual)) - before
        gains[:, np.atleast_1d(kind.feature)] = gain[:, None]
    return np.where(is_seen[:, : len(columns.labels)], gains, 0.0)


def usual_cell_scores(posterior: Posterior, is_unused: Array) -> Array:
    """Return what a cell of each column usually adds to the score of a new row.

    Without this, a row with a missing cell would score higher or lower by that column's unit.
    """
    columns, cells = posterior.columns, np.asarray(posterior.cells)[posterior.row_of_leaf]
    n_rows = max(
        2, min(N_USUAL_CELLS // len(columns.kinds), MOST_USUAL_ROWS, len(cells) // N_FOLDS)
    )
    is_missing = np.isnan(columns.known(cells))
    fullest = np.random.RandomState(0).permutation(len(cells))
    fullest = fullest[is_missing[fullest].sum(axis=1).argsort(kind="stable")]
    is_out = is_unused.copy()
    is_out[fullest[:n_rows]] = True
    score = partial(predictive_without(posterior, is_out).mean_log_density, n_jobs=1)

    usual = np.zeros(len(columns.labels))
    for kind in columns.kinds:
        rows = cells[fullest[~is_missing[fullest, np.min(kind.feature)]][:n_rows]]
        if len(rows):
            gains = score(rows) - score(columns.replaced(rows, kind, np.nan))
            usual[kind.feature] = np.median(gains) / np.size(kind.feature)
    return usual
