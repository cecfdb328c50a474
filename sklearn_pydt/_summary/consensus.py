"""One hierarchy from a posterior. The manual's page on the summary has the formulas."""

from typing import NamedTuple

import numpy as np

from .._groups import Groups, equal_rows
from .._jit import Array
from .._posterior.posterior import Posterior
from .._tree.arrays import Layout, join_neighbours, parents_of_linkage
from .._tree.copies import with_copies
from .._tree.tree import Tree
from .compactness import compactness
from .coordinates import coordinates, spaced
from .distances import Line, Units, dissimilarities
from .landmarks import nearest_landmarks, spread_leaves
from .merging import Merges, agglomerate, relocated
from .support import annotate, without_support
from .valleys import evidence

N_LANDMARKS = 1500  # costs its square; a group needs a few of them to be found
# These bound leaves times draws. More draws average out more of the noise in the latent values.
N_MEASURED = 18_000  # in the distances
N_TESTED = 6000  # in the tests of splits
N_TEST_DRAWS = 4


class Consensus(NamedTuple):
    """A hierarchy of the training rows."""

    shape: Tree  # its heights order its merges; its times are placeholders
    evidence: Array  # for its splits from the root down, as far as the last that was tested


def summary_tree(posterior: Posterior, shape: Tree | None = None) -> Tree:
    """Return the consensus, or a given shape, with times and support. Under EM, the best tree."""
    if posterior.greedy:
        return without_support(posterior.trees[0])
    return annotate(shape or consensus(posterior).shape, posterior.trees)


def consensus(posterior: Posterior) -> Consensus:
    """Summarise the draws, in O(landmarks^2 + N log N) for each.

    Only landmarks are agglomerated. Every other leaf then joins one, as the last tree has it.
    """
    equal = equal_rows(np.asarray(posterior.cells))
    distinct = equal.group[posterior.row_of_leaf]  # of each leaf
    first_leaf = np.asarray(posterior.leaf_of_row)[equal.first]  # of each distinct row
    if np.ptp(distinct) == 0:
        return Consensus(with_copies(_comb(len(first_leaf)), equal), np.empty(0))

    n_trees = 1 if posterior.greedy else posterior.n_draws
    lines = [Line.of(posterior.shape_and_times(draw)[0]) for draw in range(n_trees)]
    landmarks = spread_leaves(lines[-1], N_LANDMARKS)
    if np.ptp(distinct[landmarks]) == 0:  # one heap holds them all
        landmarks[0] = np.argmax(distinct != distinct[landmarks[0]])
    draws = spaced(posterior.n_draws, N_MEASURED // len(landmarks))
    dissimilarity = dissimilarities(
        lines, landmarks, (coordinates(posterior, draw, landmarks) for draw in draws)
    )

    # Equal landmarks are one unit from the start, so that no cut parts equal rows.
    same = Groups.of(distinct[landmarks])
    unit = same.group[nearest_landmarks(lines, landmarks, dissimilarity)[first_leaf]]
    unit[distinct[landmarks]] = same.group
    units = Units.of(dissimilarity, same)

    tested = spread_leaves(lines[-1], N_TESTED, posterior.leaf_weight)
    draws = spaced(posterior.n_draws, min(N_TEST_DRAWS, N_TESTED // len(tested)))
    views, own = [coordinates(posterior, draw, tested) for draw in draws], unit[distinct[tested]]
    merges = agglomerate(
        units, lambda a, b: evidence(views, np.flatnonzero(a[own]), np.flatnonzero(b[own]))
    )
    if not (merges.evidence > 0).any():
        found = compactness(views, merges.pairs, own)
        merges.evidence[::-1][: len(found)] = found
    unit = relocated(units, merges.group)[unit]
    shape, steps = _expanded(merges, unit, lines[-1], first_leaf)
    from_root = merges.evidence[np.sort(steps)[::-1]]
    n_tested = np.flatnonzero(~np.isnan(from_root)).max(initial=-1) + 1
    return Consensus(with_copies(shape, equal), from_root[:n_tested].copy())


def _comb(n: int) -> Tree:
    """Return a hierarchy for rows of which nothing is known, as all the leaves hold the same."""
    if n == 1:
        return Tree([-1], [1.0])
    parent = parents_of_linkage(join_neighbours(np.arange(n), np.arange(n - 1)))
    height = np.r_[np.zeros(n), np.arange(1, n) / (n - 1)]
    return Tree(parent, np.arange(len(parent)) < n, height=height)


def _expanded(merges: Merges, unit: Array, line: Line, leaves: Array) -> tuple[Tree, Array]:
    """Replace each unit by its leaves, which merge below all the units, in the line's order.

    Also returns the merges that are left, as a unit may have no leaves.
    """
    parent = parents_of_linkage(merges.pairs)
    layout = Layout.of(parent)
    order = np.lexsort((line.place[leaves], layout.start[unit]))
    heights = line.clade_sizes(leaves[order]) / (len(line.place) + 1) * merges.heights[0]
    junctions = np.append(layout.junctions(parent) - len(layout.order), 0)
    steps = np.maximum.reduceat(junctions, np.unique(layout.start[unit]))[:-1]
    is_border = np.diff(unit[order]) != 0
    heights[is_border] = merges.heights[steps]

    position = np.arange(1, len(order))
    tie_break = position & -position  # closes equal junctions in a balanced way
    tie_break[is_border] = steps
    sequence = np.lexsort((tie_break, heights))
    parent = parents_of_linkage(join_neighbours(order, sequence))
    height = np.r_[np.zeros(len(order)), heights[sequence]]
    return Tree(parent, np.arange(len(parent)) < len(order), height=height), steps
