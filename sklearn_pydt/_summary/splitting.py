"""Split the landmarks from the top down, and merge the rows of each piece by Ward's method."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from .._groups import Groups
from .._jit import Array
from .._sizes import FEWEST_ROWS, SMALL_GROUP
from .._tree.arrays import Layout, parents_of_linkage, subtree_tops
from .bottlenecks import bottleneck, gain_of
from .distances import LEAST_DISTANCE, affinities
from .overlaps import overlap
from .valleys import evidence

MAX_CLUSTERS = 100  # deeper splits are not tested, which bounds the count
MOST_DOUBTFUL = 8  # splits without evidence; Ward's method is quicker, and less steady


class Landmarks(NamedTuple):
    """What is known of the rows that are split."""

    dissimilarity: Array  # square
    views: Sequence[Array]  # their coordinates in a few draws
    equal: Groups  # which no split parts


class Split(NamedTuple):
    """Two sets of landmarks."""

    sides: tuple[Array, Array]
    gain: float  # the scatter that parting them removes
    evidence: float  # positive if they are two groups


class Merges(NamedTuple):
    """A hierarchy, from its first merge to its last."""

    pairs: Array  # (n - 1, 2) the merged nodes, numbered as in scipy's linkages
    heights: Array  # the root of the share of all the scatter that lies within clusters afterwards
    evidence: Array  # NaN where there was no test


def hierarchy(landmarks: Landmarks) -> Merges:
    """Return the hierarchy of the landmarks."""
    splits, n = top_splits(landmarks), len(landmarks.dissimilarity)
    piece = np.zeros(n, dtype=np.intp)
    for number, split in enumerate(splits, start=1):
        piece[split.sides[1]] = number
    merges = _ward_within(landmarks.dissimilarity, piece, landmarks.equal.group)
    pairs, gains = merges[:, :2].astype(np.intp), merges[:, 2] ** 2 / 2
    found = np.full(n - 1, np.nan)

    n_within = n - 1 - len(splits)
    parent = parents_of_linkage(pairs)
    layout, top = Layout.of(parent), subtree_tops(parent, np.arange(len(parent)) >= n + n_within)
    for step in range(max(0, n - MAX_CLUSTERS), n_within):
        sides = (layout.order[layout.start[node] :][: layout.size[node]] for node in pairs[step])
        found[step] = evidence(landmarks.views, *sides)
    for step, split in enumerate(reversed(splits), start=n_within):
        pairs[step] = [top[side[0]] for side in split.sides]
        gains[step], found[step] = split.gain, split.evidence
        top[np.concatenate(split.sides)] = n + step
    scatter = gains.clip(LEAST_DISTANCE).cumsum()
    return Merges(pairs, np.sqrt(scatter / scatter[-1]), found)


def top_splits(landmarks: Landmarks) -> list[Split]:
    """Split what has evidence first, and among those what gains the most."""
    affinity = affinities(landmarks.dissimilarity)
    queue: list[tuple[bool, float, int, Split]] = []

    def offer(rows: Array, is_group: bool) -> None:
        if split := best_split(landmarks, affinity, rows, is_group):
            heapq.heappush(queue, (split.evidence <= 0, -split.gain, rows[0], split))

    offer(np.arange(len(affinity)), is_group=True)
    splits: list[Split] = []
    n_doubtful = 0
    while queue and n_doubtful < MOST_DOUBTFUL and len(splits) < MAX_CLUSTERS - 1:
        is_doubtful, _, _, split = heapq.heappop(queue)
        splits.append(split)
        n_doubtful += is_doubtful
        for side in split.sides:
            offer(side, is_group=not is_doubtful)
    return splits


def best_split(landmarks: Landmarks, affinity: Array, rows: Array, is_group: bool) -> Split | None:
    """Return the bottleneck among some rows, or two groups that overlap if it has no valley.

    Those are sought only in a group, as a piece that was cut from a cloud has lost its shape.
    """
    equal = Groups.of(landmarks.equal.group[rows])
    if len(equal.first) == 1:
        return None
    square = np.ix_(rows, rows)
    dissimilarity = landmarks.dissimilarity[square]

    def whole(side: Array) -> Array:
        return (np.bincount(equal.group, side) > equal.sizes() / 2)[equal.group]

    def surcharge(side: Array) -> float:
        # A table has many small parts, and some have a clump by chance.
        n_smaller = max(min(side.sum(), (~side).sum()), FEWEST_ROWS)
        return SMALL_GROUP * (1 - len(rows) / len(affinity)) / n_smaller

    side = whole(bottleneck(dissimilarity, affinity[square]))
    found = evidence(landmarks.views, rows[side], rows[~side]) - surcharge(side)
    if found <= 0 and is_group:
        strength, group = overlap([points[rows] for points in landmarks.views], side)
        if (strength := strength - surcharge(group)) > 0:
            side, found = whole(group), strength
    if side.all() or not side.any():
        return None
    return Split((rows[side], rows[~side]), gain_of(dissimilarity, side), found)


def _ward_within(dissimilarity: Array, piece: Array, equal: Array) -> Array:
    """Return Ward's linkage, in which equal rows merge first and different pieces last."""
    apart = dissimilarity + 4 * len(piece) * dissimilarity.max() * (piece != piece[:, None])
    apart[equal == equal[:, None]] = 0
    return linkage(np.sqrt(squareform(apart, checks=False)), "ward")
