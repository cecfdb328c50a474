"""Make sampled and filled cells keep a table's rules."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._columns.columns import Columns
from .._jit import Array
from .._table.complaints import warn
from .formulas import Formula
from .functional import FunctionalDependency
from .orders import Order
from .rule import Rule, Variables
from .zeros import StructuralZeros

N_REDRAWS = 20  # of a row that breaks a rule, before it is mended instead
N_OUTCOMES = 200  # that stand for a cell's distribution; fewer would miss a mass of 1%
OUTCOME_QUANTILES = (np.arange(N_OUTCOMES) + 0.5) / N_OUTCOMES
# Gives the model's (rows, N_OUTCOMES) quantiles of one open column in some rows, at those levels.
# Unordered levels are taken in the order of their indices.
Outcomes = Callable[[Array, int], Array]
_RULES = {rule.__name__: rule for rule in (Formula, FunctionalDependency, Order, StructuralZeros)}


class Rules:
    """A table's rules. They change only the open cells: those that the model has supplied.

    Attributes
    ----------
    options : dict of ndarray
        The usual cells of each variable in a rule. Variables are settled in this order.
    """

    def __init__(
        self, columns: Columns, rules: Sequence[Rule] = (), options: dict[int, Array] | None = None
    ) -> None:
        self.variables, self.rules, self.options = Variables(columns), rules, options or {}
        self._about: dict[int, list[Rule]] = {j: [] for j in self.options}
        for rule in rules:
            for j in rule.features:
                self._about[j].append(rule)
        self._index = {id(rule): i for i, rule in enumerate(rules)}
        self._terms = {j for rule in rules if isinstance(rule, Formula) for j in rule.features}

    @classmethod
    def load(cls, columns: Columns, saved: dict[str, Any]) -> "Rules":
        """Undo `saved`."""
        fields = [dict(rule) for rule in saved["rules"]]
        rules = [_RULES[rule.pop("rule")](**rule) for rule in fields]
        return cls(columns, rules, saved["options"])

    def saved(self) -> dict[str, Any]:
        """Return arrays and plain values."""
        return {"rules": [rule.saved() for rule in self.rules], "options": self.options}

    def sentences(self) -> list[str]:
        """Say what the rules are."""
        return [sentence for rule in self.rules for sentence in rule.sentences(self.variables)]

    def kept(
        self,
        filled: Array,
        is_open: Array,
        outcomes: Outcomes | None = None,
        redraw: Callable[[Array], Array] | None = None,
    ) -> Array:
        """Return complete rows that keep the rules. `redraw` gives some of the rows afresh.

        With `outcomes`, a rule yields in the rows where those speak against it.
        """
        if not self.rules:
            return filled
        # A cell that was seen is given. One that is open says nothing: it may only be asked for.
        cells, d = np.c_[filled, np.where(is_open, np.nan, 1.0)], filled.shape[1]
        is_open, rows = np.c_[is_open, np.zeros_like(is_open)], np.arange(len(cells))
        if outcomes:
            flags = self._weighed(cells, is_open, outcomes)  # this changes the cells
            cells = np.c_[cells, flags]
        for j in () if redraw else self._terms:  # a mean of 53.6 would be part of no whole total
            on_grid = self.variables.kinds[j].on_grid(cells[:, j])
            cells[:, j] = np.where(is_open[:, j], on_grid, cells[:, j])
        for turn in range(N_REDRAWS + 1) if redraw else ():
            if turn and redraw:
                cells[rows, :d] = redraw(rows)
            cells[rows] = settled = self._settled(cells[rows], is_open[rows], mends=False)
            if not len(rows := rows[self._is_faulty(settled, is_open[rows])]):
                return cells[:, :d]
        cells[rows] = self._settled(cells[rows], is_open[rows], mends=True)
        self._warn_of_broken(cells[rows], is_open[rows])
        return cells[:, :d]

    def with_noise(self, drawn: Array, is_open: Array, rng: np.random.Generator) -> Array:
        """Give some drawn rows, in place, the noise that the training rows have about a formula."""
        for rule in self.rules:
            if isinstance(rule, Formula):
                own = np.s_[:, rule.features]
                drawn[own] = rule.with_noise(drawn[own], is_open[own], self.variables.kinds, rng)
        return drawn

    def kept_missingness(self, complete: Array, is_given: Array) -> Array:
        """Return which cells of some complete rows are given, changed so as to keep the rules."""
        d = complete.shape[1]
        is_open = np.broadcast_to(np.arange(2 * d) >= d, (len(complete), 2 * d))
        for _ in range(2):  # a cell that comes to light may rule on others
            cells = np.c_[np.where(is_given, complete, np.nan), is_given]
            is_given = self._settled(cells, is_open, mends=True)[:, d:] > 0
        self._warn_of_broken(np.c_[np.where(is_given, complete, np.nan), is_given], is_open)
        return is_given

    def _weighed(self, cells: Array, is_open: Array, outcomes: Outcomes) -> Array:
        """Return a flag for each row and rule, which is NaN where the rule yields, and else 0.

        A formula never yields, but narrows a cell that it does not fix. Either needs all the other
        cells of the rule to be seen.
        """
        flags = np.zeros((len(cells), len(self.rules)))
        for j, rules in self._about.items():
            kind, is_asked = self.variables.kinds[j], np.zeros((len(rules), len(cells)), bool)
            rows = np.flatnonzero(is_open[:, j] & ~np.isnan(cells[:, j]))
            for rule, asked in zip(rules, is_asked, strict=True):
                last = rows[is_open[rows[:, None], rule.features].sum(axis=1) == 1]
                own = cells[last[:, None], rule.features]
                if isinstance(rule, Formula):
                    asked[last] = rule.is_loose(own, j, kind)
                else:
                    asked[last] = rule.is_broken(own)
            if not len(rows := np.flatnonzero(is_asked.any(axis=0))):
                continue
            quantiles = outcomes(rows, j)
            for rule, asked in zip(rules, is_asked, strict=True):
                own, k = cells[asked][:, rule.features], rule.features.index(j)
                if isinstance(rule, Formula):
                    cells[asked, j] = kind.on_grid(rule.narrowed(own, j, quantiles[asked[rows]]))
                elif asked.any():
                    trials = np.repeat(own[:, None], N_OUTCOMES, axis=1)
                    trials[..., k] = quantiles[asked[rows]]
                    yields = rule.yields(trials, k, self.variables)
                    flags[asked, self._index[id(rule)]] = np.where(yields, np.nan, 0.0)
        return flags

    def _own(self, rule: Rule, cells: Array, rows: Any = slice(None)) -> Array:
        """Return a rule's cells, which are unknown where its flag after the variables is NaN."""
        flag = len(self.variables.kinds) + self._index[id(rule)]
        return cells[:, rule.features][rows] + cells[rows, flag : flag + 1].sum(1, keepdims=True)

    def _settled(self, cells: Array, is_open: Array, mends: bool) -> Array:
        """Close one variable after another, and compute whatever the closed ones determine."""
        cells, is_open = np.array(cells, order="F"), np.array(is_open, order="F")
        self._derive(cells, is_open, self.rules)
        for j, rules in self._about.items():
            if len(rows := np.flatnonzero(is_open[:, j])):
                is_open[:, j] = False
                if mends and self.variables.is_free(j):
                    self._mend(cells, is_open, rows, j)
                self._derive(cells, is_open, rules)
        return cells

    def _derive(self, cells: Array, is_open: Array, rules: Sequence[Rule]) -> None:
        """Compute and close each cell that is the last open one of a rule, and so on from those."""
        for takes_loose in (False, True):  # a formula that fixes a cell comes before a loose one
            queue = deque(rules)
            while queue:
                rule = queue.popleft()
                for j in rule.outputs:
                    kind, rows = self.variables.kinds[j], np.flatnonzero(is_open[:, j])
                    rows = rows[is_open[rows[:, None], rule.features].sum(axis=1) == 1]
                    if isinstance(rule, Formula) and not takes_loose:
                        rows = rows[~rule.is_loose(self._own(rule, cells, rows), j, kind)]
                    values = rule.solve(self._own(rule, cells, rows), j, kind)
                    if len(rows := rows[~np.isnan(values)]):
                        cells[rows, j], is_open[rows, j] = values[~np.isnan(values)], False
                        queue += self._about[j]

    def _mend(self, cells: Array, is_open: Array, rows: Array, j: int) -> None:
        """Move a variable's cells that break a rule to the nearest or commonest that break none."""
        kind, rules = self.variables.kinds[j], self._about[j]
        closed = cells[rows]
        closed[np.nonzero(is_open[rows])] = np.nan
        is_broken = self._breaks_any(rules, closed)
        rows, closed = rows[is_broken], closed[is_broken]
        options = np.hstack(
            [np.tile(self.options[j], (len(rows), 1))]
            + [rule.options(closed[:, rule.features], j, kind) for rule in rules]
        )
        if kind.is_ordered:
            nearest = np.abs(options - closed[:, [j]]).argsort(axis=1, kind="stable")
            options = np.take_along_axis(options, nearest, axis=1)
        left = np.arange(len(rows))
        for option in options.T:
            if not len(left):
                break
            closed[left, j] = option[left]
            is_mended = ~self._breaks_any(rules, closed[left]) & ~np.isnan(option[left])
            cells[rows[left[is_mended]], j], left = option[left[is_mended]], left[~is_mended]

    def _is_faulty(self, cells: Array, is_open: Array) -> Array:
        """Mark the rows whose open cells break a rule, or were computed to lie out of bounds."""
        is_faulty = np.any([self._is_at_fault(rule, cells, is_open) for rule in self.rules], axis=0)
        for j in {j for rule in self.rules for j in rule.outputs[:1]}:
            kind = self.variables.kinds[j]
            is_allowed = np.isclose(kind.allowed(cells[:, j]), cells[:, j], 1e-12, kind.spacing / 2)
            is_faulty |= is_open[:, j] & ~is_allowed
        return is_faulty

    def _warn_of_broken(self, cells: Array, is_open: Array) -> None:
        for rule in self.rules:
            if n_rows := np.count_nonzero(self._is_at_fault(rule, cells, is_open)):
                names = " and ".join(map(self.variables.name, rule.features))
                warn(f"A rule between {names} could not be kept in {n_rows} row(s). See rules_.")

    def _breaks_any(self, rules: list[Rule], cells: Array) -> Array:
        return np.any([rule.is_broken(self._own(rule, cells)) for rule in rules], axis=0)

    def _is_at_fault(self, rule: Rule, cells: Array, is_open: Array) -> Array:
        return rule.is_broken(self._own(rule, cells)) & is_open[:, rule.features].any(axis=1)
