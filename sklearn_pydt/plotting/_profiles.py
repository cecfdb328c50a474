"""What sets each cluster apart, as a coloured table."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils import check_scalar

from .._estimators.clustering import PYDTClustering
from ._common import LITERAL, axes

CELL = 1.25, 0.36  # in inches, in a new figure
LONGEST_LEVEL = 14  # characters
DARK = 0.65  # the contrast beyond which black text is hard to read


def plot_profiles(
    model: PYDTClustering,
    n_clusters: int | None = None,
    *,
    max_features: int | None = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draw `PYDTClustering.describe` as a table, with the most important features at the top.

    A cell holds a cluster's typical value, and for a level how often it occurs. Its colour is the
    contrast with the whole table: red for higher values or a commoner level, and blue for lower.

    Parameters
    ----------
    model : PYDTClustering
        A fitted estimator.
    n_clusters : int, optional
        The cut to draw. That of `labels_` by default.
    max_features : int or None, default=12
        The most features to draw. None draws all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of a size that suits the table.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_pydt import PYDTClustering
    >>> from sklearn_pydt.plotting import plot_profiles
    >>> ax = plot_profiles(PYDTClustering(3, random_state=0).fit(load_iris().data))
    """
    if not isinstance(model, PYDTClustering):
        raise TypeError(f"model must be a PYDTClustering, got {type(model).__name__}.")
    if max_features is not None:
        check_scalar(max_features, "max_features", Integral, min_val=1)
    described = model.describe(n_clusters)
    order = np.argsort(-described["importance"][: model.n_features_in_], kind="stable")
    order = order[~np.isin(described["feature"][order], model.ignored_features_)]
    table = {  # (features, clusters)
        name: values.reshape(-1, model.n_features_in_).T[order[:max_features]]
        for name, values in described.items()
    }
    n_features, n_columns = table["cluster"].shape
    ax = axes(ax, (3.2 + CELL[0] * (n_columns + 1), max(2.4, 1.1 + CELL[1] * n_features)))

    contrast = np.c_[np.nan_to_num(table["contrast"]), np.zeros(n_features)]
    mesh = ax.pcolormesh(contrast, cmap="RdBu_r", vmin=-1, vmax=1, edgecolors="white")
    values = np.c_[table["typical"], table["overall"][:, 0]]
    shares = np.c_[table["share"], np.full(n_features, np.nan)]
    for (row, column), value in np.ndenumerate(values):
        ax.text(
            column + 0.5,
            row + 0.5,
            _caption(value, shares[row, column]),
            color="white" if abs(contrast[row, column]) > DARK else "black",
            ha="center",
            va="center",
            fontsize="small",
            **LITERAL,
        )

    headings = [
        f"cluster {k}\n{round(size, 1):,} rows\n"
        + ("" if np.isnan(support) else f"support {support:.2f}")
        for k, (size, support) in enumerate(zip(table["size"][0], table["support"][0], strict=True))
    ]
    headings.append(f"all\n{round(table['size'][0].sum(), 1):,} rows\n")
    ax.set_xticks(np.arange(n_columns + 1) + 0.5, headings, fontsize="small")
    ax.set_yticks(np.arange(n_features) + 0.5, map(str, table["feature"][:, 0]), **LITERAL)
    ax.set_ylim(n_features, 0)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(mesh, ax=ax, label="contrast with all rows", ticks=[-1, 0, 1], aspect=30)
    return ax


def _caption(value: Any, share: float) -> str:
    if isinstance(value, float):
        if np.isnan(value):
            return "missing"
        text = f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
    else:
        text = str(value)
        text = text if len(text) <= LONGEST_LEVEL else text[: LONGEST_LEVEL - 1] + "…"
    return text if np.isnan(share) else f"{text} ({share:.0%})"
