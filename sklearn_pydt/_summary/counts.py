"""From the evidence for splits, listed from the root down, to a count and to clusters' support."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from .._jit import Array
from .._tree.arrays import cut_linkage, parents_of_linkage, subtree_tops


def count_scores(evidence: Array) -> dict[int, float]:
    """Return, for each count whose splits were all tested, the sum of their evidence."""
    totals = np.r_[0.0, evidence].cumsum()
    return dict(enumerate(totals[~np.isnan(totals)].tolist(), start=1))


def best_count(evidence: Array) -> int:
    """Return the count with the highest score."""
    scores = count_scores(evidence)
    return max(scores, key=scores.__getitem__)


def cluster_support(
    linkage: Array, labels: Array, evidence: Array, reruns: Sequence[Array], weights: Array
) -> Array:
    """Return how surely each cluster was split from another group, times how far it recurs.

    The first is the normal probability of the evidence. The second is the mean of its best Jaccard
    overlap with a cluster of each of the other linkages, cut into as many.
    """
    n_clusters = labels.max() + 1
    parent = parents_of_linkage(linkage)
    tops = subtree_tops(parent, np.arange(len(parent)) > len(parent) - n_clusters)
    split = len(parent) - 1 - parent[tops[np.unique(labels, return_index=True)[1]]]
    is_real = ndtr(np.append(evidence, np.nan)[np.minimum(split, len(evidence))])
    overlaps = [best_overlaps(labels, cut_linkage(rerun, n_clusters), weights) for rerun in reruns]
    return is_real * np.mean(overlaps, axis=0)


def best_overlaps(labels: Array, others: Array, weights: Array) -> Array:
    """Return each cluster's largest Jaccard overlap, by weight, with one of the others."""
    pairs, pair = np.unique(labels * (others.max() + 1) + others, return_inverse=True)
    (own, other), shared = np.divmod(pairs, others.max() + 1), np.bincount(pair, weights)
    either = np.bincount(labels, weights)[own] + np.bincount(others, weights)[other] - shared
    best = np.zeros(labels.max() + 1)
    np.maximum.at(best, own, shared / np.where(shared > 0, either, 1))
    return best
