"""Rules that hold in all but a few rows, and so point at those rows."""

import math
from typing import NamedTuple

import numpy as np

from .._columns.columns import Columns
from .._jit import Array
from .finding import find_rules
from .formulas import Formula
from .orders import Order
from .rule import Rule, complete

MOST_BROKEN = 0.02  # of the rows; more exceptions are likelier to be meant
# One sample in seven holds none of so many exceptions. Smaller ones would prove fewer rules.
N_SAMPLES, SAMPLE_ROWS = 20, 100


class NearRules(NamedTuple):
    """What a table nearly always obeys. Evidence is the log of how rare an exception is."""

    columns: Columns
    rules: list[tuple[Rule, float]]  # with their evidence
    sign_evidence: Array  # against a negative cell in each column

    @classmethod
    def of(cls, columns: Columns, cells: Array) -> "NearRules":
        """Find the formulas and the orders of small samples, and count the rows that break them.

        Lookups and forbidden pairs are not sought, as the trees learn those by themselves.
        """
        rng, size = np.random.default_rng(0), min(SAMPLE_ROWS, math.ceil(len(cells) / 3))
        known, best = columns.known(cells), dict[tuple, tuple[Rule, float]]()
        for _ in range(N_SAMPLES):
            for rule in find_rules(columns, rng.choice(cells, size, replace=False)).rules:
                if isinstance(rule, Formula | Order):
                    is_broken = rule.is_broken(complete(known[:, rule.features]))
                    evidence = math.log(len(is_broken) / (is_broken.sum() + 0.5))
                    key = type(rule), frozenset(rule.features)
                    if is_broken.mean() <= MOST_BROKEN and evidence > best.get(key, (rule, 0))[1]:
                        best[key] = rule, evidence
        kinds = zip(columns.kind_of_features(), known.T, strict=True)
        signs = [_sign_evidence(own) if kind.measure == "number" else 0.0 for kind, own in kinds]
        return cls(columns, list(best.values()), np.array(signs))

    def judge(self, cells: Array) -> tuple[Array, Array]:
        """Return the evidence against each cell, and what a broken formula gives for it, or NaN."""
        known, kinds = self.columns.known(cells), self.columns.kind_of_features()
        against, solved = np.where(known < 0, self.sign_evidence, 0.0), np.full(known.shape, np.nan)
        for rule, evidence in self.rules:
            rows = np.flatnonzero(rule.is_broken(known[:, rule.features]))
            own = rows[:, None], rule.features
            against[own] += evidence
            for j in rule.outputs:
                solved[rows, j] = rule.solve(known[own], j, kinds[j])
        return against, solved


def _sign_evidence(cells: Array) -> float:
    """Return the log of how much rarer negative cells are than ones as far above the median."""
    cells = cells[~np.isnan(cells)]
    n_negative = np.count_nonzero(cells < 0)
    if not len(cells) or n_negative > MOST_BROKEN * len(cells):
        return 0.0
    n_mirrored = np.count_nonzero(cells > 2 * np.median(cells))
    return max(0.0, math.log((n_mirrored + 0.5) / (n_negative + 0.5)))
