"""What the two estimators share: parameters, fitting, and the predictive density."""

import copy
import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._columns.encoding import Columns
from .._columns.reading import binary_mask, read_table
from .._columns.repeats import Groups, copied_rows, equal_rows
from .._columns.warp import TAIL_LIMIT
from .._inference.chain import Model
from .._inference.covariance import Structure
from .._inference.hyperparameters import Hyperprior
from .._inference.restarts import Problem, Restart, run_restarts, select
from .._inference.run import TRACED
from .._inference.schedule import Auto, Effort, plan
from .._jit import Array
from .._parallel import one_blas_thread
from .._posterior.saved import pack, unpack, upgraded
from .._predictive.ensemble import Ensemble
from .._prior import check_parameters
from .._random import Seed, generator
from .._summary.distances import ViewsOf
from .._tree.tree import Tree

MAX_AUTO_FULL = 200  # continuous columns
MAX_FULL = 2000
MAX_WARPED = 100
FEW_GAPS = 0.01  # of the cells

_CHOICES = {
    "covariance_type": ("auto", "full", "diag", "spherical"),
    "warp": ("auto", None),
    "algorithm": ("mcmc", "em"),
}


class BasePYDT(BaseEstimator):
    """A Pitman-Yor diffusion tree model of a table."""

    _n_chains_factor = 1  # multiplies the automatic numbers of trees and restarts
    _power_warps_only = False

    def __init__(
        self,
        *,
        theta: float | None = None,
        alpha: float | None = None,
        c: float | None = None,
        covariance_type: str = "auto",
        warp: str | None = "auto",
        binary_features: Any = None,
        algorithm: str = "mcmc",
        max_iter: int | Auto = "auto",
        n_trees: int | Auto = "auto",
        n_init: int | Auto = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.theta = theta
        self.alpha = alpha
        self.c = c
        self.covariance_type = covariance_type
        self.warp = warp
        self.binary_features = binary_features
        self.algorithm = algorithm
        self.max_iter = max_iter
        self.n_trees = n_trees
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn trees over the rows of a table.

        If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            At least two rows of numbers, with NaN for missing cells.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        draft = copy.copy(self)
        with one_blas_thread():
            draft._fit(X)
        self.__dict__ = draft.__dict__
        return self

    def score_samples(self, X: Any) -> Array:
        """Return the log of the posterior predictive density at each row.

        The density is normalised, in the table's own units. Missing cells are integrated out, and
        binary cells contribute log probabilities. The result is at most 0.001 below the exact sum
        over the kept trees.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with NaN for missing cells.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            In nats.
        """
        table, values = self._read(X)
        columns, ensemble = self._predictive()
        return ensemble.log_density(values) + columns.log_factor(table)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with NaN for missing cells.
        y : None
            Ignored.

        Returns
        -------
        score : float
            In nats a row. Higher is better.
        """
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Draw independent rows from the predictive distribution.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int, RandomState, Generator or None, default=None
            The seed of the draw.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            Binary columns hold 0 or 1, and constant columns their value.
        """
        columns, ensemble = self._predictive()
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        return columns.decode(ensemble.sample(n_samples, generator(random_state)))

    def impute(self, X: Any) -> Array:
        """Fill each missing cell with its mean given the rest of its row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, with NaN for missing cells.

        Returns
        -------
        filled : ndarray of shape (n_samples, n_features)
            A copy of X. A missing binary cell gets the probability of 1.
        """
        table, values = self._read(X)
        columns, ensemble = self._predictive()
        filled, missing = table.copy(), np.isnan(table)
        if (rows := missing.any(axis=1)).any():
            filled[missing] = columns.decode(ensemble.expect(values[rows]))[missing[rows]]
        return filled

    @property
    def covariance_(self) -> Array:
        """The diffusion's covariance. Built on demand, as wide tables make it large."""
        columns, ensemble = self._predictive()
        return columns.decode_covariance(ensemble.covariance())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_fitted" in state:
            state = {**state, "_fitted": upgraded(state["_fitted"])}
        super().__setstate__(state)

    def _fit(self, X: Any) -> None:
        self._check_parameters()
        rng = generator(self.random_state)
        table, names = read_table(self, X, fitting=True)
        self._check_rows(len(table))
        feature_names = getattr(self, "feature_names_in_", None)
        is_binary = binary_mask(self.binary_features, feature_names, table.shape[1])
        columns = Columns.learn(table, names, is_binary, self.covariance_type == "spherical")
        values = columns.encode(table, names)
        equal = equal_rows(table)
        problem = Problem(
            self._model(columns), columns, values, copied_rows(values, columns.step, equal)
        )

        greedy = self.algorithm == "em"
        effort = Effort(self.max_iter, self.n_trees, self.n_init, greedy, self._n_chains_factor)
        has_latent_cells = is_binary.any() or np.isnan(values).sum() > FEW_GAPS * values.size
        schedules = plan(len(problem.leaves.first), values.shape[1], effort, bool(has_latent_cells))
        restarts = run_restarts(problem, schedules, rng, self.n_jobs, self.verbose > 0)
        chosen, complaint = select(restarts, problem, greedy)
        self._adopt(chosen, restarts, columns)
        self.n_iter_ = max(len(restart.trace) for restart in (chosen if greedy else restarts))
        self._summarise(problem, equal)
        if complaint:
            warnings.warn(complaint, ConvergenceWarning, stacklevel=3)

    def _check_parameters(self) -> None:
        check_parameters(self.theta, self.alpha, self.c)
        for name, choices in _CHOICES.items():
            if not isinstance(value := getattr(self, name), str | None) or value not in choices:
                raise ValueError(f"{name} must be one of {choices}, got {value!r}.")
        for name in ("max_iter", "n_trees", "n_init"):
            value = getattr(self, name)
            if not (int(value) >= 1 if isinstance(value, Integral) else str(value) == "auto"):
                raise ValueError(f"{name} must be 'auto' or a positive integer, got {value!r}.")
        if self.n_jobs is not None and check_scalar(self.n_jobs, "n_jobs", Integral) == 0:
            raise ValueError("n_jobs must be None or a non-zero integer, got 0.")
        check_scalar(self.verbose, "verbose", Integral, min_val=0)

    def _check_rows(self, n_rows: int) -> None:
        """Refuse parameters that do not suit this many rows."""

    def _model(self, columns: Columns) -> Model:
        n = len(columns.continuous)
        if self.covariance_type == "full" and n > MAX_FULL:
            raise ValueError(
                f"covariance_type='full' takes at most {MAX_FULL} continuous columns, and X has "
                f"{n}. Use 'diag' or 'auto'."
            )
        is_full = self.covariance_type == "full" or (
            self.covariance_type == "auto" and n <= MAX_AUTO_FULL
        )
        is_spherical = self.covariance_type == "spherical"
        theta, alpha, c = (x if x is None else float(x) for x in (self.theta, self.alpha, self.c))
        is_warped = self.warp == "auto" and not is_spherical
        return Model(
            Hyperprior(theta, alpha, c),
            Structure(n_coupled=n * is_full, pooled=is_spherical),
            n_continuous=n,
            learns_warp=is_warped and 0 < n <= MAX_WARPED,
            tail_limit=TAIL_LIMIT if is_warped else np.inf,
            power_warps_only=self._power_warps_only,
        )

    def _adopt(self, chosen: list[Restart], restarts: list[Restart], columns: Columns) -> None:
        self._fitted = pack(columns, [member for restart in chosen for member in restart.members])
        self.trees_: list[Tree] = [tree for restart in chosen for tree in restart.trees]
        scalars = np.median(np.vstack([restart.scalars for restart in chosen]), axis=0)
        self.theta_, self.alpha_, self.c_, self.noise_ = scalars.tolist()
        traces = np.full((len(restarts), max(len(r.trace) for r in restarts), len(TRACED)), np.nan)
        for row, restart in zip(traces, restarts, strict=True):
            row[: len(restart.trace)] = restart.trace
        self.trace_ = {name: traces[..., i].copy() for i, name in enumerate(TRACED)}

    def _summarise(self, problem: Problem, equal: Groups) -> None:
        """Set `tree_`, and whatever else comes from the trees."""
        raise NotImplementedError

    def _views(self, values: Array) -> tuple[ViewsOf, ViewsOf]:
        """Return views of the rows as given, and unrounded, so that no value passes for a group."""
        columns, ensemble = self._predictive()
        return (
            lambda rows: ensemble.views(values[rows]),
            lambda rows: ensemble.views(columns.spread(values[rows], generator(0))),
        )

    def _predictive(self) -> tuple[Columns, Ensemble]:
        check_is_fitted(self)
        columns, members = unpack(self._fitted)
        return columns, Ensemble(members, self.n_jobs)

    def _read(self, X: Any) -> tuple[Array, Array]:
        """Return new rows in the user's units and in the tree's space."""
        columns, _ = self._predictive()
        table, names = read_table(self, X, fitting=False)
        return table, columns.encode(table, names)
