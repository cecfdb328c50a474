"""Decide each column's kind from a training table."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .._jit import Array
from .._table.reading import Column, is_number, parse_number
from .._table.selection import Declared
from .._table.text import check_is_category, spells_numbers, warn_of_markers, warn_of_spellings
from .columns import Columns
from .forks import grow_forks
from .kind import Kind, unseen_chance
from .leaves import Leaves, leaves_of
from .levels import Binary, Category, OneHot, Ordinal, read_binary
from .numbers import LARGEST, Constant, Number, log_unit_of, rounding_error

PSEUDO_COUNT = 0.5  # keeps a box for an ordered level that no training cell has
LEAST_CLASHES = 10  # rows with two ones that independent columns would have, for none to be a sign


class Treatment(NamedTuple):
    """How an estimator wants its numeric columns."""

    takes_logs: bool  # of a column that spans many decades
    stretches_atoms: bool
    common_scale: bool


def learn_columns(
    table: list[Column], weights: Array, declared: Declared, treatment: Treatment
) -> tuple[Columns, Leaves]:
    """Classify the columns, give the rows their leaves, and measure the columns on those."""
    roles = [_role(j, column, declared) for j, column in enumerate(table)]
    numbers, others = [np.empty((len(weights), 0))], [np.empty((len(weights), 0))]
    for column, role in zip(table, roles, strict=True):
        values, sides = _bounded(column) if role == "number" else (None, column.as_levels().values)
        numbers += [] if values is None else [values]
        others += [] if sides is None else [sides]
    leaves = leaves_of(np.column_stack(numbers), np.column_stack(others), weights)
    whole, table = table, [column._replace(values=column.values[leaves.row]) for column in table]

    kinds: list[Kind] = []
    flags: dict[int, Array] = {}
    for j, (column, role) in enumerate(zip(table, roles, strict=True)):
        if np.isnan(column.values).all():
            column.refuse("has values only in rows of no weight. Drop it.")
        if role == "binary":
            flags[j] = read_binary(column)
        elif role == "ordinal":
            kinds.append(_ordinal(j, column))
        elif role == "number":
            kinds.append(_number(j, column, treatment))
        else:
            if role == "text":
                check_is_category(column, whole[j].counts(np.floor(weights).clip(1)))
                warn_of_markers(column)
            kinds.append(_category(j, column))
    kinds += _binary_kinds(flags)
    for kind in kinds:
        if isinstance(kind, Binary) and table[kind.feature].dtype == "boolean":
            kind.levels = [False, True]
    if treatment.common_scale:
        scale = max((kind.scale for kind in kinds if isinstance(kind, Number)), default=1.0)
        kinds = [kind.rescaled(scale) if isinstance(kind, Number) else kind for kind in kinds]

    # Numbers come first: in a very wide table, only they are coupled by Sigma.
    kinds.sort(key=lambda kind: (not isinstance(kind, Number), np.min(kind.feature)))
    n_inherited = 0  # levels
    for kind in kinds:
        if isinstance(kind, Category) and len(kind.levels) > 2 and not kind.forks:
            kind.first_level, n_inherited = n_inherited, n_inherited + len(kind.levels)
    return Columns(kinds, [column.label for column in table]), leaves


def _role(
    j: int, column: Column, declared: Declared
) -> Literal["binary", "ordinal", "category", "number", "text"]:
    if np.isnan(column.values).all():
        column.refuse("has no values. Drop it.")
    if declared.binary[j] or (column.dtype == "boolean" and not declared.categorical[j]):
        return "binary"
    if declared.ordinal[j] or (column.dtype == "ordered" and not declared.categorical[j]):
        return "ordinal"
    if declared.categorical[j]:
        return "category"
    if spells_numbers(column) and not (column.dtype == "category" and declared.text_is_categorical):
        return "number"
    if not declared.text_is_categorical:
        column.refuse("holds text, but is not in categorical_features.")
    return "text"


def _bounded(column: Column) -> tuple[Array, Array | None]:
    """Return `Column.as_bounds`, if sums of the numbers stay finite."""
    numbers, sides = column.as_bounds()
    if (size := np.fmax.reduce(np.abs(numbers))) >= LARGEST:
        column.refuse(f"holds a value of size {size:g}. If that marks a missing value, use NaN.")
    return numbers, sides


def _number(feature: int, column: Column, treatment: Treatment) -> Kind:
    numbers, sides = column.as_bounds()
    seen = np.sort(numbers[~np.isnan(numbers)])
    if not len(seen):
        column.refuse("has no values. Drop it.")
    if seen[-1] <= seen[0] + rounding_error(seen[0]):
        return Constant(feature, float(seen[0]), float(np.log(unseen_chance(len(seen)))))
    sides = 0 * numbers if sides is None else sides
    log_unit = log_unit_of(seen, -1 in sides) if treatment.takes_logs else 0.0
    kind = Number.learn(feature, column, seen, log_unit, sides)
    if treatment.common_scale or not kind.step:
        return kind
    order = np.argsort(numbers)[: len(seen)]
    return kind.with_ties(seen, sides[order], treatment.stretches_atoms)


def _sorted_levels(column: Column) -> tuple[list[Any], Array]:
    """Return the levels that occur, in an order that no dtype affects, and their counts."""
    pairs = [pair for pair in zip(column.levels or (), column.counts(), strict=True) if pair[1]]
    pairs.sort(key=lambda pair: (0, pair[0]) if is_number(pair[0]) else (1, str(pair[0])))
    return [level for level, _ in pairs], np.array([count for _, count in pairs])


def _unseen(counts: Array) -> float:
    return unseen_chance(int(counts.sum()), int(np.count_nonzero(counts == 1)))


def _category(feature: int, column: Column) -> Category:
    warn_of_spellings(column := column.as_levels())
    levels, counts = _sorted_levels(column)
    return Category(feature, levels, *_unordered_fields(counts), _unseen(counts))


def _unordered_fields(counts: Array) -> tuple[list[float], list[int], list]:
    """Two levels are the sides of a fork, which Sigma couples. More are inherited, as one group."""
    if len(counts) == 2:
        return counts.tolist(), [0, 1], grow_forks(counts)
    return counts.tolist(), [0] * len(counts), []


def _ordered_fields(counts: Array) -> tuple[list[float], list[int], list]:
    weights = counts + PSEUDO_COUNT
    return weights.tolist(), list(range(len(counts))), grow_forks(weights)


def _ordinal(feature: int, column: Column) -> Ordinal:
    column = column.as_levels()
    levels, counts = list(column.levels or ()), column.counts()
    if column.dtype != "ordered":
        if None in map(parse_number, levels):
            column.refuse(
                f"is in ordinal_features, but its levels, such as {levels[0]!r}, have no order. "
                "Give it an ordered categorical dtype."
            )
        order = sorted(range(len(levels)), key=lambda i: float(levels[i]))
        levels, counts = [levels[i] for i in order], counts[order]
    return Ordinal(feature, levels, *_ordered_fields(counts), unseen_chance(int(counts.sum())))


def _binary_kinds(flags: dict[int, Array]) -> list[Kind]:
    """Make one category of each run of binary columns that never hold two ones in a row."""
    kinds: list[Kind] = []
    features, start = list(flags), 0
    while start < len(features):
        run, n_ones = [], np.zeros(len(flags[features[start]]))
        for j in features[start:]:
            if (n_ones := n_ones + (flags[j] == 1)).max() > 1:
                break
            run.append(j)
        block = _one_hot(run, np.column_stack([flags[j] for j in run])) if len(run) > 1 else None
        counts = np.array([np.count_nonzero(flags[run[0]] == level) for level in (0, 1)])
        kinds.append(block or Binary(run[0], [0, 1], *_ordered_fields(counts), 0.0))
        start += len(run) if block else 1
    return kinds


def _one_hot(features: list[int], cells: Array) -> OneHot | None:
    """Return the kind of mutually exclusive columns, unless chance explains them."""
    counts, n_zero_rows = (cells == 1).sum(axis=0), np.count_nonzero((cells == 0).all(axis=1))
    if n_zero_rows or np.isnan(cells).any(axis=1).all():  # as when the first level was dropped
        if (counts.sum() ** 2 - counts @ counts) / 2 < LEAST_CLASHES * len(cells):
            return None
        counts = np.append(counts, n_zero_rows)
    fields = _unordered_fields(counts + PSEUDO_COUNT)
    return OneHot(features, list(range(len(counts))), *fields, unseen_chance(len(cells)))
