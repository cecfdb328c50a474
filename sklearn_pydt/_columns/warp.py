"""Smooth increasing maps of the standardised continuous columns."""

from typing import NamedTuple

import numpy as np

from .._jit import Array

KNOTS = np.sinh(np.linspace(-3.5, 3.5, 57))


class Warp(NamedTuple):
    """A quadratic spline a column, through the origin and straight beyond the knots.

    Its methods take arrays with the columns on the last axis, and pass NaN through.
    """

    knots: Array  # (G,), with 0 in the middle
    slopes: Array  # (G, D) the derivative at each knot; it is linear in between

    @classmethod
    def identity(cls, n_columns: int) -> "Warp":
        """Return the warp that changes nothing."""
        return cls(np.array([-1.0, 0.0, 1.0]), np.ones((3, n_columns)))

    def forward(self, values: Array) -> tuple[Array, Array]:
        """Map standardised values to the tree's space; return them and the derivative at each."""
        piece = np.searchsorted(self.knots[1:-1], values)
        cell = piece * self.slopes.shape[1] + np.arange(self.slopes.shape[1])
        start = self.knots[piece]
        offset = np.clip(values, self.knots[0], self.knots[-1]) - start
        gain = offset * (np.diff(self.slopes, axis=0) / np.diff(self.knots)[:, None]).take(cell)
        slope = self.slopes.take(cell) + gain
        return self._heights().take(cell) + slope * (values - start) - 0.5 * offset * gain, slope

    def inverse(self, warped: Array) -> Array:
        """Undo `forward`."""
        values = np.empty_like(warped)
        for j, (heights, slopes) in enumerate(zip(self._heights().T, self.slopes.T, strict=True)):
            inside = np.clip(warped[..., j], heights[0], heights[-1])
            piece = np.searchsorted(heights[1:-1], inside)
            rise = inside - heights[piece]
            curvature = (np.diff(slopes) / np.diff(self.knots))[piece]
            slope = np.sqrt(np.maximum(slopes[piece] ** 2 + 2 * curvature * rise, slopes.min() ** 2))
            beyond = (warped[..., j] - inside) / slope
            values[..., j] = self.knots[piece] + 2 * rise / (slopes[piece] + slope) + beyond
        return values

    def _heights(self) -> Array:
        rises = np.diff(self.knots)[:, None] * (self.slopes[1:] + self.slopes[:-1]) / 2
        heights = np.vstack([np.zeros(self.slopes.shape[1]), rises.cumsum(axis=0)])
        return heights - heights[len(heights) // 2]
