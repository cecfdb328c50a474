"""What some rows' cells say of their latent coordinates, with one numerical shortcut.

The probability of a narrow interval is its width times its mean density. Each tree takes the
density at one point of it, and the trees' points are spread evenly; a single tree takes the middle.
"""

from typing import Literal, NamedTuple

import numpy as np

from .._columns.cells import Cells, Intervals
from .._columns.columns import Columns
from .._jit import Array
from .draw_predictive import DrawPredictive

# An interval is narrow within so many of the model's finest deviations. At z such deviations from
# a component, the density at its middle is then off by at most 0.1 |z^2 - 1| nats.
NARROW = 1.5
LEAST_WIDTH = 0.05  # in scales; narrower ones are narrow too, as few particles would start nearby

# A density needs every step whole. An answer about a row takes a finer cell at its word.
Exact = Literal["none", "off the grid", "all"]


class Evidence(NamedTuple):
    """Some rows, before any warp."""

    intervals: Intervals
    is_narrow: Array
    levels: Array
    # Of the numbers' other finite intervals, which their probability spreads over.
    log_volume: Array

    @classmethod
    def of(
        cls, columns: Columns, one_draw: DrawPredictive, cells: Cells, exact: Exact
    ) -> "Evidence":
        """Judge the intervals by one tree. `exact` says which rounded numbers count as points."""
        lower, upper = intervals = columns.intervals(cells)
        is_number = np.isin(np.arange(columns.n_coordinates), columns.numbers)
        is_finite = is_number & (lower < upper) & (upper - lower < np.inf)
        for kind, j in columns.numeric if exact != "none" else ():
            if is_finite[:, j].any():
                values = cells.values[:, kind.feature]
                rows = is_finite[:, j] & (exact == "all" or kind.is_off_grid(values))
                lower[rows, j] = upper[rows, j] = kind.coordinates(values[rows])
                is_finite[rows, j] = False
        is_narrow = is_finite & (upper - lower < LEAST_WIDTH)
        if (is_finite & ~is_narrow).any():
            low, high = one_draw.warp.intervals(intervals, columns.numbers)
            is_narrow |= is_finite & (high - low < NARROW * one_draw.finest_deviations)
        log_volume = intervals.log_widths().sum(axis=1, where=is_finite & ~is_narrow)
        return cls(intervals, is_narrow, columns.levels(cells), log_volume)

    def take(self, rows: Array) -> "Evidence":
        """Return some of the rows."""
        return Evidence(self.intervals.take(rows), *(field[rows] for field in self[1:]))

    def is_wide(self) -> Array:
        """Mark the coordinates that stay intervals."""
        return self.intervals.is_latent() & ~self.is_narrow

    def at(self, proportions: Array) -> Intervals:
        """Return the intervals, with each narrow one as the point that lies so far through it."""
        points = self.intervals.points(proportions)
        return Intervals(*(np.where(self.is_narrow, points, end) for end in self.intervals))
