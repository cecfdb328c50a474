"""Split the landmarks from the top down."""

import heapq
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._groups import Groups, spaced
from .._jit import Array
from .._posterior.metric import squared_distances
from .._posterior.posterior import Posterior
from .distances import Line, affinities, dissimilarities
from .evidence import UNTESTED, Cut, Node
from .features import centred
from .landmarks import features_of, landmarks_of
from .spectral import gain_of, spectral_cut, two_means

MAX_CLUSTERS = 100  # deeper splits are not tested, which bounds the count
MOST_DOUBTFUL = 8  # splits in a row without evidence; Ward's method is quicker, and less steady
N_MEASURED = 18_000  # landmarks times draws; more draws average out more of their noise
N_BLURS = 4  # that each test averages
LEAST_VARIANCE = 0.02  # of a tested feature; rarer levels would add little but their blur


class Split(NamedTuple):
    """Two sets of landmarks."""

    sides: tuple[Array, Array]
    evidence: float  # positive if they are two groups
    gain: float  # the scatter that parting them removes

    def rows(self) -> Array:
        """Return both sets, sorted."""
        return np.sort(np.concatenate(self.sides))


class Splitter:
    """A posterior's landmarks, and the ways to split them."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.features = posterior, features_of(posterior)
        self.distinct = posterior.cells.equal_rows()
        of_leaf = self.distinct.group[posterior.row_of_leaf]
        leaves = landmarks_of(posterior, self.features)
        if np.ptp(of_leaf[leaves]) == 0:  # one heap holds them all
            leaves = np.union1d(leaves, np.argmax(of_leaf != of_leaf[leaves[0]]))
        self.leaves, self.rows, self.equal = leaves, posterior.row_of_leaf[leaves], of_leaf[leaves]
        self.points = self.features.points(cells := posterior.cells[self.rows])
        self.is_tested = centred(self.points).var(axis=0) > LEAST_VARIANCE
        self.blurs = np.array([self.features.blur(cells, seed) for seed in range(N_BLURS)])
        draws, flags = spaced(posterior.n_draws, N_BLURS), np.ix_(leaves, self.features.flags)
        self.latent = np.array([posterior.leaf_values(draw)[flags] / 2 for draw in draws])

    def dissimilarity(self, draws: Array) -> Array:
        """Return the landmarks' square matrix under some draws."""
        trees = draws[:1] if self.posterior.greedy else draws
        lines = [Line.of(self.posterior.shape_and_times(draw)[0]) for draw in trees]
        measured = draws[spaced(len(draws), N_MEASURED // len(self.leaves))]
        squared = squared_distances(self.posterior, measured, self.leaves)
        return dissimilarities(lines, self.leaves, squared)

    def by_trees(self, dissimilarity: Array) -> list[Split]:
        """Split by spectral cuts."""
        affinity = affinities(dissimilarity)

        def split(rows: Array, is_group: bool) -> Split | None:
            side = spectral_cut(*(x[np.ix_(rows, rows)] for x in (dissimilarity, affinity)))
            return self._split(rows, self._cut(rows, is_group, side), dissimilarity)

        return top_down(split, self.equal)

    def by_cells(self, dissimilarity: Array, kept: Sequence[Split]) -> list[Split]:
        """Make the kept splits, and the others by 2-means, which every seed does alike."""
        known = {bytes(split.rows()): split for split in kept}

        def split(rows: Array, is_group: bool) -> Split | None:
            if bytes(rows) in known:
                return known[bytes(rows)]
            return self._split(rows, self._cut(rows, is_group), dissimilarity)

        return top_down(split, self.equal)

    def parts(self, n_parts: int) -> list[Array]:
        """Divide the draws in order, so that each part comes mostly from chains of its own."""
        n_draws = 1 if self.posterior.greedy else self.posterior.n_draws
        return np.array_split(np.arange(n_draws), min(n_parts, n_draws))

    @cached_property
    def replicates(self) -> list[list[Split]]:
        """The splits of each half of the chains. One tree has none."""
        halves = self.parts(2)
        return [self.by_trees(self.dissimilarity(draws)) for draws in halves if len(halves) > 1]

    def _cut(self, rows: Array, is_group: bool, side: Array | None = None) -> Cut:
        """Return the trees' cut of some rows or else 2-means, unless another has the evidence.

        Two Gaussians are sought only in a group, as a piece of a cloud has lost its shape.
        """
        points = centred(self.points[rows])
        used = np.flatnonzero(self.is_tested & points.any(axis=0))
        if not len(used):
            return Cut(UNTESTED, two_means(points) if side is None else side)
        own, blurs = self.points[np.ix_(rows, used)], self.blurs[:, rows[:, None], used]
        node = Node(own, blurs, self.features.column[used], len(rows) / len(self.rows))
        # A straight cut may cross a curve twice, which would pass for a valley.
        cut = other = Cut(UNTESTED, two_means(points)) if side is None else node.valley(side)
        if cut.evidence > 0:
            cut = other = node.straightened(cut)
        elif is_group:
            other = node.overlap(cut.side)
            _, ours, theirs = np.intersect1d(used, self.features.flags, return_indices=True)
            if other.evidence <= 0 and len(ours):
                other = node.classes(two_means(points), ours, self.latent[:, rows[:, None], theirs])
        if other.evidence <= 0:
            other = node.marginal()
        return other if other.evidence > 0 else cut

    def _split(self, rows: Array, cut: Cut, dissimilarity: Array) -> Split | None:
        """Return a cut's split, in which equal rows take the side of most of them."""
        equal = Groups.of(self.equal[rows])
        side = (np.bincount(equal.group, cut.side) > equal.sizes() / 2)[equal.group]
        if side.all() or not side.any():
            return None
        gain = gain_of(dissimilarity[np.ix_(rows, rows)], side)
        return Split((rows[side], rows[~side]), cut.evidence, gain)


def top_down(split_of: Callable[[Array, bool], Split | None], equal: Array) -> list[Split]:
    """Split what has evidence first, and among those what gains the most, but no `equal` rows."""
    queue: list[tuple[bool, float, int, Split]] = []

    def push(rows: Array, is_group: bool) -> None:
        if np.ptp(equal[rows]) and (split := split_of(rows, is_group)):
            heapq.heappush(queue, (split.evidence <= 0, -split.gain, rows[0], split))

    push(np.arange(len(equal)), is_group=True)
    splits, n_doubtful = list[Split](), 0
    while queue and n_doubtful < MOST_DOUBTFUL and len(splits) < MAX_CLUSTERS - 1:
        is_doubtful, _, _, split = heapq.heappop(queue)
        splits.append(split)
        n_doubtful = n_doubtful + 1 if is_doubtful else 0
        for side in split.sides:
            push(side, is_group=not is_doubtful)
    return groups_first(splits)


def groups_first(splits: list[Split]) -> list[Split]:
    """Move to the front, in order of gain, the top splits that together have the most evidence."""
    index, worth = {bytes(split.rows()): i for i, split in enumerate(splits)}, np.zeros(len(splits))
    children = [[index[k] for k in map(bytes, split.sides) if k in index] for split in splits]
    for i in reversed(range(len(splits))):
        worth[i] = max(0, splits[i].evidence + worth[children[i]].sum())
    queue, front = [(0.0, 0)] if worth[:1].any() else [], []
    while queue:
        front.append(i := heapq.heappop(queue)[1])
        for child in filter(worth.item, children[i]):
            heapq.heappush(queue, (-splits[child].gain, child))
    return [splits[i] for i in dict.fromkeys([*front, *range(len(splits))])]


def pieces_of(splits: Sequence[Split], n: int) -> Array:
    """Number the pieces that some splits leave of n landmarks."""
    piece = np.zeros(n, dtype=np.intp)
    for number, split in enumerate(splits, start=1):
        piece[split.sides[1]] = number
    return piece
