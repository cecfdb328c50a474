"""Run the chains in rounds, so that a stopping rule can look at all of them in between."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np

from .._columns.warp import KNOTS, Warp
from .._jit import Array
from .._parallel import Monitor, run_jobs
from .model import Model
from .pooling import ChainResult
from .problem import Problem
from .resuming import Kept
from .run import Run
from .schedule import Schedule
from .start import Start

# What the chains of a model are given before a round: a warp, and the stationary frequencies.
Common = tuple[Warp, tuple[Array, ...]]
Recipe = Callable[[Schedule], Schedule]  # gives a chain's round, from its planned run


class Plan(NamedTuple):
    """The chains of one model. The first may resume, each after its trace so far."""

    problem: Problem
    model: Model
    schedules: list[Schedule]
    resumed: Sequence[tuple[Kept, Array]] = ()


class Rounds:
    """The chains of a fit, each with a generator of its own.

    Between rounds a chain is held as a pickle, which is the same whichever worker made it, and
    which joblib cannot turn into read-only arrays.

    Attributes
    ----------
    problem : Problem
        The first model's table. The others have the same leaves.
    chains : list of list of Chain
        For each model, what its chains found in the last round, with their whole traces.
    n_sweeps : int
        In each chain so far, not counting the stages on samples.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        rng: np.random.Generator,
        n_jobs: int | None,
        bar: Any,
    ) -> None:
        self.problem, self.plans, self.n_jobs, self.bar = plans[0].problem, plans, n_jobs, bar
        self.results, self.n_sweeps = list[list[ChainResult]](), 0
        self._rng, self._paused = rng, list[bytes]()

    def start(self, first: Recipe, is_probe: Array, may_go_on: bool) -> None:
        """Run the first round."""
        chains = [
            (problem, model, schedule.resumed() if earlier else first(schedule), earlier)
            for problem, model, schedules, resumed in self.plans
            for schedule, earlier in zip_longest(schedules, resumed[: len(schedules)])
        ]
        turns = zip(chains, cycle(Start), self._rng.spawn(len(chains)))
        jobs = [
            (partial(_started, problem, is_probe, model, earlier or (start, []), own, rng), own)
            for (problem, model, own, earlier), start, rng in turns
        ]
        self._run(jobs, may_go_on)

    def go_on(self, further: Recipe, may_go_on: bool, *, on_one_warp: bool = False) -> None:
        """Run a further round. Chains `on_one_warp` cease to adapt."""
        jobs, paused = [], iter(self._paused)
        for plan, results in zip(self.plans, self.results, strict=True):
            common = _common(plan.model, results) if on_one_warp else None
            for schedule in plan.schedules:
                jobs.append((partial(_woken, next(paused), common), further(schedule)))
        self._run(jobs, may_go_on)

    def _run(self, jobs: Sequence[tuple[partial[Run], Schedule]], may_go_on: bool) -> None:
        self._paused, self.n_sweeps = [], self.n_sweeps + jobs[0][1].n_sweeps()
        work = sum(schedule.work() for _, schedule in jobs)
        # Part of a sweep holds the GIL, so processes are quicker. Only threads can feed the bar.
        found = run_jobs(
            _round,
            [(*job, may_go_on) for job in jobs],
            self.n_jobs,
            self.bar,
            work,
            prefer_threads=self.bar is not None,
        )
        self._paused, results = [paused for _, paused in found], (own for own, _ in found)
        self.results = [list(islice(results, len(plan.schedules))) for plan in self.plans]


def _common(model: Model, results: list[ChainResult]) -> Common:
    """Average what the chains adapted, since only chains of one posterior can be compared."""
    warp = results[0].warp
    if model.learns_warp:
        logs = np.mean([np.log(result.warp.slopes_at(KNOTS)) for result in results], axis=0)
        warp = replace(warp, knots=KNOTS, slopes=np.exp(logs))
    by_column = zip(*(result.frequencies for result in results), strict=True)
    return warp, tuple(np.mean(own, axis=0) for own in by_column)


def _started(
    problem: Problem,
    is_probe: Array,
    model: Model,
    origin: tuple[Start | Kept, Any],
    schedule: Schedule,
    rng: np.random.Generator,
    monitor: Monitor,
) -> Run:
    table, n_first_rows = problem.observations(), schedule.stages[0][0]
    return Run(model, table, *origin, n_first_rows, is_probe, rng, monitor)


def _woken(paused: bytes, common: Common | None, monitor: Monitor) -> Run:
    run: Run = pickle.loads(paused)
    run.monitor, run.chain.check_cancelled = monitor, monitor.check_cancelled
    if common and run.adapts:
        run.fix(*common)
    return run


def _round(
    make: Callable[[Monitor], Run], schedule: Schedule, may_go_on: bool, monitor: Monitor
) -> tuple[ChainResult, bytes]:
    run = make(monitor)
    draws, trace = list(run.draws(schedule)), np.array([*run.earlier, *run.trace])
    result = ChainResult(draws, run.chain.warp, run.chain.frequencies, trace, run.converged)
    return result, pickle.dumps(run) if may_go_on else b""
