"""The table of a model's training rows followed by a batch, as if the user had passed them all."""

import numpy as np

from .._jit import Array
from .._table.clock import as_time, unfolded
from .._table.reading import Column, parse_number, split_bound
from .._table.selection import Declared
from .cells import Cells
from .columns import Columns
from .ignored import Empty, Ignored
from .kind import Kind
from .levels import UNSEEN, Binary, Category, OneHot, Ordinal
from .numbers import Number
from .times import Time


def joined_table(columns: Columns, cells: Cells, batch: list[Column]) -> list[Column]:
    """Restore each column from its training cells, and append the batch's."""
    values, sides = cells.values, cells.sides
    parts = zip(columns.kind_of_features(), columns.labels, batch, values.T, sides.T, strict=True)
    return [
        _joined(kind, later._replace(label=label), own, own_sides)
        for kind, label, later, own, own_sides in parts
    ]


def as_before(columns: Columns, declared: Declared) -> Declared:
    """Declare the columns to be what they are. Only those that may yet change are left open."""
    kinds = columns.kind_of_features()

    def are(*classes: type) -> Array:
        return np.array([type(kind) in classes for kind in kinds])

    is_open = are(Empty) | (are(Category) & list(map(_is_provisional, kinds)))
    return declared._replace(
        binary=np.where(is_open, declared.binary, are(Binary, OneHot)),
        categorical=np.where(is_open, declared.categorical, are(Category)),
        ordinal=np.where(is_open, declared.ordinal, are(Ordinal)),
        ignored=are(Ignored),
        text_is_categorical=True,
        finds_identifiers=False,
        identifiers={kind.feature: kind for kind in kinds if type(kind) is Ignored},
    )


def _is_provisional(kind: Kind) -> bool:
    """Return whether a column's levels are dates or bounds, of which it has had too few to tell."""
    levels = kind.column_levels() or [None]
    sides, rests = zip(*map(split_bound, levels), strict=True)
    return None not in map(parse_number if any(sides) else as_time, rests)


def _joined(kind: Kind, later: Column, cells: Array, sides: Array) -> Column:
    label = later.label
    if isinstance(kind, Ignored):
        return kind.joined(len(cells), later)
    if isinstance(kind, Binary | OneHot):
        is_boolean = kind.holds == "booleans" or later.dtype == "boolean"
        return Column(label, "boolean" if is_boolean else "number", np.r_[cells, later.as_binary()])
    if isinstance(kind, Time):
        seconds = Column(label, "time", cells).as_levels()
        times = list(map(unfolded, kind.write(np.array(seconds.levels, dtype=float))))
        return seconds._replace(levels=times).followed_by(later)
    if isinstance(kind, Category):
        codes = np.where(cells == UNSEEN, np.nan, cells)
        column = Column(label, "category", codes, kind.levels).followed_by(later)
        if isinstance(kind, Ordinal):
            return _in_order(column, kind, later)
        return column._replace(dtype=later.dtype) if _is_provisional(kind) else column
    return _joined_numbers(kind, later, cells, sides)


def _joined_numbers(kind: Kind, later: Column, cells: Array, sides: Array) -> Column:
    numbers, later_sides = later.as_bounds()
    is_text = isinstance(kind, Number) and kind.is_text
    column = Column(later.label, "text" if is_text else "number", np.r_[cells, numbers])
    sides = np.nan_to_num(np.r_[sides, 0 * numbers if later_sides is None else later_sides])
    if not sides.any():
        return column
    plain = column.as_levels()
    levels = [f"{sign}{number!r}" for number in plain.levels or () for sign in ("<", "", ">")]
    return Column(later.label, "text", 3 * plain.values + 1 + sides, levels)


def _in_order(column: Column, kind: Ordinal, later: Column) -> Column:
    """Give new levels their places: as the batch's dtype has them, or else as numbers."""
    levels = column.levels or []
    if len(levels) == len(kind.levels):
        return column._replace(dtype="ordered")
    if later.dtype == "ordered" and set(levels) == set(order := later.levels or []):
        return Column(column.label, "ordered", column.codes_among(order), order)
    numbers = np.array(list(map(parse_number, levels)), dtype=float)
    if np.isnan(numbers).any() or (np.diff(numbers[: len(kind.levels)]) < 0).any():
        column.refuse(
            f"is ordered, and its new level {levels[-1]!r} has no place in the order. Give it an "
            "ordered categorical dtype that lists all its levels."
        )
    return column
