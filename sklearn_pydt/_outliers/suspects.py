"""Rank a table's cells by how likely each is to be wrong. See `detection` in the manual."""

import math
from typing import Any

import numpy as np

from .._columns.cells import Cells
from .._jit import Array
from .._posterior.posterior import Posterior
from .._predictive.cells import judge_cells
from .._predictive.held_out import leaves_of_rows, pruned_draws
from .._predictive.margins import log_margins
from .._predictive.predictive import Predictive
from .._rules.finding import find_rules
from .._rules.orders import ACCIDENTAL, Order
from .._rules.rule import complete
from .._table.reading import Column
from .._views.views import Views, features_of
from .extremes import remoteness

LIKELY_ERROR = 7.0  # the score that gives even odds, if one cell in a thousand is wrong


class Inspector:
    """Holds cells against a posterior and its views, and the rules that its rows nearly keep."""

    def __init__(self, posterior: Posterior, views: Views | None, uses_rules: bool) -> None:
        columns, cells = posterior.columns, posterior.leaf_cells
        self.posterior, self.views, self.seen = posterior, views, cells.values
        self.margins = Predictive(columns, pruned_draws(posterior, [posterior.n_draws - 1]))
        known, self.rules = _with_presence(cells.known()), []
        for rule in find_rules(columns, cells).rules if uses_rules else ():
            if not isinstance(rule, Order) or rule.resistance > ACCIDENTAL:
                n_rows = len(complete(known[:, rule.features]))
                self.rules.append((rule, math.log((n_rows + 0.5) / (len(rule.exceptions) + 0.5))))

    def scores(self, cells: Cells, n_jobs: int | None) -> tuple[Array, Array]:
        """Return each cell's log likelihood ratio for being an error, and a cell for its place.

        One wrong cell makes the rest of its row look odd. So beside a likely error, a cell scores
        as a rival to that one, or as a second error once that one is hidden, whichever is more.
        """
        columns, leaves = self.posterior.columns, leaves_of_rows(self.posterior, cells)
        scores, suggestions = self._alone(cells, leaves, n_jobs)
        rows = np.flatnonzero(scores.max(axis=1) > LIKELY_ERROR)
        hidden, kinds = cells[rows], columns.kind_of_features()
        for i, j in enumerate(scores[rows].argmax(axis=1)):
            hidden.values[i, kinds[j].feature] = np.nan
        as_rival = 2 * scores[rows] - scores[rows].max(axis=1, keepdims=True)
        as_second, others = self._alone(hidden, leaves[rows], n_jobs)
        scores[rows] = np.maximum(as_rival, as_second)
        suggestions[rows] = np.where(as_second > as_rival, others, suggestions[rows])
        return scores, suggestions

    def _alone(self, cells: Cells, leaves: Array, n_jobs: int | None) -> tuple[Array, Array]:
        """As `scores`, if the rest of each row is right. A cell that is not known gets -inf."""
        log_probability, suggestions = self._pooled(cells, leaves, n_jobs)
        scores, columns = log_margins(self.margins, cells) - log_probability, self.posterior.columns
        against, solved = self._breaches(cells, suggestions)
        for j, kind in enumerate(columns.kind_of_features()):
            if kind.measure:
                against[:, j] += remoteness(cells.values[:, j], self.seen[:, j])
        # The model was learned with the errors, so its word cannot clear a cell of such evidence.
        scores = np.where(against > 0, np.maximum(scores, 0.0) + against, scores)
        suggestions = np.where(np.isnan(solved), suggestions, solved)
        return np.where(np.isnan(scores), -np.inf, scores), suggestions

    def _pooled(self, cells: Cells, leaves: Array, n_jobs: int | None) -> tuple[Array, Array]:
        """Return each cell's conditional log density, half by the joint tree and half by its views.

        Also return its usual value, under whichever of those gains the most by that value.
        """
        joint, usual, at_usual = judge_cells(self.posterior, cells, leaves, n_jobs)
        if not (views := self.views):
            return joint, usual
        most, total, n_views = at_usual - joint, np.zeros(joint.shape), np.zeros(joint.shape[1])
        for features, own in zip(features_of(views.layout), views.posteriors, strict=True):
            logs, theirs, at_theirs = judge_cells(own, cells[:, features], leaves, n_jobs)
            gains = at_theirs - logs
            usual[:, features] = np.where(gains > most[:, features], theirs, usual[:, features])
            most[:, features] = np.maximum(gains, most[:, features])
            total[:, features] += logs
            n_views[features] += 1
        is_left = np.isin(range(len(n_views)), views.left)
        return np.where(is_left, joint, (joint + total / n_views) / 2), usual

    def _breaches(self, cells: Cells, suggestions: Array) -> tuple[Array, Array]:
        """Return the rules' evidence against each cell, and what a broken one gives, or NaN."""
        known, kinds = _with_presence(cells.known()), self.posterior.columns.kind_of_features()
        against, solved = np.zeros(known.shape), np.full(cells.values.shape, np.nan)
        for rule, evidence in self.rules:
            rows = np.flatnonzero(rule.is_broken(known[:, rule.features]))
            own = rows[:, None], rule.features
            against[own] += evidence
            for j in rule.outputs:
                solved[rows, j] = rule.solve(known[own], j, kinds[j])
        return against[:, : len(kinds)], solved

    def worst(
        self, cells: Cells, table: list[Column] | None, n_cells: int, n_jobs: int | None
    ) -> dict[str, Array]:
        """Return the result of `suspect_cells`, given the user's table if the cells are new."""
        columns = self.posterior.columns
        scores, suggestions = self.scores(cells, n_jobs)
        # A one-hot block is judged whole, and only the cells that would change are to blame.
        rows, features = np.nonzero(np.abs(suggestions - cells.known()) > 0)
        order = np.argsort(-scores[rows, features], kind="stable")[:n_cells]
        rows, features, kinds = rows[order], features[order], columns.kind_of_features()

        def shown(values: Array, i: int, j: int) -> Any:
            if kinds[j].column_levels() and values[i, j] < 0:  # a level that the model lacks
                return table[j].objects()[i] if table else None
            return kinds[j].shown(float(values[i, j]))

        places = list(zip(rows.tolist(), features.tolist(), strict=True))
        return {
            "row": rows,
            "feature": np.fromiter(columns.labels, object)[features],
            "value": np.fromiter((shown(cells.values, *at) for at in places), object),
            "suggestion": np.fromiter((shown(suggestions, *at) for at in places), object),
            "score": scores[rows, features],
        }


def _with_presence(known: Array) -> Array:
    """Append whether each cell is given. That is unknown for a missing one, which may be hidden."""
    return np.c_[known, np.where(np.isnan(known), np.nan, 1.0)]
