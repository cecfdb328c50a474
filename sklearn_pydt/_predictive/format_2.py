"""What a detector saved in format 2 adds for a missing cell. No new fit uses this.

That was not saved, but its threshold was learned with it.
"""

import numpy as np

from .._jit import Array
from .._posterior.posterior import Posterior
from .held_out import members_without
from .predictive import Predictive


def released_log_chances(posterior: Posterior) -> Array:
    """Return `usual_log_chances` as version 0.2 had them, from the fullest rows."""
    columns, cells = posterior.columns, np.asarray(posterior.cells)[posterior.row_of_leaf]
    n_rows = max(2, min(2000 // len(columns.kinds), 50, len(cells) // 8))
    is_missing = np.isnan(columns.known(cells))
    fullest = np.random.RandomState(0).permutation(len(cells))
    fullest = fullest[is_missing[fullest].sum(axis=1).argsort(kind="stable")]
    is_out = np.isin(range(len(cells)), fullest[:n_rows])
    members = members_without(posterior, range(posterior.n_draws), is_out)
    score = Predictive(columns, members).mean_log_density

    usual = np.zeros(len(columns.labels))
    for kind in columns.kinds:
        rows = cells[fullest[~is_missing[fullest, np.min(kind.feature)]][:n_rows]]
        if len(rows):
            gains = score(rows, 1) - score(columns.replaced(rows, kind, np.nan), 1)
            usual[kind.feature] = np.median(gains) / np.size(kind.feature)
    return usual
