"""Tell categories from the other things that text columns hold."""

import re
import warnings
from collections import defaultdict

import numpy as np

from .reading import Column, parse_number

FEW_LEVELS = 10  # so few are categories however they look, as are "1", "2" and "3 or more"
MOST = 0.8  # the share of levels or rows that decides what a column holds

_FORMATTED_NUMBER = re.compile(r"[-+\u2212(<>]?\s*[$€£¥]?\s*-?\d[\d.,'\s]*[%$€£¥)]?")
_DATE = re.compile(r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{1,4}([T ].*)?|\d\d?:\d\d(:[\d.]+)?")
_LEADING_ZERO = re.compile(r"0\d")


def spells_numbers(column: Column) -> bool:
    """Return whether every level is a number in writing. A code such as "007" is not."""
    return all(
        parse_number(level) is not None and not _LEADING_ZERO.match(str(level))
        for level in column.levels or ()
    )


def check_is_category(column: Column) -> None:
    """Refuse dates, numbers that do not parse, and identifiers."""
    counts = column.counts()
    texts = [str(x).strip() for x, n in zip(column.levels or (), counts, strict=True) if n]
    otherwise = "If it is a category, name it in categorical_features."
    if column.dtype == "text" and len(texts) > FEW_LEVELS:
        if len(dates := list(filter(_DATE.fullmatch, texts))) >= MOST * len(texts):
            column.refuse(f"holds dates, such as {dates[0]!r}. Convert it to a number. {otherwise}")
        unparsed = [text for text in texts if parse_number(text) is None]
        n_words = sum(not _FORMATTED_NUMBER.fullmatch(text) for text in unparsed)
        if unparsed and n_words <= (1 - MOST) * len(texts):
            column.refuse(
                f"holds numbers as text, and {unparsed[0]!r} does not read as one. Convert it, "
                f"with NaN for missing cells and a point for decimals. {otherwise}"
            )
    if len(texts) > 2 and np.count_nonzero(counts == 1) > MOST * counts.sum():
        column.refuse(
            f"looks like an identifier: it has {len(texts)} values, such as {texts[0]!r}, in "
            f"{counts.sum()} rows. Drop it. {otherwise}"
        )


def warn_of_spellings(column: Column) -> None:
    """Point out levels that differ only in case or spaces."""
    spellings = defaultdict(list)
    for level in column.levels or ():
        if isinstance(level, str):
            spellings["".join(level.split()).casefold()].append(level)
    if alike := next((group for group in spellings.values() if len(group) > 1), None):
        warnings.warn(
            f"Column {column.label!r} has levels that differ only in case or spaces, such as "
            f"{alike}. They count as different levels.",
            UserWarning,
            stacklevel=7,  # the caller of fit
        )
