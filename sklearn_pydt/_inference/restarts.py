"""Run the restarts, and gather what they found."""

from typing import NamedTuple

import numpy as np

from .._columns.encoding import Columns
from .._columns.repeats import Groups
from .._jit import Array
from .._parallel import Monitor, run_jobs
from .._predictive.ensemble import Ensemble, Member
from .._predictive.mixture import freeze
from .._tree.copies import with_copies
from .._tree.tree import Tree
from .chain import Model
from .convergence import are_stuck
from .run import Run
from .schedule import Schedule
from .snapshot import Snapshot

N_PROBES = 200  # rows
SCORE_MARGIN = 0.5  # nats a row


class Problem(NamedTuple):
    """A table, ready for the chains."""

    model: Model
    columns: Columns
    values: Array  # the encoded training rows
    leaves: Groups  # the rows that each leaf stands for


class Restart(NamedTuple):
    """What one chain found."""

    trees: list[Tree]
    members: list[Member]
    scalars: Array  # (trees, 4): theta, alpha, c and the noise
    trace: Array  # (iterations, TRACED)
    settled: bool


def run_restarts(
    problem: Problem,
    schedules: list[Schedule],
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool,
) -> list[Restart]:
    """Run one chain a schedule, each with a generator of its own."""
    jobs = [(problem, *pair) for pair in zip(schedules, rng.spawn(len(schedules)), strict=True)]
    total_work = sum(schedule.work() for schedule in schedules) if verbose else None
    # Part of a sweep holds the GIL, so processes are quicker. Only threads can feed the bar.
    return run_jobs(_restart, jobs, n_jobs, total_work, prefer_threads=verbose)


def _restart(
    problem: Problem, schedule: Schedule, rng: np.random.Generator, monitor: Monitor
) -> Restart:
    model, columns, values, leaves = problem
    run = Run(model, columns.spread(values[leaves.first], rng), schedule, rng, monitor)
    trees: list[Tree] = []
    members, scalars = [], []
    for snapshot in run.snapshots():
        monitor.check_cancelled()
        mixture = freeze(snapshot, leaves.sizes(), model.n_continuous)
        members.append(
            Member(mixture._replace(leaf_rows=leaves.first[mixture.leaf_rows]), snapshot.warp)
        )
        monitor.check_cancelled()
        if not (trees and schedule.n_climbs):  # under EM, later snapshots share the first's tree
            trees.append(with_copies(_public_tree(snapshot), leaves))
        scalars.append((*snapshot.parameters, snapshot.noise))
    return Restart(trees, members, np.array(scalars), np.array(run.trace), run.settled)


def _public_tree(snapshot: Snapshot) -> Tree:
    """Renumber with the leaves first, in the order of the rows, and without the origin."""
    is_internal = snapshot.row < 0
    number = np.where(is_internal, snapshot.size[-1] - 1 + is_internal.cumsum(), snapshot.row)
    number[-1] = -1
    parent, g = np.empty(len(number) - 1, dtype=np.int32), np.empty(len(number) - 1)
    parent[number[:-1]], g[number[:-1]] = number[snapshot.parent[:-1]], snapshot.g[:-1]
    return Tree(parent, log_remaining=g)


def select(restarts: list[Restart], problem: Problem, greedy: bool) -> tuple[list[Restart], str]:
    """Return the restarts to keep, and what to warn of, if anything."""
    if greedy:
        best = max(restarts, key=lambda restart: restart.trace[-1, 0])
        return [best], "" if best.settled else "EM stopped before it converged. Raise max_iter."

    shape = (len(problem.leaves.first), problem.values.shape[1])
    stuck = are_stuck([restart.trace[:, 0] for restart in restarts], shape)
    if stuck.any():
        # The log joint also rises as alpha makes shapes less uncertain, so ask the densities too.
        rows = problem.values[:: 1 + len(problem.values) // N_PROBES]
        scores = np.array([Ensemble(r.members, 1).log_density(rows).mean() for r in restarts])
        stuck &= scores < scores[~stuck].max() - SCORE_MARGIN
    kept = [restart for restart, is_stuck in zip(restarts, stuck, strict=True) if not is_stuck]
    if 2 * sum(restart.settled for restart in kept) < len(kept):
        return kept, "The chains had not settled when their trees were kept. Raise max_iter."
    if stuck.sum() >= len(kept):
        return kept, (
            f"The chains disagree: {stuck.sum()} of {len(stuck)} ended far below the best, and "
            "were left out. Raise max_iter or n_init."
        )
    return kept, ""
