"""Plan the chains, their stages and their kept trees, for a run of the usual length.

A stopping rule may lengthen it. The manual's `run_length` has the formulas.
"""

import math
from typing import Literal, NamedTuple

Auto = Literal["auto"]

# These trade time against held-out score; the benchmark's `effort` suite shows the trade.
BASE_SWEEPS = 60  # of a small table of many numbers, in all its chains
HALVING_ROWS = 600  # the sweeps are half that here, and fall as one over the rows beyond
SLOW_EFFORT = 6  # extra, for a table whose chains mix slowest
FIRST_STAGE = 1400  # rows, within a factor of root 2; Ward's method costs their square
MOST_STAGES = 3  # further stages add to the budget, as the first needs its part to fit the warps
LENGTH_A_CHAIN = 15  # k chains are made only if each can have k times so many sweeps a stage
EXTRA_CHAIN_ROWS = 10_000  # an estimator that wants more chains gets half of them here
SWEEPS_A_TREE = 3  # on all the rows, burn-in included
MOST_TREES = 48  # in all; each costs time in every answer
MOST_MAP_STEPS = 100
LEAST_COMPARED = 4  # chains, under a target for R-hat


class Effort(NamedTuple):
    """What the user asked for."""

    max_iter: int | Auto
    n_trees: int | Auto
    n_init: int | Auto
    greedy: bool
    n_chains_factor: int  # multiplies the budget, and spends the gain on chains
    target_r_hat: float | None = None
    n_models: int = 1  # that share the budget
    length: float = 1.0  # multiplies the budget

    def shortened(self, length: float) -> "Effort":
        """Return the effort of shorter chains, with fewer trees, which need not agree."""
        max_iter, n_trees = (x if x == "auto" else math.ceil(length * x) for x in self[:2])
        max_iter = "auto" if self.target_r_hat else self.max_iter if self.greedy else max_iter
        if max_iter != "auto" and n_trees != "auto":  # there may be fewer chains to hold them
            n_trees = min(n_trees, max_iter)
        return self._replace(max_iter=max_iter, n_trees=n_trees, target_r_hat=None, length=length)

    def divided(self, n_models: int) -> list["Effort"]:
        """Deal the trees and the chains out to some models. Each gets at least one of both."""

        def dealt(total: int | Auto, turn: int) -> int | Auto:
            return total if total == "auto" else max(1, len(range(turn, total, n_models)))

        return [
            self._replace(
                n_trees=dealt(self.n_trees, i), n_init=dealt(self.n_init, i), n_models=n_models
            )
            for i in range(n_models)
        ]


class Schedule(NamedTuple):
    """The plan of one chain."""

    stages: list[tuple[int, int]]  # rows and sweeps, on growing samples; the last has every row
    kept: list[int]  # sweeps after the last stage until each tree is kept
    n_map_steps: int  # the most greedy iterations, under EM

    def resumed(self) -> "Schedule":
        """Return the plan of a chain that already has all the rows. EM goes on searching."""
        n_rows, n_sweeps = self.stages[-1]
        return self._replace(stages=[(n_rows, 0 if self.n_map_steps else n_sweeps)])

    @classmethod
    def of(cls, n_rows: int, n_sweeps: int, n_trees: int) -> "Schedule":
        """Return a round that keeps its trees at even steps, from its second half if they fit."""
        spacing = max(1, n_sweeps // 2 // n_trees)
        return cls([(n_rows, max(0, n_sweeps - spacing * n_trees))], [spacing] * n_trees, 0)

    def after(self, stages: list[tuple[int, int]]) -> "Schedule":
        """Put some earlier stages first."""
        return self._replace(stages=[*stages, *self.stages])

    def n_sweeps(self) -> int:
        """Return the number of sampled sweeps from the last stage on."""
        return self.stages[-1][1] + sum(self.kept)

    def work(self) -> int:
        """Return the planned number of row moves."""
        closing = sum(self.kept) + self.n_map_steps
        return sum(rows * sweeps for rows, sweeps in self.stages) + self.stages[-1][0] * closing


def plan(shape: tuple[int, int], latent_proportion: float, effort: Effort) -> list[Schedule]:
    """Return a schedule for each chain, given the proportion of the cells that are latent."""
    max_iter, n_trees, n_init, greedy, n_chains_factor, target_r_hat, n_models, length = effort
    n_rows, n_columns = shape
    # Latent cells mix slowly, and few columns leave the tree so vague that it must be averaged.
    slowness = min(1.0, math.sqrt(latent_proportion) + 2 / max(n_columns, 1) ** 2)
    # Work is counted in sweeps of all the rows.
    budget = length * BASE_SWEEPS * (1 + SLOW_EFFORT * slowness) / (1 + n_rows / HALVING_ROWS)
    n_doublings = max(0, round(math.log2(n_rows / FIRST_STAGE)))
    budget /= min(1 + n_doublings, MOST_STAGES)  # for each stage
    factor = 1 + (n_chains_factor - 1) / (1 + n_rows / EXTRA_CHAIN_ROWS)
    all_chains = max(round(factor), int(factor * (budget / LENGTH_A_CHAIN) ** 0.5))
    usual_chains = max(1, all_chains // n_models)
    all_chains = usual_chains * n_models
    stage_work = factor * budget / all_chains
    n_sweeps = usual_sweeps = 1 + round(stage_work)
    if max_iter != "auto" and target_r_hat:  # this is the first of several rounds
        n_sweeps = min(usual_sweeps, math.ceil(max_iter / 2))
    elif max_iter != "auto" and not greedy:
        n_sweeps, stage_work = max_iter, stage_work * max_iter / usual_sweeps
    stages = [
        (math.ceil(n_rows / 2**k), round(stage_work * 2**k)) for k in range(n_doublings, 0, -1)
    ]
    n_chains = usual_chains if n_init == "auto" else n_init
    n_chains = max(n_chains, LEAST_COMPARED) if target_r_hat else n_chains
    if greedy:
        n_map_steps = MOST_MAP_STEPS if max_iter == "auto" else max_iter
        return [Schedule([*stages, (n_rows, n_sweeps // 2)], [], n_map_steps)] * n_chains

    if n_trees == "auto":
        usual_trees = min(round(usual_sweeps / SWEEPS_A_TREE), MOST_TREES // all_chains)
        n_trees = n_chains * max(1, min(usual_trees, n_sweeps // 2))
    # Chains that were asked for all run, and the trees come from the first that are not stuck.
    n_chains = min(n_chains, n_trees) if n_init == "auto" and not target_r_hat else n_chains
    counts = [max(1, len(range(chain, n_trees, n_chains))) for chain in range(n_chains)]
    if max_iter == "auto":
        n_sweeps = max(n_sweeps, counts[0] + n_sweeps // 2)
    elif counts[0] > max_iter:
        raise ValueError(
            f"n_trees={n_trees} is more than the n_init * max_iter = {n_chains * max_iter} sweeps "
            "there are. Lower n_trees or raise max_iter."
        )
    return [Schedule.of(n_rows, n_sweeps, count).after(stages) for count in counts]
