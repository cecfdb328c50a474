"""A model that takes more rows."""

from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._columns.identifiers import reconsidered
from .._columns.joining import as_before, joined_table
from .._inference.updating import with_new_rows
from .._rows.thinning import unevenness
from .._rows.weights import read_weights
from .._table.reading import check_size
from .._table.templates import widened_template
from .base import BasePYDT

MOST_GROWTH = 2  # between full fits, so that those cost a constant time a row
MOST_DRIFT = 0.05  # in the leaves' `unevenness`, beyond a new fit's; more would bias the shape


class PartialFitMixin(BasePYDT):
    """Adds `partial_fit`."""

    def partial_fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows to those seen so far, or fit if there are none.

        The rows join each kept tree, which takes a small part of a fit's time. They may bring new
        levels, ranges and missing values, and break rules. When the rows have doubled, or the batch
        changes what a column is, all the rows are fitted afresh: see :doc:`/updating`.

        If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : frame or array-like of shape (n_samples, n_features)
            The new rows alone. Cells may be missing. The first batch needs at least two.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' :doc:`weights </weights>`, in the same unit as in earlier batches.

        Returns
        -------
        self : object
            The estimator, fitted to all the rows seen.
        """
        with self._draft() as draft:
            draft._check_parameters()
            if hasattr(self, "_fitted"):
                draft._add(X, sample_weight)
            else:
                table, weights, declared = draft._training_table(X, sample_weight)
                declared = declared._replace(expects_batches=True)
                draft._fit_problem(draft._encoded(table, weights, declared), X)
        return self

    def _add(self, X: Any, sample_weight: ArrayLike | None) -> None:
        fitted, earlier = self._fitted, self._fitted.posterior
        batch, cells = self._read(X)
        weights = np.r_[earlier.row_weight, read_weights(sample_weight, len(cells))]
        check_size(len(weights), len(batch))
        self._check_rows(len(weights))
        declared = self._declared(X, earlier.columns.labels)
        cells = earlier.cells.followed_by(cells)
        columns, is_taken_back = reconsidered(earlier.columns, cells, weights, batch, declared)
        table = joined_table(columns, earlier.cells, batch)
        declared = declared._replace(categorical=declared.categorical | is_taken_back)
        declared = as_before(columns, declared)
        template = widened_template(fitted.template, X, table, declared.ignored, is_taken_back)
        rng = self._generator(len(weights))

        afresh = cache(lambda: self._encoded(table, weights, declared))
        problem = self._resumable(self._encoded(table, weights, declared, earlier.leaves))
        if problem and len(problem.leaves.row) < MOST_GROWTH * fitted.history.n_leaves:
            # A batch of other weights leaves the earlier rows with too many leaves, or too few.
            drift = unevenness(problem.leaves.weight) - MOST_DRIFT
            if drift <= 0 or drift <= unevenness(afresh().leaves.weight):
                [model] = self._models(problem)
                posterior = with_new_rows(earlier, problem, model, rng, self.n_jobs)
                views = self._grown_views(problem, rng)
                return self._keep(posterior, views, template, fitted.history, goes_on=True)
        return self._run(afresh(), template, rng, goes_on=True)
