"""Rough measures of how well the other columns explain a numeric one, before any tree exists."""

import numpy as np
from scipy.spatial.distance import cdist

from .._groups import spaced
from .._jit import Array
from .._sizes import N_GLANCED
from .kind import Kind
from .levels import Category
from .numbers import Number

MOST_REGRESSORS = 200  # columns; the regressions cost their cube
N_ROWS = 2000  # measure a deviation to a few percent
N_INDICATORS = 600  # of the commonest levels, shared among the columns; they cost their cube
MEDIAN_ABSOLUTE = 0.6745  # of a standard normal


class Regressors:
    """Each number, winsorised and standardised, and indicators of levels. A missing cell is 0.

    A very wide table has none.
    """

    def __init__(self, kinds: list[Kind], known: Array) -> None:
        self.known = known = known[np.random.default_rng(0).permutation(len(known))[:N_ROWS]]
        parts, self.units = {}, {}
        for kind in kinds if len(kinds) <= MOST_REGRESSORS else ():
            cells, feature = known[:, kind.feature], int(np.min(kind.feature))
            if isinstance(kind, Category):
                codes = kind.codes(cells)
                by_count = np.argsort(-np.bincount(codes[codes >= 0]))
                parts[feature] = 1.0 * (codes[:, None] == by_count[: N_INDICATORS // len(kinds)])
            elif isinstance(kind, Number) and not np.isnan(cells).all():
                cells = np.where((cells < kind.ends[0]) | (cells > kind.ends[1]), np.nan, cells)
                low, high = np.nanquantile(np.r_[cells, kind.ends], [0.01, 0.99], method="nearest")
                cells = (cells.clip(low, high) - low) / ((high - low) or 1.0)
                cells = np.ma.masked_invalid(cells)
                deviation = float(cells.std() or 1.0)
                parts[feature] = ((cells - cells.mean()) / deviation).filled(0.0)[:, None]
                self.units[feature] = (high - low) * deviation
        self.matrix = np.hstack([np.empty((len(known), 0)), *parts.values()])
        self.owner = np.repeat(list(parts), [part.shape[1] for part in parts.values()])

    def residual_deviations(self) -> dict[int, float]:
        """Regress each number on the other columns and their squares; return robust deviations.

        They are in the columns' own units.
        """
        is_number = np.isin(self.owner, list(self.units))
        design = np.c_[self.matrix, self.matrix[:, is_number] ** 2]
        owner, (n, p) = np.r_[self.owner, self.owner[is_number]], design.shape
        design -= design.mean(axis=0)
        precision = np.linalg.inv(design.T @ design + 1e-3 * np.eye(p))
        products, found = design @ precision, {}
        for j, unit in self.units.items():
            own = np.flatnonzero(owner == j)
            residuals = products[:, own] @ np.linalg.inv(precision[np.ix_(own, own)])[:, 0]
            size = np.median(np.abs(residuals[~np.isnan(self.known[:, j])]))
            found[j] = unit * size / MEDIAN_ABSOLUTE * np.sqrt(n / max(n - p, 1))
        return found

    def neighbour_deviation(self, kind: Number) -> float:
        """Return a number's standardised deviation among rows that are nearest in the others."""
        own = kind.standardise(self.known[:, kind.feature])
        is_seen = ~np.isnan(own)
        others, own = self.matrix[np.ix_(is_seen, self.owner != kind.feature)], own[is_seen]
        if len(own) < 2 or not others.size:
            return np.inf
        probes = spaced(len(own), N_GLANCED)
        distances = cdist(others[probes], others)
        distances[np.arange(len(probes)), probes] = np.inf
        differences = own[probes] - own[distances.argmin(axis=1)]
        return float(np.median(np.abs(differences))) / MEDIAN_ABSOLUTE / np.sqrt(2)
