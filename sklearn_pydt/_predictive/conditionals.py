"""Answers about a row's missing cells, given its seen ones.

All come from one object: weighted particles from every tree, each with a joint draw of those cells.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from .._columns.cells import Cells
from .._columns.kind import Draws, Kind
from .._columns.numbers import Number
from .._jit import Array
from .._parallel import Monitor
from .._table.writing import Room
from .draw_predictive import Request
from .evidence import Exact
from .predictive import ROUGH_PARTICLES, Predictive

# Turns a kind's draws for some rows, and those rows' indices, into an array with a row for each.
Statistic = Callable[[Any, Draws, Array], Array]


class PooledParticles(NamedTuple):
    """The particles of all the trees, side by side, for some rows."""

    is_wanted: Array  # (rows, coordinates) those that were drawn
    weights: Array  # (rows, draws)
    latent: Array  # (wanted cells, draws), unwarped
    moments: Array  # as in Particles
    picks: list[Array]  # each tree's


def summarise(
    predictive: Predictive, cells: Cells, statistic: Statistic, n_answers: int, n_jobs: int | None
) -> Array:
    """Return (answers, rows, columns) copies of the cells, with a statistic in the missing ones."""
    filled = np.repeat(cells.known()[None], n_answers, axis=0)
    n_missing = np.isnan(filled[0]).sum(axis=1)
    if (rows := n_missing > 0).any():
        n_draws = predictive.n_particles * len(predictive.per_draw) * (1 + int(n_missing.mean()))
        answer = partial(_summarise, statistic, n_answers)
        filled[:, rows] = predictive.in_batches(answer, cells[rows], n_jobs, n_draws).swapaxes(0, 1)
    return cells.on_their_sides(filled)


def means(rooms: list[Room], kind: Kind, draws: Draws, _: Array) -> Array:
    """The statistic of means, as far as each column has room for them."""
    own = {rooms[j] for j in np.atleast_1d(kind.feature)}
    return kind.mean(draws, own.pop() if len(own) == 1 else "other")[:, None]


def medians(kind: Kind, draws: Draws, _: Array) -> Array:
    """The statistic of medians."""
    return kind.median(draws)[:, None]


def quantiles(q: Array, kind: Kind, draws: Draws, _: Array) -> Array:
    """The statistic of quantiles."""
    return kind.quantiles(draws, q).swapaxes(0, 1)


def sample(predictive: Predictive, n_rows: int, rng: np.random.Generator) -> Array:
    """Return complete rows. Times that have covariates come first, and the rest given those."""
    columns = predictive.columns
    cells = columns.draw(predictive.sample(n_rows, rng), rng)
    if columns.covariates:
        cells[:, ~columns.gives_covariates()] = np.nan
        for k, one_draw in enumerate(predictive.per_draw):  # one tree a row is far quicker
            rows = np.s_[k :: len(predictive.per_draw)]
            tree = Predictive(columns, [one_draw], ROUGH_PARTICLES)
            cells[rows] = _drawn(tree, Cells.of(cells[rows]), rng, 1)
        rng.shuffle(cells)
    return cells


def draw(
    predictive: Predictive, cells: Cells, rng: np.random.Generator, n_jobs: int | None
) -> Array:
    """Return the cells, with each row's missing ones drawn jointly, in the order of `sample`."""
    filled, is_time = _drawn(predictive, cells, rng, n_jobs), predictive.columns.gives_covariates()
    if len(rows := np.flatnonzero(np.isnan(cells.values[:, is_time]).any(axis=1))):
        dated = cells[rows].replaced(np.s_[:, is_time], filled[np.ix_(rows, is_time)])
        filled[rows] = _drawn(predictive, dated, rng, n_jobs)
    return filled


def _drawn(
    predictive: Predictive, cells: Cells, rng: np.random.Generator, n_jobs: int | None
) -> Array:
    columns, filled = predictive.columns, cells.known().copy()
    rows = np.flatnonzero(np.isnan(filled).any(axis=1))
    if len(rows):
        randomness = rng.random((len(rows), columns.n_coordinates + 2))
        n_draws = predictive.n_particles * len(predictive.per_draw) * (4 + columns.n_coordinates)
        found = predictive.in_batches(partial(_draw, randomness), cells[rows], n_jobs, n_draws)
        numbers, latent = np.hsplit(found, [len(columns.labels)])
        drawn, part = np.where(np.isnan(numbers), columns.draw(latent, rng), numbers), filled[rows]
        for kind in columns.kinds:
            part[:, kind.feature] = kind.fill(part[:, kind.feature], drawn[:, kind.feature])
        filled[rows] = part
    return cells.on_their_sides(filled)


def answer_column(
    predictive: Predictive,
    cells: Cells,
    feature: int,
    statistic: Statistic,
    n_jobs: int | None,
) -> Array:
    """Return a statistic of one column, given the others."""
    kind = predictive.columns.kind_of_features()[feature]
    hidden = cells.replaced(np.s_[:, kind.feature], np.nan)
    return column_statistic(predictive, hidden, feature, statistic, n_jobs)


def column_statistic(
    predictive: Predictive, cells: Cells, feature: int, statistic: Statistic, n_jobs: int | None
) -> Array:
    """Return a statistic of a column that is missing or censored in every row."""
    kind = predictive.columns.kind_of_features()[feature]
    n_draws = predictive.n_particles * len(predictive.per_draw) * (4 + kind.n_coordinates)
    return predictive.in_batches(partial(_column, kind, statistic), cells, n_jobs, n_draws)


def level_probabilities(feature: int, kind: Kind, draws: Draws, _: Array) -> Array:
    """The statistic of one column's (rows, levels) probabilities."""
    return kind.column_probabilities(draws, feature)


def _summarise(
    statistic: Statistic,
    n_answers: int,
    predictive: Predictive,
    cells: Cells,
    _: Any,
    monitor: Monitor,
) -> Array:
    known = cells.known()
    filled = np.repeat(known[:, None], n_answers, axis=1)
    for kind, rows, draws in draws_by_kind(predictive, cells, np.isnan(known), monitor):
        for i, guesses in enumerate(statistic(kind, draws, rows).swapaxes(0, 1)):
            part = filled[rows, i]
            part[:, kind.feature] = kind.fill(part[:, kind.feature], guesses)
            filled[rows, i] = part
    return filled


def _column(
    kind: Kind,
    statistic: Statistic,
    predictive: Predictive,
    cells: Cells,
    rows: Array,
    monitor: Monitor,
) -> Array:
    asked = np.zeros(cells.values.shape, dtype=bool)
    asked[:, kind.feature] = True
    return statistic(kind, next(draws_by_kind(predictive, cells, asked, monitor))[2], rows)


def _draw(
    randomness: Array, predictive: Predictive, cells: Cells, rows: Array, monitor: Monitor
) -> Array:
    """Choose one particle a row by weight. Return its numeric cells, and then its coordinates."""
    shifts, uniform = np.ascontiguousarray(randomness[rows, :-1]), randomness[rows, -1:]
    columns, asked = predictive.columns, np.isnan(cells.known())
    numbers = np.full(asked.shape, np.nan)
    latent = np.zeros((len(cells), max(span.stop for span in columns.spans)))
    spans = {id(kind): span for kind, span in columns.parts()}
    for kind, own, draws in draws_by_kind(predictive, cells, asked, monitor, shifts=shifts):
        chosen = (draws.weights.cumsum(axis=1)[:, :-1] < uniform[own]).sum(axis=1)
        latent[own, spans[id(kind)]] = values = draws.latent[np.arange(len(own)), chosen]
        if isinstance(kind, Number):
            numbers[own, kind.feature] = kind.clipped(
                kind.cells_at(values[:, 0]), kind.limits_for(draws)
            )
    return np.c_[numbers, latent]


def draws_by_kind(
    predictive: Predictive,
    cells: Cells,
    asked: Array,
    monitor: Monitor,
    *,
    shifts: Array | None = None,
    moments: bool = False,
    exact: Exact = "off the grid",
) -> Iterator[tuple[Kind, Array, Draws]]:
    """Yield each kind that is asked for in some rows, with those rows and their draws."""
    pooled = _pooled_particles(predictive, cells, asked, monitor, shifts, moments, exact)
    is_wanted, weights, latent, _, picks = pooled
    # A one-hot block's seen cells may settle its level. Then nothing is drawn, and any slot does.
    slot = (is_wanted.cumsum().reshape(is_wanted.shape) - 1).clip(0)
    latent = latent if len(latent) else np.zeros((1, weights.shape[1]))
    f81_kinds = predictive.columns.f81_kinds
    for kind, span in predictive.columns.parts():
        rows = np.flatnonzero(_is_asked(asked, kind))
        if len(rows) and kind in f81_kinds:
            own = _categorical_parameters(predictive, picks, rows, f81_kinds.index(kind))
            yield kind, rows, Draws(own, weights[rows])
        elif len(rows):
            own = slot[rows, span]
            behind = pooled.moments[own] if len(pooled.moments) else None
            yield kind, rows, Draws(latent[own].swapaxes(1, 2), weights[rows], behind)


def _categorical_parameters(
    predictive: Predictive, picks: list[Array], rows: Array, j: int
) -> Array:
    """Return what each particle of some rows passes on in an F81 column."""
    pairs = zip(predictive.per_draw, picks, strict=True)
    return np.hstack(
        [
            one_draw.source.categorical_parameters(one_draw.places(own[rows]), j)
            for one_draw, own in pairs
        ]
    )


def _is_asked(asked: Array, kind: Kind) -> Array:
    return asked[:, kind.feature].reshape(len(asked), -1).sum(axis=1) > 0


def _pooled_particles(
    predictive: Predictive,
    cells: Cells,
    asked: Array,
    monitor: Monitor,
    shifts: Array | None,
    wants_moments: bool,
    exact: Exact,
) -> PooledParticles:
    """Draw the asked cells. Without random shifts, the draws are always the same."""
    columns, evidence = predictive.columns, predictive.evidence(cells, exact)
    is_wanted = columns.coordinates_asked(asked, evidence.intervals)
    if shifts is None:
        shifts = np.zeros((len(cells), columns.n_coordinates + 1))
    request = Request(predictive.n_particles, is_wanted, shifts, wants_moments)

    # Which numeric column each wanted cell is in, or -1.
    number = np.full(columns.n_coordinates, -1)
    number[columns.numbers] = np.arange(len(columns.numbers))
    number = number[np.nonzero(is_wanted)[1]]
    found = predictive.weigh(evidence, request, monitor)
    log_densities, by_tree = zip(*found, strict=True)
    for one_draw, particles in zip(predictive.per_draw, by_tree, strict=True):
        one_draw.warp.invert_rows(particles.draws, number)
    proportions = softmax(log_densities, axis=0)[..., None]
    return PooledParticles(
        is_wanted,
        np.hstack(
            [proportion * own.weights for proportion, own in zip(proportions, by_tree, strict=True)]
        ),
        np.hstack([own.draws for own in by_tree]),
        np.dstack([own.moments for own in by_tree]),
        [own.picks for own in by_tree],
    )
