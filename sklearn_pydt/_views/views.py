"""The views of a fitted model, and their weight beside its joint tree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from .._columns.cells import Cells
from .._jit import Array
from .._posterior.posterior import Posterior
from .._predictive import conditionals
from .._predictive.predictive import Predictive
from .product import Factor, Product
from .search import Layout

MOST_WEIGHT = 0.98  # the rest bounds what a row can lose, where the views cut a relation
_SHARED = ("cells", "sides", "row_weight", "row_of_leaf", "leaf_weight", "leaf_of_row")


def features_of(layout: Layout) -> list[list[int]]:
    """Return each view's columns, in the table's order."""
    return [sorted(new + given) for new, given in layout]


class Views(NamedTuple):
    """Posteriors on a few columns each, over the leaves of the joint one."""

    layout: Layout
    posteriors: list[Posterior]
    left: list[int]  # the columns that follow the joint tree, given all the others
    weight: float = 1.0

    @classmethod
    def load(cls, saved: dict[str, Any], joint: Posterior) -> "Views":
        """Undo `saved`."""
        layout, whole, posteriors = saved["layout"], joint.saved(), []
        for features, own in zip(features_of(layout), saved["posteriors"], strict=True):
            cells = {name: whole[name][:, features] for name in _SHARED[:2]}
            posteriors.append(Posterior.load({x: whole[x] for x in _SHARED} | cells | own))
        return cls(layout, posteriors, saved["left"], saved["weight"])

    def saved(self) -> dict[str, Any]:
        """Return arrays and plain values, without those that the joint posterior has."""
        saved = [posterior.saved() for posterior in self.posteriors]
        posteriors = [{x: own[x] for x in own if x not in _SHARED} for own in saved]
        return self._asdict() | {"posteriors": posteriors}

    def shown(self, n_features: int) -> Layout:
        """Return the layout as it is used, with the joint tree as a last view."""
        kept = [[[j for j in x if j not in self.left] for x in view] for view in self.layout]
        last = [self.left, [j for j in range(n_features) if j not in self.left]]
        return [(new, given) for new, given in (*kept, last) if new]

    def product(self, joint: Posterior, build: Callable[[Posterior], Predictive]) -> Product:
        """Return the product of a predictive of each posterior, and last of the joint one."""
        parts = zip(self.layout, features_of(self.layout), self.posteriors, strict=True)
        factors = [
            Factor(np.array(x), np.isin(x, new), np.isin(x, self.left), build(own))
            for (new, _), x, own in parts
        ]
        if self.left:
            every = np.arange(len(joint.columns.labels))
            factors.append(Factor(every, np.isin(every, self.left), every < 0, build(joint)))
        return Product(joint.columns, factors)


class Density(NamedTuple):
    """A mixture of the joint tree's predictive and the views' product, if there is one."""

    joint: Predictive
    product: Product | None = None
    weight: float = 0.0  # of the product

    def log_density(self, cells: Cells, n_jobs: int | None) -> Array:
        """Return the log density of each row's seen cells."""
        joint = self.joint.log_density(cells, n_jobs)
        if self.product is None:
            return joint
        return mixed(joint, self.product.log_density(cells, n_jobs), self.weight)

    def sample(self, n_rows: int, rng: np.random.Generator, n_jobs: int | None) -> Array:
        """Return complete rows."""
        if self.product is None or not (n_viewed := rng.binomial(n_rows, self.weight)):
            return conditionals.sample(self.joint, n_rows, rng)
        parts = [self.product.sample(n_viewed, rng, n_jobs)]
        if n_viewed < n_rows:
            parts.append(conditionals.sample(self.joint, n_rows - n_viewed, rng))
        return rng.permutation(np.vstack(parts))


def mixed(joint: Array, product: Array, weight: float) -> Array:
    """Return the log densities of a mixture, given those of its parts."""
    return np.logaddexp(joint + np.log1p(-weight), product + np.log(weight))


def stacked(log_ratios: Array, row_weights: Array) -> tuple[float, float]:
    """Return the product's best weight and its gain, given its log densities less the tree's."""

    def loss(weight: float) -> float:
        return -float(np.average(mixed(0 * log_ratios, log_ratios, weight), weights=row_weights))

    best = minimize_scalar(loss, bounds=(0, MOST_WEIGHT), options={"xatol": 0.01})
    return float(best.x), -float(best.fun)
