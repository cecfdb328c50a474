"""One hierarchy from many trees.

Ward's method, on the distances that the trees give, merges by size as well as by nearness. So
stray rows, which the trees shed first, join a group instead of using up the first cuts.
"""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import linkage

from .._columns.repeats import Groups, equal_rows
from .._jit import Array
from .._posterior.posterior import Posterior
from .._tree.arrays import Layout, join_neighbours, parents_of_linkage
from .._tree.copies import with_copies
from .._tree.tree import Tree
from .distances import ViewsOf, distances, line_of
from .islands import crossing_costs, islands_of
from .support import annotate
from .walks import walked


def views_of_posterior(posterior: Posterior) -> ViewsOf:
    """Return rows' coordinates under the last draw's Sigma, and under its diagonal."""
    covariance, first = posterior.covariance(-1), equal_rows(posterior.cells)
    values = posterior.latent(-1, first.first[first.group])
    return lambda rows: [covariance.whiten(values[rows]), values[rows] / covariance.deviations()]


def summary_tree(posterior: Posterior) -> Tree:
    """Return one hierarchy, with times and support."""
    views, equal = views_of_posterior(posterior), equal_rows(posterior.cells)
    return annotate(consensus(posterior.trees, equal, views, views, 800), posterior.trees)


def consensus(
    trees: Sequence[Tree],
    equal: Groups,
    views_of: ViewsOf,
    unrounded_views_of: ViewsOf,
    n_landmarks: int,
) -> Tree:
    """Return a hierarchy whose heights order its merges; its times are placeholders.

    Only landmarks, spread evenly along the last tree, go through Ward's method. Each then takes the
    stretch of that tree around it, so the cost is O(n_landmarks^2 + N log N).
    """
    if len(equal.first) == 1:
        return with_copies(Tree([-1], [1.0]), equal)
    line, gaps = line_of(trees[-1], equal.first)
    reach = equal.sizes()[line].cumsum()
    n_landmarks = min(n_landmarks, reach[-1])
    places = np.searchsorted(reach, (np.arange(n_landmarks) + 0.5) * reach[-1] / n_landmarks)
    rows = equal.first[line[places]]

    _, squared = distances(trees, rows, views_of(rows))
    if places[0] < places[-1]:  # else one heap holds every landmark, and all distances are 0
        same = Groups.of(places)
        islands = islands_of(unrounded_views_of(rows[same.first])[0])[same.group]
        squared = walked(squared, same) * crossing_costs(islands)
    cells, heights = _ward_line(np.sqrt(squared), places)

    order, heights = _spread_cells(cells, heights, gaps)
    position = np.arange(1, len(order))
    sequence = np.lexsort((position & -position, heights))  # ties close in a balanced way
    parent = parents_of_linkage(join_neighbours(line[order], sequence))
    height = np.r_[np.zeros(len(order)), heights[sequence]]
    return with_copies(Tree(parent, np.arange(len(parent)) < len(order), height=height), equal)


def _ward_line(condensed: Array, places: Array) -> tuple[Array, Array]:
    """Return the distinct places in the order of Ward's dendrogram, and the heights between."""
    merges = linkage(condensed, "ward")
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
