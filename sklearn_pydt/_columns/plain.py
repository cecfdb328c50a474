"""The intervals of many numeric columns at once."""

import numpy as np

from .._jit import Array
from .cells import Intervals
from .numbers import SIDES, Number
from .scaling import FARTHEST


class PlainNumbers:
    """Numeric columns that are only centred and scaled, side by side.

    In a wide table nearly all are such, and a call for each would take most of the time.
    """

    def __init__(self, kinds: list[Number]) -> None:
        self.features = [kind.feature for kind in kinds]
        fields = [(k.centre, k.scale, k.step, k.is_rounded, *k.grid[:2], *k.ends) for k in kinds]
        self.centre, self.scale, step, is_rounded, self.origin, spacing, *ends = np.reshape(
            fields, (-1, 8)
        ).T
        self.spacing = spacing * is_rounded
        self.half_step = np.where(is_rounded, spacing / self.scale, step) * (step > 0) / 2
        self.range = self._middles(np.array(ends)) + SIDES[:, None] * self.half_step

    @staticmethod
    def takes(kind: Number) -> bool:
        """Return whether a kind is one of these."""
        return type(kind) is Number and not (
            kind.log_unit or np.size(kind.point_masses) or np.size(kind.knots)
        )

    def _standardise(self, cells: Array) -> Array:
        with np.errstate(over="ignore"):
            return ((cells - self.centre) / self.scale).clip(-FARTHEST, FARTHEST)

    def _middles(self, cells: Array) -> Array:
        with np.errstate(all="ignore"):
            on_grid = self.origin + self.spacing * np.rint((cells - self.origin) / self.spacing)
        return self._standardise(np.where(self.spacing > 0, on_grid, cells))

    def intervals(self, cells: Array) -> Intervals:
        """Return `Number.intervals` of each, given all the columns of some rows."""
        standard, sides = self._standardise(cells := cells[:, self.features]), SIDES[:, None, None]
        steps = (self._middles(cells) + sides * self.half_step).clip(*self.range)
        is_tied = (self.half_step > 0) & (self.range[0] <= standard) & (standard <= self.range[1])
        return Intervals(
            *np.where(np.isnan(cells), sides * np.inf, np.where(is_tied, steps, standard))
        )
