"""What a row's missing cells would add to the detector's score, were they ordinary.

A pattern of missing cells is measured by hiding it in some training rows, the donors. If it hides a
proportion f of the columns, its stand-in is their mean of ``(1 - f) whole - hidden``, plus f times
the mean score of all the training rows. That control variate cancels most of the donors' luck.
"""

import numpy as np

from .._columns.cells import Cells
from .._groups import equal_rows
from .._jit import Array
from .._posterior.posterior import Posterior
from .._predictive.conditionals import draw
from .._predictive.held_out import N_FOLDS, pruned_draws
from .._predictive.predictive import ROUGH_PARTICLES, Predictive
from .._sizes import CELLS_IN_MEMORY
from .thresholds import are_ordinary

# Donors for one missing cell, which trade time against an error of 0.05 nats. A pattern of k cells
# gets a kth of them, but no fewer than the least, as there may be such a pattern for every row.
MOST_DONORS, LEAST_DONORS = 160, 16


class StandIns:
    """The donors, and a few trees, each of which leaves out a part of them and scores that."""

    def __init__(self, posterior: Posterior) -> None:
        cells, rng = posterior.leaf_cells, np.random.Generator(np.random.PCG64(0))
        leaves = np.lexsort((rng.random(len(cells)), np.isnan(cells.known()).sum(axis=1)))
        leaves, self.trees = leaves[:MOST_DONORS], []
        self.donors, self.whole = cells.values[leaves], np.empty(len(leaves))
        for i, tree in enumerate(posterior.draws_in_turn(min(N_FOLDS, len(leaves)))):
            own = np.s_[i::N_FOLDS]
            per_draw = pruned_draws(posterior, [tree], np.isin(range(len(cells)), leaves[own]))
            self.trees.append(Predictive(posterior.columns, per_draw, ROUGH_PARTICLES))
            self.donors[own] = draw(self.trees[i], cells[leaves[own]], rng, 1)
            self.whole[own] = self.trees[i].mean_log_density(Cells.of(self.donors[own]), 1)
        # An outlier among the donors would make the column of its wrong cell look costly.
        self.used = np.flatnonzero(are_ordinary(self.whole, np.ones(len(leaves))))

    def offsets(self, is_missing: Array, n_jobs: int | None) -> Array:
        """Return each row's mean of ``(1 - f) whole - hidden``. It must have a missing cell."""
        groups = equal_rows(1.0 * is_missing)
        patterns = is_missing[groups.first]
        n_donors = (MOST_DONORS // patterns.sum(axis=1)).clip(LEAST_DONORS).clip(max=len(self.used))
        pattern, rank = np.nonzero(np.arange(len(self.used)) < n_donors[:, None])
        donor, stride = self.used[rank], 1 + CELLS_IN_MEMORY // patterns.shape[1]
        offsets = (1 - patterns.mean(axis=1))[pattern] * self.whole[donor]
        for i, tree in enumerate(self.trees):
            own = np.flatnonzero(donor % N_FOLDS == i)
            for pairs in (own[start : start + stride] for start in range(0, len(own), stride)):
                hidden = np.where(patterns[pattern[pairs]], np.nan, self.donors[donor[pairs]])
                offsets[pairs] -= tree.mean_log_density(Cells.of(hidden), n_jobs)
        return (np.bincount(pattern, offsets) / n_donors)[groups.group]


def mean_score(scores: Array, weights: Array) -> float:
    """Return the mean of the training rows' scores, but for outliers."""
    return float(np.average(scores, weights=weights * are_ordinary(scores, weights)))


def completed(scores: Array, hidden: Array, weights: Array) -> Array:
    """Add the last term to the training rows' scores, given their offsets and each one's f.

    Their mean depends on that term, so this solves for it.
    """
    if not hidden.any() or hidden[weights > 0].min() == 1:
        return scores
    # A median stands in for the mean while outliers, which would move that, are found.
    median = np.median(scores[hidden < 1] / (1 - hidden[hidden < 1]))
    weights = weights * are_ordinary(scores + hidden * median, weights)
    return scores + hidden * (weights @ scores) / (weights @ (1 - hidden))
