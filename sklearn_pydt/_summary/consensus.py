"""One hierarchy from many trees.

Two rows are as far apart as the smallest clade that holds both is large, on average over the trees.
Ward's method on that squared distance merges by size as well as by nearness, so that stray rows,
which the trees shed first, join a group instead of using up the first cuts.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

from .._arrays import Layout, join_neighbours, parents_of_linkage
from .._columns.repeats import Groups
from .._jit import Array, kernel
from .._tree import Tree
from .copies import with_copies

LONE_AGREEMENT = 0.9  # assumed when there is no second tree to compare with


def consensus(
    trees: Sequence[Tree], equal: Groups, views_of: Callable[[Array], list[Array]], n_landmarks: int
) -> Tree:
    """Return a hierarchy whose heights order its merges; its times are placeholders.

    `views_of(rows)` gives those rows' coordinates under the model's metrics. Only landmarks, spread
    evenly along the last tree, go through Ward's method. Each then takes the stretch of that tree
    around it, so the cost is O(n_landmarks^2 + N log N).
    """
    if len(equal.first) == 1:
        return with_copies(Tree([-1], [1.0]), equal)
    line, gaps = _line_of(trees[-1], equal.first)
    reach = equal.sizes()[line].cumsum()
    n_landmarks = min(n_landmarks, reach[-1])
    places = np.searchsorted(reach, (np.arange(n_landmarks) + 0.5) * reach[-1] / n_landmarks)
    rows = equal.first[line[places]]

    squared = _squared_distances(trees, rows, views_of(rows))
    cells, heights = _ward_line(np.sqrt(squared), places)

    order, heights = _spread_cells(cells, heights, gaps)
    position = np.arange(1, len(order))
    sequence = np.lexsort((position & -position, heights))  # ties close in a balanced way
    parent = parents_of_linkage(join_neighbours(line[order], sequence))
    height = np.r_[np.zeros(len(order)), heights[sequence]]
    return with_copies(Tree(parent, np.arange(len(parent)) < len(order), height=height), equal)


def _squared_distances(trees: Sequence[Tree], rows: Array, views: list[Array]) -> Array:
    """Multiply the mean clade size by the distances that the model's own metrics give.

    The distance under Sigma smooths out the noise of a few trees. The one under Sigma's diagonal
    counts only as far as the two halves of the trees disagree: then there are too few rows to tell
    clusters from correlation, and Sigma may have absorbed the direction that parts them.
    """
    halves = np.zeros((2, len(rows) * (len(rows) - 1) // 2))
    for index, tree in enumerate(trees):
        _add_clade_sizes(*_line_of(tree, rows), halves[2 * index // len(trees)])
    squared = halves.sum(axis=0) / (len(trees) * trees[0].n_leaves)
    halves -= halves.mean(axis=1, keepdims=True)
    (first, shared), (_, second) = halves @ halves.T
    agreement = max(shared, 0) / np.sqrt(first * second) if first * second else LONE_AGREEMENT
    for points, power in zip(views, (1, 2 * (1 - agreement)), strict=True):
        squared *= _bounded(pdist(points, "sqeuclidean")) ** power
    return squared


def _line_of(tree: Tree, rows: Array) -> tuple[Array, Array]:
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


def _ward_line(distances: Array, places: Array) -> tuple[Array, Array]:
    """Return the distinct places in the order of Ward's dendrogram, and the heights between."""
    merges = linkage(distances, "ward")
    parent = parents_of_linkage(merges)
    layout = Layout.of(parent)
    cells = places[layout.order]
    heights = merges[layout.junctions(parent) - len(places), 2]
    differs = np.diff(cells) != 0  # repeats are at distance 0, and so side by side
    return cells[np.r_[True, differs]], heights[differs]


def _spread_cells(cells: Array, heights: Array, gaps: Array) -> tuple[Array, Array]:
    """Replace each landmark by its stretch of the line, which merges below all of Ward's heights.

    Between two landmarks, the stretches part at the widest gap.
    """
    marks = np.sort(cells)
    between = np.arange(marks[0], marks[-1])
    interval = np.searchsorted(marks, between, side="right")
    widest = between[np.lexsort((gaps[between], interval))][marks[1:] - marks[0] - 1]
    stretch = np.searchsorted(widest, np.arange(len(gaps) + 1))
    rank = np.argsort(cells)[stretch]
    order = np.argsort(rank, kind="stable")

    spread = np.append(gaps, 0)[order[:-1]] / (gaps.max() + 1) * heights.min(initial=1.0)
    spread[np.diff(rank[order]) > 0] = heights
    return order, spread
