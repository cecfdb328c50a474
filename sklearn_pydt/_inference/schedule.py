"""How much work a fit does, and when."""

import math
from typing import Literal, NamedTuple

Auto = Literal["auto"]

FIRST_STAGE = 1200  # the most rows that a chain starts on
GROWTH = 4
MOST_SWEEPS = 36
MOST_TREES = 16
TREE_ROWS = 24_000  # rows in all the kept trees together, which is what scoring pays for
MOST_ROWS_TO_RESTART = 50_000
FEW_COLUMNS = 3
FEW_LATENT = 0.01  # of the cells
MOST_CLIMBS = 100


class Effort(NamedTuple):
    """What the user asked for."""

    max_iter: int | Auto
    n_trees: int | Auto
    n_init: int | Auto
    greedy: bool
    n_chains_factor: int  # multiplies the automatic numbers of trees and restarts


class Schedule(NamedTuple):
    """The plan of one chain."""

    stages: list[tuple[int, int]]  # rows and sweeps, on growing samples; the last has every row
    kept: list[int]  # sweeps after the last stage until each tree is kept
    may_extend: bool  # whether a chain that is still climbing may burn in for longer
    n_climbs: int  # the most greedy iterations, under EM
    sketches_warp: bool  # whether to start from warped columns; restarts take turns

    def work(self) -> int:
        """Return the planned number of row moves."""
        closing = sum(self.kept) + self.n_climbs
        return sum(rows * sweeps for rows, sweeps in self.stages) + self.stages[-1][0] * closing


def plan(n_rows: int, n_columns: int, effort: Effort, latent_share: float) -> list[Schedule]:
    """Return a schedule for each restart."""
    max_iter, n_trees, n_init, greedy, n_chains_factor = effort
    # Latent cells mix slowly, and each tree holds just one draw of them. Few columns leave the tree
    # so uncertain that a chain is slow to forget its start.
    effort_factor = 3 if latent_share > FEW_LATENT else 2 if n_columns <= FEW_COLUMNS else 1
    effort_factor = effort_factor if n_rows <= MOST_ROWS_TO_RESTART else 1
    usual_trees = (
        n_chains_factor * effort_factor * max(1, min(MOST_TREES, round(TREE_ROWS / n_rows)))
    )
    usual_restarts = min(2 * n_chains_factor, usual_trees) if n_rows <= MOST_ROWS_TO_RESTART else 1
    n_init = usual_restarts if n_init == "auto" else n_init

    sizes = [n_rows]
    while sizes[0] > FIRST_STAGE:
        sizes.insert(0, math.ceil(sizes[0] / GROWTH))
    stages = [(size, effort_factor * _sweeps(size) // 2) for size in sizes]
    if greedy:
        n_climbs = MOST_CLIMBS if max_iter == "auto" else max_iter
        return [Schedule(stages, [], False, n_climbs, chain % 2 == 0) for chain in range(n_init)]

    n_sweeps = effort_factor * _sweeps(n_rows) if max_iter == "auto" else max_iter
    if n_trees == "auto":
        n_trees = n_init * max(1, min(usual_trees // usual_restarts, n_sweeps // 2))
    # Restarts that were asked for all run, and the trees come from the first that are not stuck.
    n_init = min(n_init, n_trees) if effort.n_init == "auto" else n_init
    counts = [max(1, len(range(chain, n_trees, n_init))) for chain in range(n_init)]
    if max_iter == "auto":
        n_sweeps = max(n_sweeps, counts[0] + n_sweeps // 2)
    elif counts[0] > max_iter:
        raise ValueError(
            f"n_trees={n_trees} is more than the n_init * max_iter = {n_init * max_iter} sweeps "
            "there are. Lower n_trees or raise max_iter."
        )
    schedules = []
    for chain, count in enumerate(counts):
        spacing = max(1, n_sweeps // 2 // count)
        last = (n_rows, n_sweeps - spacing * count)
        schedules.append(
            Schedule([*stages[:-1], last], [spacing] * count, max_iter == "auto", 0, chain % 2 == 0)
        )
    return schedules


def _sweeps(n_rows: int) -> int:
    """Taper the effort: with more rows, each one's exact place matters less."""
    return max(2, round(MOST_SWEEPS * min(1.0, math.sqrt(1000 / n_rows))))
