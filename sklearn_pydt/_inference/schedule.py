"""How much work a fit does, and when."""

import math
from typing import Literal, NamedTuple

Auto = Literal["auto"]

FIRST_STAGE = 1200  # the most rows that a chain starts on
GROWTH = 4
SMALL = 5000  # rows
LARGE = 50_000
MOST_SWEEPS = 40
MOST_CLIMBS = 100


class Schedule(NamedTuple):
    """The plan of one chain."""

    stages: list[tuple[int, int]]  # rows and sweeps, on growing samples; the last has every row
    kept: list[int]  # sweeps after the last stage until each tree is kept
    may_extend: bool  # whether a chain that is still climbing may burn in for longer
    n_climbs: int  # the most greedy iterations, under EM

    def work(self) -> int:
        """Return the planned number of row moves."""
        closing = sum(self.kept) + self.n_climbs
        return sum(rows * sweeps for rows, sweeps in self.stages) + self.stages[-1][0] * closing


def plan(
    n_rows: int, greedy: bool, max_iter: int | Auto, n_trees: int | Auto, n_init: int | Auto, factor: int = 1
) -> list[Schedule]:
    """Return a schedule for each restart."""
    if n_init == "auto":
        n_init = 2 * factor if n_rows <= SMALL else 2 if n_rows <= LARGE else 1
    sizes = [n_rows]
    while sizes[0] > FIRST_STAGE:
        sizes.insert(0, math.ceil(sizes[0] / GROWTH))
    stages = [(size, _sweeps(size) // 2) for size in sizes]
    n_sweeps = _sweeps(n_rows) if max_iter == "auto" else max_iter
    if greedy:
        return [Schedule(stages, [], False, MOST_CLIMBS if max_iter == "auto" else max_iter)] * n_init

    if n_trees == "auto":
        n_trees = n_init * max(1, min(round(n_sweeps / 5), 8))
    counts = [len(range(chain, n_trees, n_init)) for chain in range(min(n_init, n_trees))]
    if counts[0] > n_sweeps:
        if max_iter != "auto":
            raise ValueError(
                f"n_trees={n_trees} needs more than the n_init * max_iter = {n_init * max_iter} "
                "sweeps there are. Lower n_trees or raise max_iter."
            )
        n_sweeps = counts[0] + n_sweeps // 2
    schedules = []
    for count in counts:
        spacing = max(1, n_sweeps // 2 // count)
        last = (n_rows, n_sweeps - spacing * count)
        schedules.append(Schedule([*stages[:-1], last], [spacing] * count, max_iter == "auto", 0))
    return schedules


def _sweeps(n_rows: int) -> int:
    """Taper the effort: with more rows, each one's exact place matters less."""
    return max(2, round(MOST_SWEEPS * min(1.0, math.sqrt(1000 / n_rows))))
