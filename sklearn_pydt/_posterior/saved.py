"""The saved form of an estimator, and the steps that bring an old one up to date.

An estimator's state is its parameters, its attributes, the imputer's "_output", and "_fitted". None
names a private class. In the present format "_fitted" is a dict of

- "posterior": the fields of Posterior, with those of each column's Kind;
- "views": None, or the fields of Views, whose posteriors leave out the rows and leaves;
- "template": the training frame without its rows, or None;
- "rules": the fields of each Rule, and the variables' options;
- "history": the fields of History;
- "splits": None, or a clustering's fields of Splits;
- "regression": None, or a predictor's fields of Regression.

A model of release 0.1 has the fields of `FittedMixtures` in place of those.

Changing any of those names or meanings needs a new FORMAT_VERSION and a step in `upgraded`. A step
runs once, on loading, and turns plain values into plain values.
"""

from typing import Any

from .._checks import check_format
from .early_migrations import from_format_1, from_format_2
from .interval_migration import from_format_3

FORMAT_VERSION = 4


def upgraded(state: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's state in the present format. New parameters get their defaults."""
    state = defaults | state
    version = state["_fitted"]["format"] if "_fitted" in state else FORMAT_VERSION
    check_format(version, FORMAT_VERSION)
    for step in (from_format_1, from_format_2, from_format_3)[version - 1 :]:
        state = step(state)
    return state
