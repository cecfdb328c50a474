"""The classifier."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from .._jit import Array
from .._predictive.conditionals import level_probabilities
from .._table.reading import Column
from .docstrings import with_shared_docs
from .supervised import TARGET, BaseSupervised


@with_shared_docs
class PYDTClassifier(ClassifierMixin, BaseSupervised):
    """Predict a class from a Pitman-Yor diffusion tree model of the whole table.

    It takes frames with text and gaps as they are, and has nothing to tune. A class's probability
    is that which the joint density gives it, given the row's seen cells.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    {attributes}

    See Also
    --------
    PYDTRegressor : The same for a number.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_pydt import PYDTClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = PYDTClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    __module__ = "sklearn_pydt"  # so that saved models do not name this file

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows. Cells may be missing.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. A class whose rows had next to no weight gets 0.
        """
        cells, fitted = self._open_cells(X), self._model()
        learned = self._parted(fitted.columns)[1].column_levels()
        chances = np.zeros((len(cells), len(self.classes_)))
        reading = partial(level_probabilities, self.n_features_in_)
        chances[:, learned] = self._answer(fitted.predictive, cells, reading)
        return chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows. Cells may be missing.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Entries of `classes_`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _target_column(self, y: Any) -> Column:
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return Column(TARGET, "category", codes.astype(float), list(range(len(self.classes_))))
