"""The estimator for outputs whose correlations change with the input."""

import copy
import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import check_choice, check_format
from .._jit import Array
from .._parallel import progress_bar, run_jobs
from .._random import Seed, generator
from ._gp import LENGTHS
from ._gprn_bound import climb
from ._gprn_predictive import Network
from ._parameters import check_effort

FORMAT_VERSION = 1  # of `_fitted`, which holds only arrays, so that a saved model names no class
MAX_SIZE = 3000  # rows times latent functions; the time grows with its cube


class GPRNRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A Gaussian process regression network, for outputs whose correlations change with the input.

    The outputs are ``y(x) = W(x) [f(x) + latent noise] + noise``, where each latent function in f
    and each weight in W is a Gaussian process with a Matern 3/2 kernel (Wilson, Knowles and
    Ghahramani, 2012). Variational Bayes fits them, along with the length scales and the noise.
    Inputs and outputs need no scaling.

    The cost is linear in the outputs and cubic in ``n_samples * n_latent``, which may be at most
    3,000.

    Parameters
    ----------
    n_latent : int, default=2
        The number of latent functions.
    max_iter : int, default=300
        The most iterations in each restart.
    tol : float, default=1e-4
        A restart stops once its last ten iterations have raised the bound by less than this, on
        average, for each observed cell of y.
    n_init : int, default=3
        Restarts. The one with the highest bound is kept.
    n_jobs : int or None, default=None
        Jobs that share the restarts. It never changes a result.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the restarts.
    verbose : int, default=0
        If positive, show a progress bar.

    Attributes
    ----------
    imputed_ : ndarray of shape (n_samples, n_outputs) or (n_samples,)
        The training y, with each missing cell at its posterior mean. Unlike `predict`, this uses
        the latent noise that the cell shares with the rest of its row.
    latent_length_scales_ : ndarray of shape (n_latent, n_features)
        The length scales of each latent function, in the units of X.
    weight_length_scales_ : ndarray of shape (n_features,)
        The length scales that all the weights share.
    noise_variance_ : ndarray of shape (n_outputs,)
        The variance of the noise that each output has to itself, in the units of y.
    lower_bound_ : float
        The lower bound on the log density of the observed cells of y.
    lower_bounds_ : ndarray of shape (n_iterations,)
        The bound after each iteration of the kept restart. It never falls.
    n_iter_ : int
        The iterations of the kept restart.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they were all strings.

    Examples
    --------
    Two outputs that move against each other where x is negative, and together elsewhere:

    >>> import numpy as np
    >>> from sklearn_pydt.related import GPRNRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = np.linspace(-1, 1, 60)[:, None]
    >>> Y = rng.normal(size=(60, 1)) * np.c_[np.ones(60), X] + 0.1 * rng.normal(size=(60, 2))
    >>> model = GPRNRegressor(n_latent=1, random_state=0).fit(X, Y)
    >>> np.sign(model.predict_covariance([[-0.8], [0.8]])[:, 0, 1])
    array([-1.,  1.])
    """

    __module__ = "sklearn_pydt.related"  # so that saved models do not name this file

    def __init__(
        self,
        n_latent: int = 2,
        *,
        max_iter: int = 300,
        tol: float = 1e-4,
        n_init: int = 3,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_latent = n_latent
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the network.

        If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The inputs, all finite.
        y : array-like of shape (n_samples, n_outputs) or (n_samples,)
            The outputs, with NaN for missing cells. Each output needs an observed cell.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        draft = copy.copy(self)
        draft._fit(X, y)
        self.__dict__ = draft.__dict__
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the predictive mean of the outputs at new inputs.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The inputs.
        return_std : bool, default=False
            Whether to return the standard deviations too. They cost about one iteration of `fit`
            a call, so pass many rows at once.

        Returns
        -------
        mean : ndarray of shape (n_samples, n_outputs) or (n_samples,)
            With as many dimensions as the training y.
        std : ndarray of the same shape
            The standard deviation of a new observation, noise included. Only if `return_std`.
        """
        network, new = self._read(X)
        shape, scale = (len(new), *self.imputed_.shape[1:]), self._fitted["y_scale"]
        mean = (network.mean(new) * scale + self._fitted["y_mean"]).reshape(shape)
        if not return_std:
            return mean
        return mean, (np.sqrt(network.variance(new)) * scale).reshape(shape)

    def predict_covariance(self, X: Any, *, kind: str = "predictive") -> Array:
        """Return the covariance between the outputs at each input.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The inputs.
        kind : {"predictive", "total"}, default="predictive"
            "predictive" is the covariance of a new observation about `predict`. "total" lets the
            latent functions vary as under their prior, so that it also shows how the outputs'
            signals move together near each input.

        Returns
        -------
        covariance : ndarray of shape (n_samples, n_outputs, n_outputs)
            In the units of y, noise included.
        """
        check_choice("kind", kind, ("predictive", "total"))
        network, new = self._read(X)
        scale = self._fitted["y_scale"]
        return network.covariance(new, latent_at_prior=kind == "total") * np.outer(scale, scale)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean over the outputs of R², each on its observed cells.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples, n_outputs) or (n_samples,)
            The outputs, with NaN for missing cells. One with fewer than two cells is left out.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row.

        Returns
        -------
        score : float
            At most 1. Higher is better.
        """
        predicted, y = np.asarray(self.predict(X)), _read_outputs(y)
        weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        check_consistent_length(predicted, y, weight)
        predicted, Y = predicted.reshape(len(y), -1), y.reshape(len(y), -1)
        if Y.shape != predicted.shape:
            raise ValueError(f"y has {Y.shape[1]} outputs, but the model has {predicted.shape[1]}.")
        scores = [
            r2_score(Y[seen, i], predicted[seen, i], sample_weight=weight[seen])
            for i, seen in enumerate(~np.isnan(Y.T))
            if seen.sum() > 1
        ]
        if not scores:
            raise ValueError("R² needs an output with at least two observed cells.")
        return float(np.mean(scores))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_fitted" in state:
            check_format(state["_fitted"]["format"], FORMAT_VERSION)
        super().__setstate__(state)

    def _fit(self, X: Any, y: Any) -> None:
        check_effort(self)
        n_latent = int(check_scalar(self.n_latent, "n_latent", Integral, min_val=1))
        if not check_scalar(self.tol, "tol", Real) >= 0:
            raise ValueError(f"tol must be >= 0, got {self.tol}.")
        X = validate_data(self, X, dtype=float, ensure_min_samples=2)
        y = _read_outputs(y)
        check_consistent_length(X, y)
        if len(X) * n_latent > MAX_SIZE:
            raise ValueError(
                f"The cost is cubic in n_samples * n_latent, which may be at most {MAX_SIZE}. "
                f"Got {len(X)} rows and n_latent={n_latent}."
            )
        Y = y.reshape(len(y), -1)
        if (empty := np.isnan(Y).all(axis=0)).any():
            raise ValueError(f"Output {empty.argmax()} of y is all NaN.")
        (x_mean, x_scale), (y_mean, y_scale) = _mean_and_scale(X, "X"), _mean_and_scale(Y, "y")
        X = (X - x_mean) / x_scale

        problem = X, (Y - y_mean) / y_scale, n_latent, self.max_iter, self.tol
        jobs = [(*problem, rng) for rng in generator(self.random_state).spawn(self.n_init)]
        work = int(self.max_iter) * int(self.n_init)
        with progress_bar(self.verbose) as bar:
            restarts = run_jobs(climb, jobs, self.n_jobs, bar, work, prefer_threads=False)
        fit, bounds, converged = max(restarts, key=lambda restart: restart.fit.bound)

        self._fitted: dict[str, Any] = {
            "format": FORMAT_VERSION,
            "network": Network.of(X, fit)._asdict(),
            "x_mean": x_mean,
            "x_scale": x_scale,
            "y_mean": y_mean,
            "y_scale": y_scale,
        }
        self.imputed_ = np.where(np.isnan(Y), fit.fitted * y_scale + y_mean, Y).reshape(y.shape)
        lengths = np.exp(fit.kernels[:, LENGTHS]) * x_scale
        self.latent_length_scales_, self.weight_length_scales_ = lengths[:-1], lengths[-1]
        self.noise_variance_ = fit.noise * y_scale**2
        self.lower_bounds_ = bounds - np.sum(~np.isnan(Y) * np.log(y_scale))
        self.lower_bound_, self.n_iter_ = float(self.lower_bounds_[-1]), len(bounds)
        if not converged:
            message = f"The bound had not settled after {len(bounds)} iterations. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _read(self, X: Any) -> tuple[Network, Array]:
        """Return the fitted network, and new inputs in its units."""
        check_is_fitted(self)
        X, saved = validate_data(self, X, dtype=float, reset=False), self._fitted
        return Network(**saved["network"]), (X - saved["x_mean"]) / saved["x_scale"]


def _read_outputs(y: Any) -> Array:
    if y is None:
        raise ValueError("GPRNRegressor requires y to be passed, but the target y is None.")
    if np.ma.isMaskedArray(y):
        y = np.ma.filled(y.astype(float), np.nan)
    return check_array(
        y, dtype=float, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y"
    )


def _mean_and_scale(table: Array, name: str) -> tuple[Array, Array]:
    """Return what standardises each column. A constant one has the scale 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaler = StandardScaler().fit(table)
    if not np.isfinite(scaler.var_).all():
        raise ValueError(f"The variance of a column of {name} overflows. Rescale it.")
    return scaler.mean_, scaler.scale_
