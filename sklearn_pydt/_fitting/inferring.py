"""From a problem to a posterior: plan the chains, run or resume them, and pool their trees."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inference.model import Model
from .._inference.pooling import ChainResult, posterior_of, select, traces_of
from .._inference.problem import Problem
from .._inference.resuming import Kept
from .._inference.rounds import Plan, Rounds
from .._inference.run import TRACED
from .._inference.schedule import Effort, plan
from .._jit import Array
from .._parallel import progress_bar
from .._posterior.diagnostics import worst_r_hat
from .._posterior.posterior import Posterior
from .._predictive.held_out import roughly_held_out
from .stopping import run_as_planned, run_to_target, run_while_rising

Chains = list[list[tuple[Kept, Array]]]  # of each model: a last draw, and the trace that led to it


class History(NamedTuple):
    """What the chains last ran on, before any rows that `partial_fit` has brought in."""

    parameters: dict[str, Any]  # those that define the model
    n_leaves: int
    kept: list[list[int]]  # for each model, the rows of `trace_` whose chains are in the posterior


class Outcome(NamedTuple):
    """What the chains of a fit found."""

    posterior: Posterior
    results: list[list[ChainResult]]  # of each model
    kept: list[list[int]]  # likewise, numbered through them all
    complaint: str

    def traces(self) -> dict[str, Array]:
        """Return each traced quantity, with a row for each chain."""
        return traces_of(self.results)

    def r_hat(self) -> float:
        """Return the worst R-hat of the parameters."""
        return np.nan if self.posterior.greedy else worst_r_hat(self.traces(), len(self.results))

    def n_iterations(self) -> int:
        """Return the length of the longest chain, or under EM of the longest kept one."""
        lengths = np.array([len(result.trace) for own in self.results for result in own])
        return int(lengths[np.concatenate(self.kept) if self.posterior.greedy else ...].max())


def infer(
    problem: Problem,
    models: list[Model],
    effort: Effort,
    resumed: Chains | None,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: int,
) -> Outcome:
    """Share the effort among the models, and pool the trees of their chains."""
    efforts = effort.divided(len(models))
    schedules = [plan(problem.shape, problem.inexact_proportion(), own) for own in efforts]
    plans = list(map(partial(Plan, problem), models, schedules, resumed or [[]] * len(models)))
    with progress_bar(verbose) as bar:
        rounds = Rounds(plans, rng, n_jobs, bar)
        complaint = ""
        if effort.target_r_hat:
            complaint = run_to_target(rounds, effort.target_r_hat, effort.max_iter)
        elif effort.max_iter == "auto" and not (effort.greedy or resumed):
            run_while_rising(rounds)
        else:
            run_as_planned(rounds)
    by_model, sampled = rounds.results, problem.sampled_leaves()
    cells = problem.cells[problem.leaves.row[sampled]]

    def score(posterior: Posterior) -> float:
        folds = roughly_held_out(posterior, sampled)
        return sum(left.log_density(cells[rows], 1).sum() for rows, left in folds) / len(cells)

    results, kept = list[ChainResult](), []
    for own, own_effort in zip(by_model, efforts, strict=True):
        chosen = select(own, problem, effort.greedy, score)
        chosen = chosen if own_effort.n_trees == "auto" else chosen[: own_effort.n_trees]
        kept.append([len(results) + i for i in chosen])
        results += own
    pooled = [results[i] for own in kept for i in own]
    if not all(result.converged for result in pooled):
        complaint = "EM stopped before it converged. Raise max_iter."
    return Outcome(posterior_of(problem, pooled, effort.greedy), by_model, kept, complaint)


def kept_chains(posterior: Posterior, history: History, traces: dict[str, Array]) -> Chains:
    """Return a model's chains, to resume. A trace that was made on fewer rows is dropped."""
    steps = np.dstack([traces[name] for name in TRACED])
    ends = iter(Kept.last_of_chains(posterior))
    is_traced = ~np.isnan(steps[..., 0]) & (history.n_leaves == posterior.n_leaves)
    return [[(next(ends), steps[i, is_traced[i]]) for i in own] for own in history.kept]
