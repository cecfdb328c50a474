"""From the evidence for splits, and from how they recur, to a count and to clusters' support."""

from collections.abc import Sequence

import numpy as np

from .._jit import Array
from .._sizes import SMALL_GROUP
from .._tree.arrays import parents_of_linkage, subtree_tops
from .splitting import Split, pieces_of

# The mean Jaccard overlap of clusters that recur. With less, another seed gives other clusters, and
# with more the trees' real groups are lost. ``run.py steadiness clustering`` measures both.
RECURRING = 0.8
FAINTEST = -2.6  # the evidence of a slight dip; a cut with less is no better than 2-means


def count_scores(evidence: Array) -> dict[int, float]:
    """Return, for each count whose splits were all tested, the sum of their evidence."""
    totals = np.r_[0.0, evidence].cumsum()
    return dict(enumerate(totals[~np.isnan(totals)].tolist(), start=1))


def best_count(evidence: Array) -> int:
    """Return the count with the highest score."""
    scores = count_scores(evidence)
    return max(scores, key=scores.__getitem__)


def n_groups(splits: Sequence[Split]) -> int:
    """Return the `best_count` of some splits."""
    return best_count(np.array([split.evidence for split in splits]))


def recurrence(labels: Array, replicates: Sequence[Sequence[Array]], n_clusters: int) -> Array:
    """Return each cluster's best Jaccard overlap with a replicate's sets of rows, on average."""
    sizes = np.bincount(labels, minlength=n_clusters)

    def overlaps(rows: Array) -> Array:
        shared = np.bincount(labels[rows], minlength=n_clusters)
        return shared / (sizes + len(rows) - shared)

    best = [np.max([0 * sizes, *map(overlaps, sets)], axis=0) for sets in replicates]
    return np.mean(best, axis=0) if best else np.ones(n_clusters)


def recurrence_at_count(labels: Array, replicates: Sequence[Sequence[Split]], count: int) -> Array:
    """Return the `recurrence` of some clusters in the replicates' cuts into as many."""
    cuts = [pieces_of(splits[: count - 1], len(labels)) for splits in replicates]
    return recurrence(labels, [[np.flatnonzero(x == k) for k in set(x)] for x in cuts], count)


def recurring(splits: list[Split], replicates: Sequence[Sequence[Split]], n: int) -> list[Split]:
    """Return the splits of n landmarks that other chains repeat.

    Groups can be bundled in many ways, so the splits with evidence are judged together, by the
    finest of their cuts that recurs. Any other split must recur by itself, and show a dip unless it
    has too few rows to.
    """
    sides = [[side for split in theirs for side in split.sides] for theirs in replicates]

    def recurs(n_splits: int, rows: Array | slice) -> bool:
        labels = pieces_of(splits[:n_splits], n)
        return bool(recurrence(labels, sides, n_splits + 1)[labels[rows]].mean() >= RECURRING)

    def may_dip(split: Split) -> bool:
        return split.evidence > FAINTEST or len(split.rows()) < SMALL_GROUP

    counts = range(n_groups(splits) - 1, 0, -1)
    n_kept = next((k for k in counts if recurs(k, slice(None))), 0)
    return [
        split
        for i, split in enumerate(splits)
        if i < n_kept or (may_dip(split) and recurs(i + 1, split.rows()))
    ]


def evidence_of_clusters(linkage: Array, labels: Array, evidence: Array) -> Array:
    """Return the evidence for the split that made each cluster of a cut, or NaN if too deep."""
    parent = parents_of_linkage(linkage)
    tops = subtree_tops(parent, np.arange(len(parent)) >= len(parent) - labels.max())
    split = len(parent) - 1 - parent[tops[np.unique(labels, return_index=True)[1]]]
    return np.append(evidence, np.nan)[np.minimum(split, len(evidence))]
