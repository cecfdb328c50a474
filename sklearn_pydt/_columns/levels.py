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
from .forks import Fork, boxes_of_groups, group_at
from .kind import Boxes, Draws, Kind

UNSEEN = -1  # the cell of a level that the training rows did not have
BEQUEST = 4  # numbers: two levels and their chances


@dataclass
class Category(Kind):
    """Unordered levels. Each group of levels has a box.

    Two levels are a group each. More are inherited: they are all one group, without coordinates.
    In place of those, a draw holds a bequest: two levels that the tree may pass on, and their
    chances. A model of format 2 has other groups, on several coordinates.
    """

    levels: list[Any]
    counts: list[float]  # of training cells; if inherited, in proportion to the redraws on the tree
    groups: list[int]  # of each level
    forks: list[Fork]
    unseen: float  # the chance of a level that is not listed
    first_level: int | None = None  # if inherited, its first level's number among all such columns'
    lone: list[int] = field(default_factory=list)  # levels that would give one real row away

    @property
    def n_coordinates(self) -> int:
        return self._boxes.lower.shape[1]

    @cached_property
    def _boxes(self) -> Boxes:
        """The box of each level, and last that of a missing or unseen one."""
        return boxes_of_groups(self.forks).take(np.array([*self.groups, -1]))

    @cached_property
    def shares(self) -> Array:
        """Each level's share of its group."""
        return self.counts / np.bincount(self.groups, self.counts)[self.groups]

    def continuing(self, earlier: Self) -> Self | None:
        """Boxes stay where they were. Only inherited levels can gain more, as they have none."""
        if self.first_level is None or earlier.first_level is None:
            return replace(self, forks=earlier.forks) if self.levels == earlier.levels else None
        learned = dict(zip(earlier.levels, earlier.shares.tolist(), strict=True))
        return replace(self, counts=list(map(learned.get, self.levels, self.shares.tolist())))

    def codes(self, cells: Array) -> Array:
        """Return each row's level, or -1 if it is missing or unseen."""
        return np.fmax(cells, UNSEEN).astype(np.intp)

    def _cells(self, codes: Array) -> Array:
        return codes.astype(float)

    def _is_unseen(self, cells: Array) -> Array:
        return cells == UNSEEN

    @property
    def is_ordered(self) -> bool:
        return False

    def column_levels(self) -> list[Any]:
        return self.levels

    def column_chances(self, draws: Draws, feature: int) -> Array:
        return self.chances(draws)

    def read(self, column: Column) -> tuple[Array, None]:
        column = column.as_levels()
        if UNSEEN in (cells := column.codes_among(self.levels)):
            warn_of_spellings(column, self.levels)
        return cells, None

    def write(self, cells: Array) -> Array:
        is_float = all(is_number(level) and abs(level) <= EXACT_INTEGERS for level in self.levels)
        return np.fromiter([*self.levels, np.nan], float if is_float else object)[self.codes(cells)]

    def bounds(self, cells: Array) -> Boxes:
        return self._boxes.take(self.codes(cells))

    def log_factor(self, cells: Array) -> Array:
        total = np.append(np.log(self.shares * (1 - self.unseen)), 0.0)[self.codes(cells)]
        if self.unseen:
            total[self._is_unseen(cells)] = math.log(self.unseen)
        return total

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        # In order of group, the levels' cumulative shares pass from g to g + 1 within group g.
        order = np.argsort(self.groups, kind="stable")
        place = group_at(self.forks, latent) + rng.uniform(1e-9, 1 - 1e-9, len(latent))
        codes = order[np.searchsorted(self.shares[order].cumsum(), place)]
        if self.first_level is not None:
            options = np.c_[latent[:, :2].astype(np.intp) - self.first_level, codes]
            source = (latent[:, 2:].cumsum(axis=1) <= rng.random((len(latent), 1))).sum(axis=1)
            codes = options[np.arange(len(latent)), source]
        if (is_lone := np.isin(codes, self.lone)).any():
            codes[is_lone] = self._in_place_of(codes[is_lone], rng)
        return self._cells(codes)

    def _in_place_of(self, lone: Array, rng: np.random.Generator) -> Array:
        """Return other levels for some lone ones."""
        weights = np.array(self.counts)
        weights[self.lone] = 0.0
        return rng.choice(len(weights), len(lone), p=weights / weights.sum())

    def allowed(self, values: Array) -> Array:
        return np.where(np.isin(values, self.lone), np.nan, values)

    def chances(self, draws: Draws) -> Array:
        """Return (rows, levels) probabilities. A little is shared out, so that none is 0."""
        n_draws = draws.weights.shape[1]
        if self.first_level is not None:
            codes = draws.latent[..., :2].astype(np.intp) - self.first_level
            kept = _tally(codes, draws.latent[..., 2:] * draws.weights[..., None], len(self.levels))
            return kept + (1 - kept.sum(axis=1, keepdims=True)).clip(1e-9) * self.shares
        by_group = _tally(group_at(self.forks, draws.latent), draws.weights, len(self.forks) + 1)
        chances = by_group[:, self.groups] * self.shares
        return (n_draws * chances + self.counts / np.sum(self.counts)) / (n_draws + 1)

    def mode(self, draws: Draws) -> Array:
        """Return each row's likeliest cell."""
        return self._cells(self.chances(draws).argmax(axis=1))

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
        reached = self.chances(draws).cumsum(axis=1)[:, :-1]
        return self._cells((reached < q[:, None, None]).sum(axis=2))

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
        return self.chances(draws)[:, 1] if room == "float" else self.mode(draws)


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

    def _cells(self, codes: Array) -> Array:
        return self._patterns[codes]

    def _is_unseen(self, cells: Array) -> Array:
        return self.possible(cells).sum(axis=1) == 0

    @property
    def is_ordered(self) -> bool:
        return True

    def column_levels(self) -> list[Any]:
        return [0, 1]

    def column_chances(self, draws: Draws, feature: int) -> Array:
        ones = self.chances(draws)[:, self.feature.index(feature)]
        return np.c_[1 - ones, ones]

    def read(self, column: Column) -> tuple[Array, None]:
        return column.as_binary(), None

    def completions(self, cells: Array) -> tuple[Array, Array]:
        possible = self.possible(cells)
        n_possible = possible.sum(axis=1, keepdims=True)
        rows, codes = np.nonzero(possible & (n_possible > 1) & (n_possible < len(self.levels)))
        return rows, self._cells(codes)

    def write(self, cells: Array) -> Array:
        return cells

    def allowed(self, values: Array) -> Array:
        return values

    def mean(self, draws: Draws, room: Room) -> Array:
        return self.chances(draws) @ self._patterns if room == "float" else self.mode(draws)

    def fill(self, cells: Array, guesses: Array) -> Array:
        """Keep to the levels that the seen cells leave; the commonest, if the guess is not one."""
        possible = self.possible(cells)
        chances = np.c_[guesses, 1 - guesses.sum(axis=1)][:, : len(self.levels)] * possible
        commonest = np.eye(len(self.levels))[(possible * self.counts).argmax(axis=1)] * possible
        total = chances.sum(axis=1, keepdims=True)
        chances = np.where(total > 0, chances / total.clip(min=1e-300), commonest)
        return super().fill(cells, np.where(np.isnan(guesses), np.nan, chances @ self._patterns))


def _tally(codes: Array, weights: Array, n_codes: int) -> Array:
    """Return the (rows, codes) sums of weights."""
    slot = codes.reshape(len(codes), -1) + n_codes * np.arange(len(codes))[:, None]
    return np.bincount(slot.ravel(), weights.ravel(), len(codes) * n_codes).reshape(-1, n_codes)
