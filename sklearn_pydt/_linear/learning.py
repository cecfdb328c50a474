"""Choose a linear predictor's terms, and fit them."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from .._columns.scaling import compress
from .._groups import Groups, spaced
from .._jit import Array
from .._rows.near_copies import near_copies
from .._rows.subjects import MEMORISED, Records
from .._sizes import SIGNIFICANCE
from .factors import Basis, Factor
from .predictor import LinearPredictor, Term, lacks, products
from .ridge import Design, Ridge, fit_ridge

# These trade time against the loss in ``run.py predictions``.
N_KNOTS, N_PAIR_KNOTS, N_PAIR_LEVELS = 24, 8, 16
MOST_ROWS = 20_000
MOST_EFFECTS = 2000  # a fit costs their cube
MOST_WORK = 1e10  # rows times outputs times the square of the effects
PAIRS_A_ROUND, N_ROUNDS = 6, 2
MOST_PAIRED = 40  # inputs of the greatest effects, among which pairs are sought
LOG_UNITS = np.array([1.0, 0.3, 0.05])  # of a target's mean
LINK_ROWS = 2000  # that choose among those


class Sample(NamedTuple):
    """The training rows of a regression."""

    inputs: Array
    bases: list[Basis]
    targets: Array
    weights: Array  # that sum to Kish's effective number of rows
    rows: Array  # the table's rows that these stand for
    of_rows: Array  # which of these stands for each

    @classmethod
    def of(
        cls, inputs: Array, bases: list[Basis], targets: Array, rows: Array, weights: Array
    ) -> "Sample":
        """Take up to `MOST_ROWS` of some weighted rows of a table.

        A subject's rows count as its first, or they would vouch for one another.
        """
        some = np.sort(np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS])
        rows, is_number = rows[some], np.r_[np.not_equal(bases, "levels"), True]
        subjects = _subjects(np.c_[inputs[rows], targets[rows]], is_number)
        weights = np.bincount(subjects.group, weights[some] / weights.max())
        first = rows[subjects.first]
        weights *= weights.sum() / (weights @ weights)
        return cls(inputs[first], bases, targets[first], weights, rows, subjects.group)


def _subjects(cells: Array, is_number: Array) -> Groups:
    """Group the rows that are near copies, or that share a private key with the last column."""
    keys = Records(cells, is_number, np.ones(len(cells))).keys([], is_thorough=False)
    for key in keys:
        if key.repeated > MEMORISED and cells.shape[1] - 1 in key.features[1:]:
            combination, is_private = key.find(cells)
            return Groups.of(np.where(is_private, combination, ~np.arange(len(cells))))
    return near_copies(cells[:, is_number], cells[:, ~is_number])


class _Block(NamedTuple):
    """A term before its fit."""

    factors: list[Factor]
    shapes: dict[str, Array]  # (products, any) by sort; each is a group of the ridge
    regressors: Array

    @classmethod
    def of(cls, factors: list[Factor], sample: Sample) -> "_Block":
        own = [factor.values(sample.inputs) for factor in factors]
        by_factor = [x.shapes(each, sample.weights) for x, each in zip(factors, own, strict=True)]
        shapes, values = by_factor[0], products(own)
        if len(factors) > 1:
            shapes = {"pair": reduce(np.kron, (np.hstack([*x.values()]) for x in by_factor))}
            shapes["pair"] -= np.average(values, 0, sample.weights) @ shapes["pair"]
        return cls(factors, shapes, values @ np.hstack([values.T[:, :0], *shapes.values()]))


def learn_predictor(sample: Sample, y: Array, is_logistic: bool) -> tuple[LinearPredictor, Array]:
    """Regress each of some (rows, outputs).

    Also returns how far the values of each of the sample's `rows` move when it is left out.
    """
    most = min(MOST_EFFECTS, int(math.sqrt(MOST_WORK / y.size)))
    blocks = _main_effects(sample, most)
    for turn in range(N_ROUNDS + 1):
        design = _design(blocks, sample)
        fits = [fit_ridge(design, own, sample.weights, is_logistic) for own in y.T]
        terms, n_before = _terms(blocks, fits, sample.weights), len(blocks)
        for pair in _interactions(terms, fits, sample) if turn < N_ROUNDS else ():
            if sum(x.regressors.shape[1] for x in (*blocks, pair)) <= most:
                blocks.append(pair)
        if len(blocks) == n_before:
            break
    intercepts, errors = np.array([(fit.coefficients[-1], fit.error) for fit in fits]).T
    held_out = np.column_stack([fit.held_out for fit in fits])
    fitted = design.matrix @ np.column_stack([fit.coefficients for fit in fits])
    return LinearPredictor(terms, intercepts, errors), (held_out - fitted)[sample.of_rows]


def link_of(sample: Sample) -> tuple[float, Array, float]:
    """Return the unit u for which the effects on asinh(y / u) add up best, or 0 for y itself.

    Also returns that, standardised, and its scale. The criterion is that of Box and Cox (1964).
    """
    rows, y = spaced(len(sample.targets), LINK_ROWS), sample.targets
    some = sample._replace(inputs=sample.inputs[rows], weights=sample.weights[rows])
    design, size = _design(_main_effects(some, MOST_EFFECTS // 4), some), np.abs(y).max() or 1.0

    def linked(unit: float) -> tuple[float, Array, float]:
        z = compress(y, unit) if unit else y / size
        z = z - np.average(z, weights=sample.weights)
        spread = math.sqrt(np.average(z**2, weights=sample.weights)) or 1.0
        return float(unit), z / spread, float(spread * (1.0 if unit else size))

    def cost(link: tuple[float, Array, float]) -> float:
        unit, z, scale = link
        errors = z[rows] - fit_ridge(design, z[rows], some.weights, is_logistic=False).held_out
        log_slopes = np.log(np.hypot(y[rows], unit)) if unit else 0 * rows
        variance, log_slope = np.average([errors**2, log_slopes], 1, some.weights)
        return math.log(variance + 1e-100) / 2 + math.log(scale) + log_slope

    if y.min() < 0:
        return linked(0.0)
    return min(map(linked, [0.0, *LOG_UNITS * (y / size).mean() * size]), key=cost)


def _main_effects(sample: Sample, most: int) -> list[_Block]:
    """Give each input a term, and one for being missing. The largest are cut to fit `most`."""
    inputs, bases = sample.inputs, sample.bases
    distinct = [len(np.unique(x[~np.isnan(x)])) for x in inputs.T]
    sizes = np.where(np.equal(bases, "levels"), distinct, np.minimum(distinct, N_KNOTS))
    cap = next((k for k in range(sizes.max(), 2, -1) if sizes.clip(max=k).sum() <= most), 2)
    factors = [
        Factor.of(j, basis, inputs, cap if basis == "levels" else min(cap, N_KNOTS))
        for j, basis in enumerate(bases)
        if distinct[j] > 1
    ]
    has_missing = np.flatnonzero(np.isnan(inputs).any(axis=0)).tolist()
    factors += [Factor(j, "missing", np.arange(2)) for j in has_missing]
    return [block for x in factors if (block := _Block.of([x], sample)).shapes]


def _design(blocks: list[_Block], sample: Sample) -> Design:
    groups = [(block, *each) for block in blocks for each in block.shapes.items()]
    is_lacking = np.zeros((len(sample.inputs), len(groups)), bool)
    for k, (block, _, _) in enumerate(groups):
        is_lacking[:, k] = lacks(block.factors, sample.inputs)
    return Design(
        np.column_stack([*(block.regressors for block in blocks), np.ones(len(is_lacking))]),
        np.repeat(np.arange(len(groups)), [shape.shape[1] for _, _, shape in groups]),
        np.unique([sort for _, sort, _ in groups], return_inverse=True)[1],
        np.array([sort not in ("line", "levels") for _, sort, _ in groups]),
        is_lacking,
    )


def _terms(blocks: list[_Block], fits: list[Ridge], weights: Array) -> list[Term]:
    noises = [fit.noise + fit.error**2 for fit in fits]
    coefficients, terms = np.column_stack([fit.coefficients for fit in fits]), []
    for factors, shapes, regressors in blocks:
        own, coefficients = np.split(coefficients, [regressors.shape[1]])
        variances = np.average((regressors @ own) ** 2, 0, weights) / noises
        terms.append(Term(factors, np.hstack([*shapes.values()]) @ own, variances))
    return terms


def _interactions(terms: list[Term], fits: list[Ridge], sample: Sample) -> list[_Block]:
    """Return further pairs of inputs, by the score test of each product of two of their effects."""
    mains = [x for x in terms if len(x.factors) == 1 and x.factors[0].basis != "missing"]
    mains = sorted(mains, key=lambda term: -term.variances.sum())[:MOST_PAIRED]
    coarse = []
    for j, basis, _ in (term.factors[0] for term in mains):
        size = N_PAIR_KNOTS if basis == "spline" else N_PAIR_LEVELS
        if (block := _Block.of([Factor.of(j, basis, sample.inputs, size)], sample)).shapes:
            coarse.append(block)
    if len(coarse) < 2:
        return []

    effects, squares = np.hstack([block.regressors for block in coarse]), np.zeros(1)
    for fit in fits:
        # The errors' own squares allow for uneven noise, and the model's for a rare class.
        variances = (effects.T**2 * (fit.scores**2 + fit.information) / 2) @ effects**2
        scores = (effects.T * fit.scores) @ effects
        squares = np.maximum(squares, scores**2 / (variances + 1e-99))
    starts = np.cumsum([0, *(block.regressors.shape[1] for block in coarse[:-1])])
    first, second = np.triu_indices(len(coarse), 1)
    best = np.maximum.reduceat(np.maximum.reduceat(squares, starts), starts, 1)[first, second]
    order = np.argsort(-best)[: np.count_nonzero(best > chdtri(1, SIGNIFICANCE / len(best)))]
    pairs = [coarse[first[k]].factors + coarse[second[k]].factors for k in order]
    taken = [{factor.input for factor in term.factors} for term in terms]
    pairs = [pair for pair in pairs if {factor.input for factor in pair} not in taken]
    return [_Block.of(pair, sample) for pair in pairs[:PAIRS_A_ROUND]]
