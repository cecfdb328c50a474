"""Each move must leave a known distribution alone."""

import math

import numpy as np
import pytest
from reference import FAMILIES, ancestors, chain_at, random_chain, row_covariance, tree_of, z_scores
from scipy.stats import invwishart

from sklearn_pydt import priors
from sklearn_pydt._columns.forks import boxes_of_groups, group_at, grow_forks
from sklearn_pydt._columns.kind import Boxes
from sklearn_pydt._inference import chain as chain_module
from sklearn_pydt._inference import latent
from sklearn_pydt._inference.covariance import RATIO_SHAPE, Structure
from sklearn_pydt._inference.hyperparameters import Hyperprior, Scalars
from sklearn_pydt._inference.regraft import CROWD
from sklearn_pydt._inference.sweep import regraft, sweep
from sklearn_pydt._inference.times import update_times
from sklearn_pydt._posterior.covariance import Covariance

LIMIT = 4.2  # standard errors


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
        regraft(chain)
        if with_times:
            update_times(chain.state, chain.rules(), chain.rng)
        sampled.append(shape_statistics(tree_of(chain)))
        forward = priors.pydt(n, theta=theta, alpha=alpha, c=1.5, random_state=chain.rng)
        simulated.append(shape_statistics(forward))
    return np.abs(z_scores(sampled, simulated))


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
def test_without_data_the_sampler_matches_forward_simulation(theta, alpha):
    assert prior_z_scores(8, theta, alpha, 4000).max() < LIMIT


def test_regrafting_alone_matches_forward_simulation():
    assert prior_z_scores(6, 1.0, 0.2, 4000, with_times=False).max() < LIMIT


def test_crowded_nodes_do_not_bias_the_sampler():
    assert priors.pydt(90, theta=1, alpha=0.85, random_state=0).n_children.max() > CROWD
    assert prior_z_scores(90, 1.0, 0.85, 2500).max() < LIMIT


class JointModel:
    """Five rows with every kind of cell, and a missing one in each column.

    The coordinates are a number, a number with a pile, a binary column, an ordered one, and two for
    three unordered levels.
    """

    n, width = 5, 6
    forks = (
        (slice(2, 3), grow_forks(np.array([2, 1]), ordered=True)),
        (slice(3, 4), grow_forks(np.array([1, 1, 1]), ordered=True)),
        (slice(4, 6), grow_forks(np.array([1, 2, 2]), ordered=False)),
    )

    def observe(self, rows):
        lower, upper = rows.copy(), rows.copy()
        is_piled = rows[:, 1] < -0.3
        lower[is_piled, 1], upper[is_piled, 1] = -np.inf, -0.3
        for span, forks in self.forks:
            lower[:, span], upper[:, span] = boxes_of_groups(forks).take(
                group_at(forks, rows[:, span])
            )
        missing = [0, 1, 1, 2, 3, 4, 4], [0, 0, 1, 2, 3, 4, 5]
        lower[missing], upper[missing] = -np.inf, np.inf
        return Boxes(lower, upper)

    def __init__(self, fixed, structure):
        mean, deviation = Scalars(-1, 0, 0, -1, 2.5, 0), Scalars(0.7, 0.7, 0.5, 0.5, 0.4, 0.4)
        self.hyperprior, self.structure = Hyperprior(*fixed, mean, deviation), structure
        self.rng = np.random.default_rng(0)

    def draw_parameters(self):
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
            block = np.linalg.cholesky(np.linalg.inv(sigma))
        rest = np.sqrt(
            rng.chisquare(strength, 1 if pooled else self.width - k) / (strength * scale)
        )
        return tree, scalars, ratios, Covariance(block, rest * np.ones(self.width - k))

    def draw_rows(self, tree, scalars, covariance):
        factor = np.linalg.cholesky(row_covariance(tree, math.exp(scalars.log_noise)))
        return covariance.colour(factor @ self.rng.normal(size=(self.n, self.width)))

    def statistics(self, tree, scalars, ratios, covariance, rows):
        scatter = rows.T @ np.linalg.solve(row_covariance(tree, math.exp(scalars.log_noise)), rows)
        factor = covariance.colour(np.eye(self.width))
        sigma = factor.T @ factor
        return [
            *shape_statistics(tree),
            *scalars,
            *(np.array(scalars) - self.hyperprior.mean) ** 2,
            *np.log(ratios),
            *np.log(sigma.diagonal()),
            *scatter.diagonal() / sigma.diagonal(),
            np.linalg.solve(sigma, scatter).trace(),
            *np.log((rows[0] - rows[1]) ** 2),
            *np.tanh(np.linalg.inv(sigma)[0, 1:]),
        ]

    def geweke_z_scores(self, n_draws):
        """Compare independent draws with a chain that in turn sweeps and redraws its rows."""
        tree, scalars, ratios, covariance = self.draw_parameters()
        chain = chain_at(
            tree,
            np.zeros((self.n, self.width)),
            self.hyperprior,
            self.rng,
            structure=self.structure,
            n_levels=4,
        )
        chain.model = chain.model._replace(n_latent_passes=2)
        chain.scalars, chain.ratios, chain.covariance = scalars, ratios, covariance
        free = [True] * 6
        free[:3] = [name in self.hyperprior.free_tree_coordinates() for name in Scalars._fields[:3]]
        sampled, simulated = [], []
        for _ in range(n_draws):
            chain.leaves[:] = rows = self.draw_rows(tree_of(chain), chain.scalars, chain.covariance)
            chain.set_boxes(boxes := self.observe(rows))
            chain.rebuild()
            sweep(chain)
            assert (
                (boxes.lower <= chain.leaves + 1e-9) & (chain.leaves <= boxes.upper + 1e-9)
            ).all()
            state = (tree_of(chain), chain.scalars, chain.ratios, chain.covariance, chain.leaves)
            sampled.append(self.statistics(*state))
            tree, scalars, ratios, covariance = self.draw_parameters()
            rows = self.draw_rows(tree, scalars, covariance)
            simulated.append(self.statistics(tree, scalars, ratios, covariance, rows))
        z = np.abs(z_scores(sampled, simulated))
        unused = 8 + np.flatnonzero(np.logical_not(free * 2))
        return np.delete(z, unused)


@pytest.mark.parametrize(
    ("fixed", "structure"),
    [
        ((None, None, None), Structure(6, False)),
        ((None, -0.5, None), Structure(2, False)),
        ((0.5, None, 2.0), Structure(0, True)),
    ],
    ids=["full", "partly diagonal", "spherical"],
)
def test_geweke(fixed, structure):
    assert JointModel(fixed, structure).geweke_z_scores(3000).max() < LIMIT


def test_these_tests_catch_a_planted_error(monkeypatch):
    tabulate = chain_module.tabulate

    def off_by_one(*arguments):
        table = tabulate(*arguments)
        table["hazard"][1:-1] = table["hazard"][2:].copy()
        return table

    monkeypatch.setattr(chain_module, "tabulate", off_by_one)
    assert prior_z_scores(8, 1.0, 0.0, 1000).max() > LIMIT
    assert JointModel((None, None, None), Structure(2, False)).geweke_z_scores(1000).max() > LIMIT


def test_the_geweke_test_catches_latent_values_that_ignore_the_coupling(monkeypatch):
    redraw = latent.redraw_in_boxes

    def uncoupled(values, lower, upper, centre, variance, precision, rest, rng):
        diagonal = np.diag(1 / np.linalg.inv(precision).diagonal())
        redraw(values, lower, upper, centre, variance, diagonal, rest, rng)

    monkeypatch.setattr(latent, "redraw_in_boxes", uncoupled)
    assert JointModel((None, None, None), Structure(6, False)).geweke_z_scores(2000).max() > LIMIT
