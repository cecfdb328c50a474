"""Where a table's cells are missing, given the rest of their rows."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from .._jit import Array
from .._sizes import ENOUGH_ROWS

LEAF_ROWS = 20  # of a decision tree; fewer would fit chance, and more blur a pattern


class Missingness:
    """A decision tree for each column with missing values, from the fullest column on.

    Each sees the columns before it, and where those are missing. The diffusion tree cannot serve:
    it takes missing values to be at random, so its clades do not follow them.
    """

    def __init__(self, cells: Array, weights: Array) -> None:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:ENOUGH_ROWS]
        cells, weights = cells[rows], weights[rows] / weights.max()
        self.sorted, is_missing = np.sort(cells, axis=0), np.isnan(cells)
        ranks, n_missing = self._ranks(cells), is_missing.sum(axis=0)
        self.order, self.trees = np.argsort(n_missing, kind="stable"), {}
        for k, j in enumerate(self.order.tolist()):
            if n_missing[j]:
                tree = DecisionTreeClassifier(min_samples_leaf=LEAF_ROWS, random_state=0)
                self.trees[k] = tree.fit(self._inputs(ranks, k), ~is_missing[:, j], weights)

    def draw(self, complete: Array, rng: np.random.Generator) -> Array:
        """Mark the cells of some complete rows that are to be given."""
        ranks = self._ranks(complete)
        for k, tree in self.trees.items():
            probability = tree.predict_proba(self._inputs(ranks, k)) @ tree.classes_
            ranks[rng.random(len(ranks)) >= probability, self.order[k]] = -len(self.sorted)
        return ranks >= 0

    def _ranks(self, cells: Array) -> Array:
        """Return ranks, which single floats can hold, with missing cells far below the others."""
        ranks = np.column_stack(list(map(np.searchsorted, self.sorted.T, cells.T)))
        return np.where(np.isnan(cells), -len(self.sorted), ranks)

    def _inputs(self, ranks: Array, k: int) -> Array:
        return ranks[:, self.order[:k]] if k else np.zeros((len(ranks), 1))
