"""The chance that a new row belongs to each cluster.

Each split of the hierarchy has one chance, and these multiply down, so every cut adds up to the
coarser ones. A split has two judges: the trees' votes, and a straight line between its sides.
Votes are vague among many columns, and a line is vague between curved sides. So the surer judge
decides.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_expit

from .._jit import Array
from .._posterior.posterior import Posterior
from .._sizes import FEWEST_ROWS
from .._tree.arrays import Layout, cut_linkage, parents_of_linkage
from .coordinates import fixed_coordinates
from .landmarks import N_LANDMARKS, landmarks_of
from .overlaps import whitener
from .splitting import MAX_CLUSTERS

LEAST_VOTE = 1e-6  # shared by size, so that a split that no vote reaches has the odds of its sizes


class Borders(NamedTuple):
    """The top splits of a hierarchy, from the root down."""

    place: Array  # of each training row along the dendrogram
    spans: Array  # (2, 2, splits) where the two sides start and stop
    slopes: Array  # (coordinates, splits) of the log likelihood ratio for the first side
    intercepts: Array

    @classmethod
    def of(cls, linkage: Array, posterior: Posterior) -> "Borders":
        """Fit a line to each split."""
        layout = Layout.of(parents_of_linkage(linkage))
        children = linkage[:-MAX_CLUSTERS:-1, :2].astype(np.intp).T
        spans = np.array([layout.start[children], (layout.start + layout.size)[children]])
        rows = posterior.row_of_leaf[landmarks_of(posterior.leaf_weight, N_LANDMARKS)]
        points = fixed_coordinates(posterior, posterior.cells[rows])
        is_complete = ~np.isnan(points).any(axis=1)
        rows, points = rows[is_complete], points[is_complete]
        sides = _holds(spans, layout.start[rows]).transpose(2, 0, 1)
        lines = np.array([line_between(points[a], points[b]) for a, b in sides])
        return cls(layout.start[: len(layout.order)], spans, lines[:, :-1].T, lines[:, -1])

    def chances(self, votes: Array, points: Array, labels: Array, sizes: Array) -> Array:
        """Return the chances of a cut's clusters, for rows with these votes and coordinates."""
        n_splits, shares = len(sizes) - 1, sizes / sizes.sum() + 1e-100
        example = np.unique(labels, return_index=True)[1]
        sides = _holds(self.spans[..., :n_splits], self.place[example]).astype(float)
        votes = votes + LEAST_VOTE * shares
        log_votes, prior = np.log(votes @ sides), np.subtract(*np.log(shares @ sides))
        by_votes = np.subtract(*log_votes) - prior
        by_line = points @ self.slopes[:, :n_splits] + self.intercepts[:n_splits]
        log_odds = prior + np.where(np.abs(by_line) > np.abs(by_votes), by_line, by_votes)
        # Below the top splits, a side's chance is shared by the votes.
        changes = log_expit([log_odds, -log_odds]) - log_votes + np.logaddexp(*log_votes)
        chances = votes * np.exp((changes @ sides.transpose(0, 2, 1)).sum(axis=0))
        return chances / chances.sum(axis=1, keepdims=True)


def _holds(spans: Array, places: Array) -> Array:
    """Return whether each side of each split holds each place, as (2, places, splits)."""
    start, stop = spans[:, :, None]
    return (start <= places[:, None]) & (places[:, None] < stop)


def line_between(first: Array, second: Array) -> Array:
    """Return the slopes and then the intercept of the log likelihood ratio of two sets of points.

    They are taken as Gaussians of one variance along Fisher's line. Each point is measured along
    the line that the others give, or many columns would part any two sets.
    """
    if min(len(first), len(second)) < FEWEST_ROWS or not first.size:
        return np.zeros(first.shape[1] + 1)
    matrix = whitener(np.vstack([first, second]))
    first, second = first @ matrix, second @ matrix
    means = first.mean(axis=0), second.mean(axis=0)
    axis, middle = means[0] - means[1], (means[0] + means[1]) / 2
    places = []
    for points, mean, sign in zip((first, second), means, (1, -1), strict=True):
        pull = (points - mean) / (len(points) - 1)
        places.append(((points - middle + pull / 2) * (axis - sign * pull)).sum(axis=1))
    variance = np.concatenate([each - each.mean() for each in places]).var()
    slope = max(0.0, places[0].mean() - places[1].mean()) / (variance + 1e-12)
    return slope * np.append(matrix @ axis, -axis @ middle)


def voter_weights(linkage: Array, n_voters: int, posterior: Posterior) -> Array:
    """Weigh the leaves so that one stands for each cluster of a fine cut."""
    cluster = cut_linkage(linkage, n_voters)[posterior.row_of_leaf]
    held, first = np.unique(cluster, return_index=True)
    return np.bincount(first, np.bincount(cluster, posterior.leaf_weight)[held], len(cluster))


def nested_labels(chances: Array, label_of: Mapping[int, Array], anchor: int) -> dict[int, Array]:
    """Return each row's label at each level, from its chances of the clusters of the finest.

    The likeliest cluster wins at the level `anchor`, and at each finer level the likeliest within
    the last winner. Coarser labels follow. `label_of` gives each level's label of each of the
    finest clusters.
    """
    for level in sorted(k for k in label_of if k >= anchor):
        labels = label_of[level]
        members = csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
        winner = (chances @ members).argmax(axis=1)
        chances = chances * (labels == winner[:, None])
    return {level: labels[winner] for level, labels in label_of.items()}
