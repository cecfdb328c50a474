"""The summary of version 0.2, so that a `PYDTDensity` that it saved keeps its `tree_`.

Format 2 left that tree out, and built it on first use. No new fit comes here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

from .._groups import Groups, equal_rows, spaced
from .._jit import Array
from .._posterior.posterior import Posterior
from .._tree.copies import with_copies
from .._tree.tree import Tree
from .coordinates import coordinates
from .distances import LEAST_DISTANCE, Line, dissimilarities
from .expansion import expanded
from .landmarks import nearest_landmarks
from .splitting import Merges
from .valleys import evidence

N_LANDMARKS, N_MEASURED, N_TESTED, N_TEST_DRAWS = 1500, 18_000, 6000, 4
MAX_CLUSTERS, N_RIVALS, BORDER, LEAST_AFFINITY = 100, 3, 0.1, 1e-7


def released_shape(posterior: Posterior) -> Tree:
    """Return the hierarchy that version 0.2 made of a posterior."""
    equal = equal_rows(np.asarray(posterior.cells))
    distinct = equal.group[posterior.row_of_leaf]
    first_leaf = np.asarray(posterior.leaf_of_row)[equal.first]
    if len(first_leaf) == 1:
        return with_copies(Tree([-1], [1.0]), equal)
    lines = [Line.of(posterior.shape_and_times(draw)[0]) for draw in range(posterior.n_draws)]
    order = np.argsort(lines[-1].place)
    landmarks, tested = (order[spaced(len(order), most)] for most in (N_LANDMARKS, N_TESTED))
    if np.ptp(distinct[landmarks]) == 0:
        landmarks[0] = first_leaf[distinct[landmarks[0]] - 1]
    draws = spaced(posterior.n_draws, N_MEASURED // len(landmarks))
    measured = (pdist(coordinates(posterior, draw, landmarks), "sqeuclidean") for draw in draws)
    dissimilarity = dissimilarities(lines, landmarks, measured)

    same = Groups.of(distinct[landmarks])
    unit = same.group[nearest_landmarks(lines, landmarks, dissimilarity)[first_leaf]]
    unit[distinct[landmarks]] = same.group
    units, own = Units.of(dissimilarity, same), unit[distinct[tested]]
    draws = spaced(posterior.n_draws, min(N_TEST_DRAWS, N_TESTED // len(tested)))
    views = [coordinates(posterior, draw, tested) for draw in draws]
    merges, group = agglomerate(
        units, lambda a, b: evidence(views, np.flatnonzero(a[own]), np.flatnonzero(b[own]))
    )
    shape = expanded(merges, relocated(units, group)[unit], lines[-1], first_leaf)[0]
    return with_copies(shape, equal)


class Units(NamedTuple):
    """Sets of rows that are never parted, with sums over the pairs of rows from each two sets."""

    size: Array
    dissimilarity: Array
    affinity: Array

    @classmethod
    def of(cls, dissimilarity: Array, equal: Groups) -> "Units":
        """Pool the equal rows of a square matrix."""
        sums, n = [dissimilarity, affinities(dissimilarity)], len(dissimilarity)
        if len(equal.first) < n:
            members = csr_array((np.ones(n), (equal.group, np.arange(n))))
            sums = [members @ (members @ matrix).T for matrix in sums]
        return cls(equal.sizes().astype(float), *sums)


def affinities(dissimilarity: Array) -> Array:
    """Return ``exp(-rank / scale)`` of each row among the other's neighbours, summed both ways.

    Ranks have no unit, so sparse groups hold together as well as dense ones.
    """
    n = len(dissimilarity)
    scale = 1 / 3 * np.sqrt(n)
    n_near = min(n, int(-scale * np.log(LEAST_AFFINITY)) + 1)
    near = np.argpartition(dissimilarity, n_near - 1, axis=1)[:, :n_near]
    near = np.take_along_axis(near, np.take_along_axis(dissimilarity, near, 1).argsort(axis=1), 1)
    affinity = np.full((n, n), LEAST_AFFINITY)
    np.put_along_axis(affinity, near, np.exp(-np.arange(n_near) / scale), 1)
    return affinity + affinity.T


class Clusters:
    """The clusters so far, each in the slot of one of its units, and the costs of merging them.

    A cost is the root of Ward's, over the mean affinity. Ward's criterion takes strays in early and
    keeps compact groups whole. The affinity lets only neighbours merge, which keeps curves whole.
    """

    def __init__(self, units: Units) -> None:
        self.size, self.dissimilarity, self.affinity = (x.copy() for x in units)
        n = len(self.size)
        self.scatter = self.dissimilarity.diagonal() / (2 * self.size)
        self.slot, self.node = np.arange(n), np.arange(n)  # of each unit, and of each slot
        self.is_used = np.ones(n, dtype=bool)
        self.pairs: list[tuple[int, int]] = []
        self.increases: list[float] = []
        self.cost = np.empty((n, n))
        self.least = np.empty(n)  # of two slots, one has a bound on their cost here
        self.allow_all()

    def __len__(self) -> int:
        return len(self.slot) - len(self.pairs)

    def allow_all(self) -> None:
        """Undo every `forbid`."""
        for i in np.flatnonzero(self.is_used).tolist():
            self._price(i)

    def forbid(self, i: int, j: int) -> None:
        """Keep two clusters apart until one of them grows."""
        self.cost[i, j] = self.cost[j, i] = np.inf

    def cheapest(self) -> tuple[int, int] | None:
        """Return the slots of the cheapest merge that is allowed, if any is."""
        while self.least[i := int(self.least.argmin())] < np.inf:
            j = int(self.cost[i].argmin())
            if self.cost[i, j] <= self.least[i]:
                return i, j
            self.least[i] = self.cost[i, j]
        return None

    def merge(self, i: int, j: int) -> None:
        """Move the cluster in slot j to slot i. O(n)."""
        increase = self._increases(i)[j]
        self.pairs.append((self.node[i], self.node[j]))
        self.increases.append(increase)
        self.node[i] = len(self.slot) + len(self.pairs) - 1
        self.slot[self.slot == j] = i
        self.scatter[i] = (
            self.size[i] * self.scatter[i] + self.size[j] * self.scatter[j]
        ) + self.dissimilarity[i, j]
        self.size[i] += self.size[j]
        self.scatter[i] /= self.size[i]
        for sums in (self.dissimilarity, self.affinity):
            sums[i] += sums[j]
            sums[:, i] = sums[i]
        self.is_used[j], self.least[j], self.cost[:, j] = False, np.inf, np.inf
        self._price(i)
        self.cost[:, i] = self.cost[i]

    def _increases(self, i: int) -> Array:
        """Return Ward's cost of each merge with slot i: how much the scatter would grow."""
        own = self.size * self.scatter[i] + self.size[i] * self.scatter
        return np.maximum(
            (self.dissimilarity[i] - own) / (self.size + self.size[i]), LEAST_DISTANCE
        )

    def _price(self, i: int) -> None:
        cost = np.sqrt(self._increases(i)) * self.size[i] * self.size / self.affinity[i]
        self.cost[i] = np.where(self.is_used, cost, np.inf)
        self.cost[i, i] = np.inf
        self.least[i] = self.cost[i].min()


def agglomerate(units: Units, test: Callable[[Array, Array], float]) -> tuple[Merges, Array]:
    """Merge what the test cannot tell apart, and then the groups. Also return each unit's group."""
    clusters = Clusters(units)
    while len(clusters) > MAX_CLUSTERS and (pair := clusters.cheapest()):
        clusters.merge(*pair)
    found = [np.nan] * len(clusters.pairs)

    index = clusters.is_used.cumsum() - 1  # of each slot, in the matrix below
    apart = np.full((len(clusters), len(clusters)), np.nan)  # the evidence for each forbidden pair
    while pair := clusters.cheapest():
        a, b = index[list(pair)]
        if np.isfinite(apart[[a, b]]).sum(axis=1).min() >= N_RIVALS:
            evidence = np.nanmax(apart[[a, b]])
        else:
            evidence = test(clusters.slot == pair[0], clusters.slot == pair[1])
        if evidence > 0:
            clusters.forbid(*pair)
            apart[a, b] = apart[b, a] = evidence
        else:
            clusters.merge(*pair)
            apart[[a, b]] = np.nan
            apart[:, [a, b]] = np.nan
            found.append(evidence)

    n_within, group = len(found), np.unique(clusters.slot, return_inverse=True)[1]
    clusters.allow_all()
    while pair := clusters.cheapest():
        a, b = index[list(pair)]
        clusters.merge(*pair)
        found.append(apart[a, b])
        # Sets of groups are only as distinct as the two groups where they come closest to joining.
        apart[a] = apart[:, a] = np.fmin(apart[a], apart[b])
    pairs, heights, order = _sorted(
        np.array(clusters.pairs), np.array(clusters.increases), n_within
    )
    return Merges(pairs, heights, np.array(found)[order]), group


def _sorted(pairs: Array, increases: Array, n_within: int) -> tuple[Array, Array, Array]:
    """Order the merges within groups by Ward's cost, so that cuts take the widest group first.

    Returns the pairs, their heights, and the order. A height is the root of the share of all the
    scatter that lies within clusters after the merge.
    """
    n = len(pairs) + 1
    level = np.r_[np.zeros(n), increases[:n_within], np.full(n - 1 - n_within, np.inf)]
    for step, children in enumerate(pairs[:n_within]):
        level[n + step] = max(level[n + step], *level[children])
    order = np.argsort(level[n:], kind="stable")
    renumbered = np.r_[np.arange(n), n + np.argsort(order)]
    scatter = increases[order].cumsum()
    return renumbered[pairs[order]], np.sqrt(scatter / scatter[-1]), order


def relocated(units: Units, group: Array) -> Array:
    """Return the unit that each unit is to be part of: itself, or one in a group that fits better.

    Greedy merges leave ragged borders. This is one step of k-means among the groups that a unit
    borders. A unit that moves joins the nearest one that stays.
    """
    members, own = np.eye(group.max() + 1)[group], np.arange(len(group))
    size = units.size @ members
    total = units.dissimilarity @ members
    cost = total / np.outer(units.size, size) - (total * members).sum(axis=0) / (2 * size**2)
    affinity = units.affinity @ members - members * units.affinity.diagonal()[:, None]
    is_near = (affinity >= BORDER * affinity.sum(axis=1, keepdims=True)) | (members > 0)
    best = np.where(is_near, cost, np.inf).argmin(axis=1)
    for unit in np.flatnonzero(best != group):
        if len(hosts := np.flatnonzero((group == best[unit]) & (best == group))):
            own[unit] = hosts[(units.dissimilarity[unit, hosts] / units.size[hosts]).argmin()]
    return own
