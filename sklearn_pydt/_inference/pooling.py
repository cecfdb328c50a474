"""What the chains found, and which of them to pool."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._columns.warp import Warp
from .._jit import Array
from .._posterior.posterior import Draw, Posterior
from .convergence import are_stuck
from .problem import Problem
from .run import TRACED

SCORE_MARGIN = 0.5  # nats a row; chains that predict equally well differ by less


class ChainResult(NamedTuple):
    """What one chain found."""

    draws: list[Draw]
    warp: Warp
    frequencies: tuple[Array, ...]
    trace: Array = np.empty((0, len(TRACED)))  # a row for each iteration
    converged: bool = True  # False if EM ran out of iterations


def traces_of(by_model: list[list[ChainResult]]) -> dict[str, Array]:
    """Return each traced quantity, with a row for each chain, which NaN pads."""
    results = [result for own in by_model for result in own]
    traces = np.full((len(results), max(len(r.trace) for r in results), len(TRACED)), np.nan)
    for row, result in zip(traces, results, strict=True):
        row[: len(result.trace)] = result.trace
    return {name: traces[..., i].copy() for i, name in enumerate(TRACED)}


def posterior_of(problem: Problem, results: list[ChainResult], greedy: bool) -> Posterior:
    """Stack the chains' draws, and average their stationary frequencies."""
    chains = [(result.draws, result.warp) for result in results]
    by_column = zip(*(result.frequencies for result in results), strict=True)
    frequencies, leaves = [np.mean(own, axis=0) for own in by_column], problem.leaves
    columns = problem.columns.reweighted(frequencies, problem.cells[leaves.row], leaves.weight)
    return Posterior.stack(columns, problem.cells, problem.weights, problem.leaves, chains, greedy)


def select(
    results: list[ChainResult], problem: Problem, greedy: bool, score: Callable[[Posterior], float]
) -> list[int]:
    """Return which of one model's chains to keep."""
    if greedy:
        return [int(np.argmax([result.trace[-1, 0] for result in results]))]
    stuck = are_stuck([result.trace[:, 0] for result in results], problem.shape)
    if stuck.any():
        # The log joint also rises as alpha makes shapes less uncertain, so ask the densities too.
        scores = np.array([score(posterior_of(problem, [r], greedy)) for r in results])
        stuck &= scores < scores[~stuck].max() - SCORE_MARGIN
    return np.flatnonzero(~stuck).tolist()
