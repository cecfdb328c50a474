"""The public, immutable tree."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from .._jit import Array
from .._prior import TreeStatistics, check_parameters, log_tree_prior
from .arrays import Layout, count_children, cut_linkage, join_neighbours, leaf_labels, totals_below
from .newick import write_newick


class Tree:
    """An immutable rooted tree, with any number of children a node and a time on each node.

    Leaves are the nodes ``0 .. n_leaves - 1``, in the order of the table's rows. Every node has a
    lower number than its parent, so the root is the last.

    Parameters
    ----------
    parent : array-like of shape (n_nodes,)
        Each node's parent, and -1 for the root. An internal node has at least two children.
    time : array-like of shape (n_nodes,), optional
        When each node's children part, in [0, 1]. Leaves are at 1, and no node is earlier than
        its parent.
    log_remaining : array-like of shape (n_nodes,), optional
        ``log(1 - time)``, to be given instead of `time`.
    support : array-like of shape (n_nodes,), optional
        Confidence in each node, in [0, 1], or NaN where it is unknown. All ones by default.
    height : array-like of shape (n_nodes,), optional
        What orders the merges of `to_linkage` and `cut`: 0 at a leaf, and never more than the
        parent's. ``1 - time`` by default.

    Attributes
    ----------
    parent, time, support, height : ndarray of shape (n_nodes,)
        As above, read-only.
    log_remaining : ndarray of shape (n_nodes,)
        ``log(1 - time)``. Times crowd against 1, and this keeps the digits that `time` loses.
    size : ndarray of shape (n_nodes,)
        The number of leaves below each node.
    n_children : ndarray of shape (n_nodes,)
        The number of children of each node.
    n_leaves : int
        The number of leaves.

    Examples
    --------
    >>> from sklearn_pydt import Tree
    >>> tree = Tree([4, 4, 4, 5, 5, -1], [1, 1, 1, 1, 0.75, 0.25])
    >>> tree.cut(n_clusters=2)
    array([0, 0, 0, 1])
    >>> tree.to_newick(["a", "b", "c", "d e"])
    "('d e':0.75,(a:0.25,b:0.25,c:0.25)1:0.5)1:0.25;"
    """

    __module__ = "sklearn_pydt"  # so that saved trees do not name this file
    __slots__ = ("_height", "_log_remaining", "_parent", "_support")
    _parent: Array
    _log_remaining: Array
    _support: Array | None  # None stands for the default, which a large tree need not store
    _height: Array | None

    def __init__(
        self,
        parent: ArrayLike,
        time: ArrayLike | None = None,
        *,
        log_remaining: ArrayLike | None = None,
        support: ArrayLike | None = None,
        height: ArrayLike | None = None,
    ) -> None:
        if (time is None) == (log_remaining is None):
            raise ValueError("Give exactly one of time and log_remaining.")
        if log_remaining is None:
            with np.errstate(divide="ignore", invalid="ignore"):
                log_remaining = np.log1p(-np.asarray(time, dtype=float))
        parent = np.array(parent)
        is_leaf = _check_shape(parent)
        given = {"log_remaining": log_remaining, "support": support, "height": height}
        arrays = {
            name: None if x is None else np.array(x, dtype=float) for name, x in given.items()
        }
        _check_values(parent, is_leaf, **arrays)
        self.__setstate__({"parent": parent.astype(np.int32), **arrays})

    def __getstate__(self) -> dict[str, Array | None]:
        return {name[1:]: getattr(self, name) for name in self.__slots__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, array in state.items():
            if array is not None:
                array = np.asarray(array)
                array.flags.writeable = False
            setattr(self, f"_{name}", array)

    def __repr__(self) -> str:
        return f"Tree(n_leaves={self.n_leaves}, n_nodes={len(self.parent)})"

    @property
    def parent(self) -> Array:
        """Each node's parent, and -1 for the root."""
        return self._parent

    @property
    def log_remaining(self) -> Array:
        """``log(1 - time)`` of each node."""
        return self._log_remaining

    @property
    def time(self) -> Array:
        """When each node's children part; 1 at a leaf."""
        return _frozen(0.0 - np.expm1(self.log_remaining))

    @property
    def support(self) -> Array:
        """Confidence in each node, from 0 to 1, or NaN where it is unknown."""
        return _frozen(np.ones(len(self.parent))) if self._support is None else self._support

    @property
    def height(self) -> Array:
        """The level at which each node's children merge in `to_linkage`."""
        return _frozen(np.exp(self.log_remaining)) if self._height is None else self._height

    @property
    def size(self) -> Array:
        """The number of leaves below each node."""
        return _frozen(totals_below(self.parent, self.n_children == 0).astype(np.intp))

    @property
    def n_children(self) -> Array:
        """The number of children of each node."""
        return _frozen(count_children(self.parent))

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return int(self.parent[:-1].min(initial=len(self.parent)))

    def cut(self, n_clusters: int | None = None, *, time: float | None = None) -> Array:
        """Partition the leaves, by a number of clusters or by a time.

        Parameters
        ----------
        n_clusters : int, optional
            Undo the last ``n_clusters - 1`` merges of `to_linkage`. Such cuts are nested.
        time : float, optional
            Group the leaves that still share a path at this time, in [0, 1].

        Returns
        -------
        labels : ndarray of shape (n_leaves,)
            Clusters, numbered in order of first appearance.
        """
        if n_clusters is not None and time is None:
            check_scalar(n_clusters, "n_clusters", Integral, min_val=1, max_val=self.n_leaves)
            return cut_linkage(self.to_linkage(), n_clusters)
        if time is None or n_clusters is not None:
            raise ValueError("Give exactly one of n_clusters and time.")
        if not 0 <= check_scalar(time, "time", Real) <= 1:
            raise ValueError(f"time must be between 0 and 1, got {time}.")
        threshold = math.log1p(-time) if time < 1 else -math.inf
        return leaf_labels(self.parent, self.log_remaining > threshold, self.n_leaves)

    def to_linkage(self) -> Array:
        """Return the tree as a linkage matrix for `scipy.cluster.hierarchy`.

        A node with K children becomes K - 1 merges at its height, in a balanced tree.

        Returns
        -------
        linkage : ndarray of shape (n_leaves - 1, 4)
            The two clusters, the height and the size of each merge.
        """
        layout = Layout.of(self.parent)
        junction = layout.junctions(self.parent)
        by_node = np.argsort(junction, kind="stable")
        rank = np.empty_like(junction)
        rank[by_node] = (
            1 + np.arange(len(rank)) - np.searchsorted(junction[by_node], junction[by_node])
        )
        # Closing a node's odd gaps, then the odd ones of those left, and so on, is
        # balanced.
        height = self.height[junction]
        sequence = np.lexsort((-rank, rank & -rank, junction, height))
        linkage = join_neighbours(layout.order, sequence)
        linkage[:, 2] = height[sequence]
        return linkage

    def to_newick(self, names: Iterable[object] | None = None) -> str:
        """Return the tree in the Newick format.

        Branch lengths are differences of time, and internal nodes are labelled with their support
        where it is known.

        The text does not say that the tree is rooted, and it quotes any name with a space, an
        underscore or punctuation. So DendroPy needs ``rooting="force-rooted"``, or it may collapse
        the root's split. ete3 needs ``quoted_node_names=True``, or it keeps the quotes.

        Parameters
        ----------
        names : iterable of length n_leaves, optional
            The leaves' names, quoted where the format needs it. Their numbers by default.

        Returns
        -------
        newick : str
            One line, ending in a semicolon.
        """
        names = list(range(self.n_leaves) if names is None else names)
        if len(names) != self.n_leaves:
            raise ValueError(f"names has {len(names)} entries, for {self.n_leaves} leaves.")
        left = np.exp(self.log_remaining)
        return write_newick(
            self.parent, np.append(left, 1)[self.parent] - left, self.support, names
        )

    def log_prior(self, theta: float = 0.0, alpha: float = 0.0, c: float = 1.0) -> float:
        """Return the log density of the tree under the Pitman-Yor diffusion tree prior.

        This is a density in the internal nodes' `log_remaining`. Subtract their sum to get the
        density in `time`.

        Parameters
        ----------
        theta, alpha, c : float
            The prior's parameters. The defaults give the Dirichlet diffusion tree.

        Returns
        -------
        log_prior : float
            Minus infinity if the family cannot make this tree.
        """
        check_parameters(theta, alpha, c, may_learn=False)
        n, g = self.n_leaves, self.log_remaining
        if n == 1:
            return 0.0
        if g[n:].min() == -math.inf:
            return -math.inf
        span = np.append(g, 0.0)[self.parent[n:]] - g[n:]
        statistics = TreeStatistics.of(self.size[n:], self.n_children[n:], span)
        return log_tree_prior(statistics, float(theta), float(alpha), float(c))

    def colless(self) -> float:
        """Return Colless's imbalance: 0 for a perfectly balanced tree, and 1 for a comb.

        With l and r leaves on a node's two sides, it is ``2 sum |l - r| / ((n - 1) (n - 2))``.

        Returns
        -------
        imbalance : float
            0 if there are fewer than three leaves.

        Raises
        ------
        ValueError
            If a node has more than two children, where the index is not defined.
        """
        n = self.n_leaves
        return 2 * float(self._imbalances().sum()) / max((n - 1) * (n - 2), 1)

    def rogers(self) -> float:
        """Return Rogers's imbalance: the number of nodes with unequal sides, over ``n - 2``.

        Returns
        -------
        imbalance : float
            0 if there are fewer than three leaves.

        Raises
        ------
        ValueError
            If a node has more than two children, where the index is not defined.
        """
        return int(np.count_nonzero(self._imbalances())) / max(self.n_leaves - 2, 1)

    def _imbalances(self) -> Array:
        if (widest := self.n_children.max()) > 2:
            raise ValueError(
                f"Balance is defined on binary trees, but a node has {widest} children."
            )
        sides = self.size[np.argsort(self.parent[:-1])].reshape(-1, 2)
        return np.abs(sides[:, 0] - sides[:, 1])


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _check_shape(parent: Array) -> Array:
    """Refuse a parent array that breaks the numbering; return which nodes are leaves."""
    if parent.ndim != 1 or parent.dtype.kind != "i" or len(parent) == 0 or parent[-1] != -1:
        raise ValueError("parent must be a vector of integers that ends with the root's -1.")
    if not ((np.arange(len(parent) - 1) < parent[:-1]) & (parent[:-1] < len(parent))).all():
        raise ValueError("Every node but the last needs a parent with a higher number.")
    n_children = count_children(parent)
    is_leaf = n_children == 0
    if (n_children == 1).any() or not is_leaf[: is_leaf.sum()].all():
        raise ValueError("Leaves must come first, and every other node needs two children or more.")
    return is_leaf


def _check_values(parent: Array, is_leaf: Array, **arrays: Array | None) -> None:
    rules = {
        "log_remaining": (-np.inf, 0, "time must lie in [0, 1], be 1 at leaves, and never fall"),
        "height": (0, np.inf, "height must be 0 at leaves, and never rise"),
    }
    for name, values in arrays.items():
        if values is None:
            continue
        if values.shape != parent.shape:
            raise ValueError(
                f"Expected one value a node, {len(parent)} in all, got {values.shape}."
            )
        if name in rules:
            at_leaves, most, rule = rules[name]
            if not (
                (values[is_leaf] == at_leaves).all()
                and (values <= np.append(values, most)[parent]).all()
            ):
                raise ValueError(f"{rule} from parent to child.")
        elif ((values < 0) | (values > 1)).any():
            raise ValueError("support must lie in [0, 1], or be NaN.")
