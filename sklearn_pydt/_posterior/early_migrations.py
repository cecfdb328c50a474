"""From formats 1 and 2 to format 3, as far as the next step reads that."""

from typing import Any

import numpy as np

from .._groups import Groups
from .diagnostics import worst_r_hat

Saved = dict[str, Any]


def from_format_1(state: Saved) -> Saved:
    """Format 1 held each tree's mixture, and neither the rows nor their latent values."""
    old, columns = state["_fitted"], state["_fitted"]["columns"]
    labels = list(state.get("feature_names_in_", range(state["n_features_in_"])))

    def rows(*names: str) -> zip:
        return zip(*(columns[name].tolist() for name in names), strict=True)

    binary = {"kind": "Binary", "levels": [0, 1], "counts": [1, 1], "groups": [0, 1], "unseen": 0.0}
    kinds = [
        *(
            {"kind": "Number", "feature": j, "centre": centre, "scale": scale}
            for j, centre, scale in rows("continuous", "centre", "scale")
        ),
        *(binary | {"feature": j, "forks": [(0, 0.0, ~0, ~1)]} for (j,) in rows("binary")),
        *(
            {"kind": "Constant", "feature": j, "value": value}
            for j, value in rows("constant", "constant_value")
        ),
    ]
    mixtures = [
        {name: mixture[name] for name in ("components", "mean", "leaf_rows", "block", "rest")}
        | {
            "parent": np.array(mixture["branches"]["parent"]),
            "warp": (warp["knots"], warp["slopes"], warp["levellings"], warp["fence"]),
        }
        for mixture, warp in zip(old["mixtures"], old["warps"], strict=True)
    ]
    frozen = {
        "columns": {"kinds": kinds, "labels": labels},
        "mixtures": mixtures,
        "trees": state.pop("trees_"),
        # Only the clustering still holds its tree as an attribute.
        "summary": state["tree_"] if "labels_" in state else state.pop("tree_"),
    }
    fitted = {"format": 2, "posterior": None, "template": None, "frozen": frozen}
    categories = {labels[j]: np.array([0, 1]) for (j,) in rows("binary")}
    return state | {"_fitted": fitted, "categories_": categories}


def from_format_2(state: Saved) -> Saved:
    """Format 2 had one noise, a probit for all levels, and no weights or rules."""
    if posterior := state["_fitted"]["posterior"]:
        n_draws, n_rest = posterior["rest"].shape
        n_coordinates = posterior["block"].shape[1] + n_rest
        leaves = Groups.of(np.asarray(posterior["leaf_of_row"]))
        kinds = [
            kind | {"step": max(kind["step"], kind.get("spread", 0))} if "step" in kind else kind
            for kind in posterior["columns"]["kinds"]
        ]
        posterior = posterior | {
            "columns": posterior["columns"] | {"kinds": kinds},
            "row_weight": np.ones(len(leaves.group)),
            "row_of_leaf": leaves.first,
            "leaf_weight": leaves.sizes().astype(float),
            "noise_offsets": np.zeros((n_draws, n_coordinates)),
            "log_rates": np.empty((n_draws, 0, 3)),
        }
    fitted = {"format": 3, "posterior": posterior, "rules": {"rules": [], "options": {}}}
    fitted["run"], is_sampled = {}, state["algorithm"] == "mcmc"
    attributes = {"rules_": [], "ignored_features_": np.empty(0, object)}
    attributes["r_hat_"] = worst_r_hat(state["trace_"], 1) if is_sampled else np.nan
    return state | attributes | {"_fitted": state["_fitted"] | fitted}
