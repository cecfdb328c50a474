"""Rank a table's cells by how likely each is to be wrong. The page on outliers has the formula."""

from typing import Any

import numpy as np

from .._jit import Array
from .._posterior.posterior import Posterior
from .._predictive.cells import judge_cells
from .._predictive.held_out import leaves_of_rows, members_without
from .._predictive.margins import log_margins
from .._predictive.predictive import Predictive
from .._rules.exceptions import NearRules
from .._table.reading import Column


class Inspector:
    """Holds cells against a posterior, and against the rules that its rows nearly keep."""

    def __init__(self, posterior: Posterior, uses_rules: bool) -> None:
        columns, cells = posterior.columns, np.asarray(posterior.cells)[posterior.row_of_leaf]
        self.posterior = posterior
        self.margins = Predictive(columns, members_without(posterior, [posterior.n_draws - 1]))
        self.near_rules = NearRules.of(columns, cells) if uses_rules else None

    def scores(self, cells: Array, n_jobs: int | None) -> tuple[Array, Array]:
        """Return each cell's log likelihood ratio for being an error, and a cell for its place."""
        leaves = leaves_of_rows(self.posterior, cells)
        log_chance, suggestions, _ = judge_cells(self.posterior, cells, leaves, n_jobs)
        scores = log_margins(self.margins, cells) - log_chance
        if self.near_rules:
            evidence, solved = self.near_rules.judge(cells)
            scores, suggestions = scores + evidence, np.where(np.isnan(solved), suggestions, solved)
        return scores, suggestions

    def worst(
        self, cells: Array, table: list[Column] | None, n_cells: int, n_jobs: int | None
    ) -> dict[str, Array]:
        """Return the result of `suspect_cells`, given the user's table if the cells are new."""
        columns = self.posterior.columns
        scores, suggestions = self.scores(cells, n_jobs)
        # A one-hot block is judged whole, and only the cells that would change are to blame.
        rows, features = np.nonzero(np.abs(suggestions - columns.known(cells)) > 0)
        order = np.argsort(-scores[rows, features], kind="stable")[:n_cells]
        rows, features, kinds = rows[order], features[order], columns.kind_of_features()

        def shown(values: Array, i: int, j: int) -> Any:
            if table and kinds[j].column_levels() and values[i, j] < 0:  # an unseen level
                return table[j].objects()[i]
            return kinds[j].shown(float(values[i, j]))

        places = list(zip(rows.tolist(), features.tolist(), strict=True))
        return {
            "row": rows,
            "feature": np.fromiter(columns.labels, object)[features],
            "value": np.fromiter((shown(cells, *at) for at in places), object),
            "suggestion": np.fromiter((shown(suggestions, *at) for at in places), object),
            "score": scores[rows, features],
        }
