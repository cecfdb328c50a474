"""Rows that repeat others: exactly or nearly.

Left as they are, they would teach the model that new rows land on old ones. The density would turn
into spikes, and samples would reproduce real rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .._jit import Array
from .columns import Columns
from .numbers import TIE, Number

ADJACENT = 1.5  # in steps of each column
HEAP = 8  # a row that is this many times as frequent as most is a real peak, not a copy
NEAR_COPY_RATIO = 20  # how many times further off than a near copy the next row lies
LEAST_SHARE = 0.15  # of the rows; fewer near copies do not sway the model
FEWEST_PROBES, MOST_PROBES = 20, 100  # rows that are compared with all the others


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
    """Group the rows that have the same values and the same missing cells."""
    cells = np.zeros(values.shape)
    cells += np.where(np.isnan(values), np.inf, values)  # adding also turns -0.0 into 0.0
    return Groups.of(cells.view(np.dtype((np.void, cells[0].nbytes))).ravel())


def leaves_of(cells: Array, columns: Columns) -> Groups:
    """Group the rows that are copies or near copies of one another, to share a leaf."""
    standard, equal = _standard_numbers(cells, columns), equal_rows(cells)
    copies = copied_rows(standard, columns.step, equal)
    if not standard.size or not (radius := _near_copy_radius(np.nan_to_num(standard[equal.first]))):
        return copies
    # Rows that differ in a level, or in what is missing, are a unit apart or more.
    others = [kind.feature for kind in columns.kinds if not isinstance(kind, Number)]
    points = np.column_stack([standard, *(cells[:, feature] for feature in others)])[equal.first]
    points[np.isnan(points)] = 1e3
    nearest = KDTree(points).query(points, HEAP, distance_upper_bound=radius)[1]
    row, rank = np.nonzero(nearest < len(points))
    links = coo_array((np.ones(len(row)), (row, nearest[row, rank])), shape=(len(points),) * 2)
    return Groups.of(connected_components(links, directed=False)[1][equal.group])


def _standard_numbers(cells: Array, columns: Columns) -> Array:
    standard = np.empty((len(cells), len(columns.numbers)))
    for j, kind in enumerate(k for k in columns.kinds if isinstance(k, Number)):
        standard[:, j] = kind.standardise(cells[:, kind.feature])
    return standard


def _probes(points: Array) -> Array:
    """Return the indices of some rows; fewer in a large table."""
    n_probes = min(int(np.clip(2**24 // points.size, FEWEST_PROBES, MOST_PROBES)), len(points))
    return np.random.default_rng(0).choice(len(points), n_probes, replace=False)


def _near_copy_radius(points: Array) -> float:
    """Return a distance that near copies are well within and other rows well beyond, or else 0."""
    if len(points) <= 2 * HEAP:
        return 0.0
    probes = points[_probes(points)]
    parts = np.array_split(probes, 1 + len(probes) * len(points) // 2**24)
    nearest = np.vstack(
        [np.partition(cdist(p, points), HEAP, axis=1)[:, : HEAP + 1] for p in parts]
    )
    nearest = np.sort(nearest, axis=1)[:, 1:].clip(max=1.0 * points.shape[1])
    nearest[nearest < TIE] = np.inf  # equal numbers are for `copied_rows` to judge
    ratios = np.where(nearest < np.inf, nearest, 0)[:, 1:] / nearest[:, :-1]
    # On a line, neighbours are often that much nearer by chance.
    is_copied = ratios.max(axis=1) > NEAR_COPY_RATIO ** max(1, 2 / points.shape[1])
    if is_copied.mean() < LEAST_SHARE:
        return 0.0
    rank = ratios.argmax(axis=1)[is_copied]
    radius = np.median(np.sqrt(nearest[is_copied, rank] * nearest[is_copied, rank + 1]))
    # Clusters within clusters have neighbours at every distance, and are no copies.
    is_between = ((nearest > radius / 2) & (nearest < 2 * radius)).any(axis=1)
    return float(radius) if is_between.sum() < is_copied.sum() / 3 else 0.0


def copied_rows(values: Array, step: Array, equal: Groups) -> Groups:
    """Group the equal rows that rounding does not explain, as no other row is within a step."""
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
