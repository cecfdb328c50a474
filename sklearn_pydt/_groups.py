"""Partitions of rows, and even samples of them."""

from typing import NamedTuple

import numpy as np

from ._jit import Array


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


def spaced(n_items: int, most: int) -> Array:
    """Return up to `most` indices, spread evenly over ``range(n_items)``."""
    n = min(n_items, most)
    return (2 * np.arange(n) + 1) * n_items // (2 * n)


def equal_rows(values: Array) -> Groups:
    """Group the rows that have the same values and the same missing cells."""
    first = np.sort(values[:, 0])
    if (first[1:] > first[:-1]).all():  # far quicker than sorting whole rows
        return Groups(np.arange(len(values)), np.arange(len(values)))
    cells = np.zeros(values.shape)
    cells += np.where(np.isnan(values), np.inf, values)  # adding also turns -0.0 into 0.0
    return Groups.of(cells.view(np.dtype((np.void, cells[0].nbytes))).ravel())
