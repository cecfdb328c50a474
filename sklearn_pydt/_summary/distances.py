"""How far apart rows are, according to the trees.

In one tree, two rows are as far apart as the smallest clade that holds both is large.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial.distance import pdist

from .._jit import Array, kernel
from .._tree.arrays import Layout
from .._tree.tree import Tree

ViewsOf = Callable[[Array], list[Array]]  # gives some rows' coordinates under the model's metrics

LONE_AGREEMENT = 0.6  # assumed when there is no second tree to compare with


def distances(trees: Sequence[Tree], rows: Array, views: list[Array]) -> tuple[Array, Array]:
    """Return two condensed matrices: the mean clade size, and the squared distance to cluster by.

    The second is the first, times the distances between the rows' coordinates in the two views.
    The distance under Sigma smooths out the noise of a few trees. The one under Sigma's diagonal
    counts as far as the two halves of the trees disagree, or there are few rows a column. Clusters
    are then hard to tell from correlation, and Sigma may have absorbed the direction between them.
    """
    halves = np.zeros((2, len(rows) * (len(rows) - 1) // 2))
    for index, tree in enumerate(trees):
        _add_clade_sizes(*line_of(tree, rows), halves[2 * index // len(trees)])
    clade_size = squared = halves.sum(axis=0) / (len(trees) * trees[0].n_leaves)
    halves -= halves.mean(axis=1, keepdims=True)
    (first, shared), (_, second) = halves @ halves.T
    agreement = max(shared, 0) / np.sqrt(first * second) if first * second else LONE_AGREEMENT
    doubt = 1 - agreement + views[0].shape[1] / trees[0].n_leaves
    for points, power in zip(views, (agreement, min(2, 3 * doubt)), strict=True):
        squared = squared * _bounded(pdist(points, "sqeuclidean")) ** power
    return clade_size, squared


def line_of(tree: Tree, rows: Array) -> tuple[Array, Array]:
    """Sort some rows along the tree; return the sorting and the clade size across each gap."""
    layout = Layout.of(tree.parent)
    sorting = np.argsort(layout.start[rows], kind="stable")
    place = layout.start[rows[sorting]]
    sizes = np.append(layout.size[layout.junctions(tree.parent)], 0)
    return sorting, np.maximum.reduceat(sizes, place)[:-1] * (np.diff(place) > 0)


@kernel
def _add_clade_sizes(line: Array, gaps: Array, total: Array) -> None:
    """Add each pair's clade size, the widest gap between them, to a condensed distance matrix."""
    n = len(line)
    place = np.empty(n, dtype=np.int64)
    for i in range(n):
        place[line[i]] = i
    widest, pair = np.zeros(n), 0
    for row in range(n):
        widest[place[row]] = 0.0
        for i in range(place[row] + 1, n):
            widest[i] = max(widest[i - 1], gaps[i - 1])
        for i in range(place[row] - 1, -1, -1):
            widest[i] = max(widest[i + 1], gaps[i])
        for other in range(row + 1, n):
            total[pair] += widest[place[other]]
            pair += 1


def _bounded(squared: Array) -> Array:
    """Squash squared distances into (0, 1], so that outliers weigh no more than other far rows."""
    apart = squared[squared > 0]
    typical = 2 * np.median(apart[:: 1 + len(apart) // 2**17]) if len(apart) else 1.0
    return squared / (squared + typical) + 1e-12  # only equal rows may be at distance 0
