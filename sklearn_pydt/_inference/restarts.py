"""Run the restarts, and gather what they found."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice, zip_longest
from typing import NamedTuple

import numpy as np

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._columns.warp import Warp
from .._jit import Array
from .._parallel import Monitor, run_jobs
from .._posterior.posterior import Draw, Posterior
from .._rows.leaves import Leaves
from .chain import Model, Observations
from .convergence import are_stuck
from .resuming import Kept
from .run import TRACED, Run
from .schedule import Schedule
from .start import Start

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
    settled: bool = True


class Plan(NamedTuple):
    """The chains of one model. The first may resume, each after its trace so far."""

    model: Model
    schedules: list[Schedule]
    resumed: Sequence[tuple[Kept, Array]] = ()


def run_restarts(
    problem: Problem,
    plans: Sequence[Plan],
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool,
) -> list[list[Restart]]:
    """Run one chain for each schedule of each model, each with a generator of its own."""
    chains = [
        (model, schedule.resumed() if earlier else schedule, earlier)
        for model, schedules, resumed in plans
        for schedule, earlier in zip_longest(schedules, resumed[: len(schedules)])
    ]
    turns = zip(chains, cycle(Start), rng.spawn(len(chains)))
    jobs = [(problem, *chain, start, own_rng) for chain, start, own_rng in turns]
    total_work = sum(schedule.work() for _, schedule, _ in chains) if verbose else None
    # Part of a sweep holds the GIL, so processes are quicker. Only threads can feed the bar.
    restarts = iter(run_jobs(_restart, jobs, n_jobs, total_work, prefer_threads=verbose))
    return [list(islice(restarts, len(plan.schedules))) for plan in plans]


def _restart(
    problem: Problem,
    model: Model,
    schedule: Schedule,
    earlier: tuple[Kept, Array] | None,
    start: Start,
    rng: np.random.Generator,
    monitor: Monitor,
) -> Restart:
    origin, before = earlier or (start, [])
    run = Run(model, problem.observations(), origin, schedule, rng, monitor)
    draws, trace = list(run.draws()), np.array([*before, *run.trace])
    return Restart(draws, run.chain.warp, run.chain.shares, trace, run.settled)


def posterior_of(problem: Problem, restarts: list[Restart], greedy: bool) -> Posterior:
    """Stack the restarts' draws, and average the shares that they redraw levels from."""
    chains = [(restart.draws, restart.warp) for restart in restarts]
    by_column = zip(*(restart.shares for restart in restarts), strict=True)
    frequencies, leaves = [np.mean(own, axis=0) for own in by_column], problem.leaves
    columns = problem.columns.reweighted(frequencies, problem.cells[leaves.row], leaves.weight)
    return Posterior.stack(columns, problem.cells, problem.weights, problem.leaves, chains, greedy)


def select(
    restarts: list[Restart], problem: Problem, greedy: bool, score: Callable[[Posterior], float]
) -> tuple[list[int], str]:
    """Return which of one model's restarts to keep, and what to warn of."""
    if greedy:
        best = int(np.argmax([restart.trace[-1, 0] for restart in restarts]))
        complaint = "EM stopped before it converged. Raise max_iter."
        return [best], "" if restarts[best].settled else complaint

    stuck = are_stuck([restart.trace[:, 0] for restart in restarts], problem.shape)
    if stuck.any():
        # The log joint also rises as alpha makes shapes less uncertain, so ask the densities too.
        scores = np.array([score(posterior_of(problem, [r], greedy)) for r in restarts])
        stuck &= scores < scores[~stuck].max() - SCORE_MARGIN
    kept = np.flatnonzero(~stuck).tolist()
    if 2 * sum(restarts[i].settled for i in kept) < len(kept):
        return kept, "The chains had not settled when their trees were kept. Raise max_iter."
    if stuck.sum() >= len(kept):
        return kept, (
            f"The chains disagree: {stuck.sum()} of {len(stuck)} ended far below the best, and "
            "were left out. Raise max_iter or n_init."
        )
    return kept, ""
