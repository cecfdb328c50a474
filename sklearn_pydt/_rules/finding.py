"""Search a training table for rules that chance would have broken."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

import numpy as np

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._jit import Array
from .._sizes import ENOUGH_ROWS, SIGNIFICANCE
from .exceptions import is_subgroup, most_exceptions
from .formulas import find_formulas
from .functional import FunctionalDependency, across_subjects, find_dependencies
from .keeping import Rules
from .orders import find_orders
from .rule import Rule, Variables, complete
from .zeros import StructuralZeros, find_zeros, states_of, without_real_zeros

N_OPTIONS = 100  # quantiles that stand for a number's usual cells
MAX_COLUMNS = 300  # the search costs their square
_Rule = TypeVar("_Rule", bound=Rule)


def find_rules(columns: Columns, table: Cells) -> Rules:
    """Return the rules of some rows. A table of independent columns has any with `SIGNIFICANCE`."""
    variables, d = Variables(columns), len(columns.labels)
    if not 1 < d <= MAX_COLUMNS:
        return Rules(columns)
    bounds = table.values  # where a censored cell is its bound, which can still break an order
    cells = np.asfortranarray(np.c_[table.known(), ~np.isnan(table.values)])
    some = (
        cells
        if len(cells) <= ENOUGH_ROWS
        else np.random.default_rng(0).choice(cells, ENOUGH_ROWS, False)
    )
    varying = np.flatnonzero(np.fmin.reduce(some) < np.fmax.reduce(some)).tolist()
    real, states = [j for j in varying if j < d], states_of(some, varying, variables)
    n_states = sum(len(values) + 1 for values in states.values())
    log_alarm = math.log(SIGNIFICANCE / (n_states**2 / 2 + 3 * d**2))  # Bonferroni's bound

    def standing(rules: Iterable[_Rule], rows: Array = cells) -> Iterator[_Rule]:
        """Yield the rules whose exceptions in the whole table look like errors, with those."""
        for rule in rules:
            is_broken = rule.is_broken(own := rows[:, rule.features])
            is_few = np.count_nonzero(is_broken) <= most_exceptions(len(complete(own)))
            if is_few and (
                isinstance(rule, StructuralZeros) or not is_subgroup(rule, cells, is_broken)
            ):
                yield replace(rule, exceptions=own[is_broken])

    rules: list[Rule] = list(standing(find_formulas(some, real, variables, log_alarm)))
    settled = {frozenset(rule.features) for rule in rules}
    by_row = list(standing(find_dependencies(cells, real, variables, log_alarm)))
    dependencies = across_subjects(by_row, cells, variables, log_alarm)
    rules += [rule for rule in dependencies if frozenset(rule.features) not in settled]

    orders = standing(find_orders(some, real, variables, log_alarm), bounds)
    settled |= _of_one_key(dependencies)
    rules += [rule for rule in orders if frozenset(rule.features) not in settled]
    settled |= _of_one_key(by_row)  # Fisher's test would count each of a subject's rows
    found = find_zeros(some, states, variables, log_alarm)
    pairs = (without_real_zeros(x, cells) for x in found if frozenset(x.features) not in settled)
    rules += standing(rule for rule in pairs if rule.is_forbidden.any())
    return Rules(columns, rules, _options(cells, rules, variables))


def _of_one_key(dependencies: list[FunctionalDependency]) -> set[frozenset[int]]:
    """Return the pairs of columns that a key settles, as each is the key or follows from it."""
    families = {rule.features[0]: {rule.features[0]} for rule in dependencies}
    for rule in dependencies:
        families[rule.features[0]].add(rule.features[1])
    return {frozenset(pair) for each in families.values() for pair in combinations(each, 2)}


def _options(cells: Array, rules: list[Rule], variables: Variables) -> dict[int, Array]:
    """Return the usual cells of each variable in a rule, in the order in which they are settled.

    Coarse columns come first, and columns that are computed last, with keys before their values.
    """
    options, rank = {}, {}
    computed = {j for rule in rules for j in rule.outputs[:1]}
    for j in {j for rule in rules for j in rule.features}:
        kind, seen = variables.kinds[j], cells[~np.isnan(cells[:, j]), j]
        values, counts = np.unique(seen, return_counts=True)
        rank[j] = j in computed, -len(values) if j in computed else len(values), j
        if kind.measure:
            values = np.unique(np.quantile(seen, np.linspace(0, 1, N_OPTIONS), method="nearest"))
        else:
            values = values[np.argsort(-counts, kind="stable")]
        options[j] = values[~np.isnan(kind.allowed(values))]
    return {j: options[j] for j in sorted(options, key=rank.__getitem__)}
