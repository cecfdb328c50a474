"""From the trees' votes on new rows to probabilities and nested labels."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from .._jit import Array
from .._posterior.posterior import Posterior
from .._tree.arrays import cut_linkage


def voter_weights(linkage: Array, n_voters: int, posterior: Posterior) -> Array:
    """Weigh the leaves so that one stands for each cluster of a fine cut."""
    cluster = cut_linkage(linkage, n_voters)[posterior.row_of_leaf]
    held, first = np.unique(cluster, return_index=True)
    return np.bincount(first, np.bincount(cluster, posterior.leaf_weight)[held], len(cluster))


def calibrated(votes: Array, sizes: Array) -> Array:
    """Return probabilities in proportion to ``size * (vote / size)^2``.

    A vote compares a new row with training rows, which scatter as much as it does. That doubles
    the variance of each cluster, and so halves the log of its likelihood ratio.
    """
    weights = votes**2 / np.where(sizes > 0, sizes / sizes.max(), np.inf)
    return weights / weights.sum(axis=1, keepdims=True)


def nested_labels(
    votes: Array, label_of: Mapping[int, Array], anchor: int, sizes: Array | None
) -> dict[int, Array]:
    """Return each row's label at each level, from its votes for the clusters of the finest.

    The likeliest cluster wins at the level `anchor`, and at each finer level the likeliest within
    the last winner. Coarser labels follow. `label_of` gives each level's label of each of the
    finest clusters, and `sizes` their sizes, or None to take the votes as probabilities.
    """
    for level in sorted(k for k in label_of if k >= anchor):
        labels = label_of[level]
        members = csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
        totals = votes @ members
        winner = (totals if sizes is None else calibrated(totals, sizes @ members)).argmax(axis=1)
        votes = votes * (labels == winner[:, None])
    return {level: labels[winner] for level, labels in label_of.items()}
