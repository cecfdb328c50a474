"""The numeric columns of models that were saved in formats 1 and 2. No new fit uses this."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._jit import Array
from .kind import Draws
from .numbers import Number


@dataclass
class UnstretchedNumber(Number):
    """A column whose trees were learned without atoms. Its quantiles are not rounded."""

    seen: list[float] = field(default_factory=list)  # the distinct training values
    is_repeated: list[bool] = field(default_factory=list)

    @classmethod
    def of(cls, saved: dict[str, Any], cells: Array) -> "UnstretchedNumber":
        """Convert a saved Number, given its training cells."""
        least, (origin, spacing, decimals) = saved["least_positive"], saved["grid"]
        seen, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        kind = cls(saved["feature"], saved["centre"], saved["scale"], log_unit=saved["log_unit"])
        kind.step, kind.grid = (
            max(saved["step"], saved.get("spread", 0)),
            (origin, spacing, decimals),
        )
        kind.piles = list(saved["piles"])
        if least is not None:
            kind.limits = (kind.inside(0.0, least), kind.limits[1])
        if kind.step:
            kind.seen, kind.is_repeated = seen.tolist(), (counts > 1).tolist()
        return kind

    def draw(self, latent: Array, rng: np.random.Generator) -> Array:
        """A value that repeats takes the draws that lie nearest to it."""
        drawn, seen = super().draw(latent, rng), np.array(self.seen)
        if not len(seen):
            return drawn
        nearest = np.searchsorted((seen[1:] + seen[:-1]) / 2, drawn)
        return np.where(np.array(self.is_repeated)[nearest], seen[nearest], drawn)

    def quantiles(self, draws: Draws, q: Array) -> Array:
        return self.unrounded_quantiles(draws, q)

    def median(self, draws: Draws) -> Array:
        return self.rounded(super().median(draws))
