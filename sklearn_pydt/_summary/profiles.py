"""What sets clusters apart, column by column, in the user's own values.

Ordered cells are compared by rank, so wild values and skew do not matter. Missing cells are left
out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._columns.kind import Kind
from .._jit import Array
from .._posterior.posterior import Posterior
from .._rows.weights import weighted_quantiles

OF_VALUES = ("typical", "overall", "low", "high")
OF_NUMBERS = ("share", "overall_share", "contrast")


class Seen(NamedTuple):
    """One column, in the rows where it is seen and that have some weight."""

    kind: Kind
    cells: Array
    weights: Array
    labels: Array
    has_levels: bool  # as a flag of 0 and 1 has, whatever its dtype

    def take(self, rows: Array) -> "Seen":
        """Return some of the rows."""
        return Seen(
            self.kind, self.cells[rows], self.weights[rows], self.labels[rows], self.has_levels
        )

    def proportion(self, cell: float) -> float:
        """Return the proportion of the weight that has a cell."""
        return float(np.average(self.cells == cell, weights=self.weights))

    def centred_ranks(self) -> Array:
        """Return the proportion of the weight below each cell, less the proportion above it."""
        value = np.unique(self.cells, return_inverse=True)[1]
        proportions = np.bincount(value, self.weights) / self.weights.sum()
        return (2 * proportions.cumsum() - proportions - 1)[value]

    def typical(self) -> float:
        """Return the median, or the commonest unordered level."""
        if self.kind.is_ordered:
            return self.quantiles([0.5])[0]
        return float(np.bincount(self.cells.astype(np.intp), self.weights).argmax())

    def quantiles(self, q: list[float]) -> list[float]:
        """Return quantiles, which lie between two cells only if those are numbers."""
        if not self.has_levels:
            return weighted_quantiles(self.cells, self.weights, q).tolist()
        return np.quantile(self.cells, q, weights=self.weights, method="inverted_cdf").tolist()


def _columns(posterior: Posterior, labels: Array) -> Iterator[Seen]:
    for j, kind in enumerate(posterior.columns.kind_of_features()):
        cells = posterior.cells.values[:, j]
        is_flag = kind.measure == "number" and (np.isin(cells, [0, 1]) | np.isnan(cells)).all()
        has_levels = bool(is_flag) or kind.column_levels() is not None
        whole = Seen(kind, cells, np.asarray(posterior.row_weight), labels, has_levels)
        yield whole.take(~np.isnan(whole.cells) & (whole.weights > 0))


def importances(posterior: Posterior, labels: Array) -> Array:
    """Return how much of each column's variation the clusters explain, scaled to sum to 1."""
    explained = np.array([_explained(seen) for seen in _columns(posterior, labels)])
    return explained / (explained.sum() or 1.0)


def _explained(seen: Seen) -> float:
    """Return the adjusted R^2 of the ranks, or of the indicators of unordered levels."""
    labels, proportions = (
        np.unique(seen.labels, return_inverse=True)[1],
        seen.weights / seen.weights.sum(),
    )
    n, size = max(len(labels), seen.weights.sum()), np.bincount(labels, proportions)
    if not 1 < len(size) < n or np.ptp(seen.cells) == 0:
        return 0.0
    if seen.kind.is_ordered:
        ranks = seen.centred_ranks()
        total = proportions @ ranks**2
        within = total - (np.bincount(labels, proportions * ranks) ** 2 / size).sum()
    else:
        codes = seen.cells.astype(np.intp)
        joint, pair = np.unique(codes * len(size) + labels, return_inverse=True)
        within = 1 - (np.bincount(pair, proportions) ** 2 / size[joint % len(size)]).sum()
        total = 1 - (np.bincount(codes, proportions) ** 2).sum()
    return max(0.0, 1 - within / (n - len(size)) / (total / (n - 1)))


def profiles(posterior: Posterior, labels: Array) -> dict[str, Array]:
    """Return (clusters, features) arrays, as `PYDTClustering.describe` explains them."""
    shape = labels.max() + 1, len(posterior.columns.labels)
    table = {name: np.full(shape, np.nan, dtype=object) for name in OF_VALUES}
    table |= {name: np.full(shape, np.nan) for name in OF_NUMBERS}
    for j, seen in enumerate(_columns(posterior, labels)):
        overall = seen.typical()
        table["overall"][:, j] = seen.kind.shown(overall)
        ranks, order = seen.centred_ranks(), np.argsort(seen.labels, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(seen.labels[order])) + 1):
            own = seen.take(rows)
            values = {"typical": (typical := own.typical())}
            numbers = {"contrast": np.average(ranks[rows], weights=own.weights)}
            if seen.has_levels:
                numbers |= {
                    "share": own.proportion(typical),
                    "overall_share": seen.proportion(typical),
                }
            if seen.kind.is_ordered:
                values |= dict(zip(("low", "high"), own.quantiles([0.25, 0.75]), strict=True))
            else:
                numbers["contrast"] = numbers["share"] - numbers["overall_share"]
            values = {name: seen.kind.shown(cell) for name, cell in values.items()}
            for name, value in (values | numbers).items():
                table[name][own.labels[0], j] = value
    return table
