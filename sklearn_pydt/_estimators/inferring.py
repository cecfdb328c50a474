"""From a problem to a posterior: plan the chains, run or resume them, and pool their trees."""

from typing import NamedTuple

import numpy as np

from .._inference.chain import Model
from .._inference.restarts import Plan, Problem, Restart, posterior_of, run_restarts, select
from .._inference.resuming import Kept
from .._inference.run import TRACED
from .._inference.schedule import Effort, plan
from .._jit import Array
from .._posterior.posterior import Posterior
from .._posterior.r_hat import worst_r_hat
from .._predictive.held_out import roughly_held_out
from .fitted import Fitted

N_PROBES = 200  # rows that set the effort, and are left out to score restarts that seem stuck

Chains = list[list[tuple[Kept, Array]]]  # of each model: a last draw, and the trace that led to it


class Outcome(NamedTuple):
    """What the chains of a fit found."""

    posterior: Posterior
    restarts: list[list[Restart]]  # of each model
    kept: list[list[int]]  # likewise, numbered through them all
    complaint: str

    def traces(self) -> dict[str, Array]:
        """Return each traced quantity, with a row for each restart."""
        return _padded_traces([restart for own in self.restarts for restart in own])

    def r_hat(self) -> float:
        """Return the worst split R-hat. Only the chains of one model can be expected to agree."""
        by_model = [] if self.posterior.greedy else map(_padded_traces, self.restarts)
        return worst_r_hat(trace for traces in by_model for trace in traces.values())

    def n_iterations(self) -> int:
        """Return the length of the longest restart, or under EM of the longest kept one."""
        lengths = np.array([len(restart.trace) for own in self.restarts for restart in own])
        return int(lengths[np.concatenate(self.kept) if self.posterior.greedy else ...].max())


def infer(
    problem: Problem,
    models: list[Model],
    effort: Effort,
    resumed: Chains | None,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool,
) -> Outcome:
    """Share the effort among the models, and pool the trees of their restarts."""
    efforts = effort.shares(len(models))
    probed = np.arange(0, problem.shape[0], 1 + problem.shape[0] // N_PROBES)
    probes = problem.cells[problem.leaves.row[probed]]
    inexact_proportion = problem.columns.inexact_proportion(probes)
    schedules = [plan(problem.shape, inexact_proportion, own) for own in efforts]
    plans = list(map(Plan, models, schedules, resumed or [[]] * len(models)))
    by_model = run_restarts(problem, plans, rng, n_jobs, verbose)

    def score(posterior: Posterior) -> float:
        folds = roughly_held_out(posterior, probed)
        return sum(left.log_density(probes[rows], 1).sum() for rows, left in folds) / len(probes)

    restarts, kept, complaint = list[Restart](), [], ""
    for own, own_effort in zip(by_model, efforts, strict=True):
        chosen, their_complaint = select(own, problem, effort.greedy, score)
        chosen = chosen if own_effort.n_trees == "auto" else chosen[: own_effort.n_trees]
        kept.append([len(restarts) + i for i in chosen])
        restarts, complaint = restarts + own, complaint or their_complaint
    pooled = [restarts[i] for own in kept for i in own]
    return Outcome(posterior_of(problem, pooled, effort.greedy), by_model, kept, complaint)


def kept_chains(fitted: Fitted, traces: dict[str, Array]) -> Chains:
    """Return a model's chains, to resume. A trace that was made on fewer rows is dropped."""
    posterior, steps = fitted.posterior, np.dstack([traces[name] for name in TRACED])
    ends = iter(np.bincount(posterior.chain).cumsum().tolist())
    is_traced = ~np.isnan(steps[..., 0]) & (fitted.run["n_leaves"] == posterior.n_leaves)
    return [
        [(Kept(posterior, next(ends) - 1), steps[i, is_traced[i]]) for i in own]
        for own in fitted.run["kept"]
    ]


def _padded_traces(restarts: list[Restart]) -> dict[str, Array]:
    traces = np.full((len(restarts), max(len(r.trace) for r in restarts), len(TRACED)), np.nan)
    for row, restart in zip(traces, restarts, strict=True):
        row[: len(restart.trace)] = restart.trace
    return {name: traces[..., i].copy() for i, name in enumerate(TRACED)}
