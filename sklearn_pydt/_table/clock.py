"""Dates, times of day and durations, as seconds and back."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from .._jit import Array

HOUR, DAY = 3600, 86400
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
QUARTER = 900  # seconds; zones change their offsets on the quarter hour
YEARS_2_TO_9998 = -62.1e9, 253.37e9  # where a datetime has room for any offset
TIME_TYPES = (date, time, timedelta)

_TIME = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_ISO = re.compile(rf"(\d{{4}}-\d\d-\d\d(?:[T ]{_TIME})?|{_TIME})( ?(?:Z|[-+]\d\d(?::?\d\d)?))?")

Measure = Literal["instant", "time of day", "duration"]


def as_time(cell: Any) -> Any:
    """Return the date, time or duration that a cell is or spells in ISO 8601, or else None."""
    if isinstance(cell, TIME_TYPES):
        return cell
    if not (match := isinstance(cell, str) and _ISO.fullmatch(cell.strip())):
        return None
    try:
        text = match[1] + (match[2] or "").strip()
        return (time if text[2] == ":" else datetime).fromisoformat(text)
    except ValueError:
        return None


def measure_of(cell: Any) -> Measure | None:
    """Say what a result of `as_time` is."""
    if isinstance(cell, date):
        return "instant"
    return None if cell is None else "duration" if isinstance(cell, timedelta) else "time of day"


def _zone_of(cell: Any) -> tzinfo | None:
    """Return a time's zone. Those of pytz become Python's own, so that a model opens without it."""
    zone: Any = getattr(cell, "tzinfo", None)
    if not hasattr(zone, "localize"):
        return zone
    return ZoneInfo(zone.zone) if zone.zone else timezone(zone.utcoffset(None))


class Clock(NamedTuple):
    """How a column holds its times. An instant counts from 1970, in UTC if it has a zone."""

    measure: Measure
    zone: tzinfo | None
    has_hours: bool  # False for `date` objects
    decimals: int  # of a second
    example: str  # the longest cell, if the cells are text

    @classmethod
    def of(cls, cells: list[Any]) -> "Clock | None":
        """Return the clock of some distinct cells, if they are all times of one measure."""
        if not cells or as_time(cells[0]) is None:
            return None
        times = [as_time(cell) for cell in cells]
        if len(measures := set(map(measure_of, times))) > 1 or not (measure := measures.pop()):
            return None
        example = max(
            (cell.strip() for cell in cells if isinstance(cell, str)), key=len, default=""
        )
        zone = _zone_of(as_time(example) if example else times[0])
        micros = np.array([getattr(t, "microsecond", getattr(t, "microseconds", 0)) for t in times])
        decimals = next(n for n in range(7) if not (micros % 10 ** (6 - n)).any())
        return cls(measure, zone, any(type(t) is not date for t in times), decimals, example)

    def seconds(self, cell: Any) -> float | None:
        """Return a cell's number, or None if it is no time of this measure."""
        if measure_of(cell := as_time(cell)) != self.measure:
            return None
        if isinstance(cell, timedelta):
            return cell.days * DAY + cell.seconds + cell.microseconds / 1e6
        total = DAY * (cell.toordinal() - EPOCH.toordinal()) if isinstance(cell, date) else 0.0
        if isinstance(cell, datetime | time):
            total += HOUR * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
        if self.zone and isinstance(cell, datetime) and (offset := cell.utcoffset()) is not None:
            return total - offset.total_seconds()
        return float(self.from_wall(np.array(total))) if self.zone else total

    def to_wall(self, seconds: Array) -> Array:
        """Return what the zone's clocks show at some instants."""
        return seconds + self._offsets(seconds)

    def from_wall(self, wall: Array, near: Array | None = None) -> Array:
        """Undo `to_wall`. An hour that the clocks repeat is taken on the side of `near`."""
        return wall - self._offsets(wall - self._offsets(wall if near is None else near))

    def _offsets(self, seconds: Array) -> Array | float:
        if not self.zone or self.measure != "instant":
            return 0.0
        quarters = np.nan_to_num(seconds).clip(*YEARS_2_TO_9998) // QUARTER
        distinct, index = np.unique(quarters, return_inverse=True)
        instants = (EPOCH + timedelta(seconds=QUARTER * x) for x in distinct.tolist())
        offsets = [instant.astimezone(self.zone).utcoffset() for instant in instants]
        return np.array(offsets, "m8[s]").astype(float)[index]

    def cells(self, seconds: Array, known: dict[float, Any]) -> Array:
        """Undo `seconds`, for an array. NaN stays, and `known` seconds have their own cells."""
        distinct, index = np.unique(seconds, return_inverse=True)
        cells = (
            x if x != x else known[x] if x in known else self._cell(x) for x in distinct.tolist()
        )
        return np.fromiter(cells, object)[index]

    def _cell(self, seconds: float) -> Any:
        span = timedelta(seconds=round(seconds, self.decimals))
        if self.measure == "duration":
            return span
        is_instant = self.measure == "instant"
        zoned = (EPOCH + span).astimezone(self.zone if self.zone and is_instant else UTC)
        wall = zoned.replace(tzinfo=None)
        if match := _ISO.fullmatch(self.example):
            text = wall.isoformat("T" if "T" in match[1] else " ", "microseconds")
            text = text if is_instant else text.split()[1]
            return text.ljust(len(match[1]), "0")[: len(match[1])] + (match[2] or "")
        if not is_instant:
            return wall.time().replace(tzinfo=self.zone)
        return zoned if self.zone else wall if self.has_hours else wall.date()
