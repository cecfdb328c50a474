"""The saved form of an estimator, and the steps that bring an old one up to date.

An estimator's state is its parameters, its attributes, and "_fitted". The private attributes are
the clustering's "_evidence" and "_n_numbers", a predictor's "_index" with the fields of Index, and
the imputer's "_output". None names a private class. In the present format "_fitted" is a dict of

- "posterior": the fields of Posterior, with those of each column's Kind;
- "template": the training frame without its rows, or None;
- "rules": the fields of each Rule, and the variables' options;
- "run": what the chains last ran on, as `Fitted` explains; empty if they cannot resume;
- "frozen": None, or what format 1 held in place of a posterior.

Changing any of those names or meanings needs a new FORMAT_VERSION and a step in `upgraded`.
"""

from typing import Any

import numpy as np

from .._checks import check_format
from .._columns.columns import Columns
from .._columns.format_2 import UnstretchedNumber
from .._columns.kind import Kind
from .._columns.levels import Binary
from .._columns.numbers import Constant
from .._groups import Groups
from .r_hat import worst_r_hat

FORMAT_VERSION = 3


def upgraded(state: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's state in the present format. New parameters get their defaults."""
    state = defaults | state
    version = state["_fitted"]["format"] if "_fitted" in state else FORMAT_VERSION
    check_format(version, FORMAT_VERSION)
    for step in (_from_format_1, _from_format_2)[version - 1 :]:
        state = step(state)
    return state


def _from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had one noise, forks for all levels, and no atoms, weights or rules."""
    if posterior := state["_fitted"]["posterior"]:
        n_draws, n_rest = posterior["rest"].shape
        n_coordinates = posterior["block"].shape[1] + n_rest
        cells, leaves = (
            np.asarray(posterior["cells"]),
            Groups.of(np.asarray(posterior["leaf_of_row"])),
        )
        kinds = [
            UnstretchedNumber.of(kind, cells[:, kind["feature"]]).saved()
            if kind["kind"] == "Number"
            else kind
            for kind in posterior["columns"]["kinds"]
        ]
        posterior = posterior | {
            "columns": posterior["columns"] | {"kinds": kinds},
            "row_weight": np.ones(len(cells)),
            "row_of_leaf": leaves.first,
            "leaf_weight": leaves.sizes().astype(float),
            "noise_offsets": np.zeros((n_draws, n_coordinates)),
            "log_rates": np.empty((n_draws, 0, 3)),
            "sampler": np.full((n_draws, 6 + n_coordinates), np.nan),
        }
    fitted = {"format": 3, "posterior": posterior, "rules": {"rules": [], "options": {}}}
    fitted["run"], traces = {}, state["trace_"].values() if state["algorithm"] == "mcmc" else ()
    attributes = {"rules_": [], "ignored_features_": np.empty(0, object)}
    attributes["r_hat_"] = worst_r_hat(traces)
    return state | attributes | {"_fitted": state["_fitted"] | fitted}


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held each tree's mixture, and neither the rows nor their latent values."""
    old = state["_fitted"]
    labels = list(state.get("feature_names_in_", range(state["n_features_in_"])))
    columns = Columns(_kinds_of_format_1(old["columns"]), labels)
    mixtures = [
        {name: mixture[name] for name in ("components", "mean", "leaf_rows", "block", "rest")}
        | {
            "parent": np.array(mixture["branches"]["parent"]),
            "warp": (warp["knots"], warp["slopes"], warp["levellings"], warp["fence"]),
        }
        for mixture, warp in zip(old["mixtures"], old["warps"], strict=True)
    ]
    frozen = {
        "columns": columns.saved(),
        "mixtures": mixtures,
        "trees": state.pop("trees_"),
        # Only the clustering still holds its tree as an attribute.
        "summary": state["tree_"] if "labels_" in state else state.pop("tree_"),
    }
    fitted = {"format": 2, "posterior": None, "template": None, "frozen": frozen}
    return state | {"_fitted": fitted, "categories_": columns.categories()}


def _kinds_of_format_1(columns: dict[str, Any]) -> list[Kind]:
    def rows(*names: str) -> zip:
        return zip(*(columns[name].tolist() for name in names), strict=True)

    return [
        *(UnstretchedNumber(*fields) for fields in rows("continuous", "centre", "scale", "step")),
        *(Binary(j, [0, 1], [1, 1], [0, 1], [(0, 0.0, ~0, ~1)], 0.0) for (j,) in rows("binary")),
        *(Constant(j, value, None) for j, value in rows("constant", "constant_value")),
    ]
