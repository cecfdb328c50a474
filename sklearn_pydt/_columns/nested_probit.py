"""The nested probit that release 0.2 learned for unordered levels. No new fit makes one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._jit import Array
from .cells import Intervals
from .kind import Draws
from .level_models import LevelModel, smoothed, tally


@dataclass
class NestedProbit(LevelModel):
    """Each group of levels has a rectangle of latent space, and shares it in fixed proportions."""

    lower: list[list[float]]  # (groups, coordinates)
    upper: list[list[float]]
    groups: list[int]  # of each level
    proportions: list[float]  # of each level within its group

    @cached_property
    def _rectangles(self) -> Intervals:
        """Those of the groups, and last an unbounded one."""
        unbounded = np.full(len(self.lower[0]), np.inf)
        return Intervals(np.vstack([self.lower, -unbounded]), np.vstack([self.upper, unbounded]))

    def intervals(self, codes: Array) -> Intervals:
        return self._rectangles.take(np.append(self.groups, -1)[codes])

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        # In order of group, the cumulative proportions pass from g to g + 1 within group g.
        order = np.argsort(self.groups, kind="stable")
        place = self._group_at(latent) + rng.uniform(1e-9, 1 - 1e-9, len(latent))
        return order[np.searchsorted(np.take(self.proportions, order).cumsum(), place)]

    def probabilities(self, draws: Draws, prior: Array) -> Array:
        by_group = tally(self._group_at(draws.latent), draws.weights, len(self.lower))
        return smoothed(by_group[:, self.groups] * self.proportions, draws, prior)

    def log_factor(self, codes: Array) -> Array:
        return np.append(np.log(self.proportions), 0.0)[codes]

    def _group_at(self, latent: Array) -> Array:
        found = np.zeros(latent.shape[:-1], np.intp)
        for group, (lower, upper) in enumerate(zip(self.lower, self.upper, strict=True)):
            found[((latent > lower) & (latent <= upper)).all(axis=-1)] = group
        return found
