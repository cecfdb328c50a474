"""Each move must leave a known distribution alone."""

import math
from types import FunctionType
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import (
    FAMILIES,
    FREQUENCIES,
    NOISES,
    ancestors,
    chain_at,
    dense_log_probability,
    f81_levels,
    numbered,
    random_chain,
    row_covariance,
    tree_of,
    z_scores,
)
from scipy.stats import invwishart, ortho_group

from sklearn_pydt import Tree, priors
from sklearn_pydt._columns.cells import Intervals
from sklearn_pydt._columns.level_models import Probit
from sklearn_pydt._inference import chain as chain_module
from sklearn_pydt._inference import latent, missing, noise, rates, scalars
from sklearn_pydt._inference import sweep as sweep_module
from sklearn_pydt._inference.covariance import RATIO_SHAPE, Structure
from sklearn_pydt._inference.hyperparameters import OFFSET_DEVIATION, Hyperprior, Scalars
from sklearn_pydt._inference.rates import RATE_DEVIATION, RATE_MEAN, log_rate_prior
from sklearn_pydt._inference.spr import CROWD, spr_moves
from sklearn_pydt._inference.sweep import prune_and_regraft, sweep
from sklearn_pydt._inference.times import update_times
from sklearn_pydt._posterior.covariance import Covariance

LIMIT = 4.2  # standard errors


def planted(compiled, **replacements):
    """Return a kernel as plain Python, with some of the functions that it calls replaced."""
    function = compiled.py_func
    return np.errstate(all="ignore")(
        FunctionType(function.__code__, function.__globals__ | replacements)
    )


def shape_statistics(tree):
    n, g, widths = tree.n_leaves, tree.log_remaining, tree.n_children
    first, second = ancestors(tree, 0), ancestors(tree, 1)
    shared = min(set(first) & set(second))
    times = np.log(-g[[-1, first[1], shared]])
    return [
        *times,
        len(g) - n,
        widths[-1],
        (widths[tree.parent[:n]] == 2).sum(),
        len(first),
        tree.size[shared],
    ]


def prior_z_scores(n, theta, alpha, n_draws, *, with_times=True):
    """With no columns the likelihood is off, and the chain must sample the prior."""
    chain = random_chain(n, 0, theta, alpha, seed=0)
    sampled, simulated = [], []
    for _ in range(n_draws):
        prune_and_regraft(chain)
        if with_times:
            update_times(chain.state, chain.lineages, chain.tree_prior(), chain.rng)
        sampled.append(shape_statistics(tree_of(chain)))
        forward = priors.pydt(n, theta=theta, alpha=alpha, c=1.5, random_state=chain.rng)
        simulated.append(shape_statistics(forward))
    return np.abs(z_scores(sampled, simulated))


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
def test_without_data_the_sampler_matches_forward_simulation(theta, alpha, draws):
    assert prior_z_scores(8, theta, alpha, draws(4000)).max() < LIMIT


def test_the_spr_move_alone_matches_forward_simulation(draws):
    assert prior_z_scores(6, 1.0, 0.2, draws(4000), with_times=False).max() < LIMIT


def test_crowded_nodes_do_not_bias_the_sampler():
    assert priors.pydt(90, theta=1, alpha=0.85, random_state=0).n_children.max() > CROWD
    assert prior_z_scores(90, 1.0, 0.85, 2500).max() < LIMIT


class Unknowns(NamedTuple):
    """All but the rows. The fields after the tree are named as a chain's are."""

    tree: Tree
    scalars: Scalars
    ratios: np.ndarray
    covariance: Covariance
    noise_offsets: np.ndarray
    log_rates: np.ndarray

    def row_covariances(self):
        noises = np.exp(self.scalars.log_noise + self.noise_offsets)
        return row_covariance(self.tree, noises[:, None, None])


class JointModel:
    """Five rows with every kind of cell, and a missing one in most columns.

    The coordinates are a number, a number that is rounded above a Tobit point mass, and four of two
    or three ordered levels. Two more columns may follow F81.
    """

    n, width = 5, 6
    probits = tuple(Probit.of(np.array(x)) for x in ([2, 1], [1, 1, 1], [1, 2, 2], [1, 3]))

    def observe(self, rows):
        lower, upper = rows.copy(), rows.copy()
        step = np.floor(rows[:, 1] / 0.8)
        lower[:, 1], upper[:, 1] = np.where(step < 0, -np.inf, 0.8 * step), 0.8 * (step + 1).clip(0)
        for j, probit in enumerate(self.probits, 2):
            lower[:, [j]], upper[:, [j]] = probit.intervals(probit.draw(rows[:, [j]], None))
        missing = [0, 1, 1, 2, 3, 4, 4], [0, 0, 1, 2, 3, 4, 5]
        lower[missing], upper[missing] = -np.inf, np.inf
        return Intervals(lower, upper)

    def __init__(self, fixed, structure, frequencies=FREQUENCIES):
        mean = Scalars(-1.0, 0.0, 0.0, -1.0, 2.5, 0.0)
        deviation = Scalars(0.7, 0.7, 0.5, 0.5, 0.4, 0.4)
        self.hyperprior = Hyperprior.of(*fixed)._replace(mean=mean, deviation=deviation)
        self.structure, self.frequencies = structure, frequencies
        self.rng = np.random.default_rng(0)

    def draw_unknowns(self):
        rng, (k, pooled) = self.rng, self.structure
        scalars = Scalars(*rng.normal(self.hyperprior.mean, self.hyperprior.deviation))
        theta, alpha, c = self.hyperprior.parameters(scalars)
        tree = priors.pydt(self.n, theta=theta, alpha=alpha, c=c, random_state=rng)
        strength, scale = math.exp(scalars.log_strength), math.exp(scalars.log_scale)
        ratios = rng.gamma(RATIO_SHAPE, 1 / RATIO_SHAPE, k)
        block = np.empty((0, 0))
        if k:
            sigma = invwishart.rvs(
                k - 1 + strength, np.diag(strength * scale * ratios), random_state=rng
            )
            block = np.linalg.cholesky(np.linalg.inv(sigma)) @ ortho_group.rvs(k, random_state=rng)
        rest = np.sqrt(
            rng.chisquare(strength, 1 if pooled else self.width - k) / (strength * scale)
        )
        covariance = Covariance(block, rest * np.ones(self.width - k))

        noise_groups = np.r_[0, rng.normal(0, OFFSET_DEVIATION, noise.N_NOISE_GROUPS - 1)] * (
            k == self.width
        )
        frequencies = rng.dirichlet(
            np.r_[1, np.full(noise.N_NOISE_GROUPS - 1, noise.CONCENTRATION)]
        )
        offsets = np.sort(rng.choice(noise_groups, self.width, p=frequencies))
        shape = len(self.frequencies), 3
        while log_rate_prior(log_rates := rng.normal(RATE_MEAN, RATE_DEVIATION, shape)) == -np.inf:
            pass
        return Unknowns(tree, scalars, ratios, covariance, offsets, log_rates)

    def draw_rows(self, unknowns):
        shocks = self.rng.normal(size=(self.width, self.n, 1))
        points = (np.linalg.cholesky(unknowns.row_covariances()) @ shocks)[..., 0].T
        columns = zip(self.frequencies, np.exp(unknowns.log_rates), strict=True)
        levels = [f81_levels(unknowns.tree, *j, self.rng) for j in columns]
        levels = np.array(levels, int).reshape(-1, self.n).T
        levels[2, 1:] = -1
        return unknowns.covariance.colour(points), levels

    def statistics(self, unknowns, rows, levels):
        tree, scalars, ratios, covariance, offsets, log_rates = unknowns
        factor, points = covariance.colour(np.eye(self.width)), covariance.whiten(rows).T
        shocks = np.linalg.solve(np.linalg.cholesky(unknowns.row_covariances()), points[..., None])
        sigma = factor.T @ factor
        columns = zip(levels.T, self.frequencies, np.exp(log_rates), strict=True)
        return [
            *shape_statistics(tree),
            *scalars,
            *(np.array(scalars) - self.hyperprior.mean) ** 2,
            *np.log(ratios),
            *np.log(sigma.diagonal()),
            *np.log(np.exp(offsets) @ factor**2),
            *(len(set(offsets)), np.mean(offsets == 0), offsets.min(), offsets.max()),
            *((shocks[..., 0].T @ factor) ** 2).sum(axis=0) / sigma.diagonal(),
            *(shocks**2).sum(axis=(1, 2)),
            (shocks**2).sum(),
            *np.log((rows[0] - rows[1]) ** 2),
            np.mean(rows[:, 1] % 0.8),
            *np.tanh(np.linalg.inv(sigma)[0, 1:]),
            *log_rates.ravel(),
            *((log_rates - RATE_MEAN) ** 2).ravel(),
            *(dense_log_probability(tree, *column) for column in columns),
        ]

    def geweke_z_scores(self, n_draws):
        """Compare independent draws with a chain that in turn sweeps and redraws its rows."""
        unknowns, rows = self.draw_unknowns(), np.zeros((self.n, self.width))
        options = {"structure": self.structure, "n_unwarped": 4, "frequencies": self.frequencies}
        chain = chain_at(unknowns.tree, rows, self.hyperprior, self.rng, **options)
        chain.model = chain.model._replace(n_latent_passes=2)
        for name in Unknowns._fields[1:]:
            setattr(chain, name, getattr(unknowns, name))
        free = [True] * 6
        free[:3] = [i in self.hyperprior.free_tree_coordinates() for i in range(3)]
        sampled, simulated = [], []
        for _ in range(n_draws):
            chain.leaves[:], levels = self.draw_rows(unknowns)
            chain.lineages.level[: self.n] = numbered(levels, self.frequencies)
            chain.set_intervals(intervals := self.observe(chain.leaves))
            chain.rebuild()
            chain.redraw_levels()
            sweep(chain)
            assert_allclose(chain.leaves, chain.leaves.clip(*intervals), atol=1e-9)
            unknowns = Unknowns(tree_of(chain), *(getattr(chain, f) for f in Unknowns._fields[1:]))
            sampled.append(self.statistics(unknowns, chain.leaves, levels))
            independent = self.draw_unknowns()
            simulated.append(self.statistics(independent, *self.draw_rows(independent)))
        z = np.abs(z_scores(sampled, simulated))
        unused = 8 + np.flatnonzero(np.logical_not(free * 2))
        return np.delete(z, unused)


@pytest.mark.parametrize(
    ("fixed", "structure", "frequencies"),
    [
        ((None, None, None), Structure(6, False), FREQUENCIES),
        ((None, -0.5, None), Structure(2, False), FREQUENCIES),
        ((0.5, None, 2.0), Structure(0, True), FREQUENCIES),
        ((None, None, None), Structure(6, False), ()),
        ((None, None, 2.0), Structure(2, False), ()),
    ],
    ids=["full", "partly diagonal", "spherical", "non-centred", "non-centred at a fixed c"],
)
def test_geweke(fixed, structure, frequencies, draws):
    assert JointModel(fixed, structure, frequencies).geweke_z_scores(draws(3000)).max() < LIMIT


def test_these_tests_catch_a_planted_error(monkeypatch):
    tabulate = chain_module.tabulate

    def off_by_one(table, *parameters):
        tabulate(table, *parameters)
        table["hazard"][1:-1] = table["hazard"][2:].copy()

    monkeypatch.setattr(chain_module, "tabulate", off_by_one)
    assert prior_z_scores(8, 1.0, 0.0, 1000).max() > LIMIT
    assert JointModel((None, None, None), Structure(2, False)).geweke_z_scores(1000).max() > LIMIT


@pytest.mark.parametrize(("evidence_factor", "is_right"), [(1, True), (3, False)])
def test_the_rates_are_drawn_from_their_posterior(evidence_factor, is_right, rng, monkeypatch):
    """Five rows say too little of the rates for Geweke's test to see a fault in them."""
    sum_levels = rates.sum_levels
    if evidence_factor != 1:
        faulty = planted(rates.slice_rates, sum_levels=lambda *x: evidence_factor * sum_levels(*x))
        monkeypatch.setattr(rates, "slice_rates", faulty)
    tree = priors.pydt(16, theta=1.0, c=0.7, random_state=0)
    levels = f81_levels(tree, FREQUENCIES[0], [1.0, 0.6, 0.05], rng)
    chain = chain_at(
        tree, np.zeros((16, 0)), Hyperprior(1.0, 0.0, 0.7), rng, frequencies=FREQUENCIES[:1]
    )
    chain.lineages.level[:16, 0] = levels
    sampled = []
    for _ in range(2000):
        chain.redraw_levels(1.0)
        sampled.append(chain.log_rates[0].copy())

    proposed = rng.normal(RATE_MEAN, RATE_DEVIATION, (4000, 3))
    proposed = proposed[(proposed <= rates.LOG_HIGHEST).all(axis=1)]
    chances = np.exp(
        [dense_log_probability(tree, levels, FREQUENCIES[0], np.exp(x)) for x in proposed]
    )
    accepted = proposed[rng.random(len(proposed)) < chances / chances.max()]
    z = z_scores(*(np.c_[x, (x - accepted.mean(axis=0)) ** 2] for x in (sampled, accepted)))
    assert (np.abs(z).max() < LIMIT) == is_right


def around_the_old_values(redraw):
    def faulty(values, intervals, residual, variances, covariance, rng):
        redraw(values, intervals, 0 * residual, variances, covariance, rng)

    return faulty


def without_upper_ends(redraw):
    def faulty(values, intervals, *others):
        lower, upper = intervals
        is_two_sided = (lower < upper) & np.isfinite(upper - lower) & (np.arange(6) == 1)
        redraw(values, Intervals(lower, np.where(is_two_sided, np.inf, upper)), *others)
        values.clip(lower, upper, out=values)

    return faulty


def without_group_weights(redraw):
    def faulty(directions, band, noise_groups, *others):
        redraw(directions, band, (noise_groups[0], 0 * noise_groups[1], noise_groups[2]), *others)

    return faulty


@pytest.mark.parametrize(
    ("module", "name", "fault"),
    [
        (latent, "redraw_in_intervals", around_the_old_values),
        (latent, "redraw_in_intervals", without_upper_ends),
        (noise, "redraw_directions", without_group_weights),
    ],
    ids=["latent values", "two-sided intervals", "noise"],
)
def test_the_geweke_test_catches_a_fault_in_each_part(module, name, fault, monkeypatch):
    monkeypatch.setattr(module, name, fault(getattr(module, name)))
    assert JointModel((None, None, None), Structure(6, False)).geweke_z_scores(1200).max() > LIMIT


def test_the_geweke_test_catches_a_fault_in_the_non_centred_lines(monkeypatch):
    def without_jacobian(target, start, g, start_rates, line, distance):
        found = scalars._retime(target, start, g, start_rates, line, distance)
        return 0.0 if line[scalars.NON_CENTRED] and found > -np.inf else found

    monkeypatch.setattr(
        scalars, "slice_along", planted(scalars.slice_along, _retime=without_jacobian)
    )
    model = JointModel((None, None, 2.0), Structure(2, False), ())
    assert model.geweke_z_scores(2500).max() > LIMIT


def missing_cell_z_scores(n_draws):
    """Geweke's test of the SPR move alone, on rows that lack most of their cells."""
    chain = random_chain(5, 4, 1.0, 0.2, seed=0, c=0.7, noise=NOISES, structure=Structure(3, False))
    rng, is_missing = chain.rng, np.arange(4) < np.array([[3], [0], [2], [4], [1]])
    is_missing[0] = is_missing[0, ::-1].copy()
    chain.covariance = Covariance(np.eye(3) + 0.7 * rng.normal(size=(3, 3)), np.array([2.0]))

    def roots(tree):
        return np.linalg.cholesky(row_covariance(tree, NOISES[:, None, None]))

    def rows_on(tree):
        return chain.covariance.colour((roots(tree) @ rng.normal(size=(4, 5, 1)))[..., 0].T)

    def statistics(tree, rows):
        shocks = np.linalg.solve(roots(tree), chain.covariance.whiten(rows).T[..., None])
        return [*shape_statistics(tree), *np.log1p(shocks**2).ravel()]

    sampled, simulated, tree = [], [], tree_of(chain)
    for _ in range(n_draws):
        chain.leaves[:] = rows = rows_on(tree)
        chain.set_intervals(Intervals(*(np.where(is_missing, x, rows) for x in (-np.inf, np.inf))))
        chain.rebuild()
        prune_and_regraft(chain)
        assert_allclose(chain.leaves[~is_missing], rows[~is_missing])
        assert_allclose(chain.state.mean[:5], chain.covariance.whiten(chain.leaves), atol=1e-9)
        sampled.append(statistics(tree := tree_of(chain), chain.leaves))
        forward = priors.pydt(5, theta=1.0, alpha=0.2, c=0.7, random_state=rng)
        simulated.append(statistics(forward, rows_on(forward)))
    return np.abs(z_scores(sampled, simulated))


@pytest.mark.parametrize("most", [1, 2, missing.MOST_INTEGRATED])
def test_a_leaf_moves_rightly_with_some_or_all_of_its_missing_cells(most, monkeypatch, draws):
    monkeypatch.setattr(missing, "MOST_INTEGRATED", most)
    assert missing_cell_z_scores(draws(5000)).max() < LIMIT


@pytest.mark.parametrize("name", ["integrate_attachments", "redraw_cells"])
def test_that_test_catches_a_fault_in_either_step(name, monkeypatch):
    faulty = planted(spr_moves, **{name: lambda *_: None})
    monkeypatch.setattr(sweep_module, "spr_moves", faulty)
    assert missing_cell_z_scores(600).max() > LIMIT
