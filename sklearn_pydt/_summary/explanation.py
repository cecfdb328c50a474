"""A short rule for each cluster: the best path of a decision tree that tells it from the rest."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from .._columns.kind import Inert, Kind
from .._columns.times import Time
from .._groups import spaced
from .._jit import Array
from .._posterior.posterior import Posterior
from .._sizes import ENOUGH_ROWS

MOST_CONDITIONS = 3
MOST_LISTED = 6  # levels in one condition
CONDITION_COST = 1.05  # the factor by which a further condition must lower 1 - F1

Path = dict[int, Array]  # conditions, by the variable that they are on


class Variable(NamedTuple):
    """A column's distinct cells. A condition is a mask of them, and last of a missing cell."""

    name: str
    kind: Kind
    values: Array
    codes: Array  # of each row; a missing cell has the last

    @classmethod
    def of(cls, label: Any, kind: Kind, cells: Array) -> "Variable":
        """Number a column's cells. The level of a weightless row may be unseen, and so missing."""
        cells = np.where(cells < 0, np.nan, cells) if kind.column_levels() else cells
        values = np.unique(cells[~np.isnan(cells)])
        name = label if isinstance(label, str) else f"x{label}"
        return cls(name, kind, values, np.searchsorted(values, cells))

    def ranks(self, is_member: Array, weights: Array) -> Array:
        """Put the cells in an order for a tree to cut. Levels go by their rate of members."""
        ranks = np.arange(n := len(self.values), dtype=float)
        if not self.kind.is_ordered:
            inside, whole = (
                np.bincount(self.codes, w, n)[:n] for w in (weights * is_member, weights)
            )
            is_listed = np.argsort(np.argsort(-inside)) < MOST_LISTED
            ranks = np.unique(is_listed * inside / whole.clip(1e-300), return_inverse=True)[1] * 1.0
        return np.append(ranks, np.nan)

    def phrase(self, condition: Array) -> str:
        """Put a condition into words."""
        is_met, takes_missing = condition[:-1], condition[-1] and len(self.values) in self.codes
        if is_met.all() or not is_met.any():
            return f"{self.name} is {'not ' * bool(is_met.any())}missing"
        if self.kind.is_ordered and len(is_met) > 2:
            text = self._range(*np.flatnonzero(is_met)[[0, -1]])
        else:
            is_negated = is_met.sum() > (~is_met).sum()
            listed = ", ".join(map(self._shown, self.values[is_met != is_negated]))
            forms = ("== {}", "!= {}"), ("in [{}]", "not in [{}]")
            form = forms[int((is_met != is_negated).sum() > 1)][int(is_negated)]
            text = f"{self.name} {form.format(listed)}"
        return f"({text} or missing)" if takes_missing else text

    def _range(self, first: int, last: int) -> str:
        if isinstance(self.kind, Time) and self.kind.day_start:  # it may pass midnight
            start, stop = map(self._shown, self.values[[first, last]])
            return f"{self.name} from {start} to {stop}"
        if last == len(self.values) - 1:
            return f"{self.name} > {self._above(first - 1)}"
        lower = f"{self._above(first - 1)} < " if first else ""
        return f"{lower}{self.name} <= {self._above(last)}"

    def _above(self, i: int) -> str:
        """Return the roundest threshold from a value up to the next."""
        low, high = self.values[i : i + 2].tolist()
        if self.kind.measure != "number":
            return self._shown(low)
        rounded = (float(f"{x:.{n}g}") for n in range(1, 18) for x in (low, low / 2 + high / 2))
        return self._shown(next(x for x in rounded if low <= x < high))

    def _shown(self, cell: float) -> str:
        value = self.kind.shown(float(cell))
        return repr(value).removesuffix(".0") if isinstance(value, str | float) else str(value)


def explanations(posterior: Posterior, labels: Array) -> dict[str, Array]:
    """Return each cluster's rule, precision and recall."""
    columns, weights = posterior.columns, posterior.row_weight / posterior.row_weight.max()
    parts = zip(columns.labels, columns.kind_of_features(), posterior.cells.values.T, strict=True)
    variables = [Variable.of(*part) for part in parts if not isinstance(part[1], Inert)]
    found = [_explanation(variables, labels == k, weights) for k in range(labels.max() + 1)]
    rules, precision, recall = zip(*found, strict=True)
    return {
        "rule": np.array(rules, object),
        "precision": np.array(precision),
        "recall": np.array(recall),
    }


def _explanation(
    variables: list[Variable], is_member: Array, weights: Array
) -> tuple[str, float, float]:
    def meets(path: Path) -> Array:
        return np.all([is_member | True, *(path[j][variables[j].codes] for j in path)], axis=0)

    def loss(path: Path) -> tuple[float, int]:
        is_met = meets(path)
        error = weights @ (is_met != is_member) / (weights @ is_met + weights @ is_member + 1e-300)
        return error * CONDITION_COST ** len(path), len(path)

    path = min(_paths(variables, is_member, weights), key=loss)
    for j in list(path):  # the tree chose each threshold before it knew the later conditions
        others = {k: path[k] for k in path if k != j}
        redone = _paths([variables[j]], is_member, weights * meets(others))
        path = min([path, *(path | {j: own[0]} if own else others for own in redone)], key=loss)
    is_met = meets(path)
    both, met, size = (float(weights @ x) for x in (is_met & is_member, is_met, is_member))
    rule = " and ".join(variables[j].phrase(path[j]) for j in path) or "all rows"
    return rule, both / met, both / size if size else np.nan


def _paths(variables: list[Variable], is_member: Array, weights: Array) -> Iterator[Path]:
    """Yield the conditions that lead to each node of a tree."""
    yield {}
    if not variables:
        return
    sides = [np.flatnonzero((is_member == side) & (weights > 0)) for side in (True, False)]
    samples = [rows[spaced(len(rows), ENOUGH_ROWS)] for rows in sides]
    factors = [
        np.full(len(y), len(x) / max(len(y), 1)) for x, y in zip(sides, samples, strict=True)
    ]
    rows, ranks = np.concatenate(samples), [each.ranks(is_member, weights) for each in variables]
    X = np.column_stack([own[each.codes[rows]] for own, each in zip(ranks, variables, strict=True)])
    model = DecisionTreeClassifier(max_depth=MOST_CONDITIONS, random_state=0)
    tree = model.fit(
        X, is_member[rows], sample_weight=weights[rows] * np.concatenate(factors)
    ).tree_
    stack: list[tuple[int, Path]] = [(0, {})]
    while stack:
        node, path = stack.pop()
        if (j := tree.feature[node]) >= 0:
            is_left = np.append(
                ranks[j][:-1] <= tree.threshold[node], tree.missing_go_to_left[node] > 0
            )
            for child, side in (tree.children_left, is_left), (tree.children_right, ~is_left):
                stack.append((child[node], path | {j: side & path.get(j, True)}))
                yield stack[-1][1]
