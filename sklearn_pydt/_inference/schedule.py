"""How much work a fit does, and when."""

import math
from typing import Literal, NamedTuple

Auto = Literal["auto"]

# These trade time against held-out score; the density benchmark holds them.
FIRST_STAGE = 1200  # the most rows that a chain starts on, as Ward's method costs their square
GROWTH = 4  # from one stage to the next
MOST_SWEEPS, FEWEST_SWEEPS, FULL_EFFORT_ROWS = 32, 5, 700
GROWN_SHARE = 0.6  # of the sweeps, for a density of plain numbers after its last growth
MOST_TREES = 16
TREE_ROWS = 24_000  # rows in all the kept trees together, which is what scoring pays for
MOST_ROWS_TO_RESTART = 50_000
EXTRA_CHAIN_ROWS = 7200  # bounds rows times n_chains_factor, or middling tables are the slowest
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


class Workload(NamedTuple):
    """What a table needs."""

    n_rows: int
    n_coordinates: int
    latent_share: float  # of the cells
    has_levels: bool
    has_wide_levels: bool  # whether a density must follow categories of several coordinates


class Schedule(NamedTuple):
    """The plan of one chain."""

    stages: list[tuple[int, int]]  # rows and sweeps, on growing samples; the last has every row
    kept: list[int]  # sweeps after the last stage until each tree is kept
    may_extend: bool  # whether a chain that is still climbing may burn in for longer
    n_climbs: int  # the most greedy iterations, under EM
    restart: int  # its place among the restarts

    # A chain remembers its start, and neither choice is best on all tables, so restarts take turns.
    @property
    def sketches_warp(self) -> bool:
        """Whether to start from warped columns."""
        return self.restart % 2 == 0

    @property
    def starts_by_levels(self) -> bool:
        """Whether to start from a tree that groups equal levels."""
        return self.restart % 4 in (1, 2)

    def work(self) -> int:
        """Return the planned number of row moves."""
        closing = sum(self.kept) + self.n_climbs
        return sum(rows * sweeps for rows, sweeps in self.stages) + self.stages[-1][0] * closing


def plan(workload: Workload, effort: Effort) -> list[Schedule]:
    """Return a schedule for each restart."""
    n_rows, n_coordinates, latent_share, has_levels, has_wide_levels = workload
    max_iter, n_trees, n_init, greedy, n_chains_factor = effort
    # Latent cells mix slowly, and each tree holds just one draw of them. Few columns leave the tree
    # so uncertain that a chain is slow to forget its start.
    length_factor = 3 if latent_share > FEW_LATENT else 2 if n_coordinates <= FEW_COLUMNS else 1
    length_factor = length_factor if n_rows <= MOST_ROWS_TO_RESTART else 1
    n_chains_factor = max(1, min(n_chains_factor, EXTRA_CHAIN_ROWS // n_rows))
    usual_trees = max(1, min(MOST_TREES, round(TREE_ROWS / n_rows)))
    usual_trees *= max(n_chains_factor, length_factor)
    usual_restarts = min(2 * max(n_chains_factor, 1 + has_levels), usual_trees)
    usual_restarts = usual_restarts if n_rows <= MOST_ROWS_TO_RESTART else 1
    n_init = usual_restarts if n_init == "auto" else n_init

    sizes = [n_rows]
    while sizes[0] > FIRST_STAGE:
        sizes.insert(0, math.ceil(sizes[0] / GROWTH))
    stages = [(size, length_factor * _sweeps(size) // 2) for size in sizes]
    if n_rows > MOST_ROWS_TO_RESTART:  # the large clades are settled on far fewer rows
        stages = [(size, sweeps if size < TREE_ROWS / 2 else 1) for size, sweeps in stages]
    if greedy:
        n_climbs = MOST_CLIMBS if max_iter == "auto" else max_iter
        return [Schedule(stages, [], False, n_climbs, chain) for chain in range(n_init)]

    n_sweeps = length_factor * _sweeps(n_rows) if max_iter == "auto" else max_iter
    if max_iter == "auto" and len(sizes) > 1 and length_factor == effort.n_chains_factor == 1:
        # A tree that was grown from a settled sample soon predicts well.
        n_sweeps = max(round(GROWN_SHARE * n_sweeps), min(n_sweeps, FEWEST_SWEEPS))
    if has_wide_levels and max_iter == "auto":  # these mix slowest, and a small table can afford it
        n_sweeps = round(n_sweeps * min(max(FULL_EFFORT_ROWS / 2 / n_rows, 1), 2))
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
        burn_in = [*stages[:-1], (n_rows, n_sweeps - spacing * count)]
        schedules.append(Schedule(burn_in, [spacing] * count, max_iter == "auto", 0, chain))
    return schedules


def _sweeps(n_rows: int) -> int:
    """Taper the effort: with more rows, each one's exact place matters less."""
    if n_rows > MOST_ROWS_TO_RESTART:
        return 2
    return round(
        FEWEST_SWEEPS + (MOST_SWEEPS - FEWEST_SWEEPS) * min(1.0, FULL_EFFORT_ROWS / n_rows)
    )
