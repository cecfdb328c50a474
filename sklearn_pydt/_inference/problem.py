"""The table that the chains are given."""

from typing import NamedTuple

import numpy as np

from .._columns.cells import Cells, Intervals
from .._columns.columns import Columns
from .._jit import Array
from .._posterior.posterior import Posterior
from .._rows.leaves import Leaves

N_SAMPLED = 200  # rows that set the effort, and are left out to score chains that seem stuck


class Observations(NamedTuple):
    """What is known of some rows."""

    intervals: Intervals  # before any warp
    levels: Array  # (rows, J) of the F81 columns, numbered as in Lineages

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, and that of coordinates and F81 columns together."""
        return len(self.levels), self.intervals.lower.shape[1] + self.levels.shape[1]

    def take(self, rows: Array) -> "Observations":
        """Return some of the rows."""
        return Observations(self.intervals.take(rows), self.levels[rows])


class Problem(NamedTuple):
    """A table, ready for the chains."""

    columns: Columns
    cells: Cells
    weights: Array
    leaves: Leaves

    @classmethod
    def of(cls, posterior: Posterior) -> "Problem":
        """Return the table that a posterior was learned from."""
        weights = np.array(posterior.row_weight)
        return cls(posterior.columns, posterior.cells, weights, posterior.leaves)

    @property
    def shape(self) -> tuple[int, int]:
        """As `Observations.shape`."""
        return len(self.leaves.row), self.columns.n_coordinates + len(self.columns.f81_kinds)

    def has_rows_of(self, posterior: Posterior, n_columns: int) -> bool:
        """Return whether a posterior has this table's first columns, but for rounding errors."""
        if self.columns.outline()[:n_columns] != posterior.columns.outline()[:n_columns]:
            return False
        if not np.array_equal(self.weights, posterior.row_weight):
            return False
        first = np.s_[self.weights > 0, :n_columns]
        now, before = self.cells[first], posterior.cells[first]
        error = 1e-12 * np.nan_to_num(np.abs(now.values)).max(axis=0)
        is_close = np.isclose(now.values, before.values, 0, error, equal_nan=True)
        return bool(is_close.all()) and np.array_equal(now.sides, before.sides)

    def without(self, is_out: Array) -> "Problem":
        """Return the table less some of its leaves."""
        row, weight, of_row = self.leaves
        renumbered = np.append(np.where(is_out, -1, np.cumsum(~is_out) - 1), -1)
        return self._replace(leaves=Leaves(row[~is_out], weight[~is_out], renumbered[of_row]))

    def subset(self, features: list[int]) -> "Problem":
        """Return the table of some of the columns, with the same leaves."""
        return self._replace(columns=self.columns.subset(features), cells=self.cells[:, features])

    def sampled_leaves(self) -> Array:
        """Return a few leaves, at even steps."""
        return np.arange(0, self.shape[0], 1 + self.shape[0] // N_SAMPLED)

    def inexact_proportion(self) -> float:
        """Return the proportion of their cells that are levels, coarse or missing."""
        return self.columns.inexact_proportion(self.cells[self.leaves.row[self.sampled_leaves()]])

    def frequencies(self) -> tuple[Array, ...]:
        """Return the F81 columns' stationary frequencies, with each leaf counted once."""
        factors = self.columns.level_weights(self.cells[self.leaves.row], self.leaves.weight)
        found = map(np.divide, self.columns.frequencies, factors)
        return tuple(own / own.sum() for own in found)

    def observations(self) -> Observations:
        """Return what is known of the leaves."""
        rows = self.cells[self.leaves.row]
        return Observations(self.columns.intervals(rows), self.columns.levels(rows))
