"""Rows that are copies but for slight errors in their numbers."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .._groups import Groups
from .._jit import Array
from .._sizes import N_GLANCED, SMALL_GROUP, TIE

HEAVY = 0.15  # the proportion of the rows at which their copies sway the model
N_NEIGHBOURS = 8
RATIO = 20  # how many times further off than a near copy the next row lies


def near_copies(numbers: Array, others: Array) -> Groups:
    """Group distinct rows, given their numeric cells and codes for the rest."""
    n = len(numbers)
    if n > SMALL_GROUP and numbers.size:
        standard = np.column_stack([_standardised(cells) for cells in numbers.T])
        if radius := _radius(np.nan_to_num(standard)):
            # Rows that differ in a level, or in what is missing, lie beyond the radius.
            points = np.nan_to_num(np.c_[standard, others * (1 + radius)], nan=-1e3)
            nearest = KDTree(points).query(points, N_NEIGHBOURS, distance_upper_bound=radius)[1]
            row, rank = np.nonzero(nearest < n)
            links = coo_array((np.ones(len(row)), (row, nearest[row, rank])), shape=(n, n))
            n_originals, original = connected_components(links, directed=False)
            if n_originals >= SMALL_GROUP:  # fewer are groups, and too few rows for a model
                return Groups.of(original)
    return Groups(np.arange(n), np.arange(n))


def _standardised(cells: Array) -> Array:
    """Scale a column by the middle 80% of its distinct values."""
    distinct = np.unique(cells[~np.isnan(cells)])
    if len(distinct) < 2:
        return cells * 0.0
    low, high = distinct[[len(distinct) // 10, ~(len(distinct) // 10)]]
    with np.errstate(over="ignore"):
        return ((cells - low) / (high - low)).clip(-1 / TIE, 1 / TIE)


def _radius(points: Array) -> float:
    """Return a distance that near copies are well within and other rows well beyond, or else 0."""
    probes = np.random.default_rng(0).choice(points, min(N_GLANCED, len(points)), replace=False)
    distances = (np.partition(cdist([probe], points)[0], N_NEIGHBOURS) for probe in probes)
    nearest = np.array([np.sort(each[: N_NEIGHBOURS + 1])[1:] for each in distances])
    nearest = nearest.clip(max=1.0 * points.shape[1])
    nearest[nearest < TIE] = np.inf  # equal numbers are ties
    ratios = np.where(nearest < np.inf, nearest, 0)[:, 1:] / nearest[:, :-1]
    # On a line, neighbours are often that much nearer by chance.
    is_copied = ratios.max(axis=1) > RATIO ** max(1, 2 / points.shape[1])
    if is_copied.mean() < HEAVY:
        return 0.0
    rank = ratios.argmax(axis=1)[is_copied]
    radius = np.median(np.sqrt(nearest[is_copied, rank] * nearest[is_copied, rank + 1]))
    # Clusters within clusters have neighbours at every distance, and are no copies.
    is_between = ((nearest > radius / 2) & (nearest < 2 * radius)).any(axis=1)
    return float(radius) if is_between.sum() < is_copied.sum() / 3 else 0.0
