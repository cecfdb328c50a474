"""What each cell adds to its row's `mean_log_density`."""

from functools import partial

import numpy as np

from .._jit import Array
from .conditionals import medians, summarise
from .predictive import Predictive

N_USUAL_CELLS = 2000  # that `usual_cell_scores` rescores, over all the columns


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


def usual_cell_scores(predictive: Predictive, training_cells: Array) -> Array:
    """Return what a cell of each column usually adds to the score of a new row.

    Without this, a row with a missing cell would score higher or lower by that column's unit.
    """
    columns, rng = predictive.columns, np.random.default_rng(0)
    n_rows = max(4, min(50, N_USUAL_CELLS // len(columns.kinds)))
    rows = columns.draw(predictive.sample(n_rows, rng), training_cells, rng)
    whole, usual = predictive.mean_log_density(rows, 1), np.zeros(rows.shape[1])
    for kind in columns.kinds:
        hidden = rows.copy()
        hidden[:, kind.feature] = np.nan
        added = np.median(whole - predictive.mean_log_density(hidden, 1))
        usual[kind.feature] = added / np.size(kind.feature)
    return usual
