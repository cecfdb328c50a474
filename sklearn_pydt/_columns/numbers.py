"""Numeric and constant columns."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._jit import Array
from .._sizes import FEWEST_ROWS
from .._table.reading import LARGEST, Column
from .._table.writing import Room
from .atoms import excess_counts, steps_of
from .grid import FINEST, TIE, find_grid
from .kind import Boxes, Draws, Inert, Kind
from .stretch import stretch_at_atoms
from .warp import TAIL_LIMIT, interpolate, interpolation_slopes

FARTHEST = 1e50  # in units of a column's scale; products of such variances still fit in float64
ULPS = 8  # a computed column's rounding errors, which must not hide that it is constant
LEAST_DECADES = 4  # among a column's deciles; the learned warps straighten fewer than this
PILE_SHARE = 0.15  # an end that holds this much is a box, which couples better and costs particles


@dataclass
class Number(Kind):
    """One increasing map from a coordinate to a cell. It is flat at each atom and at the limits.

    From a cell, it takes a logarithm if need be, standardises, and stretches the atoms' steps.
    """

    centre: float
    scale: float
    step: float = 0.0  # the usual standardised distance between values; 0 without ties
    log_unit: float = 0.0  # if positive, asinh(x / log_unit) is what is standardised
    grid: tuple[float, float, int | None] = (0.0, 0.0, None)  # see find_grid
    limits: tuple[float, float] = (-LARGEST, LARGEST)
    atoms: list[list[float]] = field(default_factory=list)  # values, and their standardised steps
    corners: list[list[float]] = field(default_factory=list)  # standardised, and stretched
    # For each pile: -1 or 1 for its end, its value, its standardised edge, and its number of cells.
    piles: list[tuple[int, float, float, int]] = field(default_factory=list)
    is_text: bool = False
    ends: tuple[float, float] = (-np.inf, np.inf)  # the least and greatest cells

    @classmethod
    def learn(
        cls, feature: int, column: Column, seen: Array, log_unit: float, sides: Array
    ) -> "Number":
        """Measure a column from its sorted values, which must not all be equal, and its sides."""
        centre, scale, step, reach = _measure(_compress(seen, log_unit))
        if not reach / FARTHEST < scale:
            column.refuse(
                f"holds a value over {FARTHEST:g} times its spread from the rest. If that marks a "
                "missing value, use NaN."
            )
        grid = find_grid(np.unique(seen), 0.0 if log_unit else scale)
        kind = cls(feature, centre, scale, step / scale, log_unit, grid)
        kind.is_text, kind.ends = column.dtype != "number", (float(seen[0]), float(seen[-1]))
        # A censored cell may lie past the last number.
        least, most = np.nextafter(seen[[0, -1]], seen[[0, -1]] + np.isin([-1, 1], sides) * [-1, 1])
        if least >= 0:  # an amount, and perhaps a share or a percentage
            whole = next((whole for whole in (1.0, 100.0) if most <= whole), None)
            kind.limits = (
                0.0 if -1 in sides else kind.inside(0.0, seen[0]),
                kind.inside(whole, seen[-1]) if whole else LARGEST,
            )
        return kind

    def inside(self, bound: float, nearest: float) -> float:
        """Return the first value short of a bound, or else the seen one that is nearest to it."""
        (origin, spacing, _), side = self.grid, np.sign(bound - nearest)
        value = bound - side * FINEST * abs(bound - nearest)
        if spacing:
            value = origin + side * spacing * np.floor(side * (value - origin) / spacing)
        return float(side * max(side * value, side * nearest) if side else nearest)

    def with_ties(self, cells: Array, sides: Array, stretches: bool) -> "Number":
        """Return the kind with the atoms of some sorted cells, and with their tied ends as limits.

        An end is no limit if a censored cell lies beyond it.
        """
        standard = self.standardise(exact := cells[sides == 0])
        first = np.flatnonzero(np.diff(standard, prepend=-np.inf) > TIE)
        values, standard, counts = exact[first], standard[first], np.diff(first, append=len(exact))
        if len(first) < 2:
            return self
        widths = np.maximum(self.grid[1] * np.exp(self._log_slope(values)), FINEST)
        counts[TIE * np.abs(standard) > widths] = 1  # so far out, a step is lost in rounding errors
        steps, limits, piles = steps_of(standard, widths), list(self.limits), []
        for side, end in ((-1, 0), (1, -1)):
            if counts[end] >= FEWEST_ROWS and side not in sides:
                limits[end] = float(values[end])
                if stretches and counts[end] >= PILE_SHARE * len(exact):
                    piles.append((side, limits[end], float(steps[end, ~end]), int(counts[end])))
        excess = excess_counts(standard, widths, counts)
        atoms = np.c_[values, steps][excess > 0].T.tolist()
        kind = replace(self, atoms=atoms, limits=(limits[0], limits[1]), piles=piles)
        return kind._stretched(cells, sides, excess.max()) if stretches and excess.any() else kind

    def _stretched(self, cells: Array, sides: Array, excess: float) -> "Number":
        uniform = np.random.default_rng(0).random(len(cells))
        # A censored cell stands in from up to a scale beyond its step.
        places = np.where(sides, (1 + sides) / 2, uniform)
        standard = self._jittered(cells, places, keeps_to_atoms=True) + sides * uniform
        corners, blur = stretch_at_atoms(np.sort(standard), self._atoms[1:, :-1].T, excess)
        return replace(self, corners=corners.tolist()).rescaled(self.scale * math.hypot(1, blur))

    def with_wide_atoms(self, drawn: Array, cells: Array, weights: Array) -> "Number":
        """Return the kind with each atom's step over those draws that have its ranks in the cells.

        This keeps the atoms' shares in samples where they were not stretched. Scores are unchanged.
        """
        (values, low, high), is_seen = self._atoms[:, :-1], ~np.isnan(cells)
        standard, order = self.standardise(cells[is_seen]), np.argsort(cells[is_seen])
        reached = np.r_[0, weights[is_seen][order].cumsum()]
        ranks = reached[np.searchsorted(standard[order], [low, high])] / reached[-1]
        steps = np.quantile(drawn, ranks) if len(values) else ranks
        steps = np.select([ranks == 0, ranks == 1], [-FARTHEST, FARTHEST], steps)
        return replace(self, atoms=np.vstack([values, steps]).tolist())

    def continuing(self, earlier: Self) -> Self | None:
        """The earlier map goes on to twice its reach, but not past a pile or onto a finer grid."""
        before, now = (earlier.standardise(np.array(k.ends)) * [-1, 1] for k in (earlier, self))
        ends = {-1: self.limits[0], 1: self.limits[1]}
        if (
            (now > 2 * before.clip(1)).any()
            or any(ends[side] != value for side, value, _, _ in earlier.piles)
            or {pile[0] for pile in self.piles} - {pile[0] for pile in earlier.piles}
            or not math.isclose(self.spacing, earlier.spacing, rel_tol=FINEST)
            or (np.size(self.atoms) and not earlier.step)
            or (self.log_unit and not earlier.log_unit)
        ):
            return None
        kind = replace(earlier, grid=self.grid, limits=self.limits, ends=self.ends)
        if earlier.corners:  # the stretch is part of the map, and was made for its own atoms
            return kind
        steps = kind.standardise(self._unstandardised(self._atoms[1:, :-1]))
        return replace(kind, atoms=np.vstack([self._atoms[0, :-1], steps]).tolist())

    def rescaled(self, scale: float) -> "Number":
        """Return the kind with another scale."""
        ratio = float(self.scale / scale)
        return replace(
            self,
            scale=float(scale),
            step=self.step * ratio,
            atoms=(self._atoms[:, :-1] * [[1], [ratio], [ratio]]).tolist(),
            corners=(self._corners * ratio).tolist(),
            piles=[(side, value, edge * ratio, count) for side, value, edge, count in self.piles],
        )

    @property
    def n_coordinates(self) -> int:
        return 1

    @property
    def measure(self) -> str:
        return "number"

    @property
    def spacing(self) -> float:
        return self.grid[1]

    @property
    def unit(self) -> float:
        if self.log_unit:
            return self.scale * math.hypot(self.log_unit, _expand(self.centre, self.log_unit))
        return self.scale

    @cached_property
    def _atoms(self) -> Array:
        """The atoms' values, lows and highs, and last an entry that holds no cell."""
        return np.c_[np.reshape(self.atoms, (3, -1)), [np.inf] * 3]

    @cached_property
    def _corners(self) -> Array:
        return np.reshape(self.corners, (2, -1))

    @property
    def _pile_edges(self) -> tuple[float, float]:
        """The standardised values between which a cell is not piled."""
        edges = {side: edge for side, _, edge, _ in self.piles}
        return edges.get(-1, -np.inf), edges.get(1, np.inf)

    def standardise(self, cells: Array) -> Array:
        """Return the cells' coordinates, as if there were no atoms."""
        with np.errstate(over="ignore"):
            standard = (_compress(cells, self.log_unit) - self.centre) / self.scale
        return standard.clip(-FARTHEST, FARTHEST)

    def _unstandardised(self, standard: Array) -> Array:
        with np.errstate(over="ignore"):
            return _expand(self.centre + self.scale * standard, self.log_unit)

    def _log_slope(self, cells: Array) -> Array:
        """Return the log derivative of `standardise`."""
        compression = np.log(np.hypot(cells, self.log_unit)) if self.log_unit else 0.0 * cells
        return -math.log(self.scale) - compression

    def _atom_at(self, standard: Array) -> tuple[Array, Array]:
        """Return the next atom's entry in `_atoms`, and whether its step holds the value."""
        atom = self._atoms[:, np.searchsorted(self._atoms[2, :-1], standard)]
        return atom, atom[1] <= standard

    def _jittered(self, cells: Array, uniform: Array, keeps_to_atoms: bool) -> Array:
        """Standardise cells, and move each this far through the usual step, or its atom's."""
        standard = self.standardise(cells)
        (_, low, high), is_atom = self._atom_at(standard)
        standard += self.step * (uniform - 0.5)
        if keeps_to_atoms:
            standard[is_atom] = low[is_atom] + uniform[is_atom] * (high[is_atom] - low[is_atom])
        return standard

    def coordinates(self, cells: Array, uniform: Array | None = None) -> Array:
        """Return where the cells lie: in the middle of their steps, or this far through them."""
        if uniform is None:
            return interpolate(self.standardise(cells), *self._corners)
        # Unless it is stretched, an atom's step would be a spike.
        return interpolate(self._jittered(cells, uniform, self._corners.size > 0), *self._corners)

    def is_inexact(self, cells: Array) -> Array:
        """Mark the cells that are missing or piled."""
        standard = self.standardise(cells)
        return standard != standard.clip(*self._pile_edges)

    def bounds(self, cells: Array) -> Boxes:
        standard, (low, high) = self.standardise(cells), self._pile_edges
        ends = np.where(
            [standard >= low, standard <= high], standard.clip(low, high), [[-np.inf], [np.inf]]
        )
        return Boxes(*interpolate(ends, *self._corners)[..., None])

    def log_factor(self, cells: Array) -> Array:
        """Return the Jacobian, and spread a pile's probability so that the density integrates to 1.

        Nearly all of it lies within its step, and the rest in a tail beyond.
        """
        standard = self.standardise(cells)
        total = np.log(interpolation_slopes(standard, *self._corners))
        for side, value, edge, count in self.piles:
            width = 2 * abs(self.standardise(np.array(value)) - edge)
            depth = side * (standard - edge)
            tail = -2 * np.log1p(np.maximum(depth - width, 0))
            spread = np.where(depth <= width, math.log(count / width), tail) - math.log(count + 1)
            total = np.where(depth > 0, spread, total)
        return np.where(np.isnan(cells), 0.0, total + self._log_slope(cells))

    def values(self, coordinates: Array) -> Array:
        """Undo `coordinates`, and keep within the limits."""
        standard = interpolate(coordinates, *self._corners[::-1])
        values = self._unstandardised(standard)
        for side, value, edge, _ in self.piles:
            values = np.where(side * (standard - edge) > 0, value, values)
        return values.clip(*self.limits)

    def on_grid(self, values: Array, limits: tuple[float, float] = (-LARGEST, LARGEST)) -> Array:
        origin, spacing, decimals = self.grid
        if spacing:
            values = origin + spacing * np.rint((values - origin) / spacing)
        values = values.clip(*limits)
        if decimals is not None:
            with np.errstate(over="ignore"):  # where that overflows, a value is whole
                rounded = np.round(values, decimals) + 0.0  # no -0.0
            values = np.where(np.isinf(rounded), values, rounded)
        return values

    def allowed(self, values: Array) -> Array:
        return self.on_grid(values, self.limits)

    def rounded(self, values: Array) -> Array:
        """Return the cell whose step holds each value."""
        (atom, _, _), is_atom = self._atom_at(self.standardise(values))
        # A value between two atoms' steps stays between those atoms, so the map never falls.
        before = np.r_[-np.inf, self._atoms[0]][np.searchsorted(self._atoms[0], atom)]
        return np.where(is_atom, atom, self.allowed(values).clip(before, atom))

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        return self.rounded(self.values(latent[:, 0]))

    def mean(self, draws: Draws, room: Room) -> Array:
        if self.is_text and room == "other":  # it may be a code
            return self.median(draws)
        latent = draws.latent[..., 0]
        middle = np.median(latent[:, :: 1 + latent.shape[1] // 128], axis=1, keepdims=True)
        is_wild = np.abs(latent - middle) > TAIL_LIMIT  # or one typing error would swamp the mean
        outcomes = self.values(np.where(is_wild, middle, latent))
        if self.log_unit:  # undoing a logarithm gives a heavy tail an infinite mean
            outcomes = outcomes.clip(*self._ends_around(self.values(middle)))
        mean = np.einsum("ij,ij->i", outcomes, draws.weights)
        return np.rint(mean) if room == "integer" else mean

    def _ends_around(self, medians: Array) -> tuple[Array, Array]:
        """Return the column's ends, each moved out by as much as a median lies towards it."""
        (low, high), shift = self.standardise(np.array(self.ends)), self.standardise(medians)
        low, high = low + np.minimum(shift, 0), high + np.maximum(shift, 0)
        return self._unstandardised(low), self._unstandardised(high)

    def quantiles(self, draws: Draws, q: Array) -> Array:
        return self.rounded(self.unrounded_quantiles(draws, q))

    def unrounded_quantiles(self, draws: Draws, q: Array) -> Array:
        """Return the quantiles of the density."""
        latent, weights = draws.latent[..., 0], draws.weights
        return self.values(np.quantile(latent, q, axis=1, weights=weights, method="inverted_cdf"))


@dataclass
class Constant(Inert):
    """A numeric column with one value. It has no coordinate."""

    value: float
    log_changed: float | None  # the score of any other value; in format 1, None for -pi distance^2

    @property
    def cell(self) -> float:
        return self.value

    def log_factor(self, cells: Array) -> Array:
        distance = np.nan_to_num(np.abs(cells / 2 - self.value / 2)) * 2
        if self.log_changed is None:
            return -np.pi * np.minimum(distance, FARTHEST) ** 2
        return np.where(distance > 2 * rounding_error(self.value), self.log_changed, 0.0)


def rounding_error(value: float) -> float:
    """Return how far a computed value may be from an equal one."""
    return ULPS * math.ulp(value)


def log_unit_of(seen: Array, is_censored_below: bool) -> float:
    """Return where a column turns from linear to logarithmic, or 0 if it never does.

    It does if it spans many decades, or if a normal tail would not fit between 0 and its bounds.
    """
    if is_censored_below and 0 < seen[0] < np.subtract(*np.quantile(seen, [0.84, 0.16])) / 2:
        return float(seen[0]) / 100
    size = np.abs(seen[seen != 0])
    deciles = np.log10(np.quantile(size, np.arange(1, 10) / 10, method="lower"))
    if len(np.unique(np.floor(deciles - deciles[4]))) < LEAST_DECADES:
        return 0.0
    return float(np.median(size) if seen[0] < 0 < seen[-1] else size.min())


def _compress(values: Array, unit: float) -> Array:
    """Return ``asinh(values / unit)`` without overflow, or the values if the unit is 0."""
    if not unit:
        return values
    size = np.abs(values).clip(max=LARGEST)
    return np.sign(values) * (np.log(size + np.hypot(size, unit)) - math.log(unit))


def _expand(values: Array | float, unit: float) -> Array:
    """Undo `_compress`."""
    if not unit:
        return np.asarray(values)
    return (np.exp(math.log(unit) + values) - np.exp(math.log(unit) - values)) / 2


def _measure(seen: Array) -> tuple[float, float, float, float]:
    """Return a centre and a scale that a few wild values cannot move, the step and the reach."""
    centre = seen[len(seen) // 2]
    deviation = seen - centre
    size = np.abs(deviation[np.abs(deviation) > rounding_error(centre) / 4])
    limit = np.quantile(size, 0.9, method="lower")
    scale = limit * np.std(np.clip(deviation, -4 * limit, 4 * limit) / limit)
    spacings = np.diff(seen)
    is_tie = spacings <= TIE * scale
    step = np.quantile(spacings[~is_tie], 0.5, method="lower") if is_tie.any() else 0.0
    return float(centre), float(scale), float(step), float(size.max())
