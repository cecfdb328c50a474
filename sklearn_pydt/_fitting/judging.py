"""Hold some views against one tree, on rows that are left out of both."""

import numpy as np

from .._columns.cells import Cells
from .._columns.kind import Inert
from .._groups import spaced
from .._jit import Array
from .._posterior.posterior import Posterior
from .._predictive.held_out import pruned_draws
from .._predictive.predictive import ROUGH_PARTICLES, Predictive
from .._views.product import Product
from .._views.views import Views, stacked
from .stopping import LARGEST_GAIN, MOST_PROBES, PROBED_TREES

N_SCREENED = 100  # rows that rule most columns out
LEAST_LOSS = 0.2  # nats a row, of a relation that is worth scoring by the joint tree twice


class Probes:
    """Some rows, a joint tree's predictive, and the views' product."""

    def __init__(self, cells: Cells, weights: Array, joint: Predictive, product: Product) -> None:
        self.cells, self.weights, self.joint, self.product = cells, weights, joint, product
        self._known: dict[frozenset[int], Array] = {}

    @classmethod
    def of(cls, whole: Posterior, views: Views, joint: Posterior, are_in_trees: bool) -> "Probes":
        """Take leaves of the whole table, and prune them from the trees if they are in those."""
        is_probe = whole.are_beyond(whole.n_leaves - MOST_PROBES)

        def pruned(posterior: Posterior) -> Predictive:
            draws = spaced(posterior.n_draws, PROBED_TREES).tolist()
            per_draw = pruned_draws(posterior, draws, are_in_trees and is_probe)
            return Predictive(posterior.columns, per_draw, ROUGH_PARTICLES)

        cells, weights = whole.cells[whole.row_of_leaf[is_probe]], whole.leaf_weight[is_probe]
        return cls(cells, weights, pruned(joint), views.product(whole, pruned))

    def _ratios(self, left: list[int]) -> Array:
        """Return each row's log density by the views less that by the tree, without some cells."""
        if (key := frozenset(left)) not in self._known:
            cells = self.cells.replaced(np.s_[:, left], np.nan)
            conditionals = self.product.log_conditionals(cells, None)
            self._known[key] = conditionals.sum(axis=0) - self.joint.log_density(cells)
        return self._known[key]

    def stacked(self, left: list[int]) -> tuple[float, float]:
        """Return the views' best weight and its gain, if some columns are left to the tree."""
        return stacked(self._ratios(left), self.weights)

    def cut_columns(self) -> list[int]:
        """Return the columns that the tree, given all the others, predicts far better.

        The views cut their relations, as they do a sum of many parts or a slope that a level flips.
        A few rows, on one tree of each posterior, rule most columns out.
        """
        columns = self.joint.columns
        is_time = columns.gives_covariates()
        candidates = [
            np.atleast_1d(kind.feature).tolist()
            for kind in columns.kinds
            if not (isinstance(kind, Inert) or is_time[kind.feature].any())
        ]
        factors = [x._replace(predictive=_first_tree(x.predictive)) for x in self.product.factors]
        joint, cells = _first_tree(self.joint), self.cells[:N_SCREENED]
        whole = self.product._replace(factors=factors).log_conditionals(cells, None)
        by_joint, rough = joint.log_density(cells), []
        for own in candidates:
            views = [b for b, factor in enumerate(factors) if own[0] in factor.features]
            product = Product(columns, [factors[b] for b in views])
            rest = cells.replaced(np.s_[:, own], np.nan)
            by_views = (whole[views] - product.log_conditionals(rest, None)).sum(axis=0)
            rough.append(_mean(by_joint - joint.log_density(rest) - by_views))

        left, ratios = list[int](), self._ratios([])
        for i in np.argsort(rough)[::-1][: np.count_nonzero(np.array(rough) > LEAST_LOSS)]:
            if _mean((tried := self._ratios(left + candidates[i])) - ratios) > LEAST_LOSS:
                left, ratios = left + candidates[i], tried
        return sorted(left)


def _first_tree(predictive: Predictive) -> Predictive:
    return Predictive(predictive.columns, predictive.per_draw[:1], ROUGH_PARTICLES)


def _mean(gains: Array) -> float:
    return float(gains.clip(-LARGEST_GAIN, LARGEST_GAIN).mean())
