"""The inputs of a linear predictor, and the basis functions of each."""

from typing import Literal, NamedTuple

import numpy as np
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from .._columns.kind import Kind
from .._columns.levels import UNSEEN, Category, Ordinal
from .._columns.numbers import Number
from .._columns.times import Time
from .._jit import Array

Basis = Literal["spline", "cycle", "levels", "missing"]


def inputs_of(kinds: list[Kind], cells: Array) -> tuple[Array, list[Basis]]:
    """Return a (rows, inputs) array, with NaN for missing cells and far codes, and their bases.

    Each kind gives a standardised value or a level. The phases of the times' cycles follow.
    """
    found: list[tuple[Array, Basis]] = []
    for kind in kinds:
        own = cells[:, kind.feature]
        if isinstance(kind, Number):
            found.append((np.where(kind.is_code(own), np.nan, kind.standardise(own)), "spline"))
        elif isinstance(kind, Ordinal) and len(kind.levels) > 2:
            found.append((np.where(own == UNSEEN, np.nan, own), "spline"))
        elif isinstance(kind, Category):
            is_missing = np.isnan(own).reshape(len(own), -1).all(axis=1)
            found.append((np.where(is_missing, np.nan, kind.codes(own)), "levels"))
        else:
            found.append((np.zeros(len(own)), "levels"))
    for kind in kinds:
        if isinstance(kind, Time):
            for name in kind.cycles:
                phases = kind.phases(name, cells[:, kind.feature])
                found.append((phases, "levels" if name == "weekday" else "cycle"))
    return np.column_stack([x for x, _ in found]), [basis for _, basis in found]


def short_cycles(kinds: list[Kind]) -> set[int]:
    """Return the inputs that are hours or weekdays, which are too fine for the trees to see."""
    names = [name for kind in kinds if isinstance(kind, Time) for name in kind.cycles]
    return {len(kinds) + k for k, name in enumerate(names) if name != "season"}


class Factor(NamedTuple):
    """Some functions of one input, which sum to 1 where they apply and are 0 elsewhere."""

    input: int
    basis: Basis
    knots: Array  # or the levels

    @classmethod
    def of(cls, input: int, basis: Basis, inputs: Array, size: int) -> "Factor":
        """Take at most so many quantiles, even phases or commonest levels."""
        seen = inputs[~cls(input, basis, inputs[0]).is_unknown(inputs), input]
        values, counts = np.unique(seen, return_counts=True)
        if basis == "cycle":
            values = np.arange(size) / size
        elif basis == "levels":
            values = np.sort(values[np.argsort(-counts, kind="stable")[:size]])
        elif len(values) > size:
            values = np.unique(np.quantile(seen, np.linspace(0, 1, size), method="nearest"))
        return cls(input, basis, values)

    def is_unknown(self, inputs: Array) -> Array:
        """Mark the rows in which the functions are 0 for want of a value, or of a known level."""
        x = inputs[:, self.input]
        return (self.basis != "missing") & (np.isnan(x) | (self.basis == "levels") & (x == UNSEEN))

    def values(self, inputs: Array) -> Array:
        """Return the (rows, knots) functions. A spline is level beyond its ends."""
        is_missing = np.isnan(x := inputs[:, [self.input]])
        if self.basis == "missing":
            return 1.0 * np.c_[~is_missing, is_missing]
        if self.basis == "levels":
            encoder = OneHotEncoder(
                categories=[self.knots], handle_unknown="ignore", sparse_output=False
            )
        elif self.basis == "cycle":
            knots = np.r_[self.knots, 1][:, None]
            encoder = SplineTransformer(degree=1, knots=knots, extrapolation="periodic")
        else:
            x = x.clip(*self.knots[[0, -1]])
            encoder = SplineTransformer(degree=1, knots=self.knots[:, None])
        x = np.where(is_missing, self.knots[0], x)
        return encoder.set_output(transform="default").fit(x[[0, 0]]).transform(x) * ~is_missing

    def shapes(self, values: Array, weights: Array) -> dict[str, Array]:
        """Return (knots, any) effects, whose coefficients are alike and independent beforehand.

        A spline is a line plus a random walk. Each effect is centred on some rows' `values`, and
        each sort has a total variance of 1 among them.
        """
        n, counts = len(self.knots), weights @ values
        shapes: dict[str, Array] = {self.basis: np.eye(n) if n > 2 else np.eye(n)[:, 1:]}
        if self.basis == "spline":
            shapes = {"line": self.knots[:, None], "spline": np.tri(n)[:, 1 : n * (n > 2)]}
        elif self.basis == "cycle":
            angles = 2 * np.pi * np.outer(self.knots, k := np.arange(1, n // 2 + 1))
            waves = np.dstack([np.cos(angles) / k, np.sin(angles) / k]).reshape(n, -1)
            shapes = {"wave": waves[:, :2], "cycle": waves[:, 2:]}
        found = {}
        for sort, shape in shapes.items():
            shape = shape - np.average(shape, 0, counts + 1e-100)
            if (variance := np.average(shape**2, 0, counts + 1e-100).sum()) > 1e-50:
                found[sort] = shape / np.sqrt(variance)
        return found
