"""A column that never passes another, as a start does not pass its end."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._columns.kind import Kind
from .._jit import Array
from .._sizes import N_GLANCED
from .rule import Rule, Variables, complete

STEPS = np.arange(4)  # of the grid, from a bound; on one of days, enough to pass a weekend


@dataclass
class Order(Rule):
    """The first feature is below the second, or equal to it unless the order is strict."""

    is_strict: bool

    def is_broken(self, cells: Array) -> Array:
        return (np.greater_equal if self.is_strict else np.greater)(*cells.T)

    def options(self, cells: Array, j: int, kind: Kind) -> Array:
        bound, side = (cells[:, 1:], -1) if j == self.features[0] else (cells[:, :1], 1)
        nearest = bound + side * kind.spacing * STEPS
        return np.c_[kind.allowed(nearest), kind.rounded(nearest)]

    def sentences(self, variables: Variables) -> list[str]:
        low, high = map(variables.name, self.features)
        is_time = variables.kinds[self.features[0]].measure not in ("number", "duration")
        below, above = ("before", "after") if is_time else ("below", "above")
        return [f"{low} is {f'always {below}' if self.is_strict else f'never {above}'} {high}."]


def find_orders(
    cells: Array, candidates: list[int], variables: Variables, log_alarm: float
) -> Iterator[Order]:
    """Yield the orders among some columns whose log chance is below `log_alarm`."""
    numeric = [j for j in candidates if variables.kinds[j].measure]
    measures = np.array([variables.kinds[j].measure for j in numeric])
    values = cells[:, numeric]
    some, least = values[:: 1 + len(values) // N_GLANCED], np.fmin.reduce(values, axis=0)
    for k, low in enumerate(numeric):
        overlaps = (measures == measures[k]) & (least < np.fmax.reduce(values[:, k]))
        for other in np.flatnonzero(overlaps & ~(some[:, [k]] > some).any(axis=0)).tolist():
            if other == k or (values[:, k] > values[:, other]).any():
                continue
            own = complete(values[:, [k, other]])
            if _log_chance(own) < log_alarm:
                # Off a grid, ties are too rare to need a rule.
                has_grid = all(variables.kinds[j].spacing for j in (low, numeric[other]))
                yield Order([low, numeric[other]], has_grid and bool(np.less(*own.T).all()))


def _log_chance(cells: Array) -> float:
    """Return the log share of the shuffles of one column that keep the order."""
    low, high = np.sort(cells, axis=0).T
    n_left = 1 + np.arange(len(low))  # as the low cells take partners, from the greatest down
    return float(np.log1p(-np.searchsorted(high, low) / n_left).sum())
