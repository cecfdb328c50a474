"""The transformer that fills missing cells."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from .._inference.schedule import Auto
from .._random import Seed, generator
from .._table import writing
from .._table.reading import as_eager_frame
from .answers import check_method, filled_columns
from .docstrings import with_shared_docs
from .growing import BaseGrowing


@with_shared_docs
class PYDTImputer(OneToOneFeatureMixin, TransformerMixin, BaseGrowing):
    """Fill missing cells from a Pitman-Yor diffusion tree model of the whole table.

    It takes numbers, booleans, text and categories as they are, and fills each cell given the rest
    of its row. With `set_output`, a frame keeps its index and its dtypes.

    Parameters
    ----------
    method : {"mean", "median", "draw"}, default="mean"
        As in `PYDTDensity.impute`. "draw" takes its seed from `random_state`. For multiple
        imputation, use `PYDTDensity.imputations`.
    {parameters}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    PYDTDensity : The same model, with intervals and probabilities for the missing cells too.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pydt import PYDTImputer
    >>> x = np.linspace(0, 10, 50)
    >>> imputer = PYDTImputer(random_state=0).fit(np.c_[x, 2 * x + 0.1 * np.sin(9 * x)])
    >>> imputer.transform([[3.0, np.nan]]).round()
    array([[3., 6.]])
    """

    __module__ = "sklearn_pydt"  # so that saved models do not name this file
    _output: str | None = None  # what `set_output` was last given

    def __init__(
        self,
        *,
        method: str = "mean",
        theta: float | None = None,
        alpha: float | None = None,
        c: float | None = None,
        covariance_type: str = "auto",
        warp: str | None = "auto",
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
        self.method = method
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

    def transform(self, X: Any) -> Any:
        """Fill each missing cell, given the rest of its row.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The rows. Cells may be missing.

        Returns
        -------
        filled : ndarray or frame of shape (n_samples, n_features)
            An array holds floats if every column is numeric, and otherwise objects. In a frame,
            means are rounded where a dtype cannot hold fractions.
        """
        fitted = self._model()
        check_method(self.method)
        table, cells = self._read(X)
        output = self._output or get_config()["transform_output"]
        frame, template = as_eager_frame(X), None
        if frame is not None and str(frame.implementation) == output:
            template = writing.template_like(frame, writing.load_template(fitted.template))
        rng = generator(self.random_state) if self.method == "draw" else None
        columns = filled_columns(
            fitted, fitted.predictive, (table, cells), self.method, rng, template, self.n_jobs
        )
        if output == "default":
            return np.column_stack(columns)
        source = writing.Source(X, table, ~np.isnan(fitted.columns.known(cells)))
        return writing.as_frame(fitted.columns.results(columns), template, source, output)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"} or None, default=None
            An array, or a frame of that library. None changes nothing.

        Returns
        -------
        self : object
            The estimator.
        """
        # scikit-learn would wrap one array, and so lose the columns' dtypes.
        self._output = transform or self._output
        return super().set_output(transform=transform)

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        return clone.set_output(transform=self._output) if self._output else clone

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_method(self.method)
