"""Numeric and constant columns."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from .._jit import Array
from .grid import find_grid, snap_to_seen
from .kind import Boxes, Draws, Kind
from .reading import Column

FARTHEST = 1e50  # in units of a column's scale; products of such variances still fit in float64
LARGEST = 1e300  # leaves room for sums and for a draw beyond the data

# Computed columns carry rounding errors, which must not hide that their values are equal.
ULPS = 8
TIE = 1e-11  # of a column's scale

# Scales from the median. A mean ignores draws beyond, or one typing error would swamp it.
WILD = 100.0
LEAST_DECADES = 4  # among a column's deciles; the learned warps straighten fewer than this
LEAST_PILE = 5  # cells
RARE_PILE, COMMON_PILE = 0.02, 0.15  # shares; between them, a pile must stand out from the rest


@dataclass
class Number(Kind):
    """One coordinate, which holds the standardised value.

    A pile at either end is censored: its cells lie anywhere beyond an edge.
    """

    centre: float
    scale: float
    step: float = 0.0  # standardised distance between a rounded column's values; 0 without ties
    log_unit: float = 0.0  # if positive, asinh(x / log_unit) is what is standardised
    # For each pile: -1 or 1 for its end, its value, its standardised edge, and its number of cells.
    piles: tuple[tuple[int, float, float, int], ...] = ()
    least_positive: float | None = None  # replaces draws below 0; None if the column has such cells
    grid: tuple[float, float, int | None] = (0.0, 0.0, None)  # see find_grid
    spread: float = 0.0  # a jitter wider than the step, which only a model of format 2 has

    @classmethod
    def learn(cls, feature: int, column: Column, seen: Array, takes_logs: bool) -> "Number":
        """Measure a column from its sorted values, which must not all be equal."""
        log_unit = _log_unit(seen) if takes_logs else 0.0
        centre, scale, step, reach = _measure(_compress(seen, log_unit))
        if not reach / FARTHEST < scale:
            column.refuse(
                f"holds a value over {FARTHEST:g} times its spread from the rest. If that marks a "
                "missing value, use NaN."
            )
        least = float(seen[0]) if seen[0] >= 0 else None
        grid = find_grid(np.unique(seen))
        return cls(feature, centre, scale, step / scale, log_unit, (), least, grid)

    def with_piles(self, seen: Array) -> "Number":
        """Return the kind with any pile at an end of the sorted values censored."""
        distinct, counts = np.unique(seen, return_counts=True)
        usual = min(2 * np.median(counts), COMMON_PILE * len(seen))
        least = max(LEAST_PILE, RARE_PILE * len(seen), usual)
        sides = [side for side in (-1, 1) if counts[::-side][0] >= least]
        if not sides or not self.step:
            return self

        # Stretch and shift the column so that a standard normal has about the pile's share there.
        side = max(sides, key=lambda side: counts[::-side][0])
        inwards = self.standardise(seen[::-side])
        n_piled = counts[::-side][0]
        edge, middle = side * -ndtri(np.array([n_piled, (n_piled + len(seen)) / 2]) / len(seen))
        stretch = max(1.0, (inwards[(n_piled + len(seen)) // 2] - inwards[0]) / (middle - edge))
        shift = inwards[0] - edge * stretch if 2 * n_piled > len(seen) else 0.0
        kind = self.rescaled(self.scale * stretch)
        kind.centre += float(shift * self.scale)

        for side in sides:
            end, neighbour = kind.standardise(distinct[::-side][:2])
            edge = end - side * min(kind.step, abs(neighbour - end)) / 2
            if edge != end:  # else the next value differs only by a rounding error
                pile = (side, float(distinct[::-side][0]), float(edge), int(counts[::-side][0]))
                kind.piles += (pile,)
        return kind

    def rescaled(self, scale: float) -> "Number":
        """Return the kind with another scale. It must have no piles yet."""
        return replace(self, scale=float(scale), step=float(self.step * self.scale / scale))

    @property
    def n_coordinates(self) -> int:
        return 1

    @property
    def unit(self) -> float:
        """The user's units in one standardised unit, at the centre."""
        if self.log_unit:
            return self.scale * math.hypot(self.log_unit, _expand(self.centre, self.log_unit))
        return self.scale

    def standardise(self, cells: Array) -> Array:
        """Return the cells' coordinates, as if there were no piles."""
        with np.errstate(over="ignore"):
            standard = (_compress(cells, self.log_unit) - self.centre) / self.scale
        return standard.clip(-FARTHEST, FARTHEST)

    def bounds(self, cells: Array) -> Boxes:
        standard = self.standardise(cells)
        lower, upper = np.fmax(standard, -np.inf), np.fmin(standard, np.inf)
        for side, _, edge, _ in self.piles:
            is_piled = side * (standard - edge) > 0
            lower[is_piled], upper[is_piled] = sorted((edge, side * np.inf))
        return Boxes(lower[:, None], upper[:, None])

    def log_factor(self, cells: Array) -> Array:
        """Return the Jacobian, and spread a pile's probability so that the density integrates to 1.

        Nearly all of it lies within one step, and the rest in a tail beyond.
        """
        total = np.full(len(cells), -math.log(self.scale))
        if self.log_unit:
            total -= np.log(np.hypot(cells, self.log_unit))
        for side, value, edge, count in self.piles:
            width = 2 * abs(self.standardise(np.array(value)) - edge)
            depth = side * (self.standardise(cells) - edge)
            tail = -2 * np.log1p(np.maximum(depth - width, 0))
            spread = np.where(depth <= width, math.log(count / width), tail) - math.log(count + 1)
            total += np.where(depth > 0, spread, 0.0)
        return np.where(np.isnan(cells), 0.0, total)

    def values(self, standard: Array) -> Array:
        """Undo `standardise`, and keep within the column's limits."""
        with np.errstate(over="ignore"):
            values = _expand(self.centre + self.scale * standard, self.log_unit)
        for side, value, edge, _ in self.piles:
            values = np.where(side * (standard - edge) > 0, value, values)
        if self.least_positive is not None:
            values = np.where(values <= 0, self.least_positive, values)
        return values.clip(-LARGEST, LARGEST)

    def on_grid(self, values: Array) -> Array:
        """Round values as the column's are."""
        origin, spacing, decimals = self.grid
        if spacing:
            values = origin + spacing * np.rint((values - origin) / spacing)
        if decimals is not None:
            values = np.round(values.clip(-FARTHEST, FARTHEST), decimals) + 0.0  # no -0.0
        if self.least_positive is not None:
            values = np.where(values <= 0, self.least_positive, values)
        return values

    def draw(self, latent: Array, training_cells: Array, rng: np.random.Generator) -> Array:
        values = self.values(latent[:, 0])
        piled = [value for _, value, _, _ in self.piles]
        is_piled, values = np.isin(values, piled), self.on_grid(values)
        if not self.step:
            return values
        others = training_cells[~np.isin(training_cells, piled) & ~np.isnan(training_cells)]
        if not len(others):
            return values
        return np.where(is_piled, values, snap_to_seen(values, others, rng))

    def mean(self, draws: Draws) -> Array:
        standard = draws.latent[..., 0]
        middle = np.median(standard[:, :: 1 + standard.shape[1] // 128], axis=1, keepdims=True)
        is_wild = np.abs(standard - middle) > WILD
        return np.einsum(
            "ij,ij->i", self.values(np.where(is_wild, middle, standard)), draws.weights
        )

    def quantiles(self, draws: Draws, q: Array) -> Array:
        standard = np.quantile(
            draws.latent[..., 0], q, axis=1, weights=draws.weights, method="inverted_cdf"
        )
        return self.values(standard)

    def median(self, draws: Draws) -> Array:
        return self.on_grid(super().median(draws))


@dataclass
class Constant(Kind):
    """A numeric column with one value. It has no coordinate."""

    value: float
    log_changed: float | None  # the score of any other value; in format 1, None for -pi distance^2

    @property
    def n_coordinates(self) -> int:
        return 0

    def bounds(self, cells: Array) -> Boxes:
        return Boxes(*np.empty((2, len(cells), 0)))

    def log_factor(self, cells: Array) -> Array:
        distance = np.nan_to_num(np.abs(cells / 2 - self.value / 2)) * 2
        if self.log_changed is None:
            return -np.pi * np.minimum(distance, FARTHEST) ** 2
        return np.where(distance > 2 * rounding_error(self.value), self.log_changed, 0.0)

    def draw(self, latent: Array, training_cells: Array, rng: np.random.Generator) -> Array:
        return np.full(len(latent), self.value)

    def mean(self, draws: Draws) -> Array:
        return np.full(len(draws.weights), self.value)

    def quantiles(self, draws: Draws, q: Array) -> Array:
        return np.full((len(q), len(draws.weights)), self.value)


def rounding_error(value: float) -> float:
    """Return how far a computed value may be from an equal one."""
    return ULPS * math.ulp(value)


def _log_unit(seen: Array) -> float:
    """Return where a column that spans many decades turns from linear to logarithmic, or else 0."""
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
