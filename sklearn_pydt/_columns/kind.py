"""What every kind of column does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from .._jit import Array
from .._table.reading import Column
from .._table.writing import Holds, Room

PSEUDO_COUNT = 0.5  # Jeffreys' prior; added to a count, so that nothing unseen is ruled out


class Boxes(NamedTuple):
    """Bounds on latent coordinates, shaped (rows, coordinates).

    The bounds are equal for an exact cell, and both infinite for a missing one.
    """

    lower: Array
    upper: Array

    def take(self, rows: Array | slice) -> "Boxes":
        """Return some of the rows."""
        return Boxes(self.lower[rows], self.upper[rows])

    def is_latent(self) -> Array:
        """Mark the coordinates whose value is not known exactly."""
        return self.lower < self.upper

    def is_unbounded(self) -> Array:
        """Mark the coordinates of which nothing is known."""
        return (self.lower == -np.inf) & (self.upper == np.inf)


class Draws(NamedTuple):
    """Weighted draws of one column's coordinates, for each of some rows."""

    latent: Array  # (rows, draws, coordinates)
    weights: Array  # (rows, draws), each row summing to one
    # If asked for, (rows, coordinates, 2, draws): the warped mean and deviation behind each draw.
    moments: Array | None = None


@dataclass
class Kind(ABC):
    """A column's way from the user's values to cells, from cells to boxes, and back.

    A cell is a float: a number, the index of a level, or NaN if it is missing. The fields hold
    plain values only, as they are the saved form.
    """

    feature: Any  # the column's index in the table; a list of them for a one-hot block

    @property
    @abstractmethod
    def n_coordinates(self) -> int:
        """The number of latent coordinates."""

    @property
    def unit(self) -> float:
        """The user's units in one unit of the first coordinate, at the centre."""
        return 1.0

    @property
    def is_ordered(self) -> bool:
        """Whether the cells of each of its columns have an order."""
        return True

    @property
    def holds(self) -> Holds:
        """What the user gave as its cells."""
        return "values"

    @property
    def measure(self) -> str:
        """What its cells measure, if they can be added. Like measures can be compared."""
        return ""

    @property
    def spacing(self) -> float:
        """The distance between the points of its cells' grid, or 0."""
        return 0.0

    def continuing(self, earlier: Self) -> Self | None:
        """Return the kind with the coordinates that fewer rows gave it, if those still serve."""
        return self

    def on_grid(self, values: Array) -> Array:
        """Return the nearest points of that grid."""
        return values

    def allowed(self, values: Array) -> Array:
        """Return the nearest cells that a sample may hold."""
        return values

    def column_levels(self) -> list[Any] | None:
        """Return what the cells of each of its columns stand for, unless they are numbers."""
        return None

    def column_chances(self, draws: Draws, feature: int) -> Array:
        """Return the (rows, levels) probabilities of one column's `column_levels`."""
        raise NotImplementedError

    def read(self, column: Column) -> tuple[Array, Array | None]:
        """Return a user's column as cells, and their sides if any is censored."""
        return column.as_bounds()

    def completions(self, cells: Array) -> tuple[Array, Array]:
        """Return the rows whose cells leave several choices, once for each, with that choice."""
        return np.empty(0, np.intp), cells[:0]

    def write(self, cells: Array) -> Array:
        """Return cells as the user's values: floats if those are numbers, and otherwise objects."""
        return cells

    def write_into(self, cells: Array, column: Column) -> Array:
        """As `write`, for the filled cells of a user's column, which may have unseen levels."""
        written = self.write(cells)
        if (is_unseen := (written != written) & ~np.isnan(column.values)).any():
            written = written if column.levels is None else written.astype(object)
            written[is_unseen] = column.objects()[is_unseen]
        return written

    def shown(self, cell: float) -> Any:
        """Return one cell as the user knows it."""
        levels = self.column_levels()
        return cell if levels is None else levels[int(cell)]

    @abstractmethod
    def bounds(self, cells: Array) -> Boxes:
        """Return each cell's box."""

    @abstractmethod
    def log_factor(self, cells: Array) -> Array:
        """Return what each cell adds to the log density of its box, such as a Jacobian."""

    @abstractmethod
    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        """Turn (rows, coordinates) latent values into valid cells."""

    @abstractmethod
    def mean(self, draws: Draws, room: Room) -> Array:
        """Return each row's mean cell, or what stands for it where there is no room for that."""

    @abstractmethod
    def quantiles(self, draws: Draws, q: Array) -> Array:
        """Return (len(q), rows) cells, or NaN where cells have no order."""

    def median(self, draws: Draws) -> Array:
        """Return each row's median cell."""
        return self.quantiles(draws, np.array([0.5]))[0]

    def fill(self, cells: Array, guesses: Array) -> Array:
        """Return the cells with guesses in place of the missing ones."""
        return np.where(np.isnan(cells), guesses, cells)

    def saved(self) -> dict[str, Any]:
        """Return the class's name and fields."""
        return {"kind": type(self).__name__} | {f.name: getattr(self, f.name) for f in fields(self)}


@dataclass
class Inert(Kind):
    """A column without coordinates, all of whose drawn cells are the same."""

    @property
    @abstractmethod
    def cell(self) -> float:
        """That cell."""

    @property
    def n_coordinates(self) -> int:
        return 0

    def bounds(self, cells: Array) -> Boxes:
        return Boxes(*np.empty((2, len(cells), 0)))

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        return np.full(len(latent), self.cell)

    def mean(self, draws: Draws, room: Room) -> Array:
        return np.full(len(draws.weights), self.cell)

    def quantiles(self, draws: Draws, q: Array) -> Array:
        return np.full((len(q), len(draws.weights)), self.cell)


def unseen_chance(n_cells: int, n_singletons: int = 0) -> float:
    """Return Good and Turing's chance of a value that no training cell had, kept inside (0, 1)."""
    return (n_singletons + PSEUDO_COUNT) / (n_cells + n_singletons + 2 * PSEUDO_COUNT)
