"""Choose the number of clusters."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import pdist, squareform

from .._jit import Array
from .._tree.arrays import parents_of_linkage, subtree_tops
from .._tree.tree import Tree
from .distances import ViewsOf, distances
from .islands import strays_of

MAX_CLUSTERS = 100
MAX_ROWS = 1500
ROWS_A_CLUSTER = 4  # the fewest, on average
PARSIMONY = 0.003  # silhouette that each further cluster must add
LEAST_SILHOUETTE = 0.25
LEAST_GAIN = 0.2  # nats a row


def count_clusters(linkage: Array, trees: Sequence[Tree], rows: Array, views_of: ViewsOf) -> int:
    """Return the cut with the best silhouette, or 1 if the given rows show no groups at all.

    Any cloud can be cut into compact pieces. So some cut must also be one that the trees agree on,
    by its silhouette under their clade sizes alone, and the chosen cut must beat a single Gaussian.
    """
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MAX_ROWS])
    n_distinct = 1 + int(np.count_nonzero(linkage[:, 2]))
    most = min(MAX_CLUSTERS, len(rows) // ROWS_A_CLUSTER, n_distinct)
    if most < 2 or (views := views_of(rows))[0].size == 0:
        return 1
    kept = ~strays_of(views[1])  # one wild row would swamp its cluster's variance and silhouette
    rows, views = rows[kept], [points[kept] for points in views]
    clade_size, squared = distances(trees, rows, views)

    tops = subtree_tops(
        parents_of_linkage(linkage), np.arange(2 * len(linkage) + 1) > 2 * len(linkage) + 1 - most
    )
    found, labels = np.unique(tops[rows], return_inverse=True)
    members = np.eye(len(found))[labels]
    # Each cluster's size, and its total distance to each row, add up on merging.
    sums = [members.sum(axis=0)]
    sums += [members.T @ squareform(d) for d in (np.sqrt(squared), pdist(views[1]), clade_size)]

    scores = {}
    for k, group in _coarsenings(linkage, found, most):
        if group.max() > 0:
            size, distance, plain, clade = (np.eye(group.max() + 1)[group].T @ x for x in sums)
            own = group[labels]
            # Averaged by cluster, so that one huge group cannot hide that small ones are certain.
            agreement = float(np.mean(np.bincount(own, _silhouettes(clade, size, own)) / size))
            # Trees flatter their own small clades, so a lone one has no say, and several have half.
            judges = (plain, distance) if len(trees) > 1 else (plain,)
            quality = np.mean([_silhouettes(totals, size, own) for totals in judges])
            scores[k] = (float(quality), agreement, own)
    if max((agreement for _, agreement, _ in scores.values()), default=0) < LEAST_SILHOUETTE:
        return 1
    best = max(scores, key=lambda k: scores[k][0] - PARSIMONY * k)
    return best if _gain(views[0], scores[best][2]) >= LEAST_GAIN else 1


def _coarsenings(linkage: Array, nodes: Array, most: int) -> Iterator[tuple[int, Array]]:
    """Yield k = most .. 2, with the cluster at that level of each node of the finest cut."""
    nodes = nodes.copy()
    for k in range(most, 1, -1):
        yield k, np.unique(nodes, return_inverse=True)[1]
        step = len(linkage) - k + 1
        nodes[np.isin(nodes, linkage[step, :2])] = len(linkage) + 1 + step


def _silhouettes(totals: Array, size: Array, own: Array) -> Array:
    """Return each row's silhouette, from each cluster's total distance to each row."""
    row = np.arange(len(own))
    within = totals[own, row] / np.maximum(size[own] - 1, 1)
    means = totals / size[:, None]
    means[own, row] = np.inf
    nearest = means.min(axis=0)
    return (size[own] > 1) * (nearest - within) / (np.maximum(nearest, within) + 1e-300)


def _gain(points: Array, labels: Array) -> float:
    """Return, by row, how far Gaussians of one shape on the clusters beat one Gaussian, after BIC.

    The shape is a sphere, or free if that gains more and there are the rows to fit it.
    """
    (n, n_columns), size = points.shape, np.bincount(labels)
    means = np.eye(len(size))[labels].T @ points / size[:, None]
    overall = (points - points.mean(axis=0)) / np.sqrt(n - 1)
    within = (points - means[labels]) / np.sqrt(n - len(size))
    variances = [np.linalg.svd(x, compute_uv=False) ** 2 + 1e-100 for x in (overall, within)]
    fit = n_columns * np.log(variances[0].sum() / variances[1].sum())
    if n > 10 * n_columns:
        floor = 1e-9 * variances[0].sum()
        fit = max(fit, np.log((variances[0] + floor) / (variances[1] + floor)).sum())
    penalty = 0.5 * n_columns * (np.log(size).sum() - np.log(n))
    return float(0.5 * fit + (size @ np.log(size / n) - penalty) / n)
