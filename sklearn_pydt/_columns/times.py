"""Columns of dates, times of day and durations: numbers of seconds, on a calendar."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._jit import Array
from .._table.clock import DAY, Clock
from .._table.reading import Column
from .._table.writing import Holds, Room
from .calendar import Months, Week
from .kind import Draws
from .numbers import Number, log_unit_of

FARTHEST_DAY = 106_000  # from 1970, or as a duration; about what 64 bits of nanoseconds hold
FLAT_WEEK = (0.0, [1.0], [True])


@dataclass
class Time(Number):
    """A cell is a number of seconds. The map begins with the `Week`."""

    clock: tuple = ()  # these three are plain tuples, as they are saved
    week: tuple = FLAT_WEEK
    months: tuple = ()

    @classmethod
    def of(cls, feature: int, column: Column, clock: Clock, takes_logs: bool) -> "Time":
        """Measure a column of seconds, which must not all be equal."""
        seen = np.sort(column.values[~np.isnan(column.values)])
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
        kind.grid = origin, spacing, None
        low, high = -FARTHEST_DAY * DAY, FARTHEST_DAY * DAY
        if clock.measure != "instant" and origin >= 0:
            low, high = 0, DAY if clock.measure == "time of day" else high
        kind.limits = (
            kind.inside(min(low, origin), origin),
            kind.inside(max(high, seen[-1]), seen[-1]),
        )
        return kind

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
        return self._clock.measure

    def read(self, column: Column) -> tuple[Array, None]:
        return column.as_seconds(self._clock).values, None

    def write(self, cells: Array) -> Array:
        return self._clock.cells(cells)

    def write_into(self, cells: Array, column: Column) -> Array:
        """Write the gaps as the column writes its other cells."""
        own = Clock.of(column.seen_levels()) or self._clock
        if (own.zone and self._clock.zone) and own.zone != self._clock.zone:
            moved = self._clock._replace(example="").cells(cells)
            cells = np.array([own.seconds(cell) for cell in moved], dtype=float)
        own = own._replace(decimals=max(own.decimals, self._clock.decimals))
        written, is_gap = column.objects().astype(object), np.isnan(column.values)
        written[is_gap] = own.cells(cells[is_gap])
        return written

    def shown(self, cell: float) -> Any:
        return self.write(self.allowed(np.array([cell])))[0]

    def standardise(self, cells: Array) -> Array:
        return super().standardise(self._week.forward(cells))

    def _unstandardised(self, standard: Array) -> Array:
        return self._week.back(super()._unstandardised(standard))

    def _log_slope(self, cells: Array) -> Array:
        return super()._log_slope(cells) + self._week.log_slope(cells)

    def allowed(self, values: Array) -> Array:
        values = self._week.opened(super().allowed(values))
        return (Months(*self.months).rounded(values) if self.months else values).clip(*self.limits)

    def mean(self, draws: Draws, room: Room) -> Array:
        if self.measure == "duration":
            return self.allowed(super().mean(draws, room))
        return self.median(draws)  # the mean of two working days may be a Sunday
