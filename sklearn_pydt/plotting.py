"""Pictures of trees and chains. This module needs matplotlib, from the ``plot`` extra."""

from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral
from typing import Any, Literal, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_scalar
from sklearn.utils.validation import check_is_fitted

from ._estimators.base import BasePYDT
from ._jit import Array
from ._tree.arrays import Layout, totals_below
from ._tree.tree import Tree

__all__ = ["plot_dendrogram", "plot_trace", "plot_tree"]

_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_AXIS_TITLES = {"height": "height", "time": "time", "log_remaining": "log(1 - time)"}
_TRIANGLE_BASE = 0.8  # in lines of the dendrogram
_SHORTEST_EDGE = 1e-100  # keeps the weights finite where an edge has no length


def plot_dendrogram(
    tree: Tree,
    *,
    names: Iterable[object] | None = None,
    labels: ArrayLike | None = None,
    show_support: bool = True,
    max_leaves: int | None = 40,
    scale: Literal["height", "time", "log_remaining"] = "height",
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree with its root on the left and its leaves on the right.

    A node is one vertical bar, however many children it has. In a large tree, small clades fold
    into triangles marked with their numbers of rows. A triangle with no stem gathers the smaller
    children of a multi-way node.

    Parameters
    ----------
    tree : Tree
        Such as an estimator's `tree_`.
    names : iterable of length n_leaves, optional
        The leaves' names, shown as literal text. Leaves are unnamed by default.
    labels : array-like of shape (n_leaves,), optional
        Each leaf's cluster or class. In sorted order, they take matplotlib's cycle of colours. A
        clade with one label has its colour, and a triangle is striped by its labels' shares.
        Labels that are text get a legend, unless there are more of them than colours.
    show_support : bool, default=True
        Whether to write each node's support, in percent. Where two numbers would collide, the
        larger clade's is kept. Nothing is written if every node has a support of 1.
    max_leaves : int or None, default=40
        The most leaves and triangles to draw. None folds nothing.
    scale : {"height", "time", "log_remaining"}, default="height"
        The attribute of the tree that places the nodes. "height" is what ``cut(n_clusters)``
        follows. "log_remaining" spreads out the times that crowd against 1, and draws time 1
        itself just beyond the last of them.
    ax : matplotlib.axes.Axes, optional
        Where to draw. A new figure by default.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn_pydt import priors
    >>> from sklearn_pydt.plotting import plot_dendrogram
    >>> tree = priors.pydt(500, theta=1.0, random_state=0)
    >>> ax = plot_dendrogram(tree, labels=tree.cut(time=0.5), scale="time")
    """
    _check_tree(tree)
    captions = _read_names(names, tree.n_leaves)
    palette = _Palette.of(labels, tree)
    if max_leaves is not None:
        check_scalar(max_leaves, "max_leaves", Integral, min_val=1)
    x, origin = _positions(tree, scale)
    tips = _Tips.of(tree, max_leaves or tree.n_leaves)
    ax = _axes(ax)

    nodes, y = _draw_branches(ax, tree, tips, x, origin, palette.of_nodes)
    _draw_triangles(ax, tips, x, palette)
    line_height = 72 * ax.bbox.height / ax.figure.dpi / len(tips.top)  # in points
    font_size = min(plt.rcParams["font.size"], line_height)
    _name_tips(ax, tips, captions, font_size)
    width = x[0] - origin or (1.0 if scale == "time" else -1.0)
    ax.set_xlim(x[0] - 1.02 * width, x[0] + 0.005 * width)
    ax.set_ylim(len(tips.top) - 0.3, -0.9)
    ax.set_xlabel(_AXIS_TITLES[scale])
    ax.spines[["left", "right", "top"]].set_visible(False)
    if show_support and tree.support.min() < 1:
        _write_support(ax, tree, nodes, np.c_[x, y], 0.8 * font_size)
    palette.explain(ax, "upper left")
    return ax


def plot_tree(
    tree: Tree, X: ArrayLike, *, labels: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a tree over its rows in the plane.

    Each internal node lies at its mean location given the rows and the tree's times, under
    Brownian motion with no noise and no warp. Edges widen with the rows below them, and a hollow
    square marks the root.

    Parameters
    ----------
    tree : Tree
        Such as an estimator's `tree_`.
    X : array-like of shape (n_leaves, 2)
        Where the leaves are: two columns of the table, or any projection of it. No cell may be
        missing.
    labels : array-like of shape (n_leaves,), optional
        Each leaf's cluster or class, coloured as in `plot_dendrogram`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. A new figure by default.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn_pydt import make_pydt
    >>> from sklearn_pydt.plotting import plot_tree
    >>> X, tree = make_pydt(100, 2, random_state=0)
    >>> ax = plot_tree(tree, X)
    """
    _check_tree(tree)
    points = check_array(X, dtype=np.float64, input_name="X")
    if points.shape != (tree.n_leaves, 2):
        raise ValueError(
            f"X must have a row for each of the {tree.n_leaves} leaves and 2 columns, "
            f"got the shape {points.shape}."
        )
    palette = _Palette.of(labels, tree)
    ax = _axes(ax)

    location = _mean_locations(tree, points)
    edges = np.stack([location[tree.parent[:-1]], location[:-1]], axis=1)
    widths = 0.5 + 2.5 * np.sqrt((tree.size[:-1] - 1) / tree.n_leaves)
    colours = palette.of_nodes
    opacity = 0.35 if labels is None else 0.6
    ax.add_collection(
        LineCollection(list(edges), colors=colours[:-1], linewidths=widths, alpha=opacity, zorder=1)
    )
    area = np.clip(2000 / len(points), 2, 16)
    dots = "C0" if labels is None else colours[: len(points)]
    ax.scatter(points[:, 0], points[:, 1], s=area, color=dots, linewidths=0, zorder=2)
    ax.plot(*location[-1], "s", color=plt.rcParams["text.color"], markerfacecolor="none")
    if (columns := getattr(X, "columns", None)) is not None:
        ax.set_xlabel(str(columns[0]), **_LITERAL)
        ax.set_ylabel(str(columns[1]), **_LITERAL)
    palette.explain(ax, "best")
    return ax


def plot_trace(model: BasePYDT, quantity: str = "log_joint", *, ax: Axes | None = None) -> Axes:
    """Draw a quantity against the sweeps, with one line for each chain.

    Chains that have settled wander around the same level. If they still climb, raise `max_iter`.

    Parameters
    ----------
    model : PYDTDensity or PYDTClustering
        A fitted estimator.
    quantity : {"log_joint", "theta", "alpha", "c", "noise"}, default="log_joint"
        A key of the estimator's `trace_`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. A new figure by default.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on. The lines are labelled, so ``ax.legend()`` names the chains.

    Examples
    --------
    >>> from sklearn_pydt import PYDTDensity, make_pydt
    >>> from sklearn_pydt.plotting import plot_trace
    >>> X, _ = make_pydt(50, 2, c=3.0, random_state=0)
    >>> ax = plot_trace(PYDTDensity(random_state=0).fit(X), "c")
    """
    if not isinstance(model, BasePYDT):
        raise TypeError(
            f"model must be a PYDTDensity or a PYDTClustering, got {type(model).__name__}."
        )
    check_is_fitted(model)
    _check_choice("quantity", quantity, model.trace_)
    ax = _axes(ax)

    for chain, values in enumerate(model.trace_[quantity]):
        sweeps = np.flatnonzero(~np.isnan(values))
        marker = "o" if len(sweeps) == 1 else None
        ax.plot(sweeps + 1, values[sweeps], marker=marker, linewidth=1, label=f"chain {chain}")
    ax.set_xlabel("sweep")
    ax.set_ylabel(quantity.replace("_", " "))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return ax


class _Palette(NamedTuple):
    """The colours that labels give to a tree."""

    classes: Array  # the distinct labels
    codes: Array  # each leaf's place among them
    of_classes: Array
    of_nodes: Array  # neutral where a clade holds several labels

    @classmethod
    def of(cls, labels: ArrayLike | None, tree: Tree) -> "_Palette":
        n = tree.n_leaves
        values = np.zeros(n) if labels is None else np.asarray(labels)
        if values.shape != (n,):
            raise ValueError(f"labels has the shape {values.shape}, for {n} leaves.")
        try:
            classes, codes = np.unique(values, return_inverse=True)
        except TypeError:  # such as text with missing values, which cannot be sorted
            classes, codes = np.unique(values.astype(str), return_inverse=True)
        neutral = to_rgba_array(plt.rcParams["text.color"], alpha=0.7)
        cycle = to_rgba_array([f"C{k}" for k in range(len(classes))])
        of_classes = neutral if labels is None else cycle

        layout = Layout.of(tree.parent)
        line = codes[layout.order]
        changes = np.zeros(len(tree.parent))
        changes[layout.junctions(tree.parent)[np.diff(line) != 0]] = 1
        is_mixed = totals_below(tree.parent, changes) > 0
        of_nodes = np.where(is_mixed[:, None], neutral, of_classes[line[layout.start]])
        return cls(classes, codes, of_classes, of_nodes)

    def explain(self, ax: Axes, corner: Any) -> None:
        """Add a legend, if the labels are text and their colours tell them apart."""
        is_text = all(isinstance(label, str) for label in self.classes)
        if not is_text or len(np.unique(self.of_classes, axis=0)) < len(self.classes):
            return
        # Labels are set afterwards, as matplotlib may drop those that start with an underscore.
        handles = [Patch(color=colour, label=" ") for colour in self.of_classes]
        legend = ax.legend(handles=handles, loc=corner, fontsize="small")
        for text, label in zip(legend.get_texts(), self.classes, strict=True):
            text.set(text=label, **_LITERAL)


class _Tips(NamedTuple):
    """The lines of a dendrogram, from the top: each is a leaf, a clade or a run of siblings."""

    rows: list[Array]  # the leaves of each
    top: Array  # their common ancestor
    forks: Array  # the nodes above the tips, ascending

    @classmethod
    def of(cls, tree: Tree, most: int) -> "_Tips":
        """Break the line of leaves at ``most - 1`` gaps, so as to open the largest clades first."""
        layout = Layout.of(tree.parent)
        junction = layout.junctions(tree.parent)
        # A node's first gap counts as the node, and a later gap as the child before it. Children
        # lie largest first, so no gap comes before those that set its node apart.
        stop = layout.start + layout.size
        followed = np.flatnonzero(stop[:-1] < stop[tree.parent[:-1]])
        parent = tree.parent[followed]
        is_first = layout.start[followed] == layout.start[parent]
        worth = np.empty_like(junction)
        worth[stop[followed] - 1] = layout.size[np.where(is_first, parent, followed)]
        gaps = np.sort(np.lexsort((-junction, -worth))[: most - 1])

        # Ancestors have higher numbers, so a tip's top is the highest node that it holds.
        held = np.maximum(layout.order, np.append(junction, 0))
        held[gaps] = layout.order[gaps]
        top = np.maximum.reduceat(held, np.append(0, gaps + 1))
        return cls(np.split(layout.order, gaps + 1), top, np.unique(junction[gaps]))


def _positions(tree: Tree, scale: str) -> tuple[Array, float]:
    """Return each node's place on the horizontal axis, and where the root's stem starts."""
    _check_choice("scale", scale, _AXIS_TITLES)
    if scale == "height":
        return tree.height, 1.02 * tree.height[-1]
    if scale == "time":
        return tree.time, 0.0
    g = tree.log_remaining
    return np.maximum(g, 1.08 * g[np.isfinite(g)].min(initial=0.0) or -1.0), 0.0


def _draw_branches(
    ax: Axes, tree: Tree, tips: _Tips, x: Array, origin: float, colours: Array
) -> tuple[Array, Array]:
    """Draw a bar for each fork and a stem to each node; return those nodes, and every y."""
    parent = tree.parent
    y = np.full(len(parent), np.nan)
    is_run = np.isin(tips.top, tips.forks)
    y[tips.top[~is_run]] = np.flatnonzero(~is_run)
    # The extra last entry stands for the root's parent.
    low, high = np.full(len(parent) + 1, np.inf), np.full(len(parent) + 1, -np.inf)
    high[tips.top[is_run]] = np.flatnonzero(is_run)
    nodes = np.union1d(tips.top, tips.forks)
    for node in nodes:
        if np.isnan(y[node]):
            y[node] = (low[node] + high[node]) / 2
        low[parent[node]] = min(low[parent[node]], y[node])
        high[parent[node]] = max(high[parent[node]], y[node])

    stems = np.c_[np.append(x, origin)[parent], y, x, y][nodes]
    bars = np.c_[x, low[:-1], x, high[:-1]][tips.forks]
    segments = list(np.vstack([stems, bars]).reshape(-1, 2, 2))
    ax.add_collection(
        LineCollection(segments, colors=colours[np.append(nodes, tips.forks)], linewidths=1.2)
    )
    return nodes, y


def _draw_triangles(ax: Axes, tips: _Tips, x: Array, palette: _Palette) -> None:
    wedges, colours = [], []
    for line, (rows, top) in enumerate(zip(tips.rows, tips.top, strict=True)):
        if len(rows) > 1:
            codes, counts = np.unique(palette.codes[rows], return_counts=True)
            ends = line + _TRIANGLE_BASE * (np.append(0, counts.cumsum()) / len(rows) - 0.5)
            wedges += [[(x[top], line), (x[0], a), (x[0], b)] for a, b in pairwise(ends)]
            colours += list(palette.of_classes[codes])
    ax.add_collection(PolyCollection(wedges, color=colours, linewidths=0.4, alpha=0.6))


def _name_tips(ax: Axes, tips: _Tips, names: list[str], font_size: float) -> None:
    is_folded = any(len(rows) > 1 for rows in tips.rows)
    captions = [
        f"{len(rows):,} rows" if len(rows) > 1 else names[rows[0]] if names else "1 row"
        for rows in (tips.rows if names or is_folded else [])
    ]
    ax.tick_params(axis="y", left=False, right=False, labelleft=False, labelright=True, pad=0)
    ax.set_yticks(range(len(captions)), captions, fontsize=font_size, **_LITERAL)


def _write_support(ax: Axes, tree: Tree, nodes: Array, places: Array, font_size: float) -> None:
    """Write a number above the stem of each clade but the root, wherever there is room."""
    clades = nodes[nodes >= tree.n_leaves][:-1]
    clades = clades[np.argsort(-tree.size[clades], kind="stable")]
    room = np.array([2.0, 1.1]) * font_size * ax.figure.dpi / 72  # of a number, in pixels
    spots = ax.transData.transform(places[clades]) / room
    is_free = np.ones(len(clades), dtype=bool)
    halo = [withStroke(linewidth=2, foreground=ax.get_facecolor())]
    for i, node in enumerate(clades):
        if is_free[i]:
            is_free &= np.abs(spots - spots[i]).max(axis=1) >= 1
            ax.annotate(
                f"{100 * tree.support[node]:.0f}",
                places[node],
                (-1.5, 2),
                textcoords="offset points",
                ha="right",
                fontsize=font_size,
                path_effects=halo,
            )


def _mean_locations(tree: Tree, points: Array) -> Array:
    """Return each node's posterior mean, by Gaussian messages up and then down. O(N)."""
    parent, n = tree.parent, tree.n_leaves
    left = np.exp(tree.log_remaining)
    length = np.maximum(left[parent] - left, _SHORTEST_EDGE)
    mean = np.vstack([points, np.zeros((len(parent) - n, 2))])
    precision = np.where(np.arange(len(parent)) < n, np.inf, 0.0)
    for node, above in enumerate(parent[:-1]):
        weight = 1 / (1 / precision[node] + length[node])
        precision[above] += weight
        mean[above] += weight / precision[above] * (mean[node] - mean[above])
    for node in range(len(parent) - 2, n - 1, -1):
        mean[node] += (mean[parent[node]] - mean[node]) / (1 + length[node] * precision[node])
    return mean


def _read_names(names: Iterable[object] | None, n_leaves: int) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"names must hold one name a leaf, got {names!r}.")
    captions = [str(name) for name in names]
    if len(captions) != n_leaves:
        raise ValueError(f"names has {len(captions)} entries, for {n_leaves} leaves.")
    return captions


def _check_tree(tree: object) -> None:
    if not isinstance(tree, Tree):
        raise TypeError(
            f"tree must be a Tree, such as a fitted estimator's tree_, got {type(tree).__name__}."
        )


def _check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {tuple(choices)}, got {value!r}.")


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        return plt.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None, got {type(ax).__name__}.")
    return ax
