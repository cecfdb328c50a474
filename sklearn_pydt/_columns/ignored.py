"""Columns that take no part in the model, such as identifiers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._jit import Array
from .._table.reading import EXACT_INTEGERS, Column, is_number
from .._table.text import holds_emails
from .._table.writing import Holds
from .kind import Inert
from .recurrence import Registers

PREFIX = "synthetic-"


@dataclass
class Ignored(Inert):
    """Every cell is 0, so none is missing. The model keeps nothing of the real values."""

    # Samples count up from past this whole number, or after this text. With None they are missing.
    fresh: int | str | None = None
    subject_features: list[int] = field(default_factory=list)  # that the rows of one value share
    # How many values made it look like an identifier. With 0 it is one for good, as if named.
    n_judged: int = 0
    registers: Registers = field(default_factory=list)  # of the cells of later batches

    def joined(self, n_rows: int, later: Column) -> Column:
        """Return a column with one stand-in for the training cells, and then a batch's cells.

        Fresh identifiers for that column match neither the training ones nor the batch's.
        """
        later = later.as_levels()
        fresh, values = self.fresh, np.r_[np.full(n_rows, np.nan), 1 + later.values]
        stand_in = fresh[:-1] if isinstance(fresh, str) else fresh and fresh - 1
        values[0] = np.nan if stand_in is None else 0.0
        return later._replace(values=values, levels=[stand_in, *(later.levels or ())])

    @property
    def cell(self) -> float:
        return 0.0

    @property
    def holds(self) -> Holds:
        return "identifiers"

    def read(self, column: Column) -> tuple[Array, None]:
        return np.zeros(len(column.values)), None

    def write(self, cells: Array) -> Array:
        if self.fresh is None:
            return np.full(len(cells), np.nan)
        counts = range(1, len(cells) + 1)
        if isinstance(self.fresh, str):
            return np.array([f"{self.fresh}{i}" for i in counts], dtype=object)
        is_exact = abs(self.fresh) + len(cells) <= EXACT_INTEGERS
        return np.array([self.fresh + i for i in counts], dtype=float if is_exact else object)

    def write_into(self, cells: Array, column: Column) -> Array:
        return column.objects()

    def shown(self, cell: float) -> Any:
        return np.nan

    def log_factor(self, cells: Array) -> Array:
        return np.zeros(len(cells))


def set_aside(feature: int, column: Column) -> Ignored:
    """Return the kind of a column that looks like an identifier. Addresses leave no doubt."""
    n_judged = 0 if holds_emails(column) else len(column.seen_levels())
    return Ignored(feature, fresh_start(column), n_judged=n_judged)


def fresh_start(column: Column) -> int | str | None:
    """Choose the `fresh` of an ignored column, so that no sample matches one of its cells."""
    cells = column.as_levels().seen_levels()
    if not cells or column.dtype in ("boolean", "time"):
        return None
    if all(map(is_number, cells)):
        return _round_above(max(cells)) if all(isinstance(cell, int) for cell in cells) else None
    prefix = PREFIX
    while any(str(cell).startswith(prefix) for cell in cells):
        prefix += "-"
    return prefix


def _round_above(number: int) -> int:
    """Return the next positive number of one leading digit, so that no real value is kept."""
    unit = 10 ** (len(str(number := max(number, 0))) - 1)
    return (number // unit + 1) * unit


@dataclass
class Empty(Ignored):
    """A column without a value, which is set aside until a batch brings one."""

    def joined(self, n_rows: int, later: Column) -> Column:
        return later._replace(values=np.r_[np.full(n_rows, np.nan), later.values])
