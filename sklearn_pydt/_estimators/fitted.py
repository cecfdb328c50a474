"""What a fitted estimator holds: its posterior, and the caches that are built from it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from .._columns.cells import Cells
from .._jit import Array
from .._parallel import one_blas_thread
from .._posterior.posterior import Posterior
from .._posterior.saved import FORMAT_VERSION
from .._predictive.building import predictive_of
from .._predictive.predictive import ROUGH_PARTICLES, Predictive
from .._rules.gaps import Gaps
from .._rules.keeping import Rules
from .._summary.assignment import Assignment
from .._summary.consensus import summary_tree
from .._summary.splitting import Splitter
from .._tree.tree import Tree
from .._views.views import Density, Views
from .disclosure import Disclosure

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
    """A posterior, and what goes with it.

    Attributes
    ----------
    run : dict
        Of the chains' last full run: the parameters that define its "model", its "n_leaves", and
        "kept", which has for each model the rows of `trace_` whose chains are in the posterior.
    """

    def __init__(
        self,
        posterior: Posterior,
        views: Views | None,
        template: bytes | None,
        rules: dict,
        run: dict,
    ) -> None:
        self._posterior, self.columns, self.views = posterior, posterior.columns, views
        self.template, self.rules, self.run = template, Rules.load(self.columns, rules), run
        super().__init__()

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Fitted":
        """Undo `saved`."""
        posterior = Posterior.load(saved["posterior"])
        views = saved["views"] and Views.load(saved["views"], posterior)
        return cls(posterior, views, saved["template"], saved["rules"], saved["run"])

    def saved(self) -> dict[str, Any]:
        """Return arrays and plain values."""
        return {
            "format": FORMAT_VERSION,
            "posterior": self.posterior.saved(),
            "views": self.views and self.views.saved(),
            "template": self.template,
            "rules": self.rules.saved(),
            "run": self.run,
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
    def gaps(self) -> Gaps:
        """The model of where cells are missing."""
        cells, weights = self.posterior.cells, np.asarray(self.posterior.row_weight)
        return self.cached("gaps", lambda: Gaps(cells.values, weights))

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

    def memberships(self, cells: Cells, labels: Array, rule: Callable[[], Assignment]) -> Array:
        """Return some rows' probabilities of a cut's clusters, by a rule that is built once."""
        with one_blas_thread():
            return self.cached("assignment", rule).probabilities(cells, labels.max() + 1)
