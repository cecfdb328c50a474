import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import FAMILIES, chain_at, quick, random_chain, row_covariance
from scipy.special import log_ndtr, logsumexp
from scipy.stats import kstest, multivariate_normal, norm

from sklearn_pydt import PYDTDensity, make_pydt
from sklearn_pydt._inference import warping
from sklearn_pydt._inference.covariance import Structure
from sklearn_pydt._inference.hyperparameters import Hyperprior
from sklearn_pydt._inference.snapshot import take_snapshot
from sklearn_pydt._predictive.ensemble import Ensemble, Member
from sklearn_pydt._predictive.mixture import _divergences, freeze


def member_of(chain):
    snapshot = take_snapshot(chain)
    return Member(freeze(snapshot, np.ones(len(chain.rows)), chain.model.n_continuous), chain.warp)


def exact_log_density(member, row):
    """Every component, as a dense Gaussian on the seen continuous cells times probit factors."""
    components, k = member.mixture.components, member.n_continuous
    factor = member.covariance.colour(np.eye(len(row)))
    sigma, variance = factor.T @ factor, 1 / components["precision"]
    centres = member.mixture.centres(np.arange(len(components))) @ factor
    terms = components["log_weight"].copy()
    seen = np.flatnonzero(~np.isnan(row[:k]))
    if len(seen):
        scaled = (row[seen] - centres[:, seen]) / np.sqrt(variance)[:, None]
        terms += multivariate_normal(cov=sigma[np.ix_(seen, seen)]).logpdf(scaled)
        terms -= 0.5 * len(seen) * np.log(variance)
    for j in k + np.flatnonzero(~np.isnan(row[k:])):
        terms += log_ndtr(row[j] * centres[:, j] / np.sqrt(variance * sigma[j, j]))
    return logsumexp(terms)


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES)
def test_the_ways_to_leave_a_tree_sum_to_one(theta, alpha):
    snapshot = take_snapshot(random_chain(50, 2, theta, alpha, seed=0))
    assert np.exp(_divergences(snapshot)[2]).sum() == pytest.approx(1)


def with_one_more_row(tree, theta, alpha, c, rng):
    """Send a new row down the tree, and return the time for which it shared each old row's path."""
    node, entered = len(tree.parent) - 1, 0.0
    below = np.eye(len(tree.parent), dtype=bool)
    for child, parent in enumerate(tree.parent[:-1]):
        below[parent] |= below[child]
    shared = np.zeros(tree.n_leaves)
    while True:
        m, rows = below[node, : tree.n_leaves].sum(), below[node, : tree.n_leaves]
        rate = c * math.gamma(m - alpha) / math.gamma(m + 1 + theta)
        g = max(entered - rng.exponential() / rate, tree.log_remaining[node])
        shared[rows] = 1 - np.exp(g)
        children = np.flatnonzero(tree.parent == node)
        weights = np.cumsum([below[k, : tree.n_leaves].sum() - alpha for k in children])
        choice = np.searchsorted(weights, rng.random() * (m + theta))
        if g > tree.log_remaining[node] or choice == len(children):
            return shared
        node, entered = children[choice], g


@pytest.mark.parametrize(("theta", "alpha"), FAMILIES[:4])
def test_the_density_agrees_with_simulating_one_more_row(theta, alpha, rng):
    X, tree = make_pydt(7, 1, theta=theta, alpha=alpha, c=1.5, random_state=3)
    chain = chain_at(tree, X, Hyperprior(theta, alpha, 1.5), rng, noise=0.02)
    member = member_of(chain)
    shared = 1 + np.array([with_one_more_row(tree, theta, alpha, 1.5, rng) for _ in range(4000)])
    gain = np.linalg.solve(row_covariance(tree, 0.02), shared.T).T
    deviation = np.sqrt(2.02 - (gain * shared).sum(axis=1)) / member.mixture.block.item()

    grid = np.linspace(X.min() - 1, X.max() + 1, 30)[:, None]
    simulated = norm.pdf(grid, gain @ X[:, 0], deviation)
    density = np.exp(Ensemble([member], None).log_density(grid))
    error = simulated.std(axis=1) / np.sqrt(4000)
    assert (np.abs(density - simulated.mean(axis=1)) < 4 * error + 0.01 * density).all()


@pytest.mark.parametrize(
    ("n_columns", "structure", "n_binary"),
    [(2, None, 0), (64, None, 0), (5, None, 2), (4, Structure(0, False), 0), (3, None, 3)],
)
def test_pruning_stays_within_its_stated_error(n_columns, structure, n_binary, rng):
    X, tree = make_pydt(700, n_columns, theta=0.5, alpha=0.1, random_state=0)
    options = {"noise": 1e-3, "structure": structure, "n_binary": n_binary}
    member = member_of(chain_at(tree, X, Hyperprior(0.5, 0.1, 1.0), rng, **options))
    rows = X[:60] + rng.normal(size=(60, n_columns)) * np.geomspace(1e-3, 1e3, 60)[:, None]
    rows[:, n_columns - n_binary :] = np.sign(rows[:, n_columns - n_binary :])
    rows[::2][rng.random((30, n_columns)) < 0.4] = np.nan

    exact = np.array([exact_log_density(member, row) for row in rows])
    shortfall = exact - Ensemble([member], None).log_density(rows)
    rounding = 1e-9 * (1 + np.abs(exact))
    assert (shortfall > -rounding).all()
    assert (shortfall < 1e-3 + rounding).all()


def skewed_and_heaped(rng, n=400):
    first = np.exp(0.6 * rng.normal(size=n))
    return np.c_[first, (2 * rng.normal(size=n)).round() / 2 + 0.02 * rng.normal(size=n)]


def test_the_density_integrates_to_one_through_the_warps(algorithm, rng, monkeypatch):
    monkeypatch.setattr(warping, "LEAST_GAIN", -100)  # take every levelling that is proposed
    model = quick(
        PYDTDensity, 7 * skewed_and_heaped(rng), max_iter=20, n_trees=2, algorithm=algorithm
    )
    assert all(1 in warp["levellings"] for warp in model._fitted["warps"])
    grid = np.sinh(np.linspace(-6.5, 6.5, 20001))
    for column in (0, 1):
        rows = np.full((len(grid), 2), np.nan)
        rows[:, column] = grid
        density = np.exp(model.score_samples(rows))
        assert np.trapezoid(density, grid) == pytest.approx(1, abs=4e-3)
        draws = model.sample(5000, random_state=0)[:, column]
        cumulative = np.cumsum(density * np.gradient(grid))
        assert kstest(draws, lambda x, cdf=cumulative: np.interp(x, grid, cdf)).pvalue > 1e-3


def test_marginals_and_imputed_means_agree_with_integration(iris):
    model = quick(PYDTDensity, iris[:, 2:], max_iter=20)
    grid = np.linspace(-8, 12, 4001)
    joint = np.exp(model.score_samples(np.c_[np.full_like(grid, 4.5), grid]))
    marginal = np.trapezoid(joint, grid)
    assert np.exp(model.score([[4.5, np.nan]])) == pytest.approx(marginal, rel=3e-3)
    mean = np.trapezoid(grid * joint, grid) / marginal
    assert_allclose(model.impute([[4.5, np.nan]]), [[4.5, mean]], atol=0.02)
    assert model.score([[np.nan, np.nan]]) == pytest.approx(0, abs=1e-3)


def test_binary_scores_samples_and_imputations_are_one_distribution(algorithm, rng):
    X = rng.normal(size=(80, 1)) + rng.normal(size=(80, 3)) > 0.3
    model = quick(PYDTDensity, X, binary_features="all", algorithm=algorithm)
    patterns = np.array(list(itertools.product([0, 1], repeat=3)))
    chances = np.exp(model.score_samples(patterns))
    assert chances.sum() == pytest.approx(1, abs=1e-3)
    drawn = np.bincount((model.sample(20000, random_state=0) @ [4, 2, 1]).astype(int)) / 20000
    assert_allclose(drawn, chances, atol=0.015)
    assert model.impute([[1, 1, np.nan]])[0, 2] == pytest.approx(
        chances[7] / chances[6:].sum(), abs=0.02
    )


def test_a_row_scores_the_same_in_any_batch_and_with_any_n_jobs(iris, rng):
    model = quick(PYDTDensity, iris)
    rows = iris[rng.integers(150, size=1500)] + rng.normal(size=(1500, 4))
    scores = model.score_samples(rows)
    assert_allclose(model.score_samples(rows[7:9]), scores[7:9])
    assert_array_equal(model.set_params(n_jobs=2).score_samples(rows), scores)


def test_alpha_one_is_one_gaussian(rng):
    sigma = np.array([[4.0, 1.5], [1.5, 1.0]])
    X = rng.multivariate_normal([3, -1], sigma, size=2000)
    model = PYDTDensity(alpha=1, warp=None, n_trees=1, random_state=0).fit(X)
    expected = multivariate_normal(X.mean(axis=0), np.cov(X.T)).logpdf(X[:20])
    assert_allclose(model.score_samples(X[:20]), expected, atol=0.03)
    assert_allclose(model.covariance_ * (1 + model.noise_), np.cov(X.T), rtol=0.02)
    assert model.trees_[0].n_children[-1] == 2000
