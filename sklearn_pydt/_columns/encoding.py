"""What is known of each column, and the affine part of the map to the tree's space."""

from typing import NamedTuple

import numpy as np

from .._jit import Array
from .reading import refuse

FARTHEST = 1e50  # in units of a column's scale; products of such variances still fit in float64

# Computed columns carry rounding errors, which must not hide that their values are equal.
ULPS = 8
TIE = 1e-11  # of a column's scale


class Columns(NamedTuple):
    """The columns of a training table.

    In the tree's space the continuous columns come first, standardised, and then the binary ones,
    as -1 and +1. Constant columns stay outside.
    """

    continuous: Array  # indices into the user's table
    binary: Array
    constant: Array
    centre: Array  # of each continuous column
    scale: Array
    step: Array  # standardised spacing of a rounded column's values; 0 where there are no ties
    constant_value: Array

    @classmethod
    def learn(
        cls, table: Array, names: list[str], is_binary: Array, common_scale: bool
    ) -> "Columns":
        """Classify and measure the columns of a training table."""
        refuse(np.isnan(table).all(axis=0), names, "has no values. Drop it.")
        lowest = np.nanmin(table, axis=0)
        is_constant = (
            np.nanmax(table, axis=0) <= lowest + ULPS * np.spacing(abs(lowest))
        ) & ~is_binary
        continuous = np.flatnonzero(~is_binary & ~is_constant)
        measures = np.reshape([_measure(table[:, j]) for j in continuous], (-1, 4))
        centre, scale, step, reach = measures.T
        refuse(
            ~(reach / FARTHEST < scale),
            [names[j] for j in continuous],
            f"holds a value over {FARTHEST:g} times its spread from the rest. If that marks a "
            "missing value, use NaN.",
        )
        if common_scale and len(scale):
            scale = np.full_like(scale, scale.max())
        binary, constant = np.flatnonzero(is_binary), np.flatnonzero(is_constant)
        return cls(continuous, binary, constant, centre, scale, step / scale, lowest[constant])

    def encode(self, table: Array, names: list[str]) -> Array:
        """Return a new array in the tree's space, before any warp."""
        flags = table[:, self.binary]
        refuse(
            ((flags != 0) & (flags != 1) & ~np.isnan(flags)).any(axis=0),
            [names[j] for j in self.binary],
            "is in binary_features, but holds values other than 0, 1 and NaN.",
        )
        with np.errstate(over="ignore"):
            standard = (table[:, self.continuous] - self.centre) / self.scale
        return np.hstack([np.clip(standard, -FARTHEST, FARTHEST), 2 * flags - 1])

    def decode(self, values: Array) -> Array:
        """Return rows in the user's units, from standardised values and then 0..1 for binary."""
        n = len(self.continuous)
        table = np.empty((len(values), values.shape[1] + len(self.constant)))
        table[:, self.continuous] = self.centre + self.scale * values[:, :n]
        table[:, self.binary] = values[:, n:]
        table[:, self.constant] = self.constant_value
        return table

    def decode_covariance(self, covariance: Array) -> Array:
        """Return a covariance of the tree's space in the user's units and order of columns."""
        inside = np.r_[self.continuous, self.binary]
        unit = np.r_[self.scale, np.ones(len(self.binary))]
        decoded = np.zeros((len(inside) + len(self.constant),) * 2)
        decoded[np.ix_(inside, inside)] = unit[:, None] * covariance * unit
        return decoded

    def log_factor(self, table: Array) -> Array:
        """Return what each row's log density gains on the way back to the user's units.

        That is the Jacobian, and for a constant column a Gaussian whose peak has the height one.
        """
        seen = ~np.isnan(table[:, self.continuous])
        moved = np.clip(table[:, self.constant] - self.constant_value, -FARTHEST, FARTHEST)
        return -(seen * np.log(self.scale)).sum(axis=1) - np.pi * np.nansum(moved**2, axis=1)

    def spread(self, values: Array, rng: np.random.Generator) -> Array:
        """Return encoded rows with each rounded value moved uniformly within its step."""
        spread = values.copy()
        rounded = np.flatnonzero(self.step)
        spread[:, rounded] += self.step[rounded] * (rng.random((len(values), len(rounded))) - 0.5)
        return spread


def _measure(column: Array) -> tuple[float, float, float, float]:
    """Return a centre and a scale that a few wild values cannot move, the step and the reach."""
    seen = np.sort(column[~np.isnan(column)])
    centre = seen[len(seen) // 2]
    deviation = seen - centre
    size = np.abs(deviation[np.abs(deviation) > ULPS / 4 * np.spacing(abs(centre))])
    limit = np.quantile(size, 0.9, method="lower")
    scale = limit * np.std(np.clip(deviation, -4 * limit, 4 * limit) / limit)
    gaps = np.diff(seen)
    is_tie = gaps <= TIE * scale
    step = np.quantile(gaps[~is_tie], 0.5, method="lower") if is_tie.any() else 0.0
    return centre, scale, step, size.max()
