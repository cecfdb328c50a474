"""The one rule that puts training rows and new rows into clusters.

Each split of the hierarchy has a discriminant. Their probabilities multiply down, so every cut adds
up to the coarser ones.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.utils import gen_batches

from .._columns.cells import Cells
from .._jit import Array
from .._posterior.posterior import Posterior
from .._sizes import CELLS_A_CALL
from .._tree.arrays import Layout, parents_of_linkage
from .discriminant import Discriminant, components_of
from .landmarks import N_LANDMARKS, N_REMOTE, features_of

NEGLIGIBLE = 1e-12  # a probability that is not worth a discriminant, and is split evenly


class Assignment:
    """The discriminants of a linkage's splits, each fitted on first use.

    Parameters
    ----------
    rows : ndarray
        The training row at each leaf of the linkage.
    n_groups : int
        How many clusters have evidence. Each gets a Gaussian of its own.
    given : sequence of ndarray
        For the top splits, the `examples` that made the linkage. They repeat its labels.
    """

    def __init__(
        self,
        posterior: Posterior,
        linkage: Array,
        rows: Array,
        n_groups: int,
        given: Sequence[Array] = (),
    ) -> None:
        self.cells, self.features, self.rows = posterior.cells, features_of(posterior), rows
        self.layout = Layout.of(parent := parents_of_linkage(linkage))
        self.junctions, self.root = self.layout.junctions(parent), len(parent) - 1
        self.children, self.n_groups = linkage[::-1, :2].astype(np.intp), n_groups
        self._examples, self._discriminants = dict(enumerate(given)), dict[int, Discriminant]()
        self._first_leaves: dict[int, int] = {}
        # A light row is among the examples by luck, and stands for others.
        self.weights = np.full(len(self.cells), posterior.leaf_weight.sum() / N_LANDMARKS)
        np.maximum.at(self.weights, posterior.row_of_leaf, posterior.leaf_weight)
        # Or rounding would decide between equal clusters, and differently in each method.
        self.weights *= np.linspace(1 + 1e-8, 1, len(self.cells))

    def _first_leaf(self, node: int) -> int:
        if node not in self._first_leaves:
            self._first_leaves[node] = self.layout.order[self._places(node)].min()
        return self._first_leaves[node]

    def _places(self, node: int) -> Array:
        return self.layout.start[node] + np.arange(self.layout.size[node])

    def examples(self, split: int) -> Array:
        """Return the rows that a split's discriminant is fitted to, above their components."""
        if split not in self._examples:
            sides = [self._places(child) for child in self.children[split]]
            step = 1 + (sum(map(len, sides)) - 1) // (N_LANDMARKS + N_REMOTE)
            places = np.sort(np.concatenate([side[::step] for side in sides]))
            junctions = np.maximum.reduceat(self.junctions[: places[-1]], places[:-1])
            n_groups = 1 + int(np.sum(self.root - junctions < self.n_groups - 1))
            rows = self.rows[self.layout.order[places]]
            points = self.features.points(self.cells[rows])
            components = components_of(points, junctions, n_groups, self.weights[rows])
            self._examples[split] = np.array([rows, components], np.int32)
        return self._examples[split]

    def _discriminant(self, split: int) -> Discriminant:
        if split not in self._discriminants:
            rows, components = self.examples(split)
            first = self.rows[self.layout.order[self._places(self.children[split, 0])]]
            is_first = np.isin(rows, first)
            if is_first[components > 0].mean() < is_first[components < 0].mean():
                components = -components
            points = self.features.points(self.cells[rows])
            self._discriminants[split] = Discriminant.of(points, components, self.weights[rows])
        return self._discriminants[split]

    def probabilities(self, cells: Cells, n_clusters: int) -> Array:
        """Return each row's probability of each cluster, numbered as by `cut_linkage`."""
        batches = gen_batches(len(cells), 1 + CELLS_A_CALL * 4 // max(len(self.features), 1))
        parts = [self._descend(self.features.points(cells[rows]), n_clusters) for rows in batches]
        nodes = sorted(parts[0], key=self._first_leaf)
        return np.vstack([np.column_stack([part[node] for node in nodes]) for part in parts])

    def _descend(self, points: Array, n_clusters: int) -> dict[int, Array]:
        reached = {self.root: np.ones(len(points))}
        for split, (first, second) in enumerate(self.children[: n_clusters - 1]):
            above, log_odds = reached.pop(self.root - split), np.zeros(len(points))
            if len(rows := np.flatnonzero(above > NEGLIGIBLE)):
                log_odds[rows] = self._discriminant(split).log_odds(points[rows])
            reached[first], reached[second] = above * expit(log_odds), above * expit(-log_odds)
        return reached


def nested_labels(
    probabilities: Array, label_of: Mapping[int, Array], anchor: int
) -> dict[int, Array]:
    """Return each row's label at each count, from its probabilities of the clusters of the finest.

    The most probable cluster wins at the count `anchor`, and at each finer count the most probable
    within the last winner. Coarser labels follow. `label_of` gives each count's label of each of
    the finest clusters.
    """
    for count in sorted(k for k in label_of if k >= anchor):
        labels = label_of[count]
        members = csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
        winner = (probabilities @ members).argmax(axis=1)
        probabilities = probabilities * (labels == winner[:, None])
    return {count: labels[winner] for count, labels in label_of.items()}
