"""Landmarks: the leaves that are compared pair by pair, and that propose the splits."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._jit import Array
from .._posterior.posterior import Posterior
from .._sizes import CELLS_IN_MEMORY
from .features import Features, centred

N_LANDMARKS = 1500  # costs its square, or more
N_NEIGHBOURS = 10  # a group needs about so many landmarks to be found
N_SEARCHED, N_REMOTE = 50_000, 300  # leaves in which small groups are sought, and that may be added


def sampled(weights: Array, most: int) -> Array:
    """Return up to `most` leaves, at even steps of weight. A heavy leaf comes only once.

    The steps go along a shuffle that is always alike, so other seeds split the same rows.
    """
    order = np.random.RandomState(0).permutation(len(weights))
    reached = weights[order].cumsum()
    steps = (np.arange(most) + 0.5) * reached[-1] / most
    return np.sort(order[np.unique(np.searchsorted(reached, steps, "right"))])


def features_of(posterior: Posterior) -> Features:
    """Measure the features on a sample of the leaves."""
    rows = posterior.row_of_leaf[sampled(posterior.leaf_weight, N_LANDMARKS)]
    return Features(posterior.columns, posterior.cells[rows])


def landmarks_of(posterior: Posterior, features: Features) -> Array:
    """Return a sample of the leaves, and every leaf of the small, far groups that it passed over.

    Those are far from the sample, and have all their nearest neighbours among themselves.
    """
    landmarks = sampled(posterior.leaf_weight, N_LANDMARKS)
    n_searched = min(N_SEARCHED, CELLS_IN_MEMORY // max(len(features), 1))
    leaves = np.union1d(sampled(posterior.leaf_weight, n_searched), landmarks)
    if len(leaves) == len(landmarks) or len(landmarks) <= N_NEIGHBOURS:
        return landmarks
    cells = posterior.cells[posterior.row_of_leaf[leaves]]
    points = centred(features.points(cells)) + features.blur(cells, 0)
    search = NearestNeighbors(n_neighbors=N_NEIGHBOURS, algorithm="brute")
    reach = search.fit(points[np.isin(leaves, landmarks)]).kneighbors(points)[0][:, -1]
    remote = np.argsort(reach)[-N_REMOTE:]
    near = search.fit(points).kneighbors(points[remote], return_distance=False)
    while not (is_closed := np.isin(near, remote).all(axis=1)).all():
        remote, near = remote[is_closed], near[is_closed]
    return np.union1d(landmarks, leaves[remote])
