"""All the columns of a table: from the user's values to cells and boxes, and back."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._jit import Array
from .kind import Boxes, Kind
from .levels import BEQUEST, Binary, Category, OneHot, Ordinal
from .numbers import Constant, Number
from .reading import Column

_KINDS = {kind.__name__: kind for kind in (Number, Constant, Category, Ordinal, Binary, OneHot)}


class Columns:
    """The kinds of a training table's columns, and the latent coordinates that each one owns.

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
    step : ndarray
        The distance between the rounded values of each of those.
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
        self.step = np.array([kind.step for kind, _ in numeric])

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Columns":
        """Undo `saved`."""
        fields = [dict(kind) for kind in saved["kinds"]]
        return cls([_KINDS[kind.pop("kind")](**kind) for kind in fields], saved["labels"])

    def saved(self) -> dict[str, Any]:
        """Return plain values."""
        return {"kinds": [kind.saved() for kind in self.kinds], "labels": self.labels}

    def with_shares(self, shares: list[Array]) -> "Columns":
        """Return these columns, with other shares for the inherited levels."""
        pairs = zip(self.inherited, shares, strict=True)
        changed = {id(kind): replace(kind, counts=own.tolist()) for kind, own in pairs}
        return Columns([changed.get(id(kind), kind) for kind in self.kinds], self.labels)

    def parts(self) -> list[tuple[Kind, slice]]:
        """Return each kind with its coordinates."""
        return list(zip(self.kinds, self.spans, strict=True))

    def kind_of_features(self) -> list[Kind]:
        """Return the kind of each of the user's columns."""
        found = {j: kind for kind in self.kinds for j in np.atleast_1d(kind.feature).tolist()}
        return [found[j] for j in range(len(self.labels))]

    def categories(self) -> dict[Any, Array]:
        """Return the levels of each column that has levels, by its label."""
        return {
            label: np.array([0, 1]) if isinstance(kind, OneHot) else kind.level_array()
            for label, kind in zip(self.labels, self.kind_of_features(), strict=True)
            if isinstance(kind, Category)
        }

    def encode(self, table: list[Column]) -> Array:
        """Return (rows, columns) cells."""
        cells = np.empty((len(table[0].values), len(table)), order="F")
        for j, kind in enumerate(self.kind_of_features()):
            cells[:, j] = kind.read(table[j])
        return cells

    def decode(self, cells: Array, table: list[Column] | None = None) -> list[Array]:
        """Return each column in the user's values. Unseen levels are looked up in `table`."""
        decoded = [kind.write(cells[:, j]) for j, kind in enumerate(self.kind_of_features())]
        for j, column in enumerate(table or ()):
            if (is_unseen := (decoded[j] != decoded[j]) & ~np.isnan(column.values)).any():
                originals = column.objects()[is_unseen]
                if column.levels is not None:
                    decoded[j] = decoded[j].astype(object)
                decoded[j][is_unseen] = originals
        return decoded

    def boxes(self, cells: Array) -> Boxes:
        """Return the bounds of every coordinate, before any warp."""
        lower, upper = np.empty((2, len(cells), self.n_coordinates))
        for kind, span in self.parts():
            lower[:, span], upper[:, span] = kind.bounds(cells[:, kind.feature])
        return Boxes(lower, upper)

    def levels(self, cells: Array) -> Array:
        """Return the inherited columns' levels, numbered through them all; -1 if not known."""
        levels = np.empty((len(cells), len(self.inherited)), dtype=np.int32)
        for j, kind in enumerate(self.inherited):
            codes = kind.codes(cells[:, kind.feature])
            levels[:, j] = np.where(codes < 0, -1, codes + kind.first_level)
        return levels

    def inexact_numbers(self, cells: Array) -> Array:
        """Mark the numeric cells that are missing or piled."""
        numbers = [kind for kind in self.kinds if isinstance(kind, Number)]
        marks = (kind.bounds(cells[:, kind.feature]).is_latent() for kind in numbers)
        return np.hstack([np.empty((len(cells), 0), bool), *marks])

    def inexact_share(self, cells: Array) -> float:
        """Return the share of the cells that are levels, piled or missing, constants aside."""
        n_levels = sum(isinstance(kind, Category) for kind in self.kinds)
        n_inexact = n_levels + self.inexact_numbers(cells).sum() / len(cells)
        return float(n_inexact) / max(n_levels + len(self.numbers), 1)

    def log_factor(self, cells: Array) -> Array:
        """Return what each row's log density gains on the way from its boxes to its cells."""
        return np.sum([kind.log_factor(cells[:, kind.feature]) for kind in self.kinds], axis=0)

    def draw(self, latent: Array, training_cells: Array, rng: np.random.Generator) -> Array:
        """Turn unwarped latent rows into valid cells."""
        cells = np.empty((len(latent), len(self.labels)))
        for kind, span in self.parts():
            cells[:, kind.feature] = kind.draw(
                latent[:, span], training_cells[:, kind.feature], rng
            )
        return cells

    def jittered(self, boxes: Boxes, seed: int) -> Boxes:
        """Return the boxes with each exact, rounded cell moved uniformly within its step.

        Saved models keep only the seed, so this uses the one generator that NumPy never changes.
        """
        width = np.array([max(k.step, k.spread) for k in self.kinds if isinstance(k, Number)])
        if not width.any():
            return boxes
        shift = np.zeros(boxes.lower.shape)
        uniform = np.random.RandomState(seed).random_sample((len(shift), np.count_nonzero(width)))
        shift[:, self.numbers[width > 0]] = width[width > 0] * (uniform - 0.5)
        shift[boxes.is_latent()] = 0.0
        return Boxes(boxes.lower + shift, boxes.upper + shift)

    def decode_covariance(self, covariance: Array) -> Array:
        """Return a covariance of the coordinates by column, with each category's first one."""
        coordinate, unit = np.zeros(len(self.labels), dtype=np.intp), np.zeros(len(self.labels))
        for kind, span in self.parts():
            if kind.n_coordinates:
                coordinate[kind.feature] = span.start
                unit[kind.feature] = kind.unit if isinstance(kind, Number) else 1.0
        if not covariance.size:
            return np.zeros((len(unit), len(unit)))
        return unit[:, None] * covariance[np.ix_(coordinate, coordinate)] * unit
