"""What depends on what, as a matrix with related columns side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from .._estimators.answers import DensityMixin
from ._common import LITERAL, LONGEST_NAME, axes, check_model

MOST_NAMES = 100  # more could not be read
LEAST_TOP = 0.5  # nats at the top of the scale, so that unrelated columns stay pale


def plot_dependence(model: DensityMixin, *, ax: Axes | None = None) -> Axes:
    """Draw the mutual information of each pair of columns, with related ones side by side.

    Parameters
    ----------
    model : PYDTDensity or PYDTClustering
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        Where to draw. A new figure by default, whose size follows the number of columns.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on. The diagonal is blank, and up to 100 columns are named.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_pydt import PYDTDensity
    >>> from sklearn_pydt.plotting import plot_dependence
    >>> X = load_wine(as_frame=True).data
    >>> ax = plot_dependence(PYDTDensity(random_state=0).fit(X))
    """
    check_model(model, DensityMixin, "a PYDTDensity or a PYDTClustering")
    information = model.dependence()
    n = len(information)
    np.fill_diagonal(information, 0.0)
    # One less Linfoot's coefficient, which is the size of the correlation for normal columns.
    apart = squareform(1 - np.sqrt(-np.expm1(-2 * information)), checks=False)
    order = leaves_list(linkage(apart, "average", optimal_ordering=True)) if n > 1 else np.r_[0]

    side = 3.5 + 0.16 * min(n, MOST_NAMES)
    ax = axes(ax, (side + 1, side))
    shown = np.ma.masked_array(information[np.ix_(order, order)], np.eye(n, dtype=bool))
    scale = PowerNorm(0.5, 0.0, max(information.max(), LEAST_TOP))
    image = ax.imshow(shown, cmap="Blues", norm=scale, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="mutual information (nats)", shrink=0.7)

    for axis in ax.xaxis, ax.yaxis:
        name_ticks(axis, getattr(model, "feature_names_in_", np.arange(n))[order].tolist())
    ax.tick_params("x", labelrotation=90)
    return ax


def name_ticks(axis: Axis, labels: list[Any]) -> None:
    """Name the columns along an axis, unless they are too many."""
    half = LONGEST_NAME // 2  # the middle goes, as names often differ at the end
    names = [
        x if len(x) <= LONGEST_NAME else f"{x[:half]}…{x[1 - half :]}"
        for x in map(str, labels if len(labels) <= MOST_NAMES else [])
    ]
    axis.set_ticks(range(len(names)), names, fontsize="small", **LITERAL)
