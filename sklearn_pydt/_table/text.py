"""Tell categories from the other things that text columns hold."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._jit import Array
from .reading import Column, parse_number, split_bound

FEW_LEVELS = 10  # so few are categories however they look, as are "1", "2" and "3 or more"
MOST = 0.8  # the share of levels or rows that decides what a column holds

_FORMATTED_NUMBER = re.compile(r"[-+\u2212(<>]?\s*[$€£¥]?\s*-?\d[\d.,'\s]*[%$€£¥)]?")
_DATE = re.compile(r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{1,4}([T ].*)?|\d\d?:\d\d(:[\d.]+)?")
_CODE = re.compile(r"0\d|.*_")  # such as "007" and "18_24", which Python would read as numbers


def spells_numbers(column: Column) -> bool:
    """Return whether every level is a number in writing, or a bound among many numbers."""
    bounds = [split_bound(level) for level in column.levels or ()]
    if any(side for side, _ in bounds) and len(bounds) <= FEW_LEVELS:
        return False
    return all(parse_number(rest) is not None and not _CODE.match(str(rest)) for _, rest in bounds)


def check_is_category(column: Column, counts: Array) -> None:
    """Refuse dates, numbers that do not parse, and identifiers, given each level's count."""
    texts = [str(x).strip() for x, n in zip(column.levels or (), counts, strict=True) if n]
    otherwise = "If it is a category, name it in categorical_features."
    if column.dtype == "text" and len(texts) > FEW_LEVELS:
        if len(dates := list(filter(_DATE.fullmatch, texts))) >= MOST * len(texts):
            column.refuse(f"holds dates, such as {dates[0]!r}. Convert it to a number. {otherwise}")
        unparsed = [text for text in texts if parse_number(split_bound(text)[1]) is None]
        n_words = sum(not _FORMATTED_NUMBER.fullmatch(text) for text in unparsed)
        if unparsed and n_words <= (1 - MOST) * len(texts):
            column.refuse(
                f"holds numbers as text, and {unparsed[0]!r} does not read as one. Convert it, "
                f"with NaN for missing cells and a point for decimals. {otherwise}"
            )
    if len(texts) > 2 and np.count_nonzero(counts == 1) > MOST * counts.sum():
        column.refuse(
            f"looks like an identifier: it has {len(texts)} values, such as {texts[0]!r}, in "
            f"{counts.sum():.0f} rows. Drop it. {otherwise}"
        )


def warn_of_markers(column: Column) -> None:
    """Point out a few words or signs that keep a column of numbers from being one."""
    levels = [str(level) for level in column.levels or ()]
    words = [level for level in levels if parse_number(level) is None]
    if (
        column.dtype == "text"
        and 0 < 2 * len(words) < len(levels)
        and not re.search(r"\d", "".join(words))
    ):
        _warn(
            column,
            f"holds numbers and also {words}, so its levels have no order. If that marks a missing "
            "cell, use NaN. If it is a category, name it in categorical_features.",
        )


def warn_of_spellings(column: Column, known: Sequence[Any] = ()) -> None:
    """Point out levels that differ only in case or spaces, from each other or from known ones."""
    spellings, old = defaultdict(list), set(known)
    held = [level for level, n in zip(column.levels or (), column.counts(), strict=True) if n]
    for level in dict.fromkeys([*known, *held]):
        if isinstance(level, str):
            spellings["".join(level.split()).casefold()].append(level)
    groups = (group for group in spellings.values() if len(group) > 1 and not old >= set(group))
    if alike := next(groups, None):
        _warn(
            column,
            f"has levels that differ only in case or spaces, such as {alike}. They count as "
            "different levels.",
        )


def _warn(column: Column, complaint: str) -> None:
    warnings.warn(f"Column {column.label!r} {complaint}", UserWarning, stacklevel=7)
