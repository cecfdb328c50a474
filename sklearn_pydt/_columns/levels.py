"""Columns that hold levels: categories, ordered levels, yes or no, and one-hot blocks."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._jit import Array
from .._table.reading import EXACT_INTEGERS, Column, is_number
from .._table.text import warn_of_spellings
from .._table.writing import Holds, Room
from .cells import Intervals
from .kind import Draws, Kind
from .level_models import F81, LevelModel

UNSEEN = -1  # the cell of a level that the training rows did not have


@dataclass
class Category(Kind):
    """Unordered levels. This class reads and writes them, and its `model` says how they arise."""

    levels: list[Any]
    counts: list[float]  # of training cells
    model: LevelModel
    unseen: float  # the probability of a level that is not listed
    lone: list[int] = field(default_factory=list)  # levels that would give one real row away

    @cached_property
    def n_coordinates(self) -> int:
        return self.model.intervals(np.empty(0, np.intp)).lower.shape[1]

    def continuing(self, earlier: Self) -> Self | None:
        """Thresholds stay where they were. Only F81 can gain levels, as it has none."""
        if isinstance(self.model, F81) and isinstance(earlier.model, F81):
            learned = dict(zip(earlier.levels, earlier.model.stationary.tolist(), strict=True))
            frequencies = [
                learned.get(x, new)
                for x, new in zip(self.levels, self.model.stationary, strict=True)
            ]
            return replace(self, model=replace(self.model, frequencies=[*map(float, frequencies)]))
        is_same = self.levels == earlier.levels and type(self.model) is type(earlier.model)
        return replace(self, model=earlier.model) if is_same else None

    def codes(self, cells: Array) -> Array:
        """Return each row's level, or -1 if it is missing or unseen."""
        return np.fmax(cells, UNSEEN).astype(np.intp)

    def cells_of(self, codes: Array) -> Array:
        """Undo `codes`, for levels that are known."""
        return codes.astype(float)

    def _is_unseen(self, cells: Array) -> Array:
        return cells == UNSEEN

    @property
    def is_ordered(self) -> bool:
        return False

    def column_levels(self) -> list[Any]:
        return self.levels

    def column_probabilities(self, draws: Draws, feature: int) -> Array:
        return self.probabilities(draws)

    def read(self, column: Column) -> tuple[Array, None]:
        column = column.as_levels()
        if UNSEEN in (cells := column.codes_among(self.levels)):
            warn_of_spellings(column, self.levels)
        return cells, None

    def write(self, cells: Array) -> Array:
        is_float = all(is_number(level) and abs(level) <= EXACT_INTEGERS for level in self.levels)
        return np.fromiter([*self.levels, np.nan], float if is_float else object)[self.codes(cells)]

    def intervals(self, cells: Array) -> Intervals:
        return self.model.intervals(self.codes(cells))

    def log_factor(self, cells: Array) -> Array:
        codes = self.codes(cells)
        total = self.model.log_factor(codes) + (codes >= 0) * math.log1p(-self.unseen)
        if self.unseen:
            total[self._is_unseen(cells)] = math.log(self.unseen)
        return total

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        codes = self.model.draw(latent, rng)
        if (is_lone := np.isin(codes, self.lone)).any():
            codes[is_lone] = self._in_place_of(codes[is_lone], rng)
        return self.cells_of(codes)

    def _in_place_of(self, lone: Array, rng: np.random.Generator) -> Array:
        """Return other levels for some lone ones."""
        weights = np.array(self.counts, dtype=float)
        weights[self.lone] = 0.0
        return rng.choice(len(weights), len(lone), p=weights / weights.sum())

    def allowed(self, values: Array) -> Array:
        return np.where(np.isin(values, self.lone), np.nan, values)

    def probabilities(self, draws: Draws) -> Array:
        """Return (rows, levels) probabilities, none of which is 0."""
        return self.model.probabilities(draws, np.divide(self.counts, np.sum(self.counts)))

    def mode(self, draws: Draws) -> Array:
        """Return each row's likeliest cell."""
        return self.cells_of(self.probabilities(draws).argmax(axis=1))

    def mean(self, draws: Draws, room: Room) -> Array:
        return self.mode(draws)

    def quantiles(self, draws: Draws, q: Array) -> Array:
        return np.full((len(q), len(draws.weights), *np.shape(self.feature)), np.nan)

    def median(self, draws: Draws) -> Array:
        return self.mode(draws)


@dataclass
class Ordinal(Category):
    """Ordered levels, as intervals of one coordinate."""

    @property
    def is_ordered(self) -> bool:
        return True

    def _in_place_of(self, lone: Array, rng: np.random.Generator) -> Array:
        others = np.setdiff1d(range(len(self.levels)), self.lone)
        return others[np.searchsorted((others[1:] + others[:-1]) / 2, lone)]

    def quantiles(self, draws: Draws, q: Array) -> Array:
        reached = self.probabilities(draws).cumsum(axis=1)[:, :-1]
        return self.cells_of((reached < q[:, None, None]).sum(axis=2))

    def median(self, draws: Draws) -> Array:
        return Kind.median(self, draws)


@dataclass
class Binary(Ordinal):
    """The levels 0 and 1. Their mean is the probability of 1."""

    @property
    def holds(self) -> Holds:
        return "booleans" if self.levels[1] is True else "values"

    def read(self, column: Column) -> tuple[Array, None]:
        return column.as_binary(), None

    def write(self, cells: Array) -> Array:
        return cells

    def mean(self, draws: Draws, room: Room) -> Array:
        return self.probabilities(draws)[:, 1] if room == "float" else self.mode(draws)


@dataclass
class OneHot(Category):
    """Binary columns that are one category. A last level may stand for a row of zeros."""

    @cached_property
    def _patterns(self) -> Array:
        return np.eye(len(self.levels), len(self.feature))

    def possible(self, cells: Array) -> Array:
        """Mark the levels that agree with each row's seen cells."""
        n_ones = (cells == 1).sum(axis=1, keepdims=True)
        flagged = np.where(n_ones == 0, np.isnan(cells), (cells == 1) & (n_ones == 1))
        return np.c_[flagged, n_ones == 0][:, : len(self.levels)]

    def codes(self, cells: Array) -> Array:
        possible = self.possible(cells)
        return np.where(possible.sum(axis=1) == 1, possible.argmax(axis=1), UNSEEN)

    def cells_of(self, codes: Array) -> Array:
        return self._patterns[codes]

    def _is_unseen(self, cells: Array) -> Array:
        return self.possible(cells).sum(axis=1) == 0

    @property
    def is_ordered(self) -> bool:
        return True

    def column_levels(self) -> list[Any]:
        return [0, 1]

    def column_probabilities(self, draws: Draws, feature: int) -> Array:
        ones = self.probabilities(draws)[:, self.feature.index(feature)]
        return np.c_[1 - ones, ones]

    def read(self, column: Column) -> tuple[Array, None]:
        return column.as_binary(), None

    def completions(self, cells: Array) -> tuple[Array, Array]:
        possible = self.possible(cells)
        n_possible = possible.sum(axis=1, keepdims=True)
        rows, codes = np.nonzero(possible & (n_possible > 1) & (n_possible < len(self.levels)))
        return rows, self.cells_of(codes)

    def write(self, cells: Array) -> Array:
        return cells

    def allowed(self, values: Array) -> Array:
        return values

    def mean(self, draws: Draws, room: Room) -> Array:
        return self.probabilities(draws) @ self._patterns if room == "float" else self.mode(draws)

    def fill(self, cells: Array, guesses: Array) -> Array:
        """Keep to the levels that the seen cells leave; the commonest, if the guess is not one."""
        possible = self.possible(cells)
        weights = np.c_[guesses, 1 - guesses.sum(axis=1)][:, : len(self.levels)] * possible
        commonest = np.eye(len(self.levels))[(possible * self.counts).argmax(axis=1)] * possible
        total = weights.sum(axis=1, keepdims=True)
        weights = np.where(total > 0, weights / total.clip(min=1e-300), commonest)
        return super().fill(cells, np.where(np.isnan(guesses), np.nan, weights @ self._patterns))
