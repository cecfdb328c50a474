"""What every kind of column does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from .._jit import Array
from .._table.reading import Column
from .._table.writing import Holds, Room
from .cells import Intervals

PSEUDO_COUNT = 0.5  # Jeffreys' prior; added to a count, so that nothing unseen is ruled out


class Draws(NamedTuple):
    """Weighted draws of one column's coordinates, for each of some rows."""

    latent: Array  # (rows, draws, coordinates)
    weights: Array  # (rows, draws), each row summing to one
    # If asked for, (rows, coordinates, 2, draws): the warped mean and deviation behind each draw.
    moments: Array | None = None


@dataclass
class Saved:
    """An object whose fields are its saved form: plain values, or other such objects."""

    def saved(self) -> dict[str, Any]:
        """Return the class's name and fields."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        nested = {name: x.saved() for name, x in values.items() if isinstance(x, Saved)}
        return {"kind": type(self).__name__} | values | nested


@dataclass
class Kind(Saved, ABC):
    """A column's way from the user's values to cells, from cells to intervals, and back.

    A cell is a float: a number, the index of a level, or NaN if it is missing.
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

    def rounded(self, values: Array) -> Array:
        """Return the nearest cells that the column can hold."""
        return values

    def allowed(self, values: Array) -> Array:
        """Return the nearest cells that a sample may hold."""
        return values

    def column_levels(self) -> list[Any] | None:
        """Return what the cells of each of its columns stand for, unless they are numbers."""
        return None

    def column_probabilities(self, draws: Draws, feature: int) -> Array:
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
    def intervals(self, cells: Array) -> Intervals:
        """Return the interval that each cell puts its coordinates in."""

    @abstractmethod
    def log_factor(self, cells: Array) -> Array:
        """Return what each cell adds to the log probability of its interval."""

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

    def intervals(self, cells: Array) -> Intervals:
        return Intervals(*np.empty((2, len(cells), 0)))

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        return np.full(len(latent), self.cell)

    def mean(self, draws: Draws, room: Room) -> Array:
        return np.full(len(draws.weights), self.cell)

    def quantiles(self, draws: Draws, q: Array) -> Array:
        return np.full((len(q), len(draws.weights)), self.cell)


def unseen_probability(n_cells: int, n_singletons: int = 0) -> float:
    """Return the Good-Turing probability of a value that no training cell had, inside (0, 1)."""
    return (n_singletons + PSEUDO_COUNT) / (n_cells + n_singletons + 2 * PSEUDO_COUNT)
