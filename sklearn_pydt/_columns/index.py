"""An index: further numeric columns, which add up what the others say of a target.

Trees are built to explain all the columns alike, and inherited levels have no linear effect. An
index gives the trees a direction that is about the target.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import RidgeCV

from .._jit import Array
from .grid import FINEST
from .kind import Kind
from .levels import UNSEEN, Category
from .numbers import Number
from .warp import TAIL_LIMIT

N_KNOTS = 12  # of a number's effect; fewer miss seasons, and more add noise to a small table
PENALTIES = np.logspace(-2, 5, 15)
MOST_EFFECTS = 3000  # shared among the columns, as the regression costs their cube
MOST_COORDINATES = 12  # for a target of many classes; each is one more column to fit
WIDTH = 7  # of a cell, in standard errors; at half that, trees fit the noise along a smooth curve
FEWEST_GAPS = 30  # with fewer, the trees do not learn how much worse such rows' index is
MOST_AT_STAKE = 0.25  # an index that lacks so much would make an interval a tenth too narrow


class Index(NamedTuple):
    """A ridge regression on a piecewise linear effect of each number, and one of each level."""

    knots: list[Array]  # of each kind: standardised values, or the levels that have an effect
    has_gaps: Array  # whether each kind had enough to learn from
    stakes: Array  # the variance of each kind's effect, over that of the errors
    slopes: list[Array]  # (effects, coordinates) of each kind
    intercepts: Array
    deviations: Array  # the usual standard error of each coordinate

    @classmethod
    def learn(
        cls, kinds: list[Kind], cells: Array, goals: Array, weights: Array
    ) -> tuple["Index", Array]:
        """Also return each row's index as the other rows give it."""
        most = MOST_EFFECTS // len(kinds)
        places = np.array([_places(kind, cells) for kind in kinds])
        knots = [_knots(kind, own, most) for kind, own in zip(kinds, places, strict=True)]
        parts = _effects(kinds, places, knots)
        effects = sparse.hstack(parts, format="csr")
        ridge = RidgeCV(PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True)
        ridge.fit(effects, goals, weights / weights.mean())
        held_out = ridge.cv_results_[..., np.equal(PENALTIES, ridge.alpha_)].reshape(goals.shape)
        # A row of leverage h moves its own fit by h e, and a fit has the variance h var(e).
        pull = ridge.predict(effects).reshape(goals.shape) - held_out
        deviations = np.sqrt(np.abs(np.average(pull * (goals - held_out), 0, weights)))
        stops = np.cumsum([part.shape[1] for part in parts])
        slopes = np.split(ridge.coef_.reshape(goals.shape[1], -1).T, stops[:-1])
        variances = [
            (part @ own).var(axis=0).sum() for part, own in zip(parts, slopes, strict=True)
        ]
        stakes = np.array(variances) / ((goals - held_out).var(axis=0).sum() + 1e-100)
        has_gaps = np.isnan(places).sum(axis=1) >= FEWEST_GAPS
        return cls(knots, has_gaps, stakes, slopes, ridge.intercept_, deviations), held_out

    def kinds(self, first_feature: int, held_out: Array) -> list[Number]:
        """Return a kind for each coordinate, whose cells are intervals that allow for its error.

        Else a tree would read a row's target off how far leaving that row out has moved its index.
        """
        scales = np.hypot(held_out.std(axis=0), self.deviations)
        scales[scales == 0] = 1.0
        steps = (WIDTH * self.deviations / scales).clip(FINEST)
        fields = np.c_[held_out.mean(axis=0), scales, steps].tolist()
        return [Number(first_feature + k, *own) for k, own in enumerate(fields)]

    def values(self, kinds: list[Kind], cells: Array) -> Array:
        """Return some rows' index. It is missing where it lacks effects that matter."""
        places = np.array([_places(kind, cells) for kind in kinds])
        parts = zip(_effects(kinds, places, self.knots), self.slopes, strict=True)
        values = sum(part @ slopes for part, slopes in parts) + self.intercepts
        has_levels = [isinstance(kind, Category) for kind in kinds]
        is_lacking = (np.isnan(places.T) & ~self.has_gaps) | ((places.T == UNSEEN) & has_levels)
        values[is_lacking @ self.stakes > MOST_AT_STAKE] = np.nan
        return values


def _places(kind: Kind, cells: Array) -> Array:
    """Return one number a row: a standardised value or a level, or NaN if it is missing."""
    own = cells[:, kind.feature]
    if isinstance(kind, Number):
        return TAIL_LIMIT * np.arcsinh(kind.standardise(own) / TAIL_LIMIT)
    if isinstance(kind, Category):
        is_missing = np.isnan(own).reshape(len(own), -1).any(axis=1)
        return np.where(is_missing, np.nan, kind.codes(own))
    return np.zeros(len(own))


def _knots(kind: Kind, places: Array, most: int) -> Array:
    """Return a number's quantiles, or else the commonest levels."""
    seen = places[~np.isnan(places)]
    if isinstance(kind, Number):
        return np.unique(np.quantile(seen, np.linspace(0, 1, min(N_KNOTS, most))))
    levels, counts = np.unique(seen, return_counts=True)
    return np.sort(levels[np.argsort(-counts, kind="stable")[: 1 + most]])


def _effects(kinds: list[Kind], places: Array, knots: list[Array]) -> list[sparse.csr_array]:
    """Return each kind's regressors: its gaps, and its levels or its line and hat functions."""
    parts = []
    for kind, x, own in zip(kinds, places, knots, strict=True):
        if isinstance(kind, Number):
            position = np.interp(x, own, np.arange(len(own))) if len(own) else x
            hats = (1 - np.abs(position[:, None] - np.arange(len(own)))).clip(0)
            part = sparse.csr_array(np.nan_to_num(np.c_[x, hats]))
        else:
            rows = np.flatnonzero(np.isin(x, own))
            ones = np.ones(len(rows)), (rows, np.searchsorted(own, x[rows]))
            part = sparse.csr_array(ones, shape=(len(x), len(own)))
        parts.append(sparse.hstack([sparse.csr_array(1.0 * np.isnan(x)[:, None]), part], "csr"))
    return parts


def goals_of(target: Kind, cells: Array) -> Array:
    """Return what is regressed: a number, or for each class a point of a simplex."""
    places = _places(target, cells)
    if not isinstance(target, Category) or (n := len(target.levels)) < 2:
        return places[:, None]
    shocks = np.random.default_rng(0).standard_normal((n, min(n - 1, MOST_COORDINATES)))
    return np.linalg.qr(shocks - shocks.mean(axis=0))[0][places.astype(np.intp)]
