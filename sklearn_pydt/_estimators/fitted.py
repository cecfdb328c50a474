"""What a fitted estimator holds: its posterior, and the caches that are built from it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np

from .._columns.cells import Cells
from .._fitting.inferring import History
from .._jit import Array
from .._linear.predictor import Regression
from .._parallel import one_blas_thread
from .._posterior.covariance import mean_covariance
from .._posterior.posterior import Posterior
from .._posterior.saved import FORMAT_VERSION
from .._predictive.building import predictive_of
from .._predictive.predictive import ROUGH_PARTICLES, Predictive
from .._rules.keeping import Rules
from .._summary.assignment import Assignment
from .._summary.consensus import Splits, summary_tree
from .._summary.counts import best_count
from .._summary.splitting import Splitter
from .._synthesis.disclosure import Disclosure
from .._synthesis.missingness import Missingness
from .._tree.tree import Tree
from .._views.views import Density, Views

_Value = TypeVar("_Value")


def _of_view(posterior: Posterior) -> Predictive:
    return predictive_of(posterior, ROUGH_PARTICLES)  # a few columns need few particles


class Cache:
    """Values that are built on first use, and never saved."""

    def __init__(self) -> None:
        self._cache: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def cached(self, key: Hashable, build: Callable[[], _Value]) -> _Value:
        """Return a derived value, which one thread builds on first use."""
        with self._lock:
            if key not in self._cache:
                with one_blas_thread():
                    self._cache[key] = build()
            return self._cache[key]


class Fitted(Cache):
    """All that a fit learned, but for the estimator's public attributes."""

    splits: Splits | None = None  # of a clustering
    regression: Regression | None = None  # of a classifier or a regressor

    def __init__(
        self,
        posterior: Posterior,
        views: Views | None,
        template: bytes | None,
        rules: Rules,
        history: History,
    ) -> None:
        self._posterior, self.columns, self.views = posterior, posterior.columns, views
        self.template, self.rules, self.history = template, rules, history
        super().__init__()

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Fitted":
        """Undo `saved`."""
        posterior = Posterior.load(saved["posterior"])
        views = saved["views"] and Views.load(saved["views"], posterior)
        rules = Rules.load(posterior.columns, saved["rules"])
        fitted = cls(posterior, views, saved["template"], rules, History(**saved["history"]))
        fitted.splits = saved["splits"] and Splits(**saved["splits"])
        fitted.regression = saved["regression"] and Regression.load(saved["regression"])
        return fitted

    def saved(self) -> dict[str, Any]:
        """Return arrays and plain values."""
        return {
            "format": FORMAT_VERSION,
            "posterior": self.posterior.saved(),
            "views": self.views and self.views.saved(),
            "template": self.template,
            "rules": self.rules.saved(),
            "history": self.history._asdict(),
            "splits": self.splits and self.splits._asdict(),
            "regression": self.regression and self.regression.saved(),
        }

    def check_has_rows(self) -> None:
        """Refuse to go on without the training rows."""

    @property
    def posterior(self) -> Posterior:
        """The training rows and the kept draws."""
        self.check_has_rows()
        return self._posterior

    @property
    def predictive(self) -> Predictive:
        """The predictive distribution."""
        return self.cached("all", lambda: predictive_of(self.posterior))

    @property
    def density(self) -> Density:
        """That of scores and samples, which the views share in."""
        if not (views := self.views):
            return Density(self.predictive)
        product = self.cached("views", lambda: views.product(self.posterior, _of_view))
        return Density(self.predictive, product, views.weight)

    @property
    def disclosure(self) -> Disclosure:
        """The rule against copying."""
        return self.cached(
            "disclosure",
            lambda: Disclosure.of(self.posterior, self.views, self.density, self.rules),
        )

    @property
    def missingness(self) -> Missingness:
        """The model of where cells are missing."""
        cells, weights = self.posterior.cells, np.asarray(self.posterior.row_weight)
        return self.cached("missingness", lambda: Missingness(cells.values, weights))

    @property
    def trees(self) -> list[Tree]:
        """The kept trees."""
        return self.cached("trees", lambda: self.posterior.trees)

    @property
    def summary(self) -> Tree:
        """The summary of those, or EM's best tree."""
        return self.cached("summary", lambda: summary_tree(self.posterior))

    @property
    def splitter(self) -> Splitter:
        """The landmarks of the summary."""
        return self.cached("splitter", lambda: Splitter(self.posterior))

    def covariance(self) -> Array:
        """Return the mean of the draws' Sigma, in standardised units."""
        own = self.posterior
        draws = [(own.covariance(draw), own.warps[chain]) for draw, chain in enumerate(own.chain)]
        return mean_covariance(draws, self.columns.numbers)

    def memberships(self, cells: Cells, linkage: Array, n_clusters: int) -> Array:
        """Return some rows' probabilities of a cut's clusters, by a rule that is built once."""
        evidence, examples, _ = cast(Splits, self.splits)

        def rule() -> Assignment:
            rows = np.arange(len(linkage) + 1)
            return Assignment(self.posterior, linkage, rows, best_count(evidence), examples)

        with one_blas_thread():
            return self.cached("assignment", rule).probabilities(cells, n_clusters)
