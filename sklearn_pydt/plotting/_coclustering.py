"""The posterior similarity matrix, in the order of the hierarchy."""

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import leaves_list
from sklearn.utils.validation import check_is_fitted

from .._estimators.clustering import PYDTClustering
from .._groups import spaced
from ._common import LONGEST_LEGEND, axes, check_model

MOST_ROWS = 600  # about the pixels that there are


def plot_coclustering(
    model: PYDTClustering, n_clusters: int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw how often each two training rows share a cluster.

    A cluster that is sure is a dark square, with nothing dark beside it.

    Parameters
    ----------
    model : PYDTClustering
        A fitted estimator.
    n_clusters : int, optional
        The cut to draw. That of `labels_` by default.
    ax : matplotlib.axes.Axes, optional
        Where to draw. A new figure by default.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on. They show up to 600 rows, at even steps along `linkage_`, and name up to
        20 clusters.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_pydt import PYDTClustering
    >>> from sklearn_pydt.plotting import plot_coclustering
    >>> ax = plot_coclustering(PYDTClustering(3, random_state=0).fit(load_iris().data))
    """
    check_model(model, PYDTClustering, "a PYDTClustering")
    check_is_fitted(model)
    labels = model.cut(model.n_clusters_ if n_clusters is None else n_clusters)
    rows = leaves_list(model.linkage_)[spaced(len(labels), MOST_ROWS)]
    similarities, ax = model.coclustering(rows, n_clusters), axes(ax, (6, 5))
    image = ax.imshow(similarities, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="probability of sharing a cluster", shrink=0.7)

    starts = np.flatnonzero(np.diff(labels[rows], prepend=-1))
    edges = np.r_[starts, len(rows)] - 0.5
    for draw in ax.hlines, ax.vlines:
        draw(edges[1:-1], *edges[[0, -1]], color="grey", linewidth=0.5)
    named = slice(len(starts) if len(starts) <= LONGEST_LEGEND else 0)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_ticks((edges[1:] + edges[:-1])[named] / 2, labels[rows[starts]][named])
        axis.set_label_text("cluster")
    return ax
