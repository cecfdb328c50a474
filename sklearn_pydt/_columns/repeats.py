"""Equal rows: finding them, and telling copies from coincidences of rounding."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._jit import Array
from .columns import Columns
from .numbers import Number

ADJACENT = 1.5  # in steps of each column
HEAP = 8  # a row that is this many times as frequent as most is a real peak, not a copy


class Groups(NamedTuple):
    """A partition of the rows."""

    first: Array  # each group's first row, ascending
    group: Array  # each row's group

    @classmethod
    def of(cls, keys: Array) -> "Groups":
        """Group equal entries of a vector."""
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        return cls(np.sort(first), np.argsort(np.argsort(first))[group])

    def sizes(self) -> Array:
        """Return the number of rows in each group."""
        return np.bincount(self.group)


def equal_rows(values: Array) -> Groups:
    """Group the rows that have the same values and the same gaps."""
    cells = np.zeros(values.shape)
    cells += np.where(np.isnan(values), np.inf, values)  # adding also turns -0.0 into 0.0
    return Groups.of(cells.view(np.dtype((np.void, cells[0].nbytes))).ravel())


def leaves_of(cells: Array, columns: Columns) -> Groups:
    """Group the rows that are to share a leaf."""
    numbers = [kind for kind in columns.kinds if isinstance(kind, Number)]
    standard = np.array([kind.standardise(cells[:, kind.feature]) for kind in numbers])
    return copied_rows(
        standard.reshape(len(numbers), len(cells)).T, columns.step, equal_rows(cells)
    )


def copied_rows(values: Array, step: Array, equal: Groups) -> Groups:
    """Group the equal rows that rounding does not explain, as no other row is within a step.

    Each such group becomes one leaf. As separate leaves, copies would teach the model that new
    rows land on old ones, and the density would turn into spikes.
    """
    keys = np.arange(len(values))
    sizes = equal.sizes()
    repeated = np.flatnonzero((sizes > 1) & (sizes <= HEAP * np.median(sizes)))
    if len(repeated) and step.any() and len(equal.first) > 1:
        rounded = np.flatnonzero(step)
        cells = np.nan_to_num(values[np.ix_(equal.first, rounded)] / step[rounded])
        nearest, _ = KDTree(cells).query(
            cells[repeated], [2], p=np.inf, distance_upper_bound=ADJACENT
        )
        is_copy = np.isin(equal.group, repeated[np.isinf(nearest[:, 0])])
        keys[is_copy] = equal.first[equal.group[is_copy]]
    return Groups.of(keys)
