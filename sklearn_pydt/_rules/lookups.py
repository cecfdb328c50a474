"""A column that follows from another, as a region does from a town."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from .._columns.kind import Kind
from .._jit import Array
from .._sizes import N_GLANCED
from .rule import Rule, Variables, complete, position


@dataclass
class Lookup(Rule):
    """The second feature is a function of the first. A key that it does not list is free."""

    keys: Array  # sorted
    values: Array

    @property
    def outputs(self) -> list[int]:
        return self.features[1:]

    def _looked_up(self, keys: Array) -> Array:
        return np.append(self.values, np.nan)[position(self.keys, keys)]

    def is_broken(self, cells: Array) -> Array:
        return np.abs(self._looked_up(cells[:, 0]) - cells[:, 1]) > 0

    def solve(self, cells: Array, j: int, kind: Kind) -> Array:
        return self._looked_up(cells[:, 0])

    def sentences(self, variables: Variables) -> list[str]:
        key, value = map(variables.name, self.features)
        return [f"{value} follows from {key}."]


def find_lookups(
    cells: Array, candidates: list[int], variables: Variables, log_alarm: float
) -> Iterator[Lookup]:
    """Yield the lookups among some columns whose log chance is below `log_alarm`."""
    for key in candidates:
        repeats = np.flatnonzero(np.diff(np.sort(cells[:, key])) == 0)
        n_keys = np.count_nonzero(~np.isnan(cells[:, key])) - len(repeats)
        n_repeated = np.count_nonzero(np.diff(repeats, prepend=-2) > 1)
        # A number that few rows share marks one subject's rows, and would copy that subject.
        if not len(repeats) or (variables.kinds[key].measure and 2 * n_repeated < n_keys):
            continue
        order = np.argsort(cells[:, key], kind="stable")
        some = repeats[:: 1 + len(repeats) // N_GLANCED]
        differs = (np.abs(cells[order[some]] - cells[order[some + 1]]) > 0).any(axis=0)
        for value in candidates:
            if differs[value] or value == key or not variables.is_free(value):
                continue
            own = complete(cells[:, [key, value]])
            keys, first, sizes = np.unique(own[:, 0], return_index=True, return_counts=True)
            rule = Lookup([key, value], keys, own[first, 1])
            if not rule.is_broken(own).any() and _log_chance(sizes, own[:, 1]) < log_alarm:
                yield rule


def _log_chance(sizes: Array, values: Array) -> float:
    """Return the log chance that groups of these sizes each draw one value: sum log sum p^size."""
    log_shares = np.log(np.unique(values, return_counts=True)[1] / len(values))
    sizes, n_groups = np.unique(sizes, return_counts=True)
    return float(n_groups @ logsumexp(np.outer(sizes, log_shares), axis=1)) if len(sizes) else 0.0
