"""A row's side of a split, by mixture discriminant analysis (Hastie and Tibshirani, 1996).

Each side is a mixture of Gaussians, and all have one covariance. With one Gaussian a side that is
Fisher's line, and more follow a curve. A missing cell is integrated out.
"""

from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._jit import Array
from .._sizes import CELLS_IN_MEMORY, MAX_COUPLED
from .features import centred, means

N_NEIGHBOURS = 5  # that must share a row's side for it to lie inside
COMPONENT_COST = 0.5  # in misplaced rows; less follows the trees' noise, and more clips curves


class Discriminant(NamedTuple):
    """The Gaussians of one split."""

    features: Array  # those that vary among its rows
    centre: Array
    scales: Array  # the deviations within components, in whose units the rest is
    means: Array  # (components, features)
    precision: Array  # of the first features; the others are independent
    log_weights: Array
    is_first: Array  # whether each component is on the first side

    @classmethod
    def of(cls, points: Array, components: Array, weights: Array) -> "Discriminant":
        """Fit it to rows whose components are positive on the first side, and else negative."""
        features = np.flatnonzero(np.fmin.reduce(points) < np.fmax.reduce(points))
        points, centre = points[:, features], means(points[:, features])
        names, component = np.unique(components, return_inverse=True)
        members, is_seen = np.eye(len(names))[component].T, ~np.isnan(points)
        offsets, n = centred(points), is_seen.sum(axis=0)
        centres = members @ offsets / (members @ is_seen).clip(1)
        residuals = (offsets - centres[component]) * is_seen
        # A little of the whole variance keeps a flag that is pure in each component finite.
        scales = np.sqrt((residuals**2 + offsets**2 / n**2).sum(axis=0) / n)
        coupled = (residuals / scales)[:, :MAX_COUPLED]
        shrinkage = (coupled.shape[1] / len(points)) ** 2
        correlation = coupled.T @ coupled / (len(points) * (1 + shrinkage))
        np.fill_diagonal(correlation, 1)
        precision, log_weights = np.linalg.inv(correlation), np.log(members @ weights)
        return cls(features, centre, scales, centres / scales, precision, log_weights, names > 0)

    def log_odds(self, points: Array) -> Array:
        """Return each row's log odds of the first side.

        With the precision P and the offset r from a mean, missing cells M take ``g' P_MM^-1 g``
        from the squared distance, where g is ``(P r)_M``.
        """
        points = (points[:, self.features] - self.centre) / self.scales
        is_missing, k = np.isnan(points), len(self.precision)
        points[is_missing] = 0
        coupled, rest = np.hsplit(self.means, [k])
        slopes = coupled @ self.precision
        scores = self.log_weights + points @ np.c_[slopes, rest].T
        scores -= ((slopes * coupled).sum(axis=1) + ~is_missing[:, k:] @ rest.T**2) / 2
        counts = is_missing[:, :k].sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for rows in np.array_split(alike, 1 + len(alike) * count**2 // CELLS_IN_MEMORY):
                missing = np.nonzero(is_missing[rows, :k])[1].reshape(-1, count)
                own = np.take_along_axis(points[rows, :k] @ self.precision, missing, axis=1)
                pulls = own[..., None] - slopes.T[missing]
                blocks = self.precision[missing[..., None], missing[:, None]]
                scores[rows] += (pulls * np.linalg.solve(blocks, pulls)).sum(axis=1) / 2
        first, second = (
            np.logaddexp.reduce(scores[:, side], axis=1) for side in (self.is_first, ~self.is_first)
        )
        return first - second


def components_of(points: Array, junctions: Array, n_groups: int, weights: Array) -> Array:
    """Return components for rows in a dendrogram's order, given the heights between neighbours.

    They are a cut of that dendrogram, into its groups or a multiple of that. The best cut misplaces
    the fewest rows whose nearest neighbours all share their side.
    """
    rank, n = np.argsort(np.argsort(-junctions, kind="stable")), len(points)
    sign = np.where(np.arange(n) <= rank.argmin(), 1, -1)

    def cut(count: int) -> Array:
        return sign * np.r_[True, rank < count - 1].cumsum()

    costs = {(count := max(2, n_groups)): np.inf}
    if n > 2 * N_NEIGHBOURS and points.size:
        search = NearestNeighbors(n_neighbors=N_NEIGHBOURS, algorithm="brute").fit(centred(points))
        is_inner = (sign[search.kneighbors(return_distance=False)] == sign[:, None]).all(axis=1)
        while count * COMPONENT_COST < min(costs.values()) and count < n:
            log_odds = Discriminant.of(points, cut(count), weights).log_odds(points[is_inner])
            costs[count] = np.sum(sign[is_inner] * log_odds <= 0) + count * COMPONENT_COST
            count *= 2
    return cut(min(costs, key=costs.__getitem__))
