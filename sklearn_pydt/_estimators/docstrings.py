"""The parts of their documentation that the table estimators share."""

from textwrap import indent
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

_PARAMETERS = """\
theta : float or None, default=None
    Concentration of the tree's prior. Larger values give more children a node. None learns it,
    and a number holds it fixed; see the :ref:`families <families>` that it forms with `alpha`.
alpha : float or None, default=None
    Discount of the tree's prior, at most 1. Larger values give less balanced trees.
c : float or None, default=None
    Scale of the divergence rate ``c / (1 - t)``. Smaller values give tighter clusters.
covariance_type : {"auto", "full", "diag", "spherical"}, default="auto"
    Shape of the diffusion's covariance. "full" couples the latent coordinates, "diag" gives each
    its own variance, and "spherical" has one variance in the table's own units, and so takes no
    warp. "auto" couples all of up to 200 coordinates, or else up to 200 numbers, or else none.
warp : {"auto"} or None, default="auto"
    "auto" learns a smooth increasing warp of each numeric column, if there are at most 100. None
    learns none and takes no logarithms; point masses still :ref:`get room <transform>`.
binary_features : "all", array-like of int, str or bool, callable or None, default=None
    Columns of 0 and 1, besides the booleans: their indices, their names, a mask, or a callable
    that returns one of those from X. Neighbouring ones that form a one-hot block are one category.
categorical_features : "from_dtype", or as `binary_features`, default="from_dtype"
    The columns of unordered levels. "from_dtype" takes those of text and of categorical dtypes.
ordinal_features : as `binary_features`, default=None
    Columns of numbers to treat as ordered levels. Ordered dtypes are ordinal by themselves.
ignored_features : "auto", or as `binary_features`, default="auto"
    Columns that take no part in the model. "auto" takes text that identifies rows or subjects.
    `impute` passes them through, and samples get fresh identifiers.
rules : {"auto"} or None, default="auto"
    "auto" finds the :doc:`rules </rules>` that all or nearly all the rows obey, if there are at
    most 300 columns. Samples keep them, and so do filled cells unless the row speaks against one.
    Scores do not depend on them.
algorithm : {"mcmc", "em"}, default="mcmc"
    "mcmc" averages over sampled trees. "em" searches for the MAP tree.
max_iter : int or "auto", default="auto"
    Sweeps over all the rows in each chain. MCMC keeps trees from the second half, and EM stops
    sooner if it converges. "auto" runs while the score of rows left out still rises; see
    :doc:`/speed`. With `target_r_hat`, this is the most sweeps.
n_trees : int or "auto", default="auto"
    Trees that MCMC keeps, over all chains. Scoring time and model size grow with it.
n_init : int or "auto", default="auto"
    Chains. MCMC pools their trees, and EM takes the best. "auto" follows the number of rows.
n_jobs : int or None, default=None
    Jobs that share the chains, or the rows to score. It never changes a result.
random_state : int, RandomState, Generator or None, default=None
    The seed of the fit.
verbose : int, default=0
    If positive, show a progress bar.
warm_start : bool, default=False
    If True, `fit` on the same rows resumes the chains for `max_iter` more sweeps; see
    :doc:`/updating`.
target_r_hat : float or None, default=None
    A number above 1, such as 1.05, runs at least four chains until `r_hat_` is no higher, and
    theta, alpha and c each have 100 effective draws; see :ref:`convergence <convergence>`."""

_ATTRIBUTES = """\
trees_ : list of Tree
    The kept trees. A chain that is stuck far below the others contributes none.
theta_, alpha_, c_ : float
    The prior's parameters, as medians over `trees_`. The default chains are too short to estimate
    them: set `target_r_hat`, and read `diagnostics`.
covariance_ : ndarray of shape (n_features, n_features)
    The diffusion's covariance, and not the data's: it shapes the steps along the tree. It is in the
    table's units at the median of each numeric column. For a binary or ordered column, it is that
    of its latent coordinate. F81 levels have none, and get 0.
noise_ : float
    The variance of a row around its leaf, as a multiple of `covariance_`. It may differ by
    direction, and this is the geometric mean.
n_iter_ : int
    Sweeps over the rows in the longest chain, or under EM in the best one.
trace_ : dict of ndarray of shape (n_chains, n_sweeps)
    "log_joint" (the objective, under EM), "theta", "alpha", "c" and "noise" after each sweep.
    NaN pads the shorter chains.
r_hat_ : float
    The worst R-hat in `diagnostics`. Below about 1.05 the chains agree, which takes far longer
    than good predictions do. NaN under EM, and with fewer than seven sweeps.
categories_ : dict of ndarray
    The levels of each binary, ordered or unordered column, by its name or index.
ignored_features_ : ndarray
    The names or indices of the columns that were set aside.
rules_ : list of str
    A sentence for each rule that was found, with the number of rows that break it.
n_features_in_ : int
    The number of columns seen in `fit`.
feature_names_in_ : ndarray of shape (n_features,)
    Their names, if they were all strings."""


def with_shared_docs(estimator: _Class) -> _Class:
    """Fill the `{parameters}` and `{attributes}` lines of a class's docstring."""
    for marker, text in {"{parameters}": _PARAMETERS, "{attributes}": _ATTRIBUTES}.items():
        lines = (estimator.__doc__ or "").split("\n")
        estimator.__doc__ = "\n".join(
            indent(text, line.removesuffix(marker)) if line.endswith(marker) else line
            for line in lines
        )
    return estimator
