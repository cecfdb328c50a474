"""Which columns each view has."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from .._estimators.density import PYDTDensity
from ._common import axes, check_model
from ._dependence import MOST_NAMES, name_ticks

COLOURS = {"": "white", "given": "#b7d4ea", "new": "#08519c"}


def plot_views(model: PYDTDensity, *, ax: Axes | None = None) -> Axes:
    """Draw the columns that are new in each view, and the earlier ones that it is given.

    Parameters
    ----------
    model : PYDTDensity
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        Where to draw. A new figure by default, whose size follows the number of columns.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on, with the views across and the columns down, in the order in which they
        are new. Up to 100 columns are named.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_pydt import PYDTDensity
    >>> from sklearn_pydt.plotting import plot_views
    >>> ax = plot_views(PYDTDensity(random_state=0).fit(load_iris().data))
    """
    check_model(model, PYDTDensity, "a PYDTDensity")
    views = model.views_
    labels = [label for new, _ in views for label in new]
    roles = [[2 * (label in new) + (label in given) for new, given in views] for label in labels]

    ax = axes(ax, (3.5 + min(0.35 * len(views), 9), 1.5 + 0.18 * min(len(labels), MOST_NAMES)))
    edges = (np.arange(n + 1) + start for n, start in ((len(views), 0.5), (len(labels), -0.5)))
    colours = ListedColormap([*COLOURS.values()])
    ax.pcolormesh(*edges, roles, cmap=colours, vmin=0, vmax=2, edgecolors="white", linewidth=0.5)
    ax.set(xlabel="view", ylim=(len(labels) - 0.5, -0.5))
    ax.set_xticks(range(1, len(views) + 1, 1 + len(views) // 20))
    name_ticks(ax.yaxis, labels)
    handles = [Patch(color=COLOURS[role], label=role) for role in ("new", "given")]
    ax.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return ax
