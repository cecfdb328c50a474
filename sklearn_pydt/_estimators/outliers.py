"""The outlier and novelty detector."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils import check_scalar
from sklearn.utils.metaestimators import available_if

from .._columns.cells import Cells
from .._inference.chain import Model
from .._inference.restarts import Problem
from .._inference.schedule import Auto
from .._jit import Array
from .._posterior.posterior import Posterior
from .._predictive.cells import judge_cells, usual_log_chances
from .._predictive.held_out import N_FOLDS, held_out_scores, leaves_of_rows, members_without
from .._predictive.predictive import Predictive
from .._random import Seed
from .._rows.weights import weighted_quantiles
from .._sizes import SMALL_GROUP
from .base import BasePYDT
from .docstrings import with_shared_docs
from .suspects import Inspector

CLUMP_SHARE = 0.06  # left out together; more unmasks larger clumps, and flags small real groups
SUSPECT_SHARE = 0.1  # of the rows, which may not vouch for others; ``run.py outliers`` holds these


def _needs_novelty(is_needed: bool) -> Any:
    def check(detector: "PYDTOutlierDetector") -> bool:
        if bool(detector.novelty) != is_needed:
            raise AttributeError(f"This method needs novelty={is_needed}.")
        return True

    return available_if(check)


@with_shared_docs
class PYDTOutlierDetector(OutlierMixin, BasePYDT):
    """Find unusual rows by their density under a Pitman-Yor diffusion tree model.

    It follows the conventions of `sklearn.neighbors.LocalOutlierFactor`, and takes mixed frames
    with missing cells. Two defaults differ from those below: `warp` is None, as a warp can hide an
    extreme value, and `covariance_type="auto"` gives all the standardised columns one variance.
    With `novelty=True`, a second model learns a full covariance. The two share `n_trees` and
    `n_init`, and each gets at least one of both.

    Parameters
    ----------
    novelty : bool, default=False
        False finds the outliers among the training rows, with `fit_predict`. True takes those rows
        to be clean, and judges new ones with `predict`, `decision_function` and `score_samples`.
    contamination : float or "auto", default=0.05
        The share of `training_scores_`, by weight, that falls below the threshold, in (0, 0.5].
        With `novelty=True` it is the rate of false alarms. "auto" puts the threshold at Tukey's
        outer fence: three interquartile ranges below the scores' lower quartile.
    {parameters}

    Attributes
    ----------
    training_scores_ : ndarray of shape (n_samples,)
        Each training row's score as if it were new. Lower is more unusual. With `novelty=False`
        a clump of outliers cannot hide: it is the mean of a score without the row's small clade,
        and one without the tenth of the rows that scored lowest.
    offset_ : float
        The threshold: rows that score below it are outliers.
    {attributes}

    See Also
    --------
    PYDTDensity : A normalised density, with defaults made for that.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pydt import PYDTOutlierDetector
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[7, 2] = 9
    >>> detector = PYDTOutlierDetector(contamination=0.01, random_state=0)
    >>> np.flatnonzero(detector.fit_predict(X) == -1)
    array([7])
    >>> detector.cell_scores(X[[7]]).argmax(axis=1)
    array([2])
    """

    __module__ = "sklearn_pydt"  # so that saved models do not name this file
    _least_mass = 1.0  # a value is to count as far as it is, however round

    def __init__(
        self,
        *,
        novelty: bool = False,
        contamination: float | Auto = 0.05,
        theta: float | None = None,
        alpha: float | None = None,
        c: float | None = None,
        covariance_type: str = "auto",
        warp: str | None = None,
        binary_features: Any = None,
        categorical_features: Any = "from_dtype",
        ordinal_features: Any = None,
        ignored_features: Any = "auto",
        rules: str | None = "auto",
        algorithm: str = "mcmc",
        max_iter: int | Auto = "auto",
        n_trees: int | Auto = "auto",
        n_init: int | Auto = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.novelty = novelty
        self.contamination = contamination
        super().__init__(
            theta=theta,
            alpha=alpha,
            c=c,
            covariance_type=covariance_type,
            warp=warp,
            binary_features=binary_features,
            categorical_features=categorical_features,
            ordinal_features=ordinal_features,
            ignored_features=ignored_features,
            rules=rules,
            algorithm=algorithm,
            max_iter=max_iter,
            n_trees=n_trees,
            n_init=n_init,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
            warm_start=warm_start,
        )

    @_needs_novelty(False)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Array:
        """Fit, and label the training rows. Needs `novelty=False`.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows. Cells may be missing.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            -1 for outliers, and 1 for the others.
        """
        return np.where(self.fit(X, None, sample_weight).training_scores_ < self.offset_, -1, 1)

    @_needs_novelty(True)
    def predict(self, X: Any) -> Array:
        """Label new rows. Needs `novelty=True`.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows. Cells may be missing.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            -1 for outliers, and 1 for the others.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    @_needs_novelty(True)
    def decision_function(self, X: Any) -> Array:
        """Return `score_samples` less `offset_`. Needs `novelty=True`.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows. Cells may be missing.

        Returns
        -------
        margins : ndarray of shape (n_samples,)
            Negative for outliers.
        """
        return self.score_samples(X) - self.offset_

    @_needs_novelty(True)
    def score_samples(self, X: Any) -> Array:
        """Return the mean of the trees' log densities at new rows. Needs `novelty=True`.

        A missing cell counts as an ordinary one of its column, so that rows compare fairly.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows. Cells may be missing.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            In nats. Lower is more unusual.
        """
        cells = self._read(X)[1]
        return self._reference().mean_log_density(cells, self.n_jobs) + self._stand_ins(cells)

    def cell_scores(self, X: Any) -> Array:
        """Say which cells make each row odd.

        A cell's score is how much its row's log density rises if that cell alone is replaced by its
        median, given the other cells. A training row is first left out of the trees. To find
        errors in a whole table, use `suspect_cells`.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows, usually those that were flagged.

        Returns
        -------
        gains : ndarray of shape (n_samples, n_features)
            In nats, whatever the columns' units. Near 0 for an ordinary cell or a missing one.
        """
        cells, posterior = self._read(X)[1], self._model().posterior
        verdicts = judge_cells(posterior, cells, leaves_of_rows(posterior, cells), self.n_jobs)
        return np.nan_to_num(verdicts.usual_log_chance - verdicts.log_chance)

    def suspect_cells(self, X: Any = None, *, n_cells: int = 20) -> dict[str, Array]:
        """List the cells that are most likely to be wrong, each with a suggested value.

        A cell is suspect if it is much less likely given its row than alone, lies far out by
        itself, or breaks a rule that nearly all rows keep. The first call learns a model with warps
        and a full covariance for this, which is not saved.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features), optional
            The rows to search. The training rows by default.
        n_cells : int, default=20
            The most cells to list.

        Returns
        -------
        suspects : dict of ndarray of shape (n_listed,)
            Columns for a data frame, with the worst cell first. Missing and censored cells are
            never listed.

            row, feature
                The row's position, and the column's name or index.
            value, suggestion
                What the cell holds, and its median or likeliest level given the rest of its row.
            score
                Roughly the log of how much likelier the cell is as an error than as a true value.
                If one cell in a thousand is wrong, 7 gives even odds.
        """
        fitted = self._model()
        check_scalar(n_cells, "n_cells", Integral, min_val=1)
        table, cells = (None, fitted.posterior.cells) if X is None else self._read(X)
        return fitted.cached("inspector", self._inspector).worst(cells, table, n_cells, self.n_jobs)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_scalar(self.novelty, "novelty", (bool, np.bool_))
        share = self.contamination
        if not (0 < float(share) <= 0.5 if isinstance(share, Real) else str(share) == "auto"):
            raise ValueError(f"contamination must be 'auto' or in (0, 0.5], got {share!r}.")

    def _models(self, problem: Problem) -> list[Model]:
        """A full Sigma sees a broken correlation, but outliers among the training rows bend it."""
        if self.covariance_type != "auto":
            return super()._models(problem)
        shapes = ("spherical", "auto") if self.novelty else ("spherical",)
        return [self._model_of(problem, shape, self._is_warped()) for shape in shapes]

    def _inspector(self) -> Inspector:
        """Learn how the columns depend on one another, which the model of outliers hardly does."""
        own = self._fitted.posterior
        problem, rng = Problem.of(own), np.random.default_rng(np.abs(own.parent[-1]))
        detector = self._as_fitted()
        model = detector._model_of(problem, "auto", is_warped=True)
        outcome = detector._infer(problem, [model], rng)
        return Inspector(outcome.posterior, uses_rules=self.rules is not None)

    def _summarise(self, posterior: Posterior, goes_on: bool) -> None:
        stand_ins = self._stand_ins(posterior.cells)

        def scores(largest_clade: float, is_unused: Array | bool = False) -> Array:
            return held_out_scores(posterior, largest_clade, is_unused, self.n_jobs) + stand_ins

        def quantile(values: Array, q: float) -> float:
            return float(weighted_quantiles(values, posterior.row_weight, q))

        if self.novelty:
            self.training_scores_ = scores(1)
        else:
            n_leaves = posterior.n_leaves
            coarse = scores(min(max(SMALL_GROUP, CLUMP_SHARE * n_leaves), n_leaves / N_FOLDS))
            is_suspect = coarse[posterior.row_of_leaf] < quantile(coarse, SUSPECT_SHARE)
            self.training_scores_ = (coarse + scores(1, is_suspect)) / 2
        if isinstance(self.contamination, str):
            low, high = (quantile(self.training_scores_, q) for q in (0.25, 0.75))
            self.offset_ = low - 3 * (high - low)
        else:
            self.offset_ = quantile(self.training_scores_, self.contamination)

    def _reference(self) -> Predictive:
        posterior = self._fitted.posterior
        draws = range(posterior.n_draws)
        return self._fitted.cached(
            "reference", lambda: Predictive(posterior.columns, members_without(posterior, draws))
        )

    def _stand_ins(self, cells: Cells) -> Array:
        """Return what each row's missing cells would add to its score, were they ordinary."""
        posterior = self._fitted.posterior
        if not (is_missing := np.isnan(cells.known())).any():
            return np.zeros(len(cells))
        return is_missing @ self._fitted.cached("usual", lambda: usual_log_chances(posterior))
