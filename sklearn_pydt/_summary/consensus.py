"""One hierarchy from a posterior. The manual's page on the summary has the formulas."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import gen_batches

from .._groups import Groups
from .._jit import Array
from .._posterior.posterior import Posterior
from .._sizes import CELLS_IN_MEMORY
from .._tree.arrays import Layout, cut_linkage, join_neighbours, parents_of_linkage, subtree_tops
from .._tree.copies import with_copies
from .._tree.tree import Tree
from .assignment import Assignment, nested_labels
from .counts import n_groups, recurring
from .distances import LEAST_DISTANCE, Line
from .evidence import UNTESTED
from .features import means
from .splitting import MAX_CLUSTERS, Split, Splitter, pieces_of
from .support import annotate, without_support


class Consensus(NamedTuple):
    """A hierarchy of the training rows."""

    shape: Tree  # its heights order its merges; its times are placeholders
    evidence: Array  # for its top splits, from the root down
    examples: list[Array]  # as in Assignment, for the splits that assigned the rows


class Splits(NamedTuple):
    """What a clustering keeps of its consensus, besides the linkage."""

    evidence: Array
    examples: list[Array]  # models of 0.3 and before have none
    n_numbers: int  # that its clusters have had


def summary_tree(posterior: Posterior, shape: Tree | None = None) -> Tree:
    """Return the consensus, or a given shape, with times and support. Under EM, the best tree."""
    if posterior.greedy:
        return without_support(posterior.trees[0])
    return annotate(shape or consensus(Splitter(posterior)).shape, posterior.trees)


def consensus(landmarks: Splitter) -> Consensus:
    """Split the landmarks as the trees do where that recurs, and then assign every row.

    It costs O(landmarks^3), and O(landmarks^2 + N log N) a draw.
    """
    posterior, distinct = landmarks.posterior, landmarks.distinct
    if np.ptp(landmarks.equal) == 0:
        return Consensus(with_copies(_comb(len(distinct.first)), distinct), np.empty(0), [])

    dissimilarity = landmarks.dissimilarity(np.arange(posterior.n_draws))
    kept = recurring(landmarks.by_trees(dissimilarity), landmarks.replicates, len(landmarks.rows))
    splits = landmarks.by_cells(dissimilarity, kept)
    merges = linkage_of(splits, dissimilarity, landmarks.equal)
    assignment = Assignment(posterior, merges, landmarks.rows, n_groups(splits))
    host = _hosts(landmarks, merges, assignment, len(splits) + 1)
    line = Line.of(posterior.shape_and_times(0 if posterior.greedy else -1)[0])
    shape, steps = _expanded(merges, host, line, np.asarray(posterior.leaf_of_row)[distinct.first])

    # A split is gone if the rule has emptied one of its sides.
    left = np.intersect1d(len(merges) - 1 - steps, np.arange(len(splits))).tolist()
    evidence = np.full(min(MAX_CLUSTERS, len(distinct.first)) - 1, UNTESTED)
    evidence[: len(left)] = [splits[i].evidence for i in left]
    return Consensus(with_copies(shape, distinct), evidence, list(map(assignment.examples, left)))


def linkage_of(splits: list[Split], dissimilarity: Array, equal: Array) -> Array:
    """Return a linkage that ends with the splits, and is Ward's before. Equal rows merge first.

    A height is the root of the proportion of all the scatter that lies within clusters afterwards.
    """
    piece = pieces_of(splits, n := len(equal))
    apart = dissimilarity + 4 * n * dissimilarity.max() * (piece != piece[:, None])
    apart[equal == equal[:, None]] = 0
    merges = linkage(np.sqrt(squareform(apart, checks=False)), "ward")
    gains, n_within = merges[:, 2] ** 2 / 2, n - 1 - len(splits)
    top = subtree_tops(parents_of_linkage(merges), np.arange(2 * n - 1) >= n + n_within)
    for step, split in enumerate(reversed(splits), start=n_within):
        merges[step, :2] = [top[side[0]] for side in split.sides]
        gains[step], top[split.rows()] = split.gain, n + step
    scatter = gains.clip(LEAST_DISTANCE).cumsum()
    return np.c_[merges[:, :2], np.sqrt(scatter / scatter[-1])]


def _hosts(landmarks: Splitter, merges: Array, assignment: Assignment, n_pieces: int) -> Array:
    """Assign each distinct row to a piece, and return its nearest landmark there."""
    own_piece, anchor = cut_linkage(merges, n_pieces), assignment.n_groups
    first, rows = Groups.of(own_piece).first, landmarks.distinct.first
    label_of = {k: cut_linkage(merges, k)[first] for k in range(anchor, n_pieces + 1)}
    piece, host = np.empty((2, len(rows)), np.intp)
    for batch in gen_batches(
        len(rows), CELLS_IN_MEMORY // 4 // (len(landmarks.features) + n_pieces)
    ):
        probabilities = assignment.probabilities(cells := assignment.cells[rows[batch]], n_pieces)
        piece[batch] = nested_labels(probabilities, label_of, anchor)[n_pieces]
        points = landmarks.features.points(cells)
        for number in np.unique(piece[batch]):
            ours, theirs = piece[batch] == number, np.flatnonzero(own_piece == number)
            centre = means(landmarks.points[theirs])
            offsets = (np.nan_to_num(x - centre) for x in (points[ours], landmarks.points[theirs]))
            host[batch][ours] = theirs[pairwise_distances_argmin(*offsets)]
    stays = piece[landmarks.equal] == own_piece  # such a landmark is its own host
    host[landmarks.equal[stays]] = np.flatnonzero(stays)
    same = Groups.of(landmarks.equal)
    return same.first[same.group[host]]


def _expanded(merges: Array, host: Array, line: Line, leaves: Array) -> tuple[Tree, Array]:
    """Replace each landmark by the leaves that it hosts, which merge first, in the line's order.

    Also returns the merges that are left, as a landmark may host none.
    """
    layout = Layout.of(parent := parents_of_linkage(merges))
    order = np.lexsort((line.place[leaves], layout.start[host]))
    sizes = line.clade_sizes(leaves[order]).clip(1)  # rows that share a leaf still differ
    heights = sizes / (len(line.place) + 1) * merges[0, 2]
    junctions = np.append(layout.junctions(parent) - len(layout.order), 0)
    steps = np.maximum.reduceat(junctions, np.unique(layout.start[host]))[:-1]
    is_border = np.diff(host[order]) != 0
    heights[is_border] = merges[steps, 2]

    position = np.arange(1, len(order))
    tie_break = position & -position  # closes equal junctions in a balanced way
    tie_break[is_border] = steps
    return _joined(order, heights, np.lexsort((tie_break, heights))), steps


def _joined(order: Array, heights: Array, sequence: Array) -> Tree:
    parent = parents_of_linkage(join_neighbours(order, sequence))
    height = np.r_[np.zeros(len(order)), heights[sequence]]
    return Tree(parent, np.arange(len(parent)) < len(order), height=height)


def _comb(n: int) -> Tree:
    """Return a hierarchy for rows of which nothing is known, as all the leaves hold the same."""
    if n == 1:
        return Tree([-1], [1.0])
    return _joined(np.arange(n), np.arange(1, n) / (n - 1), np.arange(n - 1))
