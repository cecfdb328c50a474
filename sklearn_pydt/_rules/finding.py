"""Search a training table for rules that chance would have broken."""

import math
from itertools import combinations

import numpy as np

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._jit import Array
from .._sizes import ENOUGH_ROWS, N_GLANCED, SIGNIFICANCE
from .formulas import find_formulas
from .keeping import Rules
from .lookups import find_lookups
from .orders import find_orders
from .pairs import find_pairs, states_of, unbroken
from .rule import Rule, Variables

MAX_COLUMNS = 300  # the search costs their square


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
    log_alarm = math.log(
        SIGNIFICANCE / (n_states**2 / 2 + 3 * d**2)
    )  # Bonferroni's, over all the kinds

    def holds(rule: Rule, rows: Array = cells) -> bool:
        return not rule.is_broken(rows[:, rule.features]).any()

    rules: list[Rule] = list(filter(holds, find_formulas(some, real, variables, log_alarm)))
    settled = {frozenset(rule.features) for rule in rules}
    lookups = list(find_lookups(cells, real, variables, log_alarm))
    rules += [rule for rule in lookups if frozenset(rule.features) not in settled]

    # What two columns of one key do together is settled by the key.
    families = {rule.features[0]: {rule.features[0]} for rule in lookups}
    for rule in lookups:
        families[rule.features[0]].add(rule.features[1])
    settled |= {frozenset(pair) for each in families.values() for pair in combinations(each, 2)}
    pairs = (unbroken(rule, cells) for rule in find_pairs(some, states, variables, log_alarm))
    limits = [
        *(rule for rule in find_orders(some, real, variables, log_alarm) if holds(rule, bounds)),
        *(rule for rule in pairs if rule.is_forbidden.any()),
    ]
    rules += [rule for rule in limits if frozenset(rule.features) not in settled]
    return Rules(columns, rules, _options(cells, rules, variables))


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
            values = np.unique(np.quantile(seen, np.linspace(0, 1, N_GLANCED), method="nearest"))
        else:
            values = values[np.argsort(-counts, kind="stable")]
        options[j] = values[~np.isnan(kind.allowed(values))]
    return {j: options[j] for j in sorted(options, key=rank.__getitem__)}
