"""Numeric and constant columns."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._jit import Array
from .._sizes import SINGLE_ERROR
from .._table.reading import LARGEST
from .._table.writing import Room
from .cells import Intervals
from .kind import Draws, Inert, Kind
from .piecewise import Piecewise
from .scaling import FARTHEST, compress, expand, rounding_error

WILD = 200.0  # scales from the median, beyond which a draw is left out of a mean
UNBOUNDED = (-LARGEST, LARGEST)
SIDES = np.array([-1, 1])
ESCAPE = 1e-3  # the probability that a value beyond a Tobit point mass is recorded as it is
TRIM = 0.05  # so a limit that is no bound leaves a 90% interval as it is


@dataclass
class Number(Kind):
    """A cell is an interval of one latent coordinate, under an increasing marginal transform.

    The transform takes a logarithm if need be, standardises, and passes through its knots.
    """

    centre: float
    scale: float
    step: float = 0.0  # the usual standardised distance between values; 0 without ties
    log_unit: float = 0.0  # if positive, asinh(x / log_unit) is what is standardised
    grid: tuple[float, float, int | None] = (0.0, 0.0, None)  # see find_grid
    is_rounded: bool = False  # whether the cells fill that grid, so that its steps are theirs
    # Their values, and the standardised lower and upper ends of their steps.
    point_masses: list[list[float]] = field(default_factory=list)
    tobit: tuple[bool, bool] = (False, False)  # whether the first or last is a half-line
    knots: list[list[float]] = field(default_factory=list)  # standardised, and latent
    ends: tuple[float, float] = UNBOUNDED  # the least and greatest cells, but for far codes
    limits: tuple[float, float] = UNBOUNDED  # that samples keep to, but for far codes
    bounds: tuple[float, float] = UNBOUNDED  # those that the rows press against
    has_frequent_code: bool = False  # which then counts in means, as a true value far off must
    is_text: bool = False
    is_straightened: bool = False  # then scores are on the log scale, and are not a density

    def spanning(self, least: float, most: float) -> Self:
        """Return the kind of a column with these least and greatest cells."""
        return replace(self, ends=(least, most))

    def continuing(self, earlier: Self) -> Self | None:
        """The earlier transform serves to twice its reach, on its grid, with its end masses."""
        before, now = (earlier.standardise(np.array(k.ends)) * SIDES for k in (earlier, self))
        is_tobit = np.array(earlier.tobit)
        if (
            (now > 2 * before.clip(1)).any()
            or (is_tobit & (self._extremes != earlier._extremes)).any()
            or not np.isin(self._codes, earlier._codes).all()
            or (~is_tobit & self.tobit).any()
            or not math.isclose(self.spacing, earlier.spacing, rel_tol=SINGLE_ERROR)
            or (np.size(self.point_masses) and not earlier.step)
            or (self.log_unit and not earlier.log_unit)
        ):
            return None
        kind = replace(earlier, grid=self.grid, limits=self.limits, bounds=self.bounds)
        return replace(kind, ends=self.ends)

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
            return self.scale * math.hypot(self.log_unit, expand(self.centre, self.log_unit))
        return self.scale

    @cached_property
    def transform(self) -> Piecewise:
        """From standardised values to latent ones."""
        return Piecewise(*np.reshape(self.knots, (2, -1)))

    @cached_property
    def _masses(self) -> Array:
        """The (3, K + 2) point masses, between two that hold no cell."""
        return np.c_[[-np.inf] * 3, np.reshape(self.point_masses, (3, -1)), [np.inf] * 3]

    @cached_property
    def _codes(self) -> Array:
        """The point masses that lie beyond the `ends`."""
        values = self._masses[0, 1:-1]
        return values[values != values.clip(*self.ends)]

    @property
    def _extremes(self) -> Array:
        return np.sort(np.r_[self.ends, self._codes])[[0, -1]]

    @cached_property
    def _tobit_edges(self) -> Array:
        """The standardised values at which the half-lines begin, or infinities."""
        return np.where(self.tobit, self._masses[[2, 1], [1, -2]], SIDES * np.inf)

    @cached_property
    def _range(self) -> Array:
        """The standardised outer ends of the steps of `ends`."""
        return self._usual_steps(np.array(self.ends)).diagonal()

    def standardise(self, cells: Array) -> Array:
        """Apply the transform short of its knots."""
        with np.errstate(over="ignore"):
            standard = (compress(cells, self.log_unit) - self.centre) / self.scale
        return standard.clip(-FARTHEST, FARTHEST)

    def _unstandardised(self, standard: Array) -> Array:
        with np.errstate(over="ignore"):
            return expand(self.centre + self.scale * standard, self.log_unit)

    def _log_slope(self, cells: Array) -> Array:
        """Return the log derivative of `standardise`; for a straightened column, at its centre."""
        if self.is_straightened:
            return 0.0 * cells - math.log(self.unit)
        compression = np.log(np.hypot(cells, self.log_unit)) if self.log_unit else 0.0 * cells
        return -math.log(self.scale) - compression

    def coordinates(self, cells: Array) -> Array:
        """Apply the whole transform."""
        return self.transform(self.standardise(cells))

    def grid_steps(self, points: Array) -> Array:
        """Return the (2, rows) standardised ends of the steps around some points of the grid."""
        return self.standardise(points + SIDES[:, None] * self.spacing / 2)

    def _usual_steps(self, cells: Array) -> Array:
        if self.is_rounded:
            return self.grid_steps(self.on_grid(cells))
        return self.standardise(cells) + SIDES[:, None] * self.step / 2

    def _next_mass(self, standard: Array) -> tuple[Array, Array]:
        """Return the next entry of `_masses`, and whether its step holds the value."""
        entry = 1 + np.searchsorted(self._masses[2, 1:-1], standard)
        return entry, self._masses[1, entry] <= standard

    def steps(self, cells: Array) -> Array:
        """Return the (2, rows) standardised ends of the values that each cell stands for.

        A cell is exact if its column has no ties, or if it lies beyond the training cells.
        """
        standard = self.standardise(cells)
        if not self.step:
            return np.array([standard, standard])
        (entry, is_mass), (_, lower, upper) = self._next_mass(standard), self._masses
        least, most = self._range
        steps = self._usual_steps(cells).clip(upper[entry - 1], lower[entry]).clip(least, most)
        steps = np.where((least <= standard) & (standard <= most), steps, standard)
        return np.where(is_mass, self._masses[1:, entry], steps)

    def intervals(self, cells: Array) -> Intervals:
        steps = self.steps(cells)
        is_open = (steps[::-1] == self._tobit_edges[:, None]) | np.isnan(cells)
        ends = np.where(is_open, SIDES[:, None] * np.inf, self.transform(steps))
        return Intervals(*ends[..., None])

    def censored(self, cells: Array, sides: Array) -> Intervals:
        """Return the half-lines beyond some cells. A cell's own step is no part of one."""
        lower, upper = self.transform(self.steps(cells))
        return Intervals(np.where(sides < 0, -np.inf, upper), np.where(sides > 0, np.inf, lower))

    def is_off_grid(self, cells: Array) -> Array:
        """Mark the cells that are given more finely than the column was rounded."""
        return self.is_rounded & (np.abs(self.on_grid(cells) - cells) > self.spacing / 100)

    def log_factor(self, cells: Array) -> Array:
        """Return the Jacobian, which applies to the mean density over a finite interval.

        A half-line's probability is spread over its Tobit point mass's step.
        """
        standard = self.standardise(cells)
        slope = self.transform.slopes(standard)
        for end in np.flatnonzero(self.tobit):
            lower, upper = self._masses[1:, (1, -2)[end]]
            slope[SIDES[end] * (standard - lower) > 0] *= ESCAPE
            slope[(lower <= standard) & (standard <= upper)] = (1 - ESCAPE) / (upper - lower)
        return np.where(np.isnan(cells), 0.0, np.log(slope) + self._log_slope(cells))

    def on_grid(self, values: Array) -> Array:
        origin, spacing, decimals = self.grid
        if spacing:
            values = origin + spacing * np.rint((values - origin) / spacing)
        if decimals is not None:
            with np.errstate(over="ignore"):  # where that overflows, a value is whole
                rounded = np.round(values, decimals) + 0.0  # no -0.0
            values = np.where(np.isinf(rounded), values, rounded)
        return values

    def is_code(self, cells: Array) -> Array:
        """Mark the far codes, such as 9999 for "none"."""
        return np.isin(cells, self._codes)

    def clipped(self, cells: Array, limits: Array | tuple) -> Array:
        """Keep cells within limits, which far codes are not held to."""
        inside = cells.clip(*limits)
        return np.where(np.isin(cells, self._codes), cells, inside) if len(self._codes) else inside

    def rounded(self, values: Array) -> Array:
        cells = self.on_grid(values.clip(*self.bounds)).clip(*self.bounds)
        return np.where(np.isin(values, self._codes), values, cells) if len(self._codes) else cells

    def allowed(self, values: Array) -> Array:
        return self.clipped(self.rounded(values), self.limits)

    def values_at(self, latent: Array) -> Array:
        """Undo `coordinates`, with no rounding and no bounds."""
        return self._unstandardised(self.transform.inverse()(latent))

    def cells_at(self, latent: Array) -> Array:
        """Return the cell whose interval holds each latent value, within the bounds."""
        outermost = np.where(self.tobit, self._masses[[1, 2], [1, -2]], SIDES * np.inf)
        standard = self.transform.inverse()(latent).clip(*outermost)
        values, (entry, is_mass) = self._masses[0], self._next_mass(standard)
        # Rounding must not carry a value past a point mass.
        cells = self.rounded(self._unstandardised(standard)).clip(values[entry - 1], values[entry])
        return np.where(is_mass, values[entry], cells)

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        return self.clipped(self.cells_at(latent[:, 0]), self.limits)

    def limits_for(self, draws: Draws) -> Array:
        """Return (2, rows) limits for the answers about some rows.

        A limit that is no bound trims only a tail: it yields where a row's probability beyond it
        exceeds that of the limit itself by over `TRIM`.
        """
        limits, latent, weights = np.array(self.limits), draws.latent[..., 0], draws.weights
        found = np.repeat(np.array(self.bounds)[:, None], len(latent), axis=1)
        if len(self._codes):
            weights = weights * ~np.isin(self.cells_at(latent), self._codes)
        for end in np.flatnonzero(limits != self.bounds):
            edges = self.transform(self.steps(limits[[end]])) * SIDES[end]
            from_inner, beyond = (
                (weights * (latent * SIDES[end] > edge)).sum(axis=1)
                for edge in (edges.min(), edges.max())
            )
            found[end, beyond <= from_inner - beyond + TRIM] = limits[end]
        return found

    def mean(self, draws: Draws, room: Room) -> Array:
        if self.is_text and room == "other":  # it may be a code
            return self.median(draws)
        latent, unshortened = draws.latent[..., 0], self.transform.inverse()
        middle = np.median(latent[:, :: 1 + latent.shape[1] // 128], axis=1, keepdims=True)
        distances = latent - middle
        if len(self._codes) and not self.has_frequent_code:
            distances = unshortened(latent) - unshortened(middle)
        is_wild = np.abs(distances) > WILD  # or one typing error would swamp the mean
        outcomes = self.cells_at(np.where(is_wild, middle, latent))
        # Undoing a logarithm or a warp can give a heavy tail any mean.
        outcomes = self.clipped(outcomes, self._ends_around(unshortened(middle)))
        outcomes = self.clipped(outcomes, self.limits_for(draws)[..., None])
        mean = np.einsum("ij,ij->i", outcomes, draws.weights)
        mean = mean.clip(outcomes.min(axis=1), outcomes.max(axis=1))  # against rounding errors
        return np.rint(mean) if room == "integer" else mean

    def _ends_around(self, medians: Array) -> tuple[Array, Array]:
        """Return the range of 0 and the cells, moved out by as much as standardised medians are."""
        low, high = self.standardise(np.array(self.ends))
        low, high = low + np.minimum(medians, 0), high + np.maximum(medians, 0)
        return self._unstandardised(low).clip(max=0), self._unstandardised(high).clip(min=0)

    def quantiles(self, draws: Draws, q: Array) -> Array:
        latent, weights = draws.latent[..., 0], draws.weights
        found = np.quantile(latent, q, axis=1, weights=weights, method="inverted_cdf")
        return self.clipped(self.cells_at(found), self.limits_for(draws))


@dataclass
class Constant(Inert):
    """A numeric column with one value. It has no coordinate."""

    value: float
    log_changed: float  # the score of any other value

    @property
    def cell(self) -> float:
        return self.value

    def log_factor(self, cells: Array) -> Array:
        distance = np.nan_to_num(np.abs(cells / 2 - self.value / 2)) * 2
        return np.where(distance > 2 * rounding_error(self.value), self.log_changed, 0.0)
