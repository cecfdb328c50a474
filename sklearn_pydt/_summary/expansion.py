"""From a hierarchy of landmarks to one of all the rows."""

import numpy as np

from .._jit import Array
from .._tree.arrays import Layout, join_neighbours, parents_of_linkage
from .._tree.tree import Tree
from .distances import Line
from .splitting import Merges


def expanded(merges: Merges, host: Array, line: Line, leaves: Array) -> tuple[Tree, Array]:
    """Replace each landmark by the leaves that it hosts, which merge first, in the line's order.

    Also returns the merges that are left, as a landmark may host none.
    """
    parent = parents_of_linkage(merges.pairs)
    layout = Layout.of(parent)
    order = np.lexsort((line.place[leaves], layout.start[host]))
    sizes = line.clade_sizes(leaves[order]).clip(1)  # rows that share a leaf still differ
    heights = sizes / (len(line.place) + 1) * merges.heights[0]
    junctions = np.append(layout.junctions(parent) - len(layout.order), 0)
    steps = np.maximum.reduceat(junctions, np.unique(layout.start[host]))[:-1]
    is_border = np.diff(host[order]) != 0
    heights[is_border] = merges.heights[steps]

    position = np.arange(1, len(order))
    tie_break = position & -position  # closes equal junctions in a balanced way
    tie_break[is_border] = steps
    sequence = np.lexsort((tie_break, heights))
    parent = parents_of_linkage(join_neighbours(order, sequence))
    height = np.r_[np.zeros(len(order)), heights[sequence]]
    return Tree(parent, np.arange(len(parent)) < len(order), height=height), steps
