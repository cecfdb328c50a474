"""What every rule does, and the variables that rules are about."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from .._columns.columns import Columns
from .._columns.kind import Kind
from .._columns.level_models import Probit
from .._columns.levels import Binary
from .._jit import Array

_PRESENCE = Binary(None, ["missing", "given"], [1, 1], Probit([0.0]), 0.0)


class Variables:
    """The user's columns, and then for each whether it is given. NaN is unknown, in either."""

    def __init__(self, columns: Columns) -> None:
        self.labels, self.n_columns = columns.labels, len(columns.labels)
        self.kinds: list[Kind] = [*columns.kind_of_features(), *[_PRESENCE] * self.n_columns]

    def name(self, j: int) -> str:
        """Return the name of a variable's column."""
        label = self.labels[j % self.n_columns]
        return repr(label) if isinstance(label, str) else f"column {label}"

    def value(self, j: int, cell: float) -> str:
        """Spell one of a variable's cells."""
        shown = self.kinds[j].shown(cell)
        if isinstance(shown, float):
            return f"{shown:.12g}"
        return repr(shown) if isinstance(shown, str) and j < self.n_columns else str(shown)

    def is_free(self, j: int) -> bool:
        """Return whether a variable can be changed by itself, as one of a one-hot block cannot."""
        return not np.ndim(self.kinds[j].feature)


@dataclass
class Rule(ABC):
    """A rule about some variables. Its methods take the (rows, features) cells of those alone.

    The fields are arrays and plain values, as they are the saved form.
    """

    features: list[int]
    # The cells of the training rows that break it.
    exceptions: Array = field(default_factory=lambda: np.empty((0, 2)), kw_only=True)

    @property
    def outputs(self) -> list[int]:
        """The features that the others determine, with the usual one first."""
        return []

    @abstractmethod
    def is_broken(self, cells: Array) -> Array:
        """Mark the rows that break it. One with an unknown cell does not."""

    def solve(self, cells: Array, j: int, kind: Kind) -> Array:
        """Return the cells of one of the `outputs`, or NaN where the others leave it open."""
        raise NotImplementedError

    def options(self, cells: Array, j: int, kind: Kind) -> Array:
        """Return (rows, any) cells of one feature that may keep it, besides the column's usual."""
        return cells[:, :0]

    def yields(self, trials: Array, k: int, variables: Variables) -> Array:
        """Mark the rows in which the model speaks against it.

        The (rows, any, features) trials hold equally likely cells of the feature at `k`.
        """
        return self.mass_against(trials) > 0.5

    def mass_against(self, trials: Array) -> Array:
        """Return the proportion of each row's trials that break it, which stops short of 1."""
        is_broken = self.is_broken(np.concatenate(trials)).reshape(len(trials), -1)
        return is_broken.sum(axis=1) / (is_broken.shape[1] + 0.5)

    @abstractmethod
    def sentences(self, variables: Variables) -> list[str]:
        """Say what it is."""

    def saved(self) -> dict[str, Any]:
        """Return the class's name and fields."""
        return {"rule": type(self).__name__} | {f.name: getattr(self, f.name) for f in fields(self)}


def sentence(claim: str, n_broken: int) -> str:
    """End a claim with the number of rows that break it, if any do."""
    rows = "row" if n_broken == 1 else "rows"
    return f"{claim}, except in {n_broken:,} {rows}." if n_broken else f"{claim}."


def position(values: Array, cells: Array) -> Array:
    """Return each cell's index among some sorted values, or else their number."""
    index = np.searchsorted(values, cells)
    return np.where(np.append(values, np.nan)[index] == cells, index, len(values))


def complete(cells: Array) -> Array:
    """Return the rows without an unknown cell."""
    return cells[~np.isnan(cells).any(axis=1)]
