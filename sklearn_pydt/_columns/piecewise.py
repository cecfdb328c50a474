"""Increasing piecewise linear functions."""

from typing import NamedTuple

import numpy as np

from .._jit import Array


class Piecewise(NamedTuple):
    """A function through some knots, with a slope of 1 beyond them. NaN passes through."""

    before: Array
    after: Array

    @classmethod
    def through(cls, before: Array, after: Array) -> "Piecewise":
        """Leave out the knots at which rounding errors would make a piece flat or upright."""
        knots = np.array([before, after])
        is_apart = np.diff(knots, prepend=-np.inf) > 16 * np.spacing(1 + np.abs(knots))
        return cls(*knots[:, is_apart.all(axis=0)])

    def __call__(self, values: Array) -> Array:
        if not len(self.before):
            return values
        inside = values.clip(self.before[0], self.before[-1])
        return np.interp(inside, self.before, self.after) + (values - inside)

    def inverse(self) -> "Piecewise":
        """Return the function that undoes this one."""
        return Piecewise(self.after, self.before)

    def slopes(self, values: Array) -> Array:
        """Return the derivative."""
        slopes = np.concatenate([[1.0], np.diff(self.after) / np.diff(self.before), [1.0]])
        return slopes[np.searchsorted(self.before, values)]

    def then(self, outer: "Piecewise") -> "Piecewise":
        """Return the function that applies this one, and then another."""
        before = np.union1d(self.before, self.inverse()(outer.before))
        return Piecewise.through(before, outer(self(before)))

    def saved(self) -> list[list[float]]:
        """Return plain values."""
        return [self.before.tolist(), self.after.tolist()]


IDENTITY = Piecewise(np.empty(0), np.empty(0))
