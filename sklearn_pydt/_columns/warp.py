"""Increasing maps of the standardised continuous columns."""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array

KNOTS = np.sinh(np.linspace(-3.5, 3.5, 201))
# One value 10^30 away would need an edge so long that c, and with it every other edge, adapts.
TAIL_LIMIT = 200.0
_LOG_FARTHEST = 120.0


class Warp(NamedTuple):
    """A levelling of some columns, a tail_limit against wild values, and a quadratic spline of each.

    The splines pass through the origin and are straight beyond the knots. The methods take arrays
    with the columns on the last axis, and pass NaN through.
    """

    knots: Array  # (G,), with 0 in the middle
    slopes: Array  # (G, D) the derivative at each knot; it is linear in between
    levellings: dict[int, Array]  # by column, the (2, K) corners of a piecewise linear map
    tail_limit: float  # the map is tail_limit * asinh(x / tail_limit), and none at infinity

    @classmethod
    def straight(cls, n_columns: int, tail_limit: float = math.inf) -> "Warp":
        """Return the warp that changes nothing within its tail_limit."""
        return cls(np.array([-1.0, 0.0, 1.0]), np.ones((3, n_columns)), {}, tail_limit)

    def forward(self, values: Array) -> tuple[Array, Array]:
        """Map standardised values to the tree's space; return them and the derivative at each."""
        levelled, inner_slope = self.level(values)
        warped, slope = self.bend(levelled)
        return warped, slope * inner_slope

    def level(self, values: Array) -> tuple[Array, Array]:
        """Apply the levellings and the tail_limit alone, as `forward` does."""
        levelled, slope = values.copy(), np.ones(values.shape)
        for j, (before, after) in self.levellings.items():
            levelled[..., j] = _interpolate(values[..., j], before, after)
            pieces = np.r_[1.0, np.diff(after) / np.diff(before), 1.0]
            slope[..., j] = pieces[np.searchsorted(before, values[..., j])]
        if self.tail_limit < math.inf:
            slope /= np.sqrt(1 + (levelled / self.tail_limit) ** 2)
            levelled = self.tail_limit * np.arcsinh(levelled / self.tail_limit)
        return levelled, slope

    def bend(self, values: Array) -> tuple[Array, Array]:
        """Apply the splines alone, as `forward` does. Further axes of the slopes broadcast."""
        piece = np.searchsorted(self.knots[1:-1], values)
        cell = piece * self.slopes[0].size + np.arange(self.slopes[0].size).reshape(
            self.slopes.shape[1:]
        )
        start = self.knots[piece]
        offset = np.clip(values, self.knots[0], self.knots[-1]) - start
        gain = offset * (np.diff(self.slopes.T) / np.diff(self.knots)).T.take(cell)
        slope = self.slopes.take(cell) + gain
        return self._heights().take(cell) + slope * (values - start) - 0.5 * offset * gain, slope

    def inverse(self, warped: Array) -> Array:
        """Undo `forward`."""
        values = np.full_like(warped, np.nan)
        for j, (heights, slopes) in enumerate(zip(self._heights().T, self.slopes.T, strict=True)):
            known = ~np.isnan(warped[..., j])
            column = warped[..., j][known]
            inside = np.clip(column, heights[0], heights[-1])
            piece = np.searchsorted(heights[1:-1], inside)
            rise = inside - heights[piece]
            curvature = (np.diff(slopes) / np.diff(self.knots))[piece]
            slope = np.sqrt(
                np.maximum(slopes[piece] ** 2 + 2 * curvature * rise, slopes.min() ** 2)
            )
            beyond = (column - inside) / slope
            values[..., j][known] = self.knots[piece] + 2 * rise / (slopes[piece] + slope) + beyond
        if self.tail_limit < math.inf:
            values = self.tail_limit * np.sinh(
                np.clip(values / self.tail_limit, -_LOG_FARTHEST, _LOG_FARTHEST)
            )
        for j, (before, after) in self.levellings.items():
            values[..., j] = _interpolate(values[..., j], after, before)
        return values

    def _heights(self) -> Array:
        rises = (np.diff(self.knots) * (self.slopes[1:] + self.slopes[:-1]).T).T / 2
        heights = np.concatenate([np.zeros_like(rises[:1]), rises.cumsum(axis=0)])
        return heights - heights[len(heights) // 2]


def _interpolate(values: Array, before: Array, after: Array) -> Array:
    """Interpolate linearly, and leave values beyond the ends as they are."""
    inside = (values > before[0]) & (values < before[-1])
    return np.where(inside, np.interp(values, before, after), values)
