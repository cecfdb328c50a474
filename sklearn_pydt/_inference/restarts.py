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
