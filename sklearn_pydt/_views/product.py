"""The density ``prod_b p_b(new_b, given_b) / p_b(given_b)``, of proper conditionals."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._columns.kind import Draws, Kind
from .._columns.levels import UNSEEN, Category, OneHot
from .._columns.numbers import Number
from .._jit import Array
from .._predictive import conditionals
from .._predictive.predictive import Predictive

# Of a missing cell's integral, from each of its views and in all. They trade error against time.
NODES_A_VIEW, MOST_NODES = 16, 48


class Factor(NamedTuple):
    """One view's predictive, which takes the cells of its own columns."""

    features: Array  # those columns, in the table
    is_new: Array
    is_hidden: Array  # from this view, as a later one has them
    predictive: Predictive

    def has(self, kind: Kind) -> bool:
        """Return whether the view uses a kind."""
        return np.min(kind.feature) in self.features[~self.is_hidden]

    def own(self, cells: Cells) -> Cells:
        """Return the cells that some whole rows have in this view."""
        return cells[:, self.features].replaced(np.s_[:, self.is_hidden], np.nan)

    def log_density(self, cells: Cells, n_jobs: int | None, *, given_alone: bool = False) -> Array:
        """Return the log density of those cells."""
        own = self.own(cells)
        own = own.replaced(np.s_[:, self.is_new], np.nan) if given_alone else own
        if np.isnan(own.values).all():
            return np.zeros(len(own))
        equal = own.equal_rows()  # a few columns have few distinct rows
        return self.predictive.log_density(own[equal.first], n_jobs)[equal.group]


class Product(NamedTuple):
    """Factors in order, so that each is given only columns of earlier ones."""

    columns: Columns
    factors: list[Factor]

    def log_density(self, cells: Cells, n_jobs: int | None = None) -> Array:
        """Return the log density of each row's seen cells.

        A missing cell is integrated out of its own view exactly. Of those that later views are
        given, the one in the most views is integrated out of them all together. The later views
        are not conditioned on the others. So every pattern of missing cells has a normalised
        density, at a cost that does not grow with their number.
        """
        scores = self.log_conditionals(cells, n_jobs)
        total, is_done = scores.sum(axis=0), np.zeros(len(cells), bool)
        has_cells = np.array([~np.isnan(x.own(cells).values).all(1) for x in self.factors])
        for kind, views in self._shared():
            # It links nothing unless a later view has a seen new cell, and two views have any.
            is_link = scores[views[1:]].any(axis=0) & (has_cells[views].sum(axis=0) > 1)
            if len(rows := np.flatnonzero(_is_open(kind, cells) & is_link & ~is_done)):
                factors, is_done[rows] = [self.factors[b] for b in views], True
                total[rows] += _log_integral(factors, kind, cells[rows], n_jobs)
                total[rows] -= scores[views][:, rows].sum(axis=0)
        return total

    def log_conditionals(self, cells: Cells, n_jobs: int | None) -> Array:
        """Return the (views, rows) log densities of the seen new cells, given the seen others."""
        return np.array(
            [
                own.log_density(cells, n_jobs) - own.log_density(cells, n_jobs, given_alone=True)
                for own in self.factors
            ]
        )

    def _shared(self) -> list[tuple[Kind, list[int]]]:
        """Return the kinds that lie in several views, with those views, the most shared first.

        A time that has covariates is not among them, as a few nodes would miss its weekdays.
        """
        is_time = self.columns.gives_covariates()
        shared = [
            (kind, [b for b, factor in enumerate(self.factors) if factor.has(kind)])
            for kind in self.columns.kinds
            if not is_time[kind.feature].any()
        ]
        return sorted((each for each in shared if len(each[1]) > 1), key=lambda x: -len(x[1]))

    def sample(self, n_rows: int, rng: np.random.Generator, n_jobs: int | None) -> Array:
        """Return complete rows, drawn view by view."""
        cells = np.full((n_rows, len(self.columns.labels)), np.nan)
        for features, is_new, is_hidden, predictive in self.factors:
            if is_new.all():
                cells[:, features] = conditionals.sample(predictive, n_rows, rng)
            else:
                cells[:, features] = _completed(predictive, cells[:, features], rng, n_jobs)
            cells[:, features[is_hidden]] = np.nan
        return cells


def _completed(
    predictive: Predictive, values: Array, rng: np.random.Generator, n_jobs: int | None
) -> Array:
    """Draw the missing cells of sampled rows, which keep even the limits that an answer passes."""
    cells = conditionals.draw(predictive, Cells.of(values), rng, n_jobs)
    for kind in predictive.columns.kinds:
        if isinstance(kind, Number):
            cells[:, kind.feature] = kind.clipped(cells[:, kind.feature], kind.limits)
    return cells


def _is_open(kind: Kind, cells: Cells) -> Array:
    """Mark the rows whose cell is missing, censored or unseen, but for parts of a one-hot block."""
    own = cells.known()[:, kind.feature]
    if isinstance(kind, OneHot):
        return np.isnan(own).sum(axis=1) == own.shape[1]
    return kind.codes(own) < 0 if isinstance(kind, Category) else np.isnan(own)


def _log_integral(factors: list[Factor], kind: Kind, cells: Cells, n_jobs: int | None) -> Array:
    """Integrate a cell out of the factors that have it, by multiple importance sampling.

    The nodes are even quantiles of the cell under each view, given that view's seen cells. Their
    density is the mean of those (Veach and Guibas, 1995), so no view's sharp peak is missed.
    """
    log_unseen = np.zeros(len(cells))
    if isinstance(kind, Category) and not isinstance(kind, OneHot):
        is_unseen = cells.values[:, kind.feature] == UNSEEN
        log_unseen[is_unseen] = kind.log_factor(np.array([UNSEEN]))
        cells = cells.replaced(np.s_[:, kind.feature], np.nan)
    n_nodes = min(NODES_A_VIEW, math.ceil(MOST_NODES / len(factors))) * len(factors)
    levels = (np.arange(n_nodes) + 0.5) / n_nodes
    nodes = [
        conditionals.column_statistic(
            factor.predictive,
            factor.own(cells),
            int(np.searchsorted(factor.features, np.min(kind.feature))),
            partial(_nodes, levels[b :: len(factors)]),
            n_jobs,
        )
        for b, factor in enumerate(factors)
    ]
    filled = np.hstack(nodes).reshape(-1, *np.shape(kind.feature))
    rows = cells[np.arange(len(cells)).repeat(n_nodes)].replaced(np.s_[:, kind.feature], filled)
    joint = np.array([factor.log_density(rows, n_jobs) for factor in factors])
    given = sum(factor.log_density(rows, n_jobs, given_alone=True) for factor in factors)
    seen = np.array([factor.log_density(cells, n_jobs) for factor in factors])
    proposal = logsumexp(joint - seen.repeat(n_nodes, axis=1), 0, 1 / len(factors))
    weights = (joint.sum(axis=0) - given - proposal).reshape(-1, n_nodes)
    return log_unseen + logsumexp(weights, 1, 1 / n_nodes)


def _nodes(levels: Array, kind: Number | Category, draws: Draws, _: Array) -> Array:
    """The statistic of a column's (rows, nodes) quantiles, within no limits, in any order."""
    if isinstance(kind, Category):
        reached = kind.probabilities(draws).cumsum(axis=1)[:, None, :-1]
        return kind.cells_of((reached < levels[:, None]).sum(axis=2))
    latent = np.quantile(
        draws.latent[..., 0], levels, 1, method="inverted_cdf", weights=draws.weights
    )
    return kind.cells_at(latent).T
