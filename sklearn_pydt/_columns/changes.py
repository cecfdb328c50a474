"""Changes in columns that had one value, which no density can weigh, as they have no scale."""

import numpy as np

from .._jit import Array
from .columns import Columns
from .levels import Category
from .numbers import Constant


class Changes:
    """The constant columns of some training cells, and how often one row alone breaks a column."""

    def __init__(self, columns: Columns, values: Array) -> None:
        kinds = columns.kind_of_features()
        self.constants = [kind for kind in columns.kinds if isinstance(kind, Constant)]
        self.has_levels = np.array([isinstance(kind, Category) for kind in kinds])
        middle = np.count_nonzero(~np.isnan(values), axis=0) // 2
        self.usual = np.sort(values, axis=0)[middle, np.arange(len(kinds))]
        sizes = self._sizes(values)
        n_changed = np.count_nonzero(sizes, axis=0)
        self.is_constant = n_changed == 0
        # Left out, each training row would have changed this far.
        self.lone_sizes = sizes.max(axis=1, where=n_changed == 1, initial=0.0)

    def rare(self, values: Array, n_rows: int) -> Array:
        """Mark the changes in constant columns that at most so many training rows would match."""
        common = np.r_[np.zeros(n_rows + 1), np.sort(self.lone_sizes)][-1 - n_rows]
        return self.is_constant & (self._sizes(values) > common)

    def _sizes(self, values: Array) -> Array:
        """Return half each cell's distance from the usual one. Another level is 1 away."""
        sizes = np.nan_to_num(np.abs(values / 2 - self.usual / 2))
        for kind in self.constants:  # which allow for rounding errors
            sizes[:, kind.feature] *= kind.log_factor(values[:, kind.feature]) < 0
        return np.where(self.has_levels, (sizes > 0) / 2, sizes)
