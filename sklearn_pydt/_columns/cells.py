"""A table as numbers, and what those say of the latent coordinates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._groups import Groups, equal_rows
from .._jit import Array


@dataclass(frozen=True)
class Cells:
    """Two (rows, columns) arrays. Indexing takes rows."""

    values: Array  # a number, the index of a level, or NaN if missing
    sides: Array  # -1 if the cell is censored below its value, 1 if above, and else 0

    @classmethod
    def of(cls, values: Array) -> "Cells":
        """Return cells of which none is censored."""
        return cls(values, np.zeros(values.shape, np.int8))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array | slice | tuple) -> "Cells":
        return Cells(self.values[rows], self.sides[rows])

    def known(self) -> Array:
        """Return the values, with NaN for censored cells too. Do not change the result."""
        return np.where(self.sides, np.nan, self.values) if self.sides.any() else self.values

    def replaced(self, where: Any, values: Array | float) -> "Cells":
        """Return a copy with other, uncensored values at an index of the arrays."""
        cells = Cells(self.values.copy(), self.sides.copy())
        cells.values[where], cells.sides[where] = values, 0
        return cells

    def followed_by(self, later: "Cells") -> "Cells":
        """Return these rows and then some more."""
        return Cells(np.vstack([self.values, later.values]), np.vstack([self.sides, later.sides]))

    def equal_rows(self) -> Groups:
        """Group the rows that have the same cells."""
        return equal_rows(np.c_[self.values, self.sides] if self.sides.any() else self.values)

    def on_their_sides(self, filled: Array) -> Array:
        """Move what fills a censored cell to that cell's side, if rounding or a rule crossed it."""
        return np.where(self.sides * (filled - self.values) < 0, self.values, filled)


class Intervals(NamedTuple):
    """Where latent coordinates lie, shaped (rows, coordinates).

    The ends are equal for an exact cell. One is infinite for a censored cell, and both for a
    missing one.
    """

    lower: Array
    upper: Array

    def take(self, rows: Array | slice) -> "Intervals":
        """Return some of the rows."""
        return Intervals(self.lower[rows], self.upper[rows])

    def is_latent(self) -> Array:
        """Mark the coordinates whose value is not known exactly."""
        return self.lower < self.upper

    def is_unbounded(self) -> Array:
        """Mark the coordinates of which nothing is known."""
        return (self.lower == -np.inf) & (self.upper == np.inf)

    def log_widths(self) -> Array:
        """Return the log width of each finite interval, and 0 for a point or an infinite one."""
        widths = self.upper - self.lower
        return np.log(np.where((widths > 0) & (widths < np.inf), widths, 1.0))

    def points(self, proportions: Array | float) -> Array:
        """Return the points this far through the intervals, or NaN in an unbounded one.

        A half-line counts as two units long.
        """
        lower = np.where(self.lower == -np.inf, self.upper - 2, self.lower)
        upper = np.where(self.upper == np.inf, self.lower + 2, self.upper)
        with np.errstate(invalid="ignore"):
            return lower + proportions * (upper - lower)
