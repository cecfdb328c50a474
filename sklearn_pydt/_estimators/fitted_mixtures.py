"""What release 0.1 saved in place of a posterior: each tree's mixture, and no training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._columns.piecewise import Piecewise
from .._columns.warp import Warp
from .._fitting.inferring import History
from .._jit import Array
from .._posterior.covariance import Covariance, mean_covariance
from .._predictive.draw_predictive import DrawPredictive
from .._predictive.mixture import BLOCK, Mixture, Places
from .._predictive.predictive import Predictive
from .._rules.keeping import Rules
from .._synthesis.disclosure import Disclosure
from .._tree.arrays import cut_linkage
from .._tree.tree import Tree
from .fitted import Cache, Fitted


def load_fitted(saved: dict[str, Any]) -> Fitted:
    """Undo `Fitted.saved`."""
    return FittedMixtures(saved) if "mixtures" in saved else Fitted.load(saved)


class FittedMixtures(Fitted):
    """A read-only model, whose saved form has its "columns", "mixtures", "trees" and "summary"."""

    def __init__(self, saved: dict[str, Any]) -> None:
        Cache.__init__(self)
        self._saved, self.columns, self.template = saved, Columns.load(saved["columns"]), None
        self.views = None
        self.rules, self.history = Rules(self.columns), History({}, 0, [])

    def saved(self) -> dict[str, Any]:
        return self._saved

    def check_has_rows(self) -> None:
        # This error is also an AttributeError, as `hasattr` expects of a property.
        raise NotFittedError(
            "This model was saved by sklearn_pydt 0.1, which kept no training rows. Refit it, "
            "without warm_start."
        )

    @property
    def predictive(self) -> Predictive:
        mixtures, columns = self._saved["mixtures"], self.columns
        return self.cached(
            "all",
            lambda: Predictive(columns, [_draw_predictive(each, columns) for each in mixtures]),
        )

    @property
    def disclosure(self) -> Disclosure:
        return Disclosure(self.density, self.rules)

    @property
    def trees(self) -> list[Tree]:
        return self._saved["trees"]

    @property
    def summary(self) -> Tree:
        return self._saved["summary"]

    def covariance(self) -> Array:
        draws = [(each.mixture.covariance, each.warp) for each in self.predictive.per_draw]
        return mean_covariance(draws, self.columns.numbers)

    def memberships(self, cells: Cells, linkage: Array, n_clusters: int) -> Array:
        """With no rows to fit a rule to, the leaves that a row ends among vote."""
        return self.predictive.vote(cells, cut_linkage(linkage, n_clusters))


@dataclass(frozen=True)
class _PiecewiseWarp(Warp):
    """A warp that starts with a piecewise linear function of some columns."""

    pieces: dict[int, Piecewise]

    def forward(self, values: Array) -> tuple[Array, Array]:
        moved, slopes = values.copy(), np.ones(values.shape)
        for j, piecewise in self.pieces.items():
            moved[..., j], slopes[..., j] = (
                piecewise(values[..., j]),
                piecewise.slopes(values[..., j]),
            )
        warped, outer_slopes = super().forward(moved)
        return warped, slopes * outer_slopes

    def invert_rows(self, warped: Array, columns: Array) -> None:
        super().invert_rows(warped, columns)
        for j, piecewise in self.pieces.items():
            warped[columns == j] = piecewise.inverse()(warped[columns == j])


def _draw_predictive(saved: dict[str, Any], columns: Columns) -> DrawPredictive:
    covariance = Covariance(np.array(saved["block"]), np.array(saved["rest"]))
    names = "node", "fraction", "log_weight", "log_variance"
    fields = [np.array(saved["components"][name]) for name in names]
    places = Places._make([*fields, np.zeros(len(fields[0]), np.int16)]).in_blocks()[0]
    no_levels = len(places.node) // BLOCK, 0, 2, BLOCK
    mixture = Mixture(
        np.array(saved["parent"]),
        covariance.colour(np.array(saved["mean"])),
        np.array(saved["leaf_rows"]),
        covariance,
        [covariance],
        places,
        np.zeros((2, 1)),
        np.empty(no_levels, np.int32),
        np.empty(no_levels, np.float32),
    )
    knots, slopes, pieces, tail_limit = saved["warp"]
    warp = _PiecewiseWarp(knots, slopes, tail_limit, {j: Piecewise(*x) for j, x in pieces.items()})
    return DrawPredictive(mixture, warp, columns.numbers, np.ones(1))
