"""Columns of dates, times of day and durations: numbers of seconds, on a calendar."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._jit import Array
from .._table.clock import DAY, Clock
from .._table.complaints import warn
from .._table.reading import LARGEST, Column
from .._table.writing import Holds, Room
from .calendar import Months, Week
from .kind import Draws
from .numbers import Number, log_unit_of

FARTHEST_DAY = 106_000  # from 1970, or as a duration; about what 64 bits of nanoseconds hold
FLAT_WEEK = (0.0, [1.0], [True])


@dataclass
class Time(Number):
    """A cell is a number of seconds. The map begins with the wall clock and the `Week`."""

    clock: tuple = ()  # these three are plain tuples, as they are saved
    week: tuple = FLAT_WEEK
    months: tuple = ()

    @classmethod
    def of(cls, feature: int, column: Column, clock: Clock, takes_logs: bool) -> "Time":
        """Measure a column of seconds, which must not all be equal."""
        cells = column.values[~np.isnan(column.values)]
        seen = np.sort(clock.to_wall(cells))
        if clock.measure == "instant" and seen[0] < FARTHEST_DAY * DAY < seen[-1]:
            warn(
                f"Column {column.label!r} holds {clock.cells(cells.max(keepdims=True))[0]}, which "
                "blurs its other dates. If that marks an open end, make it a missing cell."
            )
        ticks = np.rint((seen - seen[0]) * 10**clock.decimals).astype(np.int64)
        origin, spacing = float(seen[0]), int(np.gcd.reduce(ticks)) / 10**clock.decimals
        week, months = Week(*FLAT_WEEK), None
        if clock.measure == "instant" and not (months := Months.learn(np.unique(seen))):
            week = Week.learn(seen, origin, spacing)
        log_unit = log_unit_of(seen, False) if takes_logs and clock.measure == "duration" else 0.0
        number = Number.learn(feature, column, week.forward(seen), log_unit, 0 * seen)
        kind = cls(
            **asdict(number), clock=tuple(clock), week=tuple(week), months=(*(months or ()),)
        )
        kind.grid, kind.ends = (origin, spacing, None), (float(cells.min()), float(cells.max()))
        low, high = -FARTHEST_DAY * DAY, FARTHEST_DAY * DAY
        if clock.measure != "instant" and origin >= 0:
            low, high = 0, DAY if clock.measure == "time of day" else high
        least, most = (
            kind.inside(min(low, origin), origin),
            kind.inside(max(high, seen[-1]), seen[-1]),
        )
        kind.limits = tuple(clock.from_wall(np.array([least, most])).tolist())
        return kind

    def continuing(self, earlier: Self) -> Self | None:
        """Nor does it open a closed day, or move to another zone."""
        opens = not all(earlier._week.is_open) and self._week.is_open != earlier._week.is_open
        if opens or self._clock.zone != earlier._clock.zone:
            return None
        kind = super().continuing(earlier)
        return kind and replace(kind, clock=self.clock, months=self.months)

    @cached_property
    def _clock(self) -> Clock:
        return Clock(*self.clock)

    @cached_property
    def _week(self) -> Week:
        return Week(*self.week)

    @property
    def holds(self) -> Holds:
        return "times"

    @property
    def measure(self) -> str:
        # Without a zone, a time cannot be compared with one that has a zone.
        return self._clock.measure + " in a zone" * bool(self._clock.zone)

    def read(self, column: Column) -> tuple[Array, None]:
        return column.as_seconds(self._clock).values, None

    def write(self, cells: Array) -> Array:
        return self._clock.cells(cells)

    def write_into(self, cells: Array, column: Column) -> Array:
        """Write the gaps as the column writes its other cells."""
        own = Clock.of(column.seen_levels()) or self._clock
        if not (own.zone and self._clock.zone):
            cells = own.from_wall(self._clock.to_wall(cells))
        own = own._replace(decimals=max(own.decimals, self._clock.decimals))
        written, is_gap = column.objects().astype(object), np.isnan(column.values)
        written[is_gap] = own.cells(cells[is_gap])
        return written

    def shown(self, cell: float) -> Any:
        return self.write(self.allowed(np.array([cell])))[0]

    def standardise(self, cells: Array) -> Array:
        return super().standardise(self._week.forward(self._clock.to_wall(cells)))

    def _unstandardised(self, standard: Array) -> Array:
        return self._clock.from_wall(self._week.back(super()._unstandardised(standard)))

    def _log_slope(self, cells: Array) -> Array:
        return super()._log_slope(cells) + self._week.log_slope(self._clock.to_wall(cells))

    def on_grid(self, values: Array, limits: tuple[float, float] = (-LARGEST, LARGEST)) -> Array:
        wall = super().on_grid(self._clock.to_wall(values))
        return self._clock.from_wall(wall, values).clip(*limits)

    def allowed(self, values: Array) -> Array:
        wall = self._week.opened(self._clock.to_wall(values := super().allowed(values)))
        wall = Months(*self.months).rounded(wall) if self.months else wall
        return self._clock.from_wall(wall, values).clip(*self.limits)

    def mean(self, draws: Draws, room: Room) -> Array:
        if self.measure == "duration":
            return self.allowed(super().mean(draws, room))
        return self.median(draws)  # the mean of two working days may be a Sunday
