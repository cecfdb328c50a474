"""Passes over a tree given as a parent array.

Nodes are numbered with children before parents, and the root, whose parent is -1, comes last.
"""

from typing import NamedTuple

import numpy as np

from .._groups import Groups
from .._jit import Array, kernel


@kernel
def sum_up(parent: Array, values: Array) -> None:
    """Replace each value by the sum over the node's subtree."""
    for node in range(len(parent) - 1):
        values[parent[node]] += values[node]


@kernel
def sum_down(parent: Array, values: Array) -> None:
    """Replace each value by the sum over the path from the root."""
    for node in range(len(parent) - 2, -1, -1):
        values[node] += values[parent[node]]


@kernel
def min_down(parent: Array, values: Array) -> None:
    """Replace each value by the least on the path from the root."""
    for node in range(len(parent) - 2, -1, -1):
        values[node] = min(values[node], values[parent[node]])


def totals_below(parent: Array, values: Array) -> Array:
    """Return, for each node, the sum of `values` over its subtree."""
    totals = np.array(values, dtype=np.float64)
    sum_up(np.array(parent, dtype=np.int32), totals)
    return totals


def totals_above(parent: Array, values: Array) -> Array:
    """Return, for each node, the sum of `values` over itself and its ancestors."""
    totals = np.array(values, dtype=np.float64)
    sum_down(np.array(parent, dtype=np.int32), totals)
    return totals


def count_children(parent: Array) -> Array:
    """Return each node's number of children."""
    return np.bincount(parent[:-1], minlength=len(parent))


def prune(parent: Array, is_kept: Array) -> tuple[Array, Array]:
    """Drop all but the marked leaves, and the nodes that then no longer branch.

    Returns the new parent array, and the old number of each node that is left.
    """
    n_leaves, n_nodes = len(is_kept), len(parent)
    is_used = totals_below(parent, np.r_[is_kept, np.zeros(n_nodes - n_leaves)]) > 0
    stays = np.bincount(parent[:-1], is_used[:-1], n_nodes) > 1
    stays[:n_leaves] = is_kept
    # An ancestor's number is higher, so the least number on a path is its last staying node.
    nearest = np.where(stays, np.arange(n_nodes), n_nodes).astype(np.float64)
    min_down(np.array(parent, dtype=np.int32), nearest)
    number = np.append(stays.cumsum() - 1, -1).astype(np.int32)
    old = np.flatnonzero(stays)
    return number[np.append(nearest, n_nodes).astype(np.intp)[parent[old]]], old


class Layout(NamedTuple):
    """The leaves on a line, so that node b covers ``order[start[b] : start[b] + size[b]]``."""

    order: Array
    start: Array
    size: Array

    @classmethod
    def of(cls, parent: Array) -> "Layout":
        """Lay out a tree whose leaves are numbered first, with larger siblings to the left."""
        is_leaf = count_children(parent) == 0
        size = totals_below(parent, is_leaf).astype(np.intp)
        by_family = np.lexsort((-size[:-1], parent[:-1]))
        before = size[by_family].cumsum() - size[by_family]
        eldest = np.diff(parent[by_family], prepend=-1) != 0
        offset = np.zeros(len(parent))
        offset[by_family] = before - np.maximum.accumulate(np.where(eldest, before, 0))
        start = totals_above(parent, offset).astype(np.intp)
        order = np.empty(size[-1], dtype=np.intp)
        order[start[is_leaf]] = np.arange(size[-1])
        return cls(order, start, size)

    def junctions(self, parent: Array) -> Array:
        """Return the common ancestor of each leaf on the line and the next one."""
        later = np.flatnonzero(self.start[:-1] > self.start[parent[:-1]])
        junction = np.empty(len(self.order) - 1, dtype=np.intp)
        junction[self.start[later] - 1] = parent[later]
        return junction


def join_neighbours(order: Array, sequence: Array) -> Array:
    """Join neighbours on a line of leaves in the given sequence; return scipy's pairs and sizes."""
    merges = np.zeros((len(order) - 1, 4))
    _join(order, sequence, merges)
    return merges


@kernel
def _join(order: Array, sequence: Array, merges: Array) -> None:
    n = len(order)
    cluster = order.copy()  # valid at both ends of each run
    other_end = np.arange(n)
    for step in range(n - 1):
        i = sequence[step]
        left, right = other_end[i], other_end[i + 1]
        merges[step, 0] = min(cluster[i], cluster[i + 1])
        merges[step, 1] = max(cluster[i], cluster[i + 1])
        merges[step, 3] = right - left + 1
        other_end[left], other_end[right] = right, left
        cluster[left] = cluster[right] = n + step


def parents_of_linkage(linkage: Array) -> Array:
    """Return the parent array of a scipy linkage, in scipy's numbering."""
    n = len(linkage) + 1
    parent = np.full(2 * n - 1, -1, dtype=np.int32)
    parent[linkage[:, :2].astype(np.intp)] = np.arange(n, 2 * n - 1)[:, None]
    return parent


def subtree_tops(parent: Array, is_split: Array) -> Array:
    """Return the highest unsplit ancestor of each node. A split node's ancestors must be split."""
    is_top = ~is_split & np.append(is_split[parent[:-1]], True)
    return totals_above(parent, is_top * np.arange(len(parent))).astype(np.intp)


def leaf_labels(parent: Array, is_split: Array, n_leaves: int) -> Array:
    """Label the leaves by their `subtree_tops`, counting up in order of first appearance."""
    return Groups.of(subtree_tops(parent, is_split)[:n_leaves]).group


def cut_linkage(linkage: Array, n_clusters: int) -> Array:
    """Label the leaves after undoing the last ``n_clusters - 1`` merges."""
    parent = parents_of_linkage(linkage)
    return leaf_labels(
        parent, np.arange(len(parent)) > len(parent) - int(n_clusters), len(linkage) + 1
    )
