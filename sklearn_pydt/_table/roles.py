"""What each column of a training table is for: numbers, times, levels, or nothing."""

from typing import Literal, NamedTuple

import numpy as np

from .._jit import Array
from .._weights import repeats_of
from . import text
from .clock import Clock
from .complaints import Complaints, warn
from .reading import LARGEST, Column
from .selection import Declared


class Use(NamedTuple):
    """A column that the model takes."""

    role: Literal["binary", "ordinal", "category", "number", "time"]
    column: Column  # as the role needs it: 0 and 1, levels, numbers or bounds, or seconds
    clock: Clock | None = None


def uses_of(
    table: list[Column], weights: Array, declared: Declared, complaints: Complaints
) -> dict[int, Use]:
    """Return the use of each column by its index, unless it is set aside or gives a complaint."""
    uses, identifiers = {}, []
    for j in np.flatnonzero(~declared.ignored).tolist():
        if declared.allows_empty and is_empty(table[j], weights):
            continue
        with complaints.noted():
            if use := _use(j, table[j].checked(), weights, declared):
                uses[j] = use
            else:
                identifiers.append(table[j].label)
    if not uses:
        complaints.check()
        raise ValueError("X has no column to model: each is empty, an identifier or ignored.")
    if identifiers and not complaints:
        warn(
            f"The columns {identifiers} look like identifiers, and take no part in the model. "
            "Name them in ignored_features to agree, or in categorical_features to model them."
        )
    return uses


def is_empty(column: Column, weights: Array) -> bool:
    """Return whether no row of any weight has a value."""
    return bool(np.isnan(column.values[weights > 0]).all())


def _use(j: int, column: Column, weights: Array, declared: Declared) -> Use | None:
    """Return a column's use, or None for an identifier."""
    if is_empty(column, weights):
        where = "" if np.isnan(column.values).all() else " in rows of any weight"
        column.refuse(f"has no values{where}. Drop it, or name it in ignored_features.")
    if declared.binary[j] or (column.dtype == "boolean" and not declared.categorical[j]):
        return Use("binary", Column(column.label, column.dtype, column.as_binary()))
    if declared.ordinal[j] or (column.dtype == "ordered" and not declared.categorical[j]):
        return Use("ordinal", column.as_levels())
    if declared.categorical[j]:
        return Use("category", column.as_levels())
    if clock := text.clock_of(column):
        seconds = column.as_seconds(clock)
        used = seconds.values[weights > 0]
        return (
            Use("time", seconds, clock)
            if np.nanmin(used) < np.nanmax(used)
            else Use("category", column)
        )
    is_category = column.dtype == "category" and declared.text_is_categorical
    if text.spells_numbers(column) and not is_category:
        numbers = column.as_bounds()[0]
        if (size := np.fmax.reduce(np.abs(numbers))) >= LARGEST:
            column.refuse(
                f"holds a value of size {size:g}. If that marks a missing value, use NaN."
            )
        if declared.finds_identifiers:
            text.warn_of_row_number(column, numbers)
        return Use("number", column)
    return _use_of_text(column, weights, declared)


def _use_of_text(column: Column, weights: Array, declared: Declared) -> Use | None:
    text.check_is_category(column)
    example = column.seen_levels()[0]
    if text.is_identifier(column.counts(repeats_of(weights))):
        text.refuse_worded_dates(column)
        # A few cells may all differ by chance, so there the user decides.
        if declared.finds_identifiers and len(column.seen_levels()) > text.FEW_LEVELS:
            return None
        column.refuse(
            f"looks like an identifier: most of its cells are unique, such as {example!r}. Name it "
            "in ignored_features, or if it is a category, in categorical_features."
        )
    if not declared.text_is_categorical:
        column.refuse(f"holds text, such as {example!r}, but is not in categorical_features.")
    text.warn_of_markers(column)
    return Use("category", column)
