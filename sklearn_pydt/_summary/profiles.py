"""What sets clusters apart, column by column, in the user's own values.

Ordered cells are compared by rank, so wild values and skew do not matter. Missing cells are left
out.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._columns.columns import Columns
from .._columns.kind import Kind
from .._columns.levels import Category, OneHot, Ordinal
from .._jit import Array

OF_VALUES = ("typical", "overall", "low", "high")
OF_NUMBERS = ("share", "overall_share", "contrast")


def importances(columns: Columns, cells: Array, labels: Array) -> Array:
    """Return the share of each column's variation that the clusters explain, scaled to sum to 1."""
    explained = np.array(
        [_explained(kind, *_seen(cells[:, j], labels)) for j, kind in _kinds(columns)]
    )
    return explained / (explained.sum() or 1.0)


def _explained(kind: Kind, cells: Array, labels: Array) -> float:
    """Return the adjusted R^2 of the ranks, or of the indicators of unordered levels."""
    labels = np.unique(labels, return_inverse=True)[1]
    n, size = len(cells), np.bincount(labels)
    if not 1 < len(size) < n or np.ptp(cells) == 0:
        return 0.0
    if _is_unordered(kind):
        codes = cells.astype(np.intp)
        joint, counts = np.unique(codes * len(size) + labels, return_counts=True)
        within = n - (counts**2 / size[joint % len(size)]).sum()
        total = n - (np.bincount(codes) ** 2).sum() / n
    else:
        ranks = _centred_ranks(cells)
        total = ranks @ ranks
        within = total - (np.bincount(labels, ranks) ** 2 / size).sum()
    return max(0.0, 1 - within / (n - len(size)) / (total / (n - 1)))


def profiles(columns: Columns, cells: Array, labels: Array) -> dict[str, Array]:
    """Return (clusters, features) arrays, as `PYDTClustering.describe` explains them."""
    shape = labels.max() + 1, cells.shape[1]
    table = {name: np.full(shape, np.nan, dtype=object) for name in OF_VALUES}
    table |= {name: np.full(shape, np.nan) for name in OF_NUMBERS}
    for j, kind in _kinds(columns):
        seen, own = _seen(cells[:, j], labels)
        levels = _levels(kind)
        overall = _typical(kind, seen)
        table["overall"][:, j] = overall if levels is None else levels[int(overall)]
        counts = None if levels is None else np.bincount(seen.astype(np.intp))
        ranks, order = _centred_ranks(seen), np.argsort(own, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(own[order])) + 1):
            typical = _typical(kind, seen[rows])
            values, numbers = {"typical": typical}, {"contrast": ranks[rows].mean()}
            if counts is not None:
                numbers["share"] = np.mean(seen[rows] == typical)
                numbers["overall_share"] = counts[int(typical)] / len(seen)
            if _is_unordered(kind):
                numbers["contrast"] = numbers["share"] - numbers["overall_share"]
            else:
                low, high = _quantiles(kind, seen[rows], [0.25, 0.75])
                values |= {"low": low, "high": high}
            if levels is not None:
                values = {name: levels[int(code)] for name, code in values.items()}
            for name, value in (values | numbers).items():
                table[name][own[rows[0]], j] = value
    return table


def _kinds(columns: Columns) -> Iterator[tuple[int, Kind]]:
    return enumerate(columns.kind_of_features())


def _seen(cells: Array, labels: Array) -> tuple[Array, Array]:
    is_seen = ~np.isnan(cells)
    return cells[is_seen], labels[is_seen]


def _is_unordered(kind: Kind) -> bool:
    """Return whether a column's cells have no order. Each of a one-hot block's is 0 or 1."""
    return isinstance(kind, Category) and not isinstance(kind, Ordinal | OneHot)


def _levels(kind: Kind) -> list[Any] | None:
    if isinstance(kind, OneHot):
        return [0, 1]
    return kind.levels if isinstance(kind, Category) else None


def _centred_ranks(cells: Array) -> Array:
    """Return the share of the cells below each one, less the share above it."""
    return (2 * rankdata(cells) - len(cells) - 1) / len(cells)


def _typical(kind: Kind, cells: Array) -> float:
    if _is_unordered(kind):
        return float(np.bincount(cells.astype(np.intp)).argmax())
    return _quantiles(kind, cells, [0.5])[0]


def _quantiles(kind: Kind, cells: Array, q: list[float]) -> list[float]:
    if isinstance(kind, Category):
        return np.quantile(cells, q, method="inverted_cdf").tolist()
    return np.quantile(cells, q).tolist()
