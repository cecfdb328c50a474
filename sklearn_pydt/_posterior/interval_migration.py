"""From format 3 to format 4, in which every tied cell is an interval.

Format 3 put such a cell at a random point of its step, which it rebuilt from a seed. That point
becomes the cell's latent value, so the trees and Sigma still fit their leaves.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from .._columns.cells import Cells
from .._columns.columns import Columns
from .._columns.kind import Kind, unseen_probability
from .._columns.learning import given_one_another
from .._columns.level_models import F81, LevelModel, Probit
from .._columns.nested_probit import NestedProbit
from .._columns.numbers import Number
from .._columns.piecewise import IDENTITY, Piecewise
from .._columns.warp import Warp
from .._jit import Array
from .._prior import log_first_rate
from .early_migrations import Saved
from .posterior import PARAMETERS

OLD_REACH = 200.0  # the unit of the asinh that format 3 took of a linear predictor's inputs
_DEFINING = ("theta", "alpha", "c", "covariance_type", "warp", "algorithm", "novelty")
_RULES = {"Lookup": "FunctionalDependency", "Pairs": "StructuralZeros"}
_OF_NUMBERS = ("centre", "scale", "step", "log_unit", "grid", "is_text", "clock", "week", "months")


def from_format_3(state: Saved) -> Saved:
    """Convert the columns and the latent values. Rows, weights, trees and parameters stay."""
    fitted = state["_fitted"] | {"format": 4}
    if frozen := fitted.pop("frozen"):
        return state | {"_fitted": {"format": 4} | frozen | {"columns": _of_mixtures(frozen)}}

    posterior = dict(fitted["posterior"])
    values, sides = np.hsplit(np.asarray(posterior["cells"]), [len(posterior["columns"]["labels"])])
    cells = Cells(values, sides.astype(np.int8)) if sides.size else Cells.of(values)
    leaves, seeds = cells[posterior["row_of_leaf"]], posterior.pop("jitter_seed")
    columns = Columns.load(_converted(posterior["columns"]))
    kinds, levellings = list(columns.kinds), np.asarray(posterior.pop("levellings"))
    for kind, j in columns.numeric:
        levelling = _agreed_levelling(levellings[levellings[:, 1] == j], len(seeds))
        kinds[j] = _number(kind, posterior["columns"]["kinds"][j], leaves, levelling)
    columns = given_one_another(Columns(kinds, columns.labels), leaves, jumps={})
    posterior |= {"columns": columns.saved(), "cells": cells.values, "sides": cells.sides}
    posterior["latent_values"] = _latent_values(posterior, columns, leaves, seeds)
    rules = [
        own | {"rule": _RULES.get(own["rule"], own["rule"])} for own in fitted["rules"]["rules"]
    ]
    fitted["rules"] = fitted["rules"] | {"rules": rules}
    run = fitted.pop("run")
    if not run:  # release 0.2 saved nothing of its chains
        run = {"model": {x: state[x] for x in _DEFINING if x in state}, "n_leaves": 0, "kept": []}
        posterior["sampler"] = _sampler(posterior, state["theta"])
    run["parameters"] = run.pop("model")
    posterior["parameters"] = unstructured_to_structured(np.array(posterior["scalars"]), PARAMETERS)
    posterior["scalars"], posterior["ratios"] = np.hsplit(np.array(posterior.pop("sampler")), [6])
    index, evidence = state.pop("_index", None), state.pop("_evidence", None)
    splits = {"evidence": evidence, "examples": [], "n_numbers": state.pop("_n_numbers", 0)}
    fitted["splits"] = None if evidence is None else splits
    fitted["regression"] = index and _regression(index, columns, state["n_features_in_"])
    return state | {"_fitted": fitted | {"posterior": posterior, "views": None, "history": run}}


def _regression(index: Saved, columns: Columns, n_features: int) -> Saved:
    """Each kind had a coefficient for being missing, and then its levels' or a line and hats."""
    kinds, terms = [kind for kind in columns.kinds if np.max(kind.feature) < n_features], []
    for j, (kind, knots, own) in enumerate(
        zip(kinds, index["knots"], index["slopes"], strict=True)
    ):
        stakes = np.full(own.shape[1], index["stakes"][j] * ~index["has_gaps"][j])
        terms.append(([(j, "missing", np.arange(2))], np.r_[0 * own[:1], own[:1]], 0 * stakes))
        if isinstance(kind, Number) and len(knots) > 1:
            places = OLD_REACH * np.sinh(knots / OLD_REACH)  # which it compressed
            terms.append(([(j, "spline", places)], np.outer(knots, own[1]) + own[2:], stakes))
        elif len(knots):
            terms.append(([(j, "levels", knots)], own[-len(knots) :], stakes))
    predictor = {"terms": terms, "intercepts": np.atleast_1d(index["intercepts"])}
    linear = {"predictor": predictor | {"errors": index["deviations"]}, "unit": 0.0, "scale": 0.0}
    if isinstance(target := columns.kind_of_features()[n_features], Number):
        linear |= {"unit": target.log_unit, "scale": target.scale}
    return linear


def _converted(columns: Saved) -> Saved:
    """Return each kind's fields that carry over, and the model of any levels."""
    kinds = []
    for old in columns["kinds"]:
        if "centre" in old:
            kind = {name: old[name] for name in ("feature", *_OF_NUMBERS) if name in old}
            kinds.append(kind | {"kind": "Time" if "clock" in old else "Number"})
        elif "forks" in old:
            kind = {x: old[x] for x in old.keys() - {"groups", "forks", "first_level"}}
            kinds.append(kind | {"model": _level_model(old).saved()})
        else:
            kinds.append(old)
    return columns | {"kinds": kinds}


def _level_model(old: Saved) -> LevelModel:
    """A fork was (coordinate, threshold, below, above), and a branch another fork or ``~group``."""
    forks, groups, counts = old["forks"], old["groups"], np.array(old["counts"], dtype=float)
    if old.get("first_level") is not None:
        return F81(counts.tolist(), old["first_level"])
    n_coordinates = 1 + max((fork[0] for fork in forks), default=0)
    if n_coordinates == 1 and groups == list(range(len(groups))):
        return Probit(sorted(fork[1] for fork in forks))
    upper = np.full((2 * len(forks) + 1, n_coordinates), np.inf)  # the forks, the groups reversed
    lower = -upper
    for fork, (coordinate, threshold, below, above) in enumerate(forks):
        lower[[below, above]], upper[[below, above]] = lower[fork], upper[fork]
        upper[below, coordinate] = lower[above, coordinate] = threshold
    proportions, rows = counts / np.bincount(groups, counts)[groups], ~np.arange(len(forks) + 1)
    width = n_coordinates if forks else 0
    ends = lower[rows, :width].tolist(), upper[rows, :width].tolist()
    return NestedProbit(*ends, groups, proportions.tolist())


def _agreed_levelling(rows: Array, n_chains: int) -> Piecewise:
    """Return one chain's transform of a column's heaps, if at least half of them had one."""
    if 2 * len(np.unique(rows[:, 0])) < n_chains:
        return IDENTITY
    return Piecewise(*rows[rows[:, 0] == rows[0, 0], 2:].T)


def _number(kind: Number, old: Saved, leaves: Cells, levelling: Piecewise) -> Kind:
    """Stretched atoms become point masses, and piles Tobit ones."""
    stretch = Piecewise(*np.reshape(old.get("corners", []), (2, -1)))
    atoms = np.reshape(old["atoms"] if len(stretch.before) else [], (3, -1))
    masses = {value: (low, high) for value, low, high in atoms.T.tolist()}
    for _, value, edge, _ in old["piles"]:
        opposite = 2 * float(kind.standardise(np.array(value))) - edge
        masses[value] = min(edge, opposite), max(edge, opposite)
    sides, own = [pile[0] for pile in old["piles"]], leaves.values[:, kind.feature]
    return replace(
        kind.spanning(float(np.nanmin(own)), float(np.nanmax(own))),
        is_rounded=not kind.log_unit and 0 < kind.step * kind.scale < 1.5 * kind.spacing,
        point_masses=np.transpose([(x, *masses[x]) for x in sorted(masses)]).tolist(),
        tobit=(-1 in sides, 1 in sides),
        knots=stretch.then(levelling).saved(),
    )


def _latent_values(posterior: Saved, columns: Columns, leaves: Cells, seeds: Array) -> Array:
    """Return the draws' values in every interval. Format 3 held none for a number's finite ones."""
    intervals, numbers = columns.intervals(leaves), columns.numbers
    was_latent, tied = intervals.is_latent(), [j for kind, j in columns.numeric if kind.step]
    was_latent[:, numbers] = np.isinf(intervals.upper - intervals.lower)[:, numbers]
    found = np.empty((len(posterior["chain"]), intervals.is_latent().sum()), np.float32)
    for chain, seed in enumerate(seeds):
        knots, slopes = np.array(posterior["knots"]), np.array(posterior["slopes"][chain])
        warp, uniforms = Warp(knots, slopes, posterior["tail_limit"]), np.zeros(was_latent.shape)
        uniforms[:, tied] = np.random.RandomState(seed).random_sample((len(leaves), len(tied)))
        values, warped = intervals.points(uniforms), warp.intervals(intervals, numbers)
        values[:, numbers] = warp.forward(values[:, numbers])[0]
        for draw in np.flatnonzero(posterior["chain"] == chain):
            values[was_latent] = posterior["latent_values"][draw]
            found[draw] = values.clip(*warped)[intervals.is_latent()]
    return found


def _sampler(posterior: Saved, fixed_theta: float | None) -> Array:
    """Return the coordinates of each draw's parameters, and prior means for the rest."""
    rows, lowest = [], max(0.0, -(fixed_theta or 0.0) / 2)
    for theta, alpha, c, noise, _ in posterior["scalars"].tolist():
        logit = math.log((alpha - lowest) / (1 - alpha)) if lowest < alpha < 1 else 0.0
        log_rate = math.log(c) + (log_first_rate(theta, alpha) if alpha < 1 else 0.0)
        rows.append([logit, math.log(theta + 2 * alpha + 1e-9), log_rate, math.log(noise), 2, 0])
    return np.c_[rows, np.ones(posterior["noise_offsets"].shape)]


def _of_mixtures(frozen: Saved) -> Saved:
    """Return the columns of a model without rows, whose numbers therefore stay exact."""
    columns, n_rows = _converted(frozen["columns"]), frozen["summary"].n_leaves
    changes = {
        "Number": {"step": 0.0},
        "Constant": {"log_changed": math.log(unseen_probability(n_rows))},
    }
    kinds = [kind | changes.get(kind["kind"], {}) for kind in columns["kinds"]]
    return Columns.load(columns | {"kinds": kinds}).saved()
