"""How a categorical column's levels arise: from a latent coordinate, or by passing down the tree.

A code is a level's index, or -1 if the level is missing or unseen.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from .._jit import Array
from .cells import Intervals
from .kind import Draws, Saved

N_PARAMETERS = 4  # of an F81 draw: two levels that the tree may pass on, and their probabilities


@dataclass
class LevelModel(Saved, ABC):
    """The law of a column's codes."""

    @abstractmethod
    def intervals(self, codes: Array) -> Intervals:
        """Return each code's intervals."""

    @abstractmethod
    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        """Turn (rows, coordinates) latent values into codes."""

    @abstractmethod
    def probabilities(self, draws: Draws, prior: Array) -> Array:
        """Return (rows, levels) probabilities. A prior over the levels may keep them above 0."""

    def log_factor(self, codes: Array) -> Array:
        """Return the part of each code's log probability that the trees leave out."""
        return np.zeros(len(codes))


@dataclass
class Probit(LevelModel):
    """Ordered levels, or two: each is the interval of one coordinate between two thresholds."""

    thresholds: list[float]

    @classmethod
    def of(cls, counts: Array) -> "Probit":
        """Give each level its proportion of a standard normal."""
        return cls(ndtri(counts.cumsum()[:-1] / counts.sum()).tolist())

    def intervals(self, codes: Array) -> Intervals:
        ends = np.array([-np.inf, *self.thresholds, np.inf])
        lower, upper = np.r_[ends[:-1], -np.inf], np.r_[ends[1:], np.inf]
        # A single level needs no coordinate.
        return Intervals(*(end[codes, None][:, : len(self.thresholds)] for end in (lower, upper)))

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        return self._codes(latent)

    def probabilities(self, draws: Draws, prior: Array) -> Array:
        return smoothed(tally(self._codes(draws.latent), draws.weights, len(prior)), draws, prior)

    def _codes(self, latent: Array) -> Array:
        return np.searchsorted(self.thresholds, latent.sum(axis=-1))


@dataclass
class F81(LevelModel):
    """Three or more unordered levels, which mutate along the tree (Felsenstein, 1981).

    They have no coordinate. In its place a draw holds `N_PARAMETERS` categorical parameters.
    """

    frequencies: list[float]  # the stationary ones
    first_level: int = 0  # its number among the levels of all the table's F81 columns

    @cached_property
    def stationary(self) -> Array:
        """The frequencies, as an array that sums to one."""
        return np.divide(self.frequencies, np.sum(self.frequencies))

    def intervals(self, codes: Array) -> Intervals:
        return Intervals(*np.empty((2, len(codes), 0)))

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        fresh = rng.choice(len(self.frequencies), len(latent), p=self.stationary)
        options = np.c_[latent[:, :2].astype(np.intp) - self.first_level, fresh]
        source = (latent[:, 2:].cumsum(axis=1) <= rng.random((len(latent), 1))).sum(axis=1)
        return options[np.arange(len(latent)), source]

    def probabilities(self, draws: Draws, prior: Array) -> Array:
        codes = draws.latent[..., :2].astype(np.intp) - self.first_level
        kept = tally(codes, draws.latent[..., 2:] * draws.weights[..., None], len(prior))
        return kept + (1 - kept.sum(axis=1, keepdims=True)).clip(1e-9) * self.stationary

    def log_factor(self, codes: Array) -> Array:
        return np.append(np.log(self.stationary), 0.0)[codes]


def tally(codes: Array, weights: Array, n_codes: int) -> Array:
    """Return the (rows, codes) sums of weights."""
    slot = codes.reshape(len(codes), -1) + n_codes * np.arange(len(codes))[:, None]
    return np.bincount(slot.ravel(), weights.ravel(), len(codes) * n_codes).reshape(-1, n_codes)


def smoothed(probabilities: Array, draws: Draws, prior: Array) -> Array:
    """Give a prior the weight of one more draw."""
    n_draws = draws.weights.shape[1]
    return (n_draws * probabilities + prior) / (n_draws + 1)
