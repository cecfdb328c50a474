"""What sets each cluster apart, as a coloured table."""

import textwrap
from numbers import Integral
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from sklearn.utils import check_scalar

from .._estimators.clustering import PYDTClustering
from .._jit import Array
from ._common import LITERAL, LONGEST_NAME, axes, check_model

FILL = 0.75  # the proportion of a cell's width and height that its text may take
MARGINS = 1.3, 0.2  # inches of a new figure, for the colour bar and the padding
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
        Where to draw; the text shrinks to fit. By default, a new figure that fits the text.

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
    check_model(model, PYDTClustering, "a PYDTClustering")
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
    is_new, ax = ax is None, axes(ax)

    contrast = np.c_[np.nan_to_num(table["contrast"]), np.zeros(n_features)]
    mesh = ax.pcolormesh(contrast, cmap="RdBu_r", vmin=-1, vmax=1, edgecolors="white")
    values = np.c_[table["typical"], table["overall"][:, 0]]
    proportions = np.c_[table["share"], np.full(n_features, np.nan)]
    for (row, column), value in np.ndenumerate(values):
        ax.text(
            column + 0.5,
            row + 0.5,
            _caption(value, proportions[row, column]),
            color="white" if abs(contrast[row, column]) > DARK else "black",
            ha="center",
            va="center",
            fontsize="small",
            in_layout=False,
            **LITERAL,
        )

    headings = [
        f"cluster {k}\n{round(size, 1):,} rows\n"
        + ("" if np.isnan(support) else f"support {support:.2f}")
        for k, size, support in zip(
            *(table[name][0] for name in ("cluster", "size", "support")), strict=True
        )
    ]
    headings.append(f"all\n{round(table['size'][0].sum(), 1):,} rows\n")
    ax.set_xticks(np.arange(n_columns + 1) + 0.5, headings, fontsize="small")
    names = [_wrapped(str(name), LONGEST_NAME) for name in table["feature"][:, 0]]
    ax.set_yticks(np.arange(n_features) + 0.5, names, fontsize="small", **LITERAL)
    ax.set_ylim(n_features, 0)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(mesh, ax=ax, label="contrast", ticks=[-1, 0, 1], aspect=40, pad=0.02)
    _fit_text(ax, is_new)
    return ax


def _fit_text(ax: Axes, may_resize: bool) -> None:
    """Size the figure to the text if that is allowed, and shrink whatever text still overflows."""
    figure, headings, names = ax.figure.canvas.figure, ax.get_xticklabels(), ax.get_yticklabels()
    cells, heading, name = map(_largest, (list(ax.texts), headings, names))
    table = np.maximum(cells, [heading[0], name[1]]) * [len(headings), len(names)] / FILL
    if may_resize:
        # The colour bar and its gap take a part of the width.
        inches = (table * [1.05, 1] + [name[0], heading[1]]) / figure.dpi + MARGINS
        figure.set_size_inches(*inches)
    full_size = float(headings[0].get_fontsize())
    for _ in range(2):  # smaller names leave more room for the cells
        figure.draw_without_rendering()
        scale = min(1.0, *(ax.get_window_extent().size / table))
        plt.setp([*ax.texts, *headings, *names], fontsize=scale * full_size)


def _largest(texts: list[Text]) -> Array:
    """Return the greatest width and height, in pixels."""
    return np.max([text.get_window_extent().size for text in texts], axis=0)


def _wrapped(text: str, width: int) -> str:
    """Break text into two lines at most. Its middle goes, as names often differ at the end."""
    if len(text) <= width:
        return text
    lines = textwrap.wrap(text.replace("_", "_ "), width)
    if len(lines) > 2:
        lines = [lines[0], "…" + text[1 - width :].lstrip()]
    return "\n".join(lines).replace("_ ", "_")


def _caption(value: Any, proportion: float) -> str:
    if isinstance(value, float):
        if np.isnan(value):
            return "missing"
        text = f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
    else:
        text = str(value).removesuffix(" 00:00:00")
    return _wrapped(
        text if np.isnan(proportion) else f"{text} ({proportion:.0%})", LONGEST_NAME // 2
    )
