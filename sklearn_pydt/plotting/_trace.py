"""The chains' traces, and whether they agree."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice
from .._estimators.base import BasePYDT
from .._posterior.diagnostics import r_hat, second_halves
from ._common import axes, check_model


def plot_trace(model: BasePYDT, quantity: str = "log_joint", *, ax: Axes | None = None) -> Axes:
    """Draw a quantity against the sweeps, with one line for each chain.

    Chains that have settled wander around the same level. If they still rise, raise `max_iter`.

    Under MCMC the title gives the rank-normalised split R-hat of the chains' second halves, if
    those have four sweeps. Below about 1.05 the chains agree on the quantity. The default chains
    predict well, but are far shorter than that needs: see `target_r_hat`.

    Parameters
    ----------
    model : estimator
        A fitted table estimator, such as a `PYDTDensity`.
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
    check_model(model, BasePYDT, "a table estimator, such as a PYDTDensity")
    check_is_fitted(model)
    check_choice("quantity", quantity, model.trace_)
    ax = axes(ax)

    for chain, values in enumerate(model.trace_[quantity]):
        sweeps = np.flatnonzero(~np.isnan(values))
        marker = "o" if len(sweeps) == 1 else None
        ax.plot(sweeps + 1, values[sweeps], marker=marker, linewidth=1, label=f"chain {chain}")
    ax.set_xlabel("sweep")
    ax.set_ylabel(quantity.replace("_", " "))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    value = r_hat(second_halves(model.trace_[quantity]))
    if model.algorithm == "mcmc" and not np.isnan(value):
        ax.set_title(f"split R-hat {value:.2f}", loc="right", fontsize="medium")
    return ax
