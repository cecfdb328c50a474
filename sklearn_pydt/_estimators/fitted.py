"""What a fitted estimator holds: its posterior, and the caches that are built from it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from .._columns.columns import Columns
from .._parallel import one_blas_thread
from .._posterior.posterior import Posterior
from .._posterior.saved import FORMAT_VERSION
from .._predictive.building import predictive_of, predictive_of_frozen
from .._predictive.predictive import Predictive
from .._rules.gaps import Gaps
from .._rules.keeping import Rules
from .._tree.tree import Tree

_Value = TypeVar("_Value")


class Fitted:
    """A posterior, or the `frozen` mixtures of a format 1 model. Caches are never saved.

    Attributes
    ----------
    run : dict
        Of the chains' last full run: the parameters that define its "model", its "n_leaves", and
        "kept", which has for each model the rows of `trace_` whose chains are in the posterior.
    """

    def __init__(
        self,
        posterior: Posterior | None,
        template: bytes | None,
        rules: dict,
        run: dict,
        frozen: dict | None = None,
    ) -> None:
        self._posterior, self.template, self.run, self.frozen = posterior, template, run, frozen
        self.columns = Columns.load(frozen["columns"]) if frozen else self.posterior.columns
        self.rules = Rules.load(self.columns, rules)
        self._cache: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Fitted":
        """Undo `saved`."""
        posterior = saved["posterior"] and Posterior.load(saved["posterior"])
        return cls(posterior, saved["template"], saved["rules"], saved["run"], saved["frozen"])

    def saved(self) -> dict[str, Any]:
        """Return arrays, plain values and public trees."""
        return {
            "format": FORMAT_VERSION,
            "posterior": self._posterior and self._posterior.saved(),
            "template": self.template,
            "rules": self.rules.saved(),
            "run": self.run,
            "frozen": self.frozen,
        }

    def cached(self, key: Hashable, build: Callable[[], _Value]) -> _Value:
        """Return a derived value, which one thread builds on first use."""
        with self._lock:
            if key not in self._cache:
                with one_blas_thread():
                    self._cache[key] = build()
            return self._cache[key]

    @property
    def posterior(self) -> Posterior:
        """The posterior, which a format 1 model does not have."""
        if self._posterior is None:
            raise ValueError(
                "This model was saved by sklearn_pydt 0.1, which kept no training rows. Refit it."
            )
        return self._posterior

    @property
    def predictive(self) -> Predictive:
        """The predictive distribution."""
        if frozen := self.frozen:
            return self.cached(
                "all", lambda: predictive_of_frozen(self.columns, frozen["mixtures"])
            )
        return self.cached("all", lambda: predictive_of(self.posterior))

    @property
    def gaps(self) -> Gaps:
        """The model of where cells are missing."""
        cells, weights = np.asarray(self.posterior.cells), np.asarray(self.posterior.row_weight)
        return self.cached("gaps", lambda: Gaps(cells[:, : len(self.columns.labels)], weights))

    @property
    def trees(self) -> list[Tree]:
        """The kept trees."""
        if self.frozen:
            return self.frozen["trees"]
        return self.cached("trees", lambda: self.posterior.trees)
