"""A tree over its rows in the plane."""

from typing import Any

import matplotlib.pyplot as plt
import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._jit import Array
from .._tree.tree import Tree
from ._common import LITERAL, Palette, axes, check_tree

SHORTEST_LENGTH = 1e-100  # keeps the weights finite where an edge has no length


def plot_tree(
    tree: Tree, X: Any, *, labels: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a tree over its rows in the plane.

    Each internal node lies at its mean location given the rows and the tree's times, under
    Brownian motion with no noise and no warp. Edges widen with the rows below them, and a hollow
    square marks the root.

    Parameters
    ----------
    tree : Tree
        Such as an estimator's `tree_`.
    X : frame or array-like of shape (n_leaves, 2)
        Where the leaves are: two columns of the table, or any projection of it. A row with a
        missing cell is drawn hollow, at its mean location. A frame's columns name the axes.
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
    check_tree(tree)
    points, names = _read_points(X, tree.n_leaves)
    palette = Palette.of(labels, tree)
    ax = axes(ax)

    location = np.column_stack([_mean_locations(tree, column) for column in points.T])
    edges = np.stack([location[tree.parent[:-1]], location[:-1]], axis=1)
    widths = 0.5 + 2.5 * np.sqrt((tree.size[:-1] - 1) / tree.n_leaves)
    colours = palette.of_nodes
    opacity = 0.35 if labels is None else 0.6
    ax.add_collection(
        LineCollection(list(edges), colors=colours[:-1], linewidths=widths, alpha=opacity, zorder=1)
    )
    area = np.clip(2000 / len(points), 2, 16)
    dots = np.array(colours[: len(points)])
    if labels is None:
        dots[:] = to_rgba("C0")
    faces = np.where(np.isnan(points).any(axis=1, keepdims=True), 0.0, dots)
    x, y = location[: len(points)].T
    ax.scatter(x, y, s=area, facecolors=faces, edgecolors=list(dots), linewidths=0.6, zorder=2)
    ax.plot(*location[-1], "s", color=plt.rcParams["text.color"], markerfacecolor="none")
    ax.set_xlabel(names[0], **LITERAL)
    ax.set_ylabel(names[1], **LITERAL)
    palette.explain(ax, "right")
    return ax


def _read_points(X: Any, n_leaves: int) -> tuple[Array, list[str]]:
    """Return two columns of numbers, with NaN for missing cells, and their names."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    names = ["column 0", "column 1"]
    if isinstance(frame, nw.DataFrame):
        names, columns = [str(name) for name in frame.columns], list(frame.iter_columns())
        for name, column in zip(names, columns, strict=True):
            if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
                raise ValueError(f"Column {name!r} must hold numbers, to be drawn on an axis.")
        X = np.column_stack([column.cast(nw.Float64).to_numpy() for column in columns])
    points = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
    if points.shape != (n_leaves, 2):
        raise ValueError(
            f"X must have a row for each of the {n_leaves} leaves and 2 columns, "
            f"got the shape {points.shape}."
        )
    if np.isnan(points).all(axis=0).any():
        raise ValueError("X has a column that is all NaN.")
    return points, names


def _mean_locations(tree: Tree, values: Array) -> Array:
    """Return each node's posterior mean in one column, by Gaussian messages up and down. O(N)."""
    parent, n = tree.parent, tree.n_leaves
    left = np.exp(tree.log_remaining)
    length = np.maximum(left[parent] - left, SHORTEST_LENGTH)
    mean, precision = np.zeros((2, len(parent)))
    mean[:n], precision[:n] = np.nan_to_num(values), np.where(np.isnan(values), 0.0, np.inf)
    for node, above in enumerate(parent[:-1]):
        if precision[node] > 0:
            weight = 1 / (1 / precision[node] + length[node])
            precision[above] += weight
            mean[above] += weight / precision[above] * (mean[node] - mean[above])
    for node in range(len(parent) - 2, -1, -1):
        mean[node] += (mean[parent[node]] - mean[node]) / (1 + length[node] * precision[node])
    return mean
