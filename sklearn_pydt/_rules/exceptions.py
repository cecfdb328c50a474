"""Rules that hold in all but a few rows, and so point at those rows."""

import math
from collections.abc import Iterator

import numpy as np

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._jit import Array
from .._sizes import SIGNIFICANCE
from .finding import find_rules
from .lookups import Lookup
from .pairs import Pairs
from .rule import Rule, complete

MOST_BROKEN = 0.02  # of the rows; more exceptions are likelier to be meant


def near_rules(columns: Columns, cells: Cells) -> list[tuple[Rule, float]]:
    """Return the rules of small samples that few rows break, each with the log of how few."""
    known, best = cells.known(), dict[tuple, tuple[Rule, float]]()
    for rule in _candidates(columns, cells):
        own, key = complete(known[:, rule.features]), (type(rule), frozenset(rule.features))
        rule = _by_majority(rule, own) if isinstance(rule, Lookup) else rule
        n_broken = np.count_nonzero(rule.is_broken(own))
        evidence = math.log(len(own) / (n_broken + 0.5))
        if n_broken <= MOST_BROKEN * len(own) and evidence > best.get(key, (rule, 0.0))[1]:
            best[key] = rule, evidence
    return list(best.values())


def breaches(
    rules: list[tuple[Rule, float]], columns: Columns, cells: Cells
) -> tuple[Array, Array]:
    """Return the evidence against each cell, and what a broken rule gives for it, or NaN."""
    known, kinds = cells.known(), columns.kind_of_features()
    against, solved = np.zeros(known.shape), np.full(known.shape, np.nan)
    for rule, evidence in rules:
        rows = np.flatnonzero(rule.is_broken(known[:, rule.features]))
        own = rows[:, None], rule.features
        against[own] += evidence
        for j in rule.outputs:
            solved[rows, j] = rule.solve(known[own], j, kinds[j])
    return against, solved


def _candidates(columns: Columns, cells: Cells) -> Iterator[Rule]:
    """Yield the samples' rules, but for forbidden pairs: the exceptions to those are just rare."""
    # One sample in seven has none of so many exceptions. Smaller ones would prove fewer rules.
    rng, size = np.random.default_rng(0), min(round(2 / MOST_BROKEN), math.ceil(len(cells) / 3))
    for _ in range(math.ceil(math.log(SIGNIFICANCE) / math.log(6 / 7))):  # so that one is clean
        rules = find_rules(columns, cells[rng.choice(len(cells), size, replace=False)]).rules
        yield from (rule for rule in rules if not isinstance(rule, Pairs))


def _by_majority(rule: Lookup, cells: Array) -> Lookup:
    """Give every key its commonest value, as a sample has only some of the keys."""
    pairs, counts = np.unique(cells, axis=0, return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    keys, first = np.unique(pairs[:, 0], return_index=True)
    return Lookup(rule.features, keys, pairs[first, 1])
