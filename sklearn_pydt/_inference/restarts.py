"""The table that the chains are given, and what is made of their draws."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._columns.warp import Warp
from .._jit import Array
from .._posterior.posterior import Draw, Posterior
from .._rows.leaves import Leaves
from .chain import Observations
from .convergence import are_stuck
from .run import TRACED

N_SAMPLED = 200  # rows that set the effort, and are left out to score restarts that seem stuck
SCORE_MARGIN = 0.5  # nats a row; chains that predict equally well differ by less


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
        return len(self.leaves.row), self.columns.n_coordinates + len(self.columns.inherited)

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
        """Return the inherited columns' stationary frequencies, with each leaf counted once."""
        factors = self.columns.level_weights(self.cells[self.leaves.row], self.leaves.weight)
        found = map(np.divide, self.columns.frequencies, factors)
        return tuple(own / own.sum() for own in found)

    def observations(self) -> Observations:
        """Return what is known of the leaves."""
        rows = self.cells[self.leaves.row]
        return Observations(self.columns.intervals(rows), self.columns.levels(rows))


class Restart(NamedTuple):
    """What one chain found."""

    draws: list[Draw]
    warp: Warp
    shares: tuple[Array, ...]
    trace: Array = np.empty((0, len(TRACED)))  # a row for each iteration
    converged: bool = True  # False if EM ran out of iterations


def traces_of(by_model: list[list[Restart]]) -> dict[str, Array]:
    """Return each traced quantity, with a row for each restart, which NaN pads."""
    restarts = [restart for own in by_model for restart in own]
    traces = np.full((len(restarts), max(len(r.trace) for r in restarts), len(TRACED)), np.nan)
    for row, restart in zip(traces, restarts, strict=True):
        row[: len(restart.trace)] = restart.trace
    return {name: traces[..., i].copy() for i, name in enumerate(TRACED)}


def posterior_of(problem: Problem, restarts: list[Restart], greedy: bool) -> Posterior:
    """Stack the restarts' draws, and average the shares that they redraw levels from."""
    chains = [(restart.draws, restart.warp) for restart in restarts]
    by_column = zip(*(restart.shares for restart in restarts), strict=True)
    frequencies, leaves = [np.mean(own, axis=0) for own in by_column], problem.leaves
    columns = problem.columns.reweighted(frequencies, problem.cells[leaves.row], leaves.weight)
    return Posterior.stack(columns, problem.cells, problem.weights, problem.leaves, chains, greedy)


def select(
    restarts: list[Restart], problem: Problem, greedy: bool, score: Callable[[Posterior], float]
) -> list[int]:
    """Return which of one model's restarts to keep."""
    if greedy:
        return [int(np.argmax([restart.trace[-1, 0] for restart in restarts]))]
    stuck = are_stuck([restart.trace[:, 0] for restart in restarts], problem.shape)
    if stuck.any():
        # The log joint also rises as alpha makes shapes less uncertain, so ask the densities too.
        scores = np.array([score(posterior_of(problem, [r], greedy)) for r in restarts])
        stuck &= scores < scores[~stuck].max() - SCORE_MARGIN
    return np.flatnonzero(~stuck).tolist()
