"""A tree as a dendrogram."""

from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral
from typing import Literal, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from .._checks import check_choice
from .._jit import Array
from .._tree.arrays import Layout
from .._tree.tree import Tree
from ._common import LITERAL, Palette, axes, check_tree

AXIS_TITLES = {"height": "height", "time": "time", "log_remaining": "log(1 - time)"}
TRIANGLE_BASE = 0.8  # in lines of the dendrogram
SMALLEST_FONT = 5.0  # in points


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
        Each leaf's cluster or class. A clade with one label has its colour, and a triangle is
        striped by its labels' proportions. Integers that each label one clade, as those of a cut
        do, are written on the tree. Other labels get a legend, if there are at most 20.
    show_support : bool, default=True
        Whether to write each node's support, in percent, where it is known and its stem has room
        for it. Nothing is written if every node has a support of 1.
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
    check_tree(tree)
    captions = _read_names(names, tree.n_leaves)
    palette = Palette.of(labels, tree)
    if max_leaves is not None:
        check_scalar(max_leaves, "max_leaves", Integral, min_val=1)
    x, origin = _positions(tree, scale)
    tips = _Tips.of(tree, max_leaves or tree.n_leaves, palette.clades)
    ax = axes(ax)

    nodes, y = _draw_branches(ax, tree, tips, x, origin, palette.of_nodes)
    _draw_triangles(ax, tips, x, palette)
    line_height = 72 * ax.bbox.height / ax.figure.dpi / len(tips.top)  # in points
    font_size = min(plt.rcParams["font.size"], line_height)
    _name_tips(ax, tips, captions, font_size)
    width = x[0] - origin or (1.0 if scale == "time" else -1.0)
    ax.set_xlim(x[0] - 1.02 * width, x[0] + 0.005 * width)
    ax.set_ylim(len(tips.top) - 0.3, -0.9)
    ax.set_xlabel(AXIS_TITLES[scale])
    ax.spines[["left", "right", "top"]].set_visible(False)
    places = np.c_[x, y]
    is_numbered = palette.classes.dtype.kind in "iu" and 0 < len(palette.clades) <= len(tips.top)
    if is_numbered:
        _number_clades(ax, palette, places, font_size)
    else:
        palette.explain(ax, "left")
    if show_support and (tree.support < 1).any() and 0.8 * font_size >= SMALLEST_FONT:
        _write_support(
            ax, tree, nodes, places, 0.8 * font_size, palette.clades if is_numbered else []
        )
    return ax


class _Tips(NamedTuple):
    """The lines of a dendrogram, from the top: each is a leaf, a clade or a run of siblings."""

    rows: list[Array]  # the leaves of each
    top: Array  # their common ancestor
    forks: Array  # the nodes above the tips, ascending

    @classmethod
    def of(cls, tree: Tree, most: int, clades: Array) -> "_Tips":
        """Break the line of leaves at ``most - 1`` gaps, to open the largest clades first.

        The given clades, which partition the leaves, are all set apart if there are the lines.
        """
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
        if 1 < len(clades) <= most:
            worth[np.sort(stop[clades])[:-1] - 1] = tree.n_leaves + 1
        gaps = np.sort(np.lexsort((-junction, -worth))[: most - 1])

        # Ancestors have higher numbers, so a tip's top is the highest node that it holds.
        held = np.maximum(layout.order, np.append(junction, 0))
        held[gaps] = layout.order[gaps]
        top = np.maximum.reduceat(held, np.append(0, gaps + 1))
        return cls(np.split(layout.order, gaps + 1), top, np.unique(junction[gaps]))


def _positions(tree: Tree, scale: str) -> tuple[Array, float]:
    """Return each node's place on the horizontal axis, and where the root's stem starts."""
    check_choice("scale", scale, AXIS_TITLES)
    if scale == "height":
        return tree.height, 1.02 * tree.height[-1]
    if scale == "time":
        return tree.time, 0.0
    g = tree.log_remaining
    return np.maximum(g, 1.08 * g[np.isfinite(g)].min(initial=0.0) or -1.0), 0.0


def _draw_branches(
    ax: Axes, tree: Tree, tips: _Tips, x: Array, origin: float, colours: Array
) -> tuple[Array, Array]:
    """Draw a bar for each branch point and a stem to each node; return those nodes, and every y."""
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


def _draw_triangles(ax: Axes, tips: _Tips, x: Array, palette: Palette) -> None:
    wedges, colours = [], []
    for line, (rows, top) in enumerate(zip(tips.rows, tips.top, strict=True)):
        if len(rows) > 1:
            codes, counts = np.unique(palette.codes[rows], return_counts=True)
            ends = line + TRIANGLE_BASE * (np.append(0, counts.cumsum()) / len(rows) - 0.5)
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
    ax.set_yticks(range(len(captions)), captions, fontsize=font_size, **LITERAL)


def _number_clades(ax: Axes, palette: Palette, places: Array, font_size: float) -> None:
    for label, node, colour in zip(
        palette.classes, palette.clades, palette.of_classes, strict=True
    ):
        badge = {"boxstyle": "round,pad=0.2", "facecolor": ax.get_facecolor(), "edgecolor": colour}
        x, y = places[node]
        side = "right" if x == places[0, 0] else "center"  # at a leaf, keep off its caption
        ax.text(x, y, str(label), ha=side, va="center", size=font_size, weight="bold", bbox=badge)


def _write_support(
    ax: Axes, tree: Tree, nodes: Array, places: Array, font_size: float, numbered: ArrayLike
) -> None:
    """Write a number above each clade's stem if it fits there. Larger clades have priority."""
    clades = nodes[tree.log_remaining[nodes] > -np.inf][:-1]  # not equal rows, nor the root
    clades = clades[np.argsort(-tree.size[clades], kind="stable")]
    room = np.array([2.0, 1.1]) * font_size * ax.figure.dpi / 72  # of a number, in pixels
    spots, starts = (
        ax.transData.transform(places[x]) / room for x in (clades, tree.parent[clades])
    )
    indent = 0.6 * np.isin(clades, numbered)  # to clear the badge
    spots[:, 0] -= indent
    is_free = (spots[:, 0] - starts[:, 0] >= 1) & ~np.isnan(tree.support[clades])
    halo = [withStroke(linewidth=2, foreground=ax.get_facecolor())]
    for i, node in enumerate(clades):
        if is_free[i]:
            is_free &= np.abs(spots - spots[i]).max(axis=1) >= 1
            ax.annotate(
                f"{100 * tree.support[node]:.0f}",
                places[node],
                (-1.5 - 2 * font_size * indent[i], 2),
                textcoords="offset points",
                ha="right",
                fontsize=font_size,
                path_effects=halo,
            )


def _read_names(names: Iterable[object] | None, n_leaves: int) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"names must hold one name a leaf, got {names!r}.")
    captions = [str(name) for name in names]
    if len(captions) != n_leaves:
        raise ValueError(f"names has {len(captions)} entries, for {n_leaves} leaves.")
    return captions
