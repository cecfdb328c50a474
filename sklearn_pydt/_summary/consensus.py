"""One hierarchy from a posterior. The manual's page on the summary has the formulas."""

from typing import NamedTuple

import numpy as np

from .._groups import Groups, spaced
from .._jit import Array
from .._posterior.posterior import Posterior
from .._tree.arrays import join_neighbours, parents_of_linkage
from .._tree.copies import with_copies
from .._tree.tree import Tree
from .coordinates import coordinates
from .distances import Line, dissimilarities
from .expansion import expanded
from .landmarks import N_LANDMARKS, landmarks_of, nearest_landmarks
from .metrics import squared_distances
from .splitting import Landmarks, hierarchy
from .support import annotate, without_support

N_MEASURED = 18_000  # landmarks times draws; more draws average out more of their noise
FEW_DRAWS = 4  # that each test averages, and summaries that show whether a cluster recurs


class Consensus(NamedTuple):
    """A hierarchy of the training rows."""

    shape: Tree  # its heights order its merges; its times are placeholders
    evidence: Array  # for its splits from the root down, as far as the last that was tested


def summary_tree(posterior: Posterior, shape: Tree | None = None) -> Tree:
    """Return the consensus, or a given shape, with times and support. Under EM, the best tree."""
    if posterior.greedy:
        return without_support(posterior.trees[0])
    return annotate(shape or consensus(posterior).shape, posterior.trees)


def consensus(posterior: Posterior, draws: Array | None = None) -> Consensus:
    """Summarise all the draws, or some, in O(landmarks^3), and O(landmarks^2 + N log N) a draw.

    Only landmarks are split. Every other leaf then joins one, as the trees have it.
    """
    equal = posterior.cells.equal_rows()
    distinct = equal.group[posterior.row_of_leaf]  # of each leaf
    first_leaf = np.asarray(posterior.leaf_of_row)[equal.first]  # of each distinct row
    if np.ptp(distinct) == 0:
        return Consensus(with_copies(_comb(len(first_leaf)), equal), np.empty(0))

    draws = np.arange(posterior.n_draws) if draws is None else draws
    trees = draws[:1] if posterior.greedy else draws
    lines = [Line.of(posterior.shape_and_times(draw)[0]) for draw in trees]
    landmarks = landmarks_of(posterior.leaf_weight, N_LANDMARKS)
    if np.ptp(distinct[landmarks]) == 0:  # one heap holds them all
        landmarks = np.append(landmarks, np.argmax(distinct != distinct[landmarks[0]]))

    measured, tested = (
        draws[spaced(len(draws), most)] for most in (N_MEASURED // len(landmarks), FEW_DRAWS)
    )
    squared = squared_distances(posterior, measured, landmarks)
    dissimilarity = dissimilarities(lines, landmarks, squared)
    views = [coordinates(posterior, draw, landmarks) for draw in tested]
    same = Groups.of(distinct[landmarks])
    merges = hierarchy(Landmarks(dissimilarity, views, same))

    # The first of some equal landmarks stands for them all, so that no cut parts equal rows.
    host = nearest_landmarks(lines, landmarks, dissimilarity)[first_leaf]
    host[distinct[landmarks]] = np.arange(len(landmarks))
    shape, steps = expanded(merges, same.first[same.group[host]], lines[-1], first_leaf)
    from_root = merges.evidence[np.sort(steps)[::-1]]
    n_tested = np.flatnonzero(~np.isnan(from_root)).max(initial=-1) + 1
    return Consensus(with_copies(shape, equal), from_root[:n_tested].copy())


def reruns(posterior: Posterior) -> list[Array]:
    """Return the linkages that separate shares of the draws give. The draws go by restart."""
    shares = np.array_split(np.arange(posterior.n_draws), min(FEW_DRAWS, posterior.n_draws))
    return [consensus(posterior, draws).shape.to_linkage() for draws in shares]


def _comb(n: int) -> Tree:
    """Return a hierarchy for rows of which nothing is known, as all the leaves hold the same."""
    if n == 1:
        return Tree([-1], [1.0])
    parent = parents_of_linkage(join_neighbours(np.arange(n), np.arange(n - 1)))
    height = np.r_[np.zeros(n), np.arange(1, n) / (n - 1)]
    return Tree(parent, np.arange(len(parent)) < n, height=height)
