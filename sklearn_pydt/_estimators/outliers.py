"""The outlier and novelty detector."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils import check_scalar
from sklearn.utils.metaestimators import available_if

from .._groups import equal_rows
from .._inference.chain import Model
from .._inference.covariance import Structure
from .._inference.schedule import Auto
from .._jit import Array
from .._posterior.posterior import Posterior
from .._predictive.blame import cell_gains, usual_cell_scores
from .._predictive.held_out import N_FOLDS, held_out_scores, predictive_without
from .._predictive.predictive import Predictive
from .._random import Seed
from .._weights import weighted_quantiles
from .base import BasePYDT
from .docstrings import with_shared_docs

# The most rows that are left out together. More unmask larger clumps, and flag small real groups.
LEAST_CLUMP, CLUMP_SHARE = 20, 0.06
SUSPECT_SHARE = (
    0.1  # of the rows, which may not vouch for others; the outliers benchmark holds these
)
MAX_REFERENCE = 10_000  # leaves that rows are scored against; more would make a fit quadratic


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
    With `novelty=True`, every second restart learns a full covariance instead.

    Parameters
    ----------
    novelty : bool, default=False
        False finds the outliers among the training rows, with `fit_predict`. True takes those rows
        to be clean, and judges new ones with `predict`, `decision_function` and `score_samples`.
    contamination : float, default=0.05
        The share of `training_scores_`, by weight, that falls below the threshold, in (0, 0.5].
        With `novelty=True` it is the rate of false alarms.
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
    _stretches_atoms = False  # a value is to count as far as it is, however round

    def __init__(
        self,
        *,
        novelty: bool = False,
        contamination: float = 0.05,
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

        A cell's score is how much its row's score rises if that cell alone is replaced by its
        median, given the other cells. With `novelty=False`, training rows among X are first left
        out of the trees. The cost is that of scoring and filling each row once for every column.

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
        if self.novelty:
            return cell_gains(self._reference(), cells, self.n_jobs)
        same = equal_rows(
            np.vstack([posterior.columns.with_sides(x) for x in (posterior.cells, cells)])
        )
        original = same.first[same.group[len(posterior.cells) :]]
        leaf = np.append(posterior.leaf_of_row, -1)[np.minimum(original, len(posterior.cells))]
        n_folds = 1 + (N_FOLDS - 1) * len(np.unique(leaf)) // posterior.n_leaves
        gains = np.empty((len(cells), self.n_features_in_))
        for fold in np.unique(leaf % n_folds):
            rows, is_out = leaf % n_folds == fold, posterior.are_beyond(MAX_REFERENCE)
            is_out[leaf[rows & (leaf >= 0)]] = True
            gains[rows] = cell_gains(
                predictive_without(posterior, is_out), cells[rows], self.n_jobs
            )
        return gains

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_scalar(self.novelty, "novelty", (bool, np.bool_))
        if not 0 < check_scalar(self.contamination, "contamination", Real) <= 0.5:
            raise ValueError(f"contamination must be in (0, 0.5], got {self.contamination}.")

    def _models(self, model: Model) -> list[Model]:
        """A full Sigma sees a broken correlation, but outliers among the training rows bend it."""
        if self.covariance_type != "auto":
            return [model]
        isotropic = model._replace(structure=Structure(0, pooled=True))
        return [isotropic, model] if self.novelty else [isotropic]

    def _summarise(self, posterior: Posterior) -> None:
        is_unused = posterior.are_beyond(MAX_REFERENCE)
        stand_ins = self._stand_ins(np.asarray(posterior.cells))

        def scores(largest_clade: float, is_out: Array) -> Array:
            return held_out_scores(posterior, largest_clade, is_out, self.n_jobs) + stand_ins

        def quantile(values: Array, q: float) -> float:
            return float(weighted_quantiles(values, posterior.row_weight, q))

        if self.novelty:
            self.training_scores_ = scores(1, is_unused)
        else:
            n_leaves = len(is_unused)
            clump = min(max(LEAST_CLUMP, CLUMP_SHARE * n_leaves), n_leaves / N_FOLDS)
            coarse = scores(clump, is_unused)
            is_suspect = coarse[posterior.row_of_leaf] < quantile(coarse, SUSPECT_SHARE)
            self.training_scores_ = (coarse + scores(1, is_unused | is_suspect)) / 2
        self.offset_ = quantile(self.training_scores_, self.contamination)

    def _reference(self) -> Predictive:
        fitted = self._fitted
        posterior = fitted.posterior
        return fitted.cached(
            "reference", lambda: predictive_without(posterior, posterior.are_beyond(MAX_REFERENCE))
        )

    def _stand_ins(self, cells: Array) -> Array:
        """Return what each row's missing cells would add to its score, were they ordinary."""
        posterior = self._fitted.posterior
        if not (is_missing := np.isnan(posterior.columns.known(cells))).any():
            return np.zeros(len(cells))
        usual = self._fitted.cached(
            "usual", lambda: usual_cell_scores(posterior, posterior.are_beyond(MAX_REFERENCE))
        )
        return is_missing @ usual
