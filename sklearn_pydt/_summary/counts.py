"""From the evidence for splits, listed from the root down, to a count and to clusters' support."""

import numpy as np
from scipy.special import ndtr

from .._jit import Array
from .._tree.arrays import parents_of_linkage, subtree_tops


def count_scores(evidence: Array) -> dict[int, float]:
    """Return, for each count whose splits were all tested, the sum of their evidence."""
    totals = np.r_[0.0, evidence].cumsum()
    return dict(enumerate(totals[~np.isnan(totals)].tolist(), start=1))


def best_count(evidence: Array) -> int:
    """Return the count with the highest score. Splits with positive evidence all come first."""
    return 1 + int(np.count_nonzero(evidence > 0))


def cluster_support(linkage: Array, labels: Array, evidence: Array) -> Array:
    """Return the normal probability of the evidence for the split that made each cluster."""
    n_clusters = labels.max() + 1
    if n_clusters == 1:
        return np.ones(1)
    parent = parents_of_linkage(linkage)
    tops = subtree_tops(parent, np.arange(len(parent)) > len(parent) - n_clusters)
    split = len(parent) - 1 - parent[tops[np.unique(labels, return_index=True)[1]]]
    return ndtr(np.append(evidence, np.nan)[np.minimum(split, len(evidence))])
