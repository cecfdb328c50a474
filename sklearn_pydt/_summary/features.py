"""Where a row lies, from its cells alone. Every seed and every method sees the same point."""

import numpy as np
from scipy.special import ndtr

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._jit import Array
from .._sizes import FEWEST_ROWS, SIGNIFICANCE

MOST_LEVELS = 500  # that get an indicator, the commonest first; each costs time in every row
LONGEST_STEP = 1.0  # between two levels or counts; with more, 2-means follows any unrelated flag
UNRELATED = 0.1  # the weight of flags and levels that go with no other column, and so mark no group


class Features:
    """Standardised coordinates, and then indicators of unordered levels. A missing cell is NaN.

    A Tobit point mass, such as a frequent zero, is a flag of its own, and the amount is then
    missing: a hurdle model.
    """

    def __init__(self, columns: Columns, cells: Cells) -> None:
        """Measure the features on some rows. The wildest few have no say."""
        self.columns, intervals = columns, columns.intervals(cells)
        self.flags = np.flatnonzero(np.isinf(intervals.upper - intervals.lower).all(axis=0))
        self.hurdles = [j for kind, j in columns.numeric if kind.tobit[0] and j not in self.flags]
        counts = np.bincount(columns.levels(cells).ravel() + 1)[1:]
        self.levels = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.sum(counts > 0))]
        sizes = [len(kind.levels) for kind in columns.f81_kinds]
        self.column_of_level = np.repeat(np.arange(len(sizes)), sizes)[self.levels]

        values, steps = self._values_and_steps(cells)
        n_wild = min(FEWEST_ROWS - 1, len(cells) // 20)
        inner = np.sort(centred(values), axis=0)[[n_wild, -1 - n_wild]] + means(values)
        self.limits = inner + np.outer([-1, 1], np.ptp(inner, axis=0))
        scales = np.maximum(deviations(values.clip(*self.limits)), means(steps) / LONGEST_STEP)
        self.scales = np.where(scales > 0, scales, 1.0)
        self.column = np.r_[: len(scales), len(scales) + self.column_of_level]  # of each feature

        self.weights = np.ones(len(self))
        indicators = np.r_[self.flags, columns.n_coordinates : len(self)]
        is_unrelated = ~_is_related(centred(self.points(cells)), self.column, indicators)
        self.weights[indicators[is_unrelated]] = UNRELATED

    def __len__(self) -> int:
        return len(self.scales) + len(self.levels)

    def _values_and_steps(self, cells: Cells) -> tuple[Array, Array]:
        intervals, hurdles = self.columns.intervals(cells), self.hurdles
        lower, upper = intervals.points(0), intervals.points(1)
        is_zero = np.isinf(intervals.lower[:, hurdles]) + 0 * lower[:, hurdles]  # NaN if missing
        lower[:, hurdles] = np.where(is_zero, np.nan, lower[:, hurdles])
        lower, upper = np.c_[lower, is_zero - 0.5], np.c_[upper, is_zero + 0.5]
        return (lower + upper) / 2, upper - lower

    def points(self, cells: Cells) -> Array:
        """Return the (rows, features) points."""
        values = self._values_and_steps(cells)[0].clip(*self.limits)
        levels = self.columns.levels(cells)[:, self.column_of_level]
        indicators = np.where(levels < 0, np.nan, levels == self.levels)
        return np.c_[values / self.scales, indicators * (LONGEST_STEP / np.sqrt(2))] * self.weights

    def blur(self, cells: Cells, seed: int) -> Array:
        """Return Gaussian noise of half a step for each discrete cell.

        That is the least with which two neighbouring values have a log-concave density. So the
        empty space in a lattice of flags and counts is no valley.
        """
        steps = np.nan_to_num(self._values_and_steps(cells)[1]) / self.scales
        steps = np.c_[steps, np.full((len(cells), len(self.levels)), LONGEST_STEP)]
        return np.random.default_rng(seed).normal(0, steps * self.weights / 2)


def _is_related(points: Array, column: Array, features: Array) -> Array:
    """Mark the features whose column correlates with another, by Bonferroni's bound."""
    unit = points / np.linalg.norm(points, axis=0).clip(1e-12)
    is_other = column[features, None] != column
    z = np.abs(unit[:, features].T @ unit * is_other).max(axis=1, initial=0) * np.sqrt(len(points))
    n_tests = np.bincount(column[features], is_other.sum(axis=1))[column[features]]
    return np.isin(column[features], column[features][2 * ndtr(-z) * n_tests < SIGNIFICANCE])


def means(points: Array) -> Array:
    """Return the mean of each column's seen values, or 0 if it has none."""
    return np.nansum(points, axis=0) / (~np.isnan(points)).sum(axis=0).clip(1)


def deviations(points: Array) -> Array:
    """Return their standard deviation."""
    return np.sqrt(means((points - means(points)) ** 2))


def centred(points: Array) -> Array:
    """Subtract the columns' means, and put 0 for what is missing."""
    return np.nan_to_num(points - means(points))


def completed(points: Array) -> Array:
    """Draw each missing value as if the rows were one Gaussian cloud, which has no valley.

    The mean follows the principal components that are larger than noise would give.
    """
    if not (is_missing := np.isnan(points)).any():
        return points
    scales, (n, n_features) = deviations(points) + 1e-12, points.shape
    left, lengths, right = np.linalg.svd(centred(points) / scales, full_matrices=False)
    is_large = lengths > np.sqrt(n) + np.sqrt(n_features)
    fitted = (left * lengths * is_large) @ right * scales / (~is_missing).mean(axis=0).clip(0.5)
    noise = deviations(points - fitted) * np.random.default_rng(0).standard_normal(points.shape)
    return np.where(is_missing, means(points) + fitted + noise, points)
