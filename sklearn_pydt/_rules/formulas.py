"""A column that is a weighted sum of others, or a product of their powers, up to its rounding."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from .._columns.kind import Kind
from .._jit import Array
from .dependence import near_dependences
from .rule import Rule, Variables, complete

N_SCREENED = 500  # rows in which dependent columns are sought
DENOMINATORS = [10**k for k in range(7)]  # the greatest of each try, so the plainest formula wins
MAX_POWER = 3
N_TARGETS = 3  # columns of a dependent set that are tried as the computed one


@dataclass
class Formula(Rule):
    """The first feature is the constant plus the others by their weights, or times their powers."""

    is_product: bool
    weights: Array
    constant: float
    half_step: float  # of the first feature's grid
    precision: float  # of its floats

    @property
    def outputs(self) -> list[int]:
        return self.features

    def value(self, terms: Array) -> Array:
        """Return the first feature, before rounding, given the others."""
        with np.errstate(all="ignore"):
            if self.is_product:
                return self.constant * np.prod(terms**self.weights, axis=1)
            return self.constant + (terms * self.weights).sum(axis=1)

    def errors(self, cells: Array) -> Array:
        """Return how far off each row is, beyond the precision of floats."""
        terms = 0 if self.is_product else np.abs(cells[:, 1:] * self.weights).sum(axis=1)
        size = np.abs(cells[:, 0]) + terms
        return np.abs(self.value(cells[:, 1:]) - cells[:, 0]) - self.precision * size

    def is_broken(self, cells: Array) -> Array:
        return self.errors(cells) > self.half_step

    def solve(self, cells: Array, j: int, kind: Kind) -> Array:
        cells, k = cells.copy(), self.features.index(j)
        cells[:, k] = float(self.is_product)
        exact = self.value(cells[:, 1:])
        with np.errstate(all="ignore"):
            if k and self.is_product:
                exact = (cells[:, 0] / exact) ** (1 / self.weights[k - 1])
            elif k:
                exact = (cells[:, 0] - exact) / self.weights[k - 1]
        exact[np.isinf(exact)] = np.nan
        cells[:, k] = kind.on_grid(exact)
        # A price that is found from an amount may need more digits. A count stays whole.
        return np.where(self.is_broken(cells) & (kind.spacing < 1), exact, cells[:, k])

    def sentences(self, variables: Variables) -> list[str]:
        target, *names = map(variables.name, self.features)
        terms = sorted(zip(self.weights.tolist(), names, strict=True), key=lambda term: term[0] < 0)
        if self.is_product:
            powers = (f"{name}^{abs(w):g}".removesuffix("^1") for w, name in terms)
            signs = (" * " if w > 0 else " / " for w, _ in terms)
            text = f"{self.constant:.7g}" + "".join(map(str.__add__, signs, powers))
            return [f"{target} = {text.removeprefix('1 * ')}."]
        parts = [(w, f"{abs(w):.7g} * {name}".removeprefix("1 * ")) for w, name in terms]
        constant = [(self.constant, f"{abs(self.constant):.12g}")] * (self.constant != 0)
        parts = sorted(parts + constant, key=lambda part: part[0] < 0)
        text = "".join(f" {'+' if w > 0 else '-'} {part}" for w, part in parts)
        return [f"{target} ={text.removeprefix(' +')}."]


def find_formulas(
    cells: Array, candidates: list[int], variables: Variables, log_alarm: float
) -> Iterator[Formula]:
    """Yield the formulas among some columns whose log chance is below `log_alarm`."""
    numeric = np.array([j for j in candidates if variables.kinds[j].measure], dtype=np.intp)
    spacings = np.array([variables.kinds[j].spacing for j in numeric])
    some, found = cells[:: 1 + len(cells) // N_SCREENED, numeric], set()
    for is_product in (False, True):
        for members in near_dependences(*_linear(some, spacings, is_product)):
            own = complete(cells[:, numeric[members]])
            rule = _fitted(own, numeric[members], spacings[members], is_product)
            if rule and (key := frozenset(rule.features)) not in found:
                log_search = len(key) * math.log(len(numeric))
                if _log_chance(rule, complete(cells[:, rule.features])) + log_search < log_alarm:
                    found.add(key)
                    yield rule


def _linear(cells: Array, spacings: Array, is_product: bool) -> tuple[Array, Array]:
    """Return the cells on the scale where the formula is linear, and each one's step there."""
    if not is_product:
        return cells, spacings + 0 * cells
    size = np.where(cells == 0, np.nan, np.abs(cells))
    return np.log(size), spacings / size


def _fitted(cells: Array, features: Array, spacings: Array, is_product: bool) -> Formula | None:
    """Return the plainest formula that gives one of some nearly dependent columns in every row."""
    values, steps = map(complete, _linear(cells, spacings, is_product))
    centred = values - values[0]
    centred -= centred.mean(axis=0)
    spread = np.abs(centred).max(axis=0)
    normal = np.linalg.svd(centred / spread, full_matrices=False)[2][-1]
    # The column that was computed is likely the most finely rounded, and then the most varied.
    coarseness = np.abs(normal / spread) * steps.mean(axis=0)
    coarseness = (coarseness / (coarseness.max() or 1)).round(2)
    for k in np.lexsort((-np.abs(normal), coarseness))[:N_TARGETS].tolist():
        order = np.r_[k, np.delete(np.arange(len(features)), k)]
        weights = -(normal / spread)[order[1:]] * spread[k] / (normal[k] or 1)
        is_single = (np.float32(cells.clip(-1e38, 1e38)) == cells).all() and (cells % 1).any()
        precision = 4 * float(np.finfo(np.float32).eps) if is_single else 1e-14
        rough = Formula(
            features[order].tolist(), is_product, weights, 0, spacings[k] / 2, precision
        )
        if rule := _plainest(rough, cells[:, order]):
            return rule
    return None


def _plainest(rough: Formula, cells: Array) -> Formula | None:
    """Round the weights and then the constant to fractions, with which every row keeps the rule."""
    for weights in _fractions(rough.weights)[: 1 if rough.is_product else None]:
        is_used = np.r_[True, weights != 0]
        if not weights.any() or (rough.is_product and np.abs(weights).max() > MAX_POWER):
            continue
        features, own = np.array(rough.features)[is_used].tolist(), cells[:, is_used]
        rule = replace(rough, features=features, weights=weights[is_used[1:]])
        with np.errstate(all="ignore"):
            bare = replace(rule, constant=float(rule.is_product)).value(own[:, 1:])
            rest = own[:, 0] / bare if rule.is_product else own[:, 0] - bare
        if not len(rest := rest[np.isfinite(rest)]):
            continue
        for (constant,) in _fractions(np.median(rest, keepdims=True)):
            errors = (rule := replace(rule, constant=float(constant))).errors(own)
            # Errors that all lie at half a step are a choice between two cells, and no rounding.
            if errors.max() <= rule.half_step and errors.mean() <= 0.75 * rule.half_step:
                return rule
    return None


def _fractions(values: Array) -> list[Array]:
    """Return ever closer fractions for some numbers."""
    exact = list(map(Fraction, values.tolist()))
    tries = (tuple(float(x.limit_denominator(most)) for x in exact) for most in DENOMINATORS)
    return list(map(np.array, dict.fromkeys(tries)))


def _log_chance(rule: Formula, cells: Array) -> float:
    """Return the log chance that all the rows keep it, by the share of shuffled rows that do."""
    cells[:, 0] = np.random.default_rng(0).permutation(cells[:, 0])
    share = (np.count_nonzero(~rule.is_broken(cells)) + 1) / (len(cells) + 1)
    return (len(cells) - len(rule.features)) * math.log(share)
