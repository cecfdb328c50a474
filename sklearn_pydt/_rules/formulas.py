"""A column that is a weighted sum of others, or a product of their powers, up to its rounding."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from .._columns.kind import Kind
from .._jit import Array
from .._sizes import SINGLE_ERROR
from .dependence import near_dependences
from .exceptions import MOST_BROKEN, is_tail, log_choices, most_exceptions
from .rule import Rule, Variables, complete, sentence

N_RESIDUALS = 100  # quantiles that stand for a formula's errors
N_SCREENED = 500  # rows in which dependent columns are sought
DENOMINATORS = [10**k for k in range(7)]  # the greatest of each try, so the plainest formula wins
MAX_POWER = 3
NOISY = 0.45  # of half a step; rounding alone gives residuals a deviation of 0.58
N_TARGETS = 3  # columns of a dependent set that are tried as the computed one


@dataclass
class Formula(Rule):
    """The first feature is the constant plus the others by their weights, or times their powers."""

    is_product: bool
    weights: Array
    constant: float
    half_step: float  # of the first feature's grid
    precision: float  # of its floats
    # Evenly spaced quantiles of the value less the first feature, in half steps.
    residuals: Array = field(default_factory=lambda: np.array([-1.0, 1.0]))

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

    def _exact(self, cells: Array, k: int, shift: Array | float = 0.0) -> Array:
        """Return the feature at `k` that puts the value `shift` above the first, or else NaN."""
        cells = cells.copy()
        cells[:, k] = float(self.is_product)
        exact, target = self.value(cells[:, 1:]), cells[:, 0] + shift
        with np.errstate(all="ignore"):
            if k and self.is_product:
                exact = (target / exact) ** (1 / self.weights[k - 1])
            elif k:
                exact = (target - exact) / self.weights[k - 1]
        return np.where(np.isinf(exact), np.nan, exact)

    def _residual(self, levels: Array) -> Array:
        knots = np.linspace(0, 1, len(self.residuals))
        return self.half_step * np.interp(levels, knots, self.residuals)

    def is_loose(self, cells: Array, j: int, kind: Kind) -> Array:
        """Mark the rows where its tolerance, in a feature's units, exceeds that one's rounding."""
        k, half_step = self.features.index(j), self.half_step
        width = np.abs(self._exact(cells, k, half_step) - self._exact(cells, k, -half_step))
        return width > (1 + SINGLE_ERROR) * kind.spacing

    def narrowed(self, cells: Array, j: int, quantiles: Array) -> Array:
        """Return a loose feature's cells, given the model's (rows, any) quantiles of them.

        Where the model is vaguer than the residuals are, a cell takes the residual of its rank.
        """
        k = self.features.index(j)
        ends = np.sort([self._exact(cells, k, side * self.half_step) for side in (-1, 1)], axis=0)
        ranks = 0.5 + np.sign(cells[:, [k]] - quantiles).mean(axis=1) / 2
        is_rising = self._exact(cells, k, self.half_step) == ends[1]
        ranked = self._exact(cells, k, self._residual(np.where(is_rising, ranks, 1 - ranks)))
        is_vague = quantiles.std(axis=1) > self.residuals.std() * np.ptp(ends, axis=0) / 2
        return np.where(is_vague, ranked, cells[:, k].clip(*ends))

    def with_noise(
        self, cells: Array, is_open: Array, kinds: list[Kind], rng: np.random.Generator
    ) -> Array:
        """Give drawn rows with several open cells the training residuals, ranked as theirs are.

        The model cannot hold noise that is finer than the step of the first feature.
        """
        is_left = (is_open.sum(axis=1) > 1) & (0 < self.residuals.std() < NOISY)
        for k, j in reversed(list(enumerate(self.features))[1:]):
            rows = np.flatnonzero(is_left & is_open[:, k] & self.is_loose(cells, j, kinds[j]))
            own, value = cells[rows], self.value(cells[rows, 1:])
            own[:, 0] = np.where(
                is_open[rows, 0], kinds[self.features[0]].on_grid(value), own[:, 0]
            )
            levels = np.sort(rng.random(len(rows)))[np.argsort(np.argsort(value - own[:, 0]))]
            own[:, k] = kinds[j].allowed(self._exact(own, k, self._residual(levels)))
            cells[rows], is_left[rows] = own, False
        return cells

    def solve(self, cells: Array, j: int, kind: Kind) -> Array:
        cells, k = cells.copy(), self.features.index(j)
        supplied, exact = cells[:, k].copy(), self._exact(cells, k)
        is_free = (self.errors(cells) <= self.half_step) & self.is_loose(cells, j, kind)
        cells[:, k] = kind.on_grid(exact)
        # A price that is found from an amount may need more digits. A count stays whole.
        solved = np.where(self.is_broken(cells) & (kind.spacing < 1), exact, cells[:, k])
        return np.where(is_free, supplied, solved)

    def sentences(self, variables: Variables) -> list[str]:
        target, *names = map(variables.name, self.features)
        terms = sorted(zip(self.weights.tolist(), names, strict=True), key=lambda term: term[0] < 0)
        if self.is_product:
            powers = (f"{name}^{abs(w):g}".removesuffix("^1") for w, name in terms)
            signs = (" * " if w > 0 else " / " for w, _ in terms)
            text = f"{self.constant:.7g}" + "".join(map(str.__add__, signs, powers))
            return [sentence(f"{target} = {text.removeprefix('1 * ')}", len(self.exceptions))]
        parts = [(w, f"{abs(w):.7g} * {name}".removeprefix("1 * ")) for w, name in terms]
        constant = [(self.constant, f"{abs(self.constant):.12g}")] * (self.constant != 0)
        parts = sorted(parts + constant, key=lambda part: part[0] < 0)
        text = "".join(f" {'+' if w > 0 else '-'} {part}" for w, part in parts)
        return [sentence(f"{target} ={text.removeprefix(' +')}", len(self.exceptions))]


def find_formulas(
    cells: Array, candidates: list[int], variables: Variables, log_alarm: float
) -> Iterator[Formula]:
    """Yield the formulas among some columns whose log probability is below `log_alarm`."""
    numeric = np.array([j for j in candidates if variables.kinds[j].measure], dtype=np.intp)
    spacings = np.array([variables.kinds[j].spacing for j in numeric])
    some, found = cells[:: 1 + len(cells) // N_SCREENED, numeric], set[frozenset[int]]()
    for is_product in (False, True):
        values, steps = _linear(some, spacings, is_product)
        for members, rows in near_dependences(values, steps):
            features, clean = numeric[members], values[np.ix_(rows, members)]
            if any(each.issuperset(features.tolist()) for each in found):
                continue
            own = complete(cells[:, features])
            rule = _fitted(own, clean, features, spacings[members], is_product)
            if rule and (key := frozenset(rule.features)) not in found:
                own = complete(cells[:, rule.features])
                if (
                    _log_probability(rule, own.copy()) + len(key) * math.log(len(numeric))
                    < log_alarm
                ):
                    found.add(key)
                    yield _with_residuals(rule, own)


def _with_residuals(rule: Formula, cells: Array) -> Formula:
    cells = cells[rule.errors(cells) <= rule.half_step]
    residuals = (rule.value(cells[:, 1:]) - cells[:, 0]) / (rule.half_step or np.inf)
    return replace(
        rule, residuals=np.quantile(residuals.clip(-1, 1), np.linspace(0, 1, N_RESIDUALS))
    )


def _linear(cells: Array, spacings: Array, is_product: bool) -> tuple[Array, Array]:
    """Return the cells on the scale where the formula is linear, and each one's step there."""
    if not is_product:
        return cells, spacings + 0 * cells
    size = np.where(cells == 0, np.nan, np.abs(cells))
    return np.log(size), spacings / size


def _fitted(
    cells: Array, clean: Array, features: Array, spacings: Array, is_product: bool
) -> Formula | None:
    """Return the plainest formula for one of some columns, given rows that are nearly dependent."""
    values, steps = map(complete, _linear(cells, spacings, is_product))
    for _ in range(3):  # refit without the rows that lie far from the plane
        centre = clean[0] + (clean - clean[0]).mean(axis=0)
        spread = np.abs(clean - centre).max(axis=0)
        if not spread.all():
            return None
        normal = np.linalg.svd((clean - centre) / spread, full_matrices=False)[2][-1]
        distances = np.abs((values - centre) / spread @ normal)
        clean = values[
            distances <= SINGLE_ERROR + 3 * np.quantile(distances, 1 - MOST_BROKEN, method="lower")
        ]
    # The column that was computed is likely the most finely rounded, and then the most varied.
    coarseness = np.abs(normal / spread) * steps.mean(axis=0)
    coarseness = (coarseness / (coarseness.max() or 1)).round(2)
    for k in np.lexsort((-features, -np.abs(normal).round(2), coarseness))[:N_TARGETS].tolist():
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
    """Round the weights and then the constant to fractions, which the fewest rows break."""
    best, fewest = None, most_exceptions(len(cells)) + 1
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
            rule = replace(rule, constant=float(constant))
            margins = np.nan_to_num(rule.half_step - rule.errors(own), nan=rule.half_step)
            if (n_broken := int((margins < 0).sum())) >= fewest or is_tail(margins):
                continue
            # Errors that all lie at half a step are a choice between two cells, and no rounding.
            if margins[margins >= 0].mean() >= 0.25 * rule.half_step:
                best, fewest = rule, n_broken
        if not fewest:
            break
    return best


def _fractions(values: Array) -> list[Array]:
    """Return ever closer fractions for some numbers."""
    exact = list(map(Fraction, values.tolist()))
    tries = (tuple(float(x.limit_denominator(most)) for x in exact) for most in DENOMINATORS)
    return list(map(np.array, dict.fromkeys(tries)))


def _log_probability(rule: Formula, cells: Array) -> float:
    """Return the log probability that so many rows keep it, by how many shuffled rows do."""
    n_broken = np.count_nonzero(rule.is_broken(cells))
    cells[:, 0] = np.random.default_rng(0).permutation(cells[:, 0])
    proportion = (np.count_nonzero(~rule.is_broken(cells)) + 1) / (len(cells) + 1)
    n_kept = len(cells) - n_broken - len(rule.features)
    return log_choices(len(cells), n_broken) + n_kept * math.log(proportion)
