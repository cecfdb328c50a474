"""Increasing maps of the standardised numeric columns."""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, kernel
from .kind import Boxes

KNOTS = np.sinh(np.linspace(-3.5, 3.5, 201))
# One value 10^30 away would need an edge so long that c, and with it every other edge, adapts.
TAIL_LIMIT = 200.0
_LOG_FARTHEST = 120.0


class Warp(NamedTuple):
    """A levelling of some columns, a compression of far tails, and a quadratic spline of each.

    The splines pass through the origin and are straight beyond the knots. The methods take arrays
    with the columns on the last axis, and pass NaN through.
    """

    knots: Array  # (G,), with 0 in the middle
    slopes: Array  # (G, D) the derivative at each knot; it is linear in between
    levellings: dict[int, Array]  # by column, the (2, K) corners of a piecewise linear map
    tail_limit: float  # the map is tail_limit * asinh(x / tail_limit), and none at infinity

    @classmethod
    def straight(cls, n_columns: int, tail_limit: float = math.inf) -> "Warp":
        """Return the warp that changes nothing short of the tail limit."""
        return cls(np.array([-1.0, 0.0, 1.0]), np.ones((3, n_columns)), {}, tail_limit)

    def slopes_at(self, knots: Array) -> Array:
        """Return the slopes at other knots, which must be these unless the warp is straight."""
        is_same = len(knots) == len(self.knots)
        return self.slopes if is_same else np.ones((len(knots), self.slopes.shape[1]))

    def forward(self, values: Array) -> tuple[Array, Array]:
        """Map standardised values to the tree's space; return them and the derivative at each."""
        levelled, inner_slope = self.level(values)
        warped, slope = self.bend(levelled)
        return warped, slope * inner_slope

    def boxes(self, boxes: Boxes, coordinates: Array) -> Boxes:
        """Map the bounds of the given coordinates, each of which has at most one finite value."""
        return self.boxes_and_jacobian(boxes, coordinates)[0]

    def boxes_and_jacobian(self, boxes: Boxes, coordinates: Array) -> tuple[Boxes, Array]:
        """As `boxes`; also return each row's log Jacobian, which only exact cells add to."""
        low, high = (bound[:, coordinates] for bound in boxes)
        warped, slope = self.forward(np.where(low > -np.inf, low, np.where(high < np.inf, high, 0)))
        lower, upper = boxes.lower.copy(), boxes.upper.copy()
        lower[:, coordinates] = np.where(low > -np.inf, warped, low)
        upper[:, coordinates] = np.where(high < np.inf, warped, high)
        return Boxes(lower, upper), np.log(slope).sum(axis=1, where=low == high)

    def level(self, values: Array) -> tuple[Array, Array]:
        """Apply the levellings and the compression alone, as `forward` does."""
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
        """Undo `forward` for (rows, columns) values."""
        by_column = np.array(warped.T, order="C")
        self.invert_rows(by_column, np.arange(len(by_column)))
        return by_column.T

    def invert_rows(self, warped: Array, columns: Array) -> None:
        """Undo `forward` in place, where each row is of the given column. -1 leaves a row alone."""
        tables = (np.array(table, order="C") for table in (self.slopes.T, self._heights().T))
        _unbend(warped, columns, np.array(self.knots), *tables, self.tail_limit)
        for j, (before, after) in self.levellings.items():
            warped[columns == j] = _interpolate(warped[columns == j], after, before)

    def _heights(self) -> Array:
        rises = (np.diff(self.knots) * (self.slopes[1:] + self.slopes[:-1]).T).T / 2
        heights = np.concatenate([np.zeros_like(rises[:1]), rises.cumsum(axis=0)])
        return heights - heights[len(heights) // 2]


@kernel
def _unbend(
    values: Array, columns: Array, knots: Array, slopes: Array, heights: Array, tail_limit: float
) -> None:
    """Invert the splines, by solving each piece's quadratic, and then the compression."""
    last = len(knots) - 1
    for i in range(len(values)):
        j = columns[i]
        for k in range(values.shape[1] if j >= 0 else 0):
            if math.isnan(values[i, k]):
                continue
            inside = min(max(values[i, k], heights[j, 0]), heights[j, last])
            piece, n_pieces = 0, last
            while n_pieces > 1:
                half = n_pieces >> 1
                piece += half * (heights[j, piece + half] <= inside)
                n_pieces -= half
            start, end = slopes[j, piece], slopes[j, piece + 1]
            rise = inside - heights[j, piece]
            squared = start**2 + 2 * (end - start) / (knots[piece + 1] - knots[piece]) * rise
            slope = math.sqrt(max(squared, min(start, end) ** 2))
            x = knots[piece] + 2 * rise / (start + slope) + (values[i, k] - inside) / slope
            ratio = min(max(x / tail_limit, -_LOG_FARTHEST), _LOG_FARTHEST)
            if abs(ratio) < 0.05:  # the series is exact to rounding here, and far quicker
                values[i, k] = x * (1 + ratio**2 / 6 * (1 + ratio**2 / 20 * (1 + ratio**2 / 42)))
            else:
                values[i, k] = tail_limit * math.sinh(ratio)


def _interpolate(values: Array, before: Array, after: Array) -> Array:
    """Interpolate linearly, and leave values beyond the ends as they are."""
    inside = (values > before[0]) & (values < before[-1])
    return np.where(inside, np.interp(values, before, after), values)
