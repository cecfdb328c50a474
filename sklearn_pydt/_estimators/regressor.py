"""The regressor."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._columns.cells import Cells
from .._columns.index import Index
from .._columns.kind import Draws, Kind
from .._jit import Array
from .._predictive import calibration
from .._table.reading import Column
from .answers import read_probabilities
from .docstrings import with_shared_docs
from .supervised import TARGET, BaseSupervised


@with_shared_docs
class PYDTRegressor(RegressorMixin, BaseSupervised):
    """Predict a number, with intervals, from a Pitman-Yor diffusion tree model of the whole table.

    It takes frames with text and gaps as they are, and has nothing to tune. Means and quantiles
    come from one distribution: that of the target given the row's seen cells. Both keep the
    `rules_`.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    PYDTClassifier : The same for a class.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_pydt import PYDTRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = PYDTRegressor(random_state=0).fit(X[::2], y[::2])
    >>> low, high = model.predict_quantiles(X[1::2], [0.05, 0.95])
    >>> float(((low <= y[1::2]) & (y[1::2] <= high)).mean().round(1))
    0.9
    """

    __module__ = "sklearn_pydt"  # so that saved models do not name this file

    def predict(self, X: Any) -> Array:
        """Return the mean of each row's target.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows. Cells may be missing.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The means.
        """
        cells, fitted = self._open_cells(X), self._model()
        return self._ruled(cells, self._answer(fitted.predictive, cells, _mean))

    def predict_quantiles(self, X: Any, q: ArrayLike) -> Array:
        """Return quantiles of each row's target.

        The first call learns, from training rows left out, where to widen or narrow the intervals.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows. Cells may be missing.
        q : float or array-like of shape (n_quantiles,)
            Probabilities, from 0 to 1. Those within 0.001 of either end are rough.

        Returns
        -------
        y : ndarray of shape (n_quantiles, n_samples)
            Rounded as the training targets are. They never cross.
        """
        levels, cells, fitted = read_probabilities(q), self._open_cells(X), self._model()
        kinds = self._parted(fitted.columns)[0]
        stretches = fitted.cached("stretches", self._learn_stretches).values(kinds, cells.values)
        reading = partial(calibration.stretched_quantiles, levels, stretches)
        quantiles = self._answer(fitted.predictive, cells, reading).T
        ruled = np.sort([self._ruled(cells, each) for each in quantiles], axis=0)
        return ruled[levels.argsort().argsort()]  # a rule may have moved one past another

    def _ruled(self, cells: Cells, targets: Array) -> Array:
        """Return the targets, changed where they break a rule with their row's seen cells."""
        filled = cells.known().copy()
        is_open, filled[:, self.n_features_in_] = np.isnan(filled), targets
        return self._fitted.rules.kept(filled, is_open)[:, self.n_features_in_].copy()

    def _learn_stretches(self) -> Index:
        """Learn where the intervals are too narrow, from training rows that are left out."""
        kinds = self._parted(self._fitted.columns)[0]
        found = self._held_out(lambda targets: partial(calibration.normal_scores, targets))
        return calibration.learn_stretches(kinds, *found)

    def _target_column(self, y: Any) -> Column:
        y = check_array(validate_data(self, y=y), ensure_2d=False, dtype=float, input_name="y")
        return Column(TARGET, "number", y)


def _mean(kind: Kind, draws: Draws, _: Array) -> Array:
    return kind.mean(draws, "float")
