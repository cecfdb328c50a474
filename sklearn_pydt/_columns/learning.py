"""Decide each column's kind from a training table."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._jit import Array
from .columns import Columns
from .forks import grow_forks
from .kind import Kind, unseen_chance
from .levels import Binary, Category, OneHot, Ordinal, read_binary
from .numbers import LARGEST, Constant, Number, rounding_error
from .reading import Column, is_number
from .repeats import spread_of_partial_copies
from .selection import Declared
from .text import check_is_category, spells_numbers, warn_of_spellings

PSEUDO_COUNT = 0.5  # keeps a box for an ordered level that no training cell has
LEAST_CLASHES = 10  # rows with two ones that independent columns would have, for none to be a sign
N_PROFILE_COLUMNS = 100  # that an unordered category's levels are compared on
N_PROFILE_LEVELS = 10  # the commonest of each other category


class Treatment(NamedTuple):
    """How an estimator wants its numeric columns."""

    takes_logs: bool  # of a column that spans many decades
    censors_piles: bool
    common_scale: bool


def learn_columns(
    table: list[Column], declared: Declared, treatment: Treatment
) -> tuple[Columns, Array]:
    """Classify and measure the columns; also return the table's cells."""
    kinds: list[Kind] = []
    flags: dict[int, Array] = {}
    for j, column in enumerate(table):
        if np.isnan(column.values).all():
            column.refuse("has no values. Drop it.")
        if declared.binary[j] or (column.dtype == "boolean" and not declared.categorical[j]):
            flags[j] = read_binary(column)
        elif declared.ordinal[j] or (column.dtype == "ordered" and not declared.categorical[j]):
            kinds.append(_ordinal(j, column))
        elif declared.categorical[j]:
            kinds.append(_category(j, column))
        elif spells_numbers(column) and not (
            column.dtype == "category" and declared.text_is_categorical
        ):
            kinds.append(_number(j, column, treatment))
        elif declared.text_is_categorical:
            check_is_category(column)
            kinds.append(_category(j, column))
        else:
            column.refuse("holds text, but is not in categorical_features.")
    kinds += _binary_kinds(flags)
    for kind in kinds:
        if isinstance(kind, Binary) and table[kind.feature].dtype == "boolean":
            kind.levels = [False, True]
    if treatment.common_scale:
        scale = max((kind.scale for kind in kinds if isinstance(kind, Number)), default=1.0)
        kinds = [kind.rescaled(scale) if isinstance(kind, Number) else kind for kind in kinds]

    # Numbers come first: in a very wide table, only they are coupled by Sigma.
    kinds.sort(key=lambda kind: (not isinstance(kind, Number), np.min(kind.feature)))
    columns = Columns(kinds, [column.label for column in table])
    cells = columns.encode(table)
    numbers = [kind for kind in kinds if isinstance(kind, Number)]
    for number, spread in zip(numbers, spread_of_partial_copies(cells, columns), strict=True):
        number.spread = float(spread)
    if any(_is_unordered(kind) for kind in kinds):
        kinds = _arranged(kinds, cells)
    return Columns(kinds, columns.labels), cells


def _number(feature: int, column: Column, treatment: Treatment) -> Kind:
    numbers = column.as_numbers()
    seen = np.sort(numbers[~np.isnan(numbers)])
    if not len(seen):
        column.refuse("has no values. Drop it.")
    if (size := max(-seen[0], seen[-1])) >= LARGEST:
        column.refuse(f"holds a value of size {size:g}. If that marks a missing value, use NaN.")
    if seen[-1] <= seen[0] + rounding_error(seen[0]):
        return Constant(feature, float(seen[0]), float(np.log(unseen_chance(len(seen)))))
    kind = Number.learn(feature, column, seen, treatment.takes_logs)
    return kind.with_piles(seen) if treatment.censors_piles else kind


def _sorted_levels(column: Column) -> tuple[list[Any], Array]:
    """Return the levels that occur, in an order that no dtype affects, and their counts."""
    pairs = [pair for pair in zip(column.levels or (), column.counts(), strict=True) if pair[1]]
    pairs.sort(key=lambda pair: (0, pair[0]) if is_number(pair[0]) else (1, str(pair[0])))
    return [level for level, _ in pairs], np.array([count for _, count in pairs])


def _unseen(counts: Array) -> float:
    return unseen_chance(int(counts.sum()), int(np.count_nonzero(counts == 1)))


def _category(feature: int, column: Column) -> Category:
    warn_of_spellings(column)
    levels, counts = _sorted_levels(column.as_levels())
    arrangement = Category.arrange(counts, np.zeros(len(counts)))
    return Category(feature, levels, counts.tolist(), *arrangement, _unseen(counts))


def _ordered_fields(counts: Array) -> tuple[list[float], list[int], list]:
    weights = counts + PSEUDO_COUNT
    return weights.tolist(), list(range(len(counts))), grow_forks(weights, ordered=True)


def _ordinal(feature: int, column: Column) -> Ordinal:
    column = column.as_levels()
    levels, counts = list(column.levels or ()), column.counts()
    if column.dtype != "ordered":
        if not spells_numbers(column):
            column.refuse(
                f"is in ordinal_features, but its levels, such as {levels[0]!r}, have no order. "
                "Give it an ordered categorical dtype."
            )
        order = np.argsort([float(level) for level in levels])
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
    weights = counts + PSEUDO_COUNT
    arrangement = Category.arrange(weights, np.zeros(len(counts)))
    levels = list(range(len(counts)))
    return OneHot(features, levels, weights.tolist(), *arrangement, unseen_chance(len(cells)))


def _is_unordered(kind: Kind) -> bool:
    return type(kind) in (Category, OneHot) and kind.n_coordinates > 1


def _arranged(kinds: list[Kind], cells: Array) -> list[Kind]:
    """Line up each category's levels along the principal axis of their means in the other columns.

    Levels that go with similar rows then share forks, whose coordinates Sigma can predict.
    """
    profiles = [_profile(kind, cells[:, kind.feature]) for kind in kinds[:N_PROFILE_COLUMNS]]
    arranged = list(kinds)
    for i, kind in enumerate(kinds):
        others = [row for j, profile in enumerate(profiles) if j != i for row in profile]
        if isinstance(kind, Category) and _is_unordered(kind) and others:
            slot, counts = kind.codes(cells[:, kind.feature]) + 1, np.array(kind.counts)
            means = np.column_stack([np.bincount(slot, x, len(counts) + 1)[1:] for x in others])
            means = means / (counts[:, None] + 1)
            axis = np.linalg.eigh((means.T * counts) @ means)[1][:, -1]
            groups, forks = Category.arrange(counts, means @ axis * np.sign(axis.sum()))
            arranged[i] = replace(kind, groups=groups, forks=forks)
    return arranged


def _profile(kind: Kind, cells: Array) -> list[Array]:
    """Return centred numbers that describe a column, with 0 for missing cells."""
    if isinstance(kind, Number):
        described = [kind.standardise(cells).clip(-3, 3)]
    elif isinstance(kind, Ordinal):
        described = [cells / max(np.nanstd(cells), 1e-9)]
    elif isinstance(kind, Category):
        codes = kind.codes(cells)
        described = [1.0 * (codes == k) for k in np.argsort(kind.counts)[-N_PROFILE_LEVELS:]]
    else:
        described = []
    return [np.nan_to_num(x - np.nanmean(x)) for x in described]
