"""All the columns of a table: from the user's values to cells and boxes, and back."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._jit import Array
from .._table.complaints import Complaints
from .._table.reading import Column, is_number
from .._table.writing import Result
from .format_2 import UnstretchedNumber
from .ignored import Empty, Ignored
from .kind import Boxes, Kind
from .levels import BEQUEST, Binary, Category, OneHot, Ordinal
from .numbers import Constant, Number
from .times import Time

CENSORED_REACH = 4.0  # deviations from the median
_KINDS = {
    kind.__name__: kind
    for kind in (
        Number,
        UnstretchedNumber,
        Time,
        Constant,
        Ignored,
        Empty,
        Category,
        Ordinal,
        Binary,
        OneHot,
    )
}


class Columns:
    """The kinds of a training table's columns, and the latent coordinates that each one owns.

    Cells are a (rows, columns) array. If any is censored, as many columns again follow, with each
    cell's side: -1 if its value lies below the number, 1 if above, and else 0.

    Attributes
    ----------
    kinds : list of Kind
        In the order of their coordinates.
    spans : list of slice
        Each kind's coordinates. For an inherited one, its bequest, which follows all coordinates.
    inherited : list of Category
        The kinds whose levels pass down the tree.
    shares : tuple of ndarray
        Of each of those kinds' levels.
    labels : list
        Each of the user's columns' name or index.
    numbers : ndarray
        The coordinates that hold numbers. They are warped, and only they can be exact.
    """

    def __init__(self, kinds: list[Kind], labels: list[Any]) -> None:
        self.kinds, self.labels = kinds, labels
        stops = np.cumsum([kind.n_coordinates for kind in kinds]).tolist()
        self.spans = [slice(*ends) for ends in zip([0, *stops], stops, strict=False)]
        self.n_coordinates: int = stops[-1]
        self.inherited: list[Category] = []
        for i, kind in enumerate(kinds):
            if isinstance(kind, Category) and kind.first_level is not None:
                start = self.n_coordinates + BEQUEST * len(self.inherited)
                self.spans[i] = slice(start, start + BEQUEST)
                self.inherited.append(kind)
        self.shares = tuple(kind.shares for kind in self.inherited)
        numeric = [(k, span) for k, span in self.parts() if isinstance(k, Number)]
        self.numbers = np.array([span.start for _, span in numeric], dtype=np.intp)
        self.has_levels = self.n_coordinates + len(self.inherited) > len(self.numbers)
        self._numeric = [kind for kind, _ in numeric]
        self.has_atoms = any(np.size(kind.atoms) for kind in self._numeric)

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Columns":
        """Undo `saved`."""
        fields = [dict(kind) for kind in saved["kinds"]]
        return cls([_KINDS[kind.pop("kind")](**kind) for kind in fields], saved["labels"])

    def saved(self) -> dict[str, Any]:
        """Return plain values."""
        return {"kinds": [kind.saved() for kind in self.kinds], "labels": self.labels}

    def continuing(self, earlier: "Columns") -> "Columns | None":
        """Return the columns after `Kind.continuing`, if every kind can."""
        now, before = ([(type(k), k.feature) for k in each.kinds] for each in (self, earlier))
        if now != before:
            return None
        kinds = [kind.continuing(old) for kind, old in zip(self.kinds, earlier.kinds, strict=True)]
        return Columns(list(filter(None, kinds)), self.labels) if all(kinds) else None

    def with_shares(self, shares: list[Array]) -> "Columns":
        """Return these columns, with other shares for the inherited levels."""
        pairs = zip(self.inherited, shares, strict=True)
        changed = {id(kind): replace(kind, counts=own.tolist()) for kind, own in pairs}
        return Columns([changed.get(id(kind), kind) for kind in self.kinds], self.labels)

    def with_wide_atoms(self, latent: Array, cells: Array, weights: Array) -> "Columns":
        """Return the columns after `Number.with_wide_atoms`, given draws and the training rows."""
        if (sides := self._sides(cells)).size:
            cells = np.where(sides, np.copysign(np.inf, sides), self.known(cells))
        kinds = [
            kind.with_wide_atoms(latent[:, span.start], cells[:, kind.feature], weights)
            if isinstance(kind, Number)
            else kind
            for kind, span in self.parts()
        ]
        return Columns(kinds, self.labels)

    def parts(self) -> list[tuple[Kind, slice]]:
        """Return each kind with its coordinates."""
        return list(zip(self.kinds, self.spans, strict=True))

    def kind_of_features(self) -> list[Kind]:
        """Return the kind of each of the user's columns."""
        found = {j: kind for kind in self.kinds for j in np.atleast_1d(kind.feature).tolist()}
        return [found[j] for j in range(len(self.labels))]

    def outline(self) -> list[tuple[Any, list[Any] | None]]:
        """Return what it takes to read the cells: each column's label and its levels, if any."""
        levels = (kind.column_levels() for kind in self.kind_of_features())
        return list(zip(self.labels, levels, strict=True))

    def categories(self) -> dict[Any, Array]:
        """Return the levels of each column that has levels, by its label."""
        return {
            label: np.array(levels) if all(map(is_number, levels)) else np.fromiter(levels, object)
            for label, levels in self.outline()
            if levels is not None
        }

    def ignored(self) -> Array:
        """Return the labels of the columns that take no part in the model."""
        kinds = zip(self.labels, self.kind_of_features(), strict=True)
        return np.fromiter((label for label, kind in kinds if isinstance(kind, Ignored)), object)

    def encode(self, table: list[Column]) -> Array:
        """Return the cells."""
        cells, complaints = np.empty((len(table[0].values), len(table)), order="F"), Complaints()
        for j, (kind, column) in enumerate(zip(self.kind_of_features(), table, strict=True)):
            with complaints.noted():
                cells[:, j], sides = kind.read(
                    column if isinstance(kind, Ignored) else column.checked()
                )
                if sides is not None:
                    cells = self.with_sides(cells)
                    cells[:, len(table) + j] = np.nan_to_num(sides)
        complaints.check()
        return cells

    def with_sides(self, cells: Array) -> Array:
        """Return the cells with their sides, even if none is censored."""
        return cells if self._sides(cells).size else np.c_[cells, np.zeros(cells.shape)]

    def _sides(self, cells: Array) -> Array:
        """Return a view of the cells' sides, which is empty if none is censored."""
        return cells[:, len(self.labels) :]

    def known(self, cells: Array) -> Array:
        """Return one number a cell, which is NaN if it is missing or censored. Do not change it."""
        values, sides = np.hsplit(cells, [len(self.labels)])
        return np.where(sides, np.nan, values) if sides.size else values

    def replaced(self, cells: Array, kind: Kind, values: Array | float) -> Array:
        """Return a copy of the cells, with other values for one kind's."""
        cells = cells.copy()
        cells[:, kind.feature] = values
        if (sides := self._sides(cells)).size:
            sides[:, kind.feature] = 0.0
        return cells

    def within_bounds(self, filled: Array, cells: Array) -> Array:
        """Keep what fills a censored cell on its side, which the column's limits may not."""
        values, sides = np.hsplit(cells, [len(self.labels)])
        return np.where(sides * (filled - values) < 0, values, filled) if sides.size else filled

    def completions(self, cells: Array) -> Iterator[tuple[Array, Array]]:
        """Yield each kind's `completions`, as rows and all their cells."""
        for kind in self.kinds:
            rows, choices = kind.completions(cells[:, kind.feature])
            if len(rows):
                yield rows, self.replaced(cells[rows], kind, choices)

    def decode(self, cells: Array, table: list[Column] | None = None) -> list[Array]:
        """Return each column in the user's values, given the table if these are its cells."""
        kinds = enumerate(self.kind_of_features())
        if table is None:
            return [kind.write(cells[:, j]) for j, kind in kinds]
        return [kind.write_into(cells[:, j], table[j]) for j, kind in kinds]

    def results(self, decoded: list[Array]) -> list[Result]:
        """Return what `decode` gave, ready for a frame."""
        parts = zip(self.labels, decoded, self.kind_of_features(), strict=True)
        return [Result(label, values, kind.holds) for label, values, kind in parts]

    def boxes(self, cells: Array, seed: int | None = None) -> Boxes:
        """Return the bounds of every coordinate, before any warp.

        With a seed, each exact cell of a tied column lies anywhere in its step. Saved models keep
        only the seed, so this uses the one generator that NumPy never changes.
        """
        lower, upper = np.empty((2, len(cells), self.n_coordinates))
        for kind, span in self.parts():
            lower[:, span], upper[:, span] = kind.bounds(cells[:, kind.feature])
        numeric = list(zip(self._numeric, self.numbers, strict=True))
        if seed is not None:
            tied = [(kind, j) for kind, j in numeric if kind.step]
            uniforms = np.random.RandomState(seed).random_sample((len(cells), len(tied)))
            for (kind, j), uniform in zip(tied, uniforms.T, strict=True):
                rows = lower[:, j] == upper[:, j]
                lower[rows, j] = upper[rows, j] = kind.coordinates(
                    cells[rows, kind.feature], uniform[rows]
                )
        for kind, j in numeric if self._sides(cells).size else ():
            rows = np.flatnonzero(sides := self._sides(cells)[:, kind.feature])
            # The bound's own step belongs to the cells that equal it.
            edge = kind.coordinates(cells[rows, kind.feature], (1 + sides[rows]) / 2)
            ends = edge, sides[rows] * np.inf
            lower[rows, j], upper[rows, j] = np.minimum(*ends), np.maximum(*ends)
        return Boxes(lower, upper)

    def censored_reach(self, cells: Array) -> Array:
        """Return how far down and up each number's censored cells may lie, or NaN without any."""
        reach = np.full((2, len(self.numbers)), np.nan)
        for j, kind in enumerate(self._numeric if self._sides(cells).size else ()):
            ends = kind.coordinates(np.array(kind.limits)).clip(-CENSORED_REACH, CENSORED_REACH)
            reach[:, j] = np.where(
                np.isin([-1, 1], self._sides(cells)[:, kind.feature]), ends, np.nan
            )
        return reach

    def coordinates_asked(self, is_asked: Array, boxes: Boxes) -> Array:
        """Mark the coordinates to draw for the marked cells. Seen ones may settle a level."""
        is_wanted = boxes.is_unbounded()
        is_wanted[:, self.numbers] = True
        for kind, span in self.parts():
            is_wanted[:, span] &= is_asked[:, np.atleast_1d(kind.feature)].sum(axis=1)[:, None] > 0
        return is_wanted

    def levels(self, cells: Array) -> Array:
        """Return the inherited columns' levels, numbered through them all; -1 if not known."""
        levels = np.empty((len(cells), len(self.inherited)), dtype=np.int32)
        for j, kind in enumerate(self.inherited):
            codes = kind.codes(cells[:, kind.feature])
            levels[:, j] = np.where(codes < 0, -1, codes + kind.first_level)
        return levels

    def inexact_numbers(self, cells: Array) -> Array:
        """Mark the numeric cells that are missing, censored or piled."""
        known = self.known(cells)
        marks = (kind.is_inexact(known[:, kind.feature]) for kind in self._numeric)
        return np.column_stack([np.empty((len(cells), 0), bool), *marks])

    def inexact_share(self, cells: Array) -> float:
        """Return the share of the cells that are levels, piled or missing, constants aside."""
        n_levels = sum(isinstance(kind, Category) for kind in self.kinds)
        n_inexact = n_levels + self.inexact_numbers(cells).sum() / len(cells)
        return float(n_inexact) / max(n_levels + len(self.numbers), 1)

    def log_factor(self, cells: Array) -> Array:
        """Return what each row's log density gains on the way from its boxes to its cells."""
        known = self.known(cells)
        return np.sum([kind.log_factor(known[:, kind.feature]) for kind in self.kinds], axis=0)

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        """Turn unwarped latent rows into valid cells."""
        cells = np.empty((len(latent), len(self.labels)))
        for kind, span in self.parts():
            cells[:, kind.feature] = kind.draw(latent[:, span], rng)
        return cells

    def decode_covariance(self, covariance: Array) -> Array:
        """Return a covariance of the coordinates by column, with each category's first one."""
        coordinate, unit = np.zeros(len(self.labels), dtype=np.intp), np.zeros(len(self.labels))
        for kind, span in self.parts():
            if kind.n_coordinates:
                coordinate[kind.feature] = span.start
                unit[kind.feature] = kind.unit
        if not covariance.size:
            return np.zeros((len(unit), len(unit)))
        return unit[:, None] * covariance[np.ix_(coordinate, coordinate)] * unit
