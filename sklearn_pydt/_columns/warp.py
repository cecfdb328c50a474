"""The part of the numeric columns' transforms that each chain learns."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.integrate import cumulative_trapezoid

from .._jit import Array, index, inlined, kernel
from .cells import Intervals

KNOTS = np.sinh(np.linspace(-3.5, 3.5, 201))
# One value 10^30 away would need an edge so long that c, and with it every other edge, adapts.
TAIL_LIMIT = 200.0
_LOG_FARTHEST = 120.0


@dataclass(frozen=True)
class Warp:
    """A compression of far tails, and then a quadratic spline of each column.

    The splines pass through the origin and are straight beyond the knots. The methods take arrays
    with the columns on the last axis, and pass NaN through.
    """

    knots: Array  # (G,), with 0 in the middle
    slopes: Array  # (G, D) the derivative at each knot; it is linear in between
    tail_limit: float  # the transform is tail_limit * asinh(x / tail_limit), and none at infinity

    @classmethod
    def straight(cls, n_columns: int, tail_limit: float = math.inf) -> "Warp":
        """Return the warp that changes nothing short of the tail limit."""
        return cls(np.array([-1.0, 0.0, 1.0]), np.ones((3, n_columns)), tail_limit)

    def slopes_at(self, knots: Array) -> Array:
        """Return the slopes at other knots, which must be these unless the warp is straight."""
        is_same = len(knots) == len(self.knots)
        return self.slopes if is_same else np.ones((len(knots), self.slopes.shape[1]))

    def column(self, j: int) -> "Warp":
        """Return the warp of one column alone."""
        return replace(self, slopes=self.slopes[:, [j]])

    def forward(self, values: Array) -> tuple[Array, Array]:
        """Map latent values to the tree's space; return them and the derivative at each."""
        compressed, inner_slope = self.compress(values)
        warped, slope = self.bend(compressed)
        return warped, slope * inner_slope

    def intervals(self, intervals: Intervals, coordinates: Array) -> Intervals:
        """Map the intervals of the given coordinates."""
        return self.intervals_and_jacobian(intervals, coordinates)[0]

    def intervals_and_jacobian(
        self, intervals: Intervals, coordinates: Array
    ) -> tuple[Intervals, Array]:
        """As `intervals`; also return each row's log Jacobian, which only exact cells add to."""
        low, high = (end[:, coordinates] for end in intervals)
        warped, slope = self.forward(np.where(low > -np.inf, low, 0.0))
        lower, upper = intervals.lower.copy(), intervals.upper.copy()
        lower[:, coordinates] = np.where(low > -np.inf, warped, low)
        if ((low < high) & (high < np.inf)).any():
            warped = self.forward(np.where(high < np.inf, high, 0.0))[0]
        upper[:, coordinates] = np.where(high < np.inf, warped, high)
        return Intervals(lower, upper), np.log(slope).sum(axis=1, where=low == high)

    def compress(self, values: Array) -> tuple[Array, Array]:
        """Apply the compression alone, as `forward` does."""
        if self.tail_limit == math.inf:
            return values, np.ones(values.shape)
        ratio = values / self.tail_limit
        return self.tail_limit * np.arcsinh(ratio), 1 / np.sqrt(1 + ratio**2)

    def bend(self, values: Array) -> tuple[Array, Array]:
        """Apply the splines alone, as `forward` does. A third axis of the slopes is kept."""
        n_knots, n_columns, *more = self.slopes.shape
        rows = np.array(values, order="C", ndmin=2)
        slopes = np.array(self.slopes, order="C").reshape(n_knots, n_columns, math.prod(more))
        bent, slope = np.empty((2, *rows.shape, slopes.shape[2]))
        _bend(rows, np.array(self.knots), slopes, bent, slope)
        shape = (*values.shape, *more)
        return bent.reshape(shape), slope.reshape(shape)

    def inverse(self, warped: Array) -> Array:
        """Undo `forward` for (rows, columns) values."""
        by_column = np.array(warped.T, order="C")
        self.invert_rows(by_column, np.arange(len(by_column)))
        return by_column.T

    def invert_rows(self, warped: Array, columns: Array) -> None:
        """Undo `forward` in place, where each row is of the given column. -1 leaves a row alone."""
        slopes, heights = (np.array(each.T, order="C") for each in (self.slopes, self._heights()))
        _unbend(warped, columns, np.array(self.knots), slopes, heights, self.tail_limit)

    def _heights(self) -> Array:
        heights = cumulative_trapezoid(self.slopes, self.knots, axis=0, initial=0)
        return heights - heights[len(heights) // 2]


@kernel
def _bend(values: Array, knots: Array, slopes: Array, bent: Array, slope: Array) -> None:
    """Evaluate (knots, columns, any) splines, and their derivatives, at (rows, columns) values."""
    last, n_splines = len(knots) - 1, slopes.shape[2]
    heights = np.zeros((len(knots), n_splines))
    column, pieces = np.empty(len(values)), np.empty(len(values), np.uint64)
    for j in range(values.shape[1]):
        for step in range(last // 2):  # outwards from the origin
            for piece in (last // 2 + step, last // 2 - 1 - step):
                for k in range(n_splines):
                    rise = (
                        0.5
                        * (knots[piece + 1] - knots[piece])
                        * (slopes[piece, j, k] + slopes[piece + 1, j, k])
                    )
                    if piece >= last // 2:
                        heights[piece + 1, k] = heights[piece, k] + rise
                    else:
                        heights[piece, k] = heights[piece + 1, k] - rise
        for i in range(len(values)):
            column[i] = values[i, j]
        _find_pieces(knots, column, pieces)
        for i in range(len(values)):
            piece = index(pieces[i])
            run = values[i, j] - knots[piece]
            inside = min(max(values[i, j], knots[0]), knots[last]) - knots[piece]
            proportion = inside / (knots[piece + 1] - knots[piece])
            for k in range(n_splines):
                gain = proportion * (slopes[piece + 1, j, k] - slopes[piece, j, k])
                slope[i, j, k] = slopes[piece, j, k] + gain
                bent[i, j, k] = heights[piece, k] + slope[i, j, k] * run - 0.5 * inside * gain


@inlined
def _find_pieces(edges: Array, values: Array, pieces: Array) -> None:
    """Write the piece that holds each value, or the nearest. All are bisected in step."""
    for i in range(len(values)):
        pieces[i] = 0
    n_pieces = len(edges) - 1
    while n_pieces > 1:
        half = np.uint64(n_pieces >> 1)
        for i in range(len(values)):
            pieces[i] += half * np.uint64(edges[pieces[i] + half] <= values[i])
        n_pieces -= n_pieces >> 1


@kernel
def _unbend(
    values: Array, columns: Array, knots: Array, slopes: Array, heights: Array, tail_limit: float
) -> None:
    """Invert the splines, by solving each piece's quadratic, and then the compression."""
    last, pieces = len(knots) - 1, np.empty(values.shape[1], np.uint64)
    for i in range(len(values)):
        j = columns[i]
        if j < 0:
            continue
        _find_pieces(heights[j], values[i], pieces)
        for k in range(values.shape[1]):
            if math.isnan(values[i, k]):
                continue
            inside = min(max(values[i, k], heights[j, 0]), heights[j, last])
            piece = index(pieces[k])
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
