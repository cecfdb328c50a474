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
    before, gains = score(cells), np.zeros(cells.shape)
    for kind in predictive.columns.kinds:
        changed = cells.copy()
        changed[:, kind.feature] = np.nan
        changed = summarise(predictive, changed, medians, 1, n_jobs)[0]
        changed[np.isnan(cells)] = np.nan
        gains[:, np.atleast_1d(kind.feature)] = (score(changed) - before)[:, None]
    return np.where(np.isnan(cells), 0.0, gains)


def usual_cell_scores(posterior: Posterior, is_unused: Array) -> Array:
    """Return what a cell of each column usually adds to the score of a new row.

    Without this, a row with a missing cell would score higher or lower by that column's unit.
    """
    kinds, cells = posterior.columns.kinds, np.asarray(posterior.cells)
    n_rows = max(2, min(N_USUAL_CELLS // len(kinds), MOST_USUAL_ROWS, len(cells) // N_FOLDS))
    fullest = np.random.RandomState(0).permutation(len(cells))
    fullest = fullest[np.isnan(cells[fullest]).sum(axis=1).argsort(kind="stable")]
    is_out = is_unused.copy()
    is_out[posterior.leaf_of_row[fullest[:n_rows]]] = True
    score = partial(predictive_without(posterior, is_out).mean_log_density, n_jobs=1)

    usual = np.zeros(cells.shape[1])
    for kind in kinds:
        is_seen = ~np.isnan(cells[fullest, np.min(kind.feature)])
        rows = cells[fullest[is_seen][:n_rows]]
        hidden = rows.copy()
        hidden[:, kind.feature] = np.nan
        usual[kind.feature] = np.median(score(rows) - score(hidden)) / np.size(kind.feature)
    return usual
