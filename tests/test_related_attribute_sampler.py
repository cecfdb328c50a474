"""The network sampler, against slow definitions and against its own prior."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, factorial, log_expit
from scipy.stats import expon, norm

from sklearn_pydt.related._attribute_chain import INTERCEPT_SCALE, Chain, random_start
from sklearn_pydt.related._attribute_moves import _sum_log1p, log_likelihood


def symmetric(square):
    return np.triu(square) + np.triu(square, 1).T


def slow_logits(features, weights, intercept):
    logits = np.full((len(features),) * 2, intercept)
    for i, j in np.ndindex(logits.shape):
        for a, b, weight in zip(features[i], features[j], weights, strict=True):
            if a >= 0 and b >= 0:
                logits[i, j] += weight[a, b]
    return logits


@pytest.fixture
def chain(rng):
    A = symmetric(rng.choice([0, 1, np.nan], size=(15, 15), p=[0.5, 0.3, 0.2]))
    np.fill_diagonal(A, np.nan)
    chain = Chain(A, random_start(A, rng), rng)
    for _ in range(3):
        chain.sweep()
    return chain


def test_the_running_state_agrees_with_its_definition(chain):
    for _ in range(20):
        chain.sweep()
        state, logits = chain.state, slow_logits(*chain.sample())
        assert_allclose(state.odds, np.exp(logits) * state.known)
        pairs = np.triu_indices(15, 1)
        assert_allclose(chain.probabilities()[pairs], expit(logits[pairs]))
        each = log_expit(np.where(state.linked, logits, -logits))
        assert_allclose(log_likelihood(state), each[state.known].sum() / 2)
        for label, size in zip(state.label, state.size, strict=True):
            assert np.array_equal(np.bincount(label[label >= 0], minlength=len(size)), size)


def test_the_log_joint_is_the_likelihood_times_each_prior(chain):
    def slow_log_joint():
        alpha, gamma = chain.feature_concentration, chain.subcluster_concentration
        total = log_likelihood(chain.state) + norm.logpdf(chain.intercept, scale=INTERCEPT_SCALE)
        total += expon.logpdf([alpha, gamma, chain.weight_scale]).sum()
        total -= alpha * sum(1 / i for i in range(1, 16))
        for label, weight in zip(chain.state.label, chain.state.weight, strict=True):
            if not (seats := label[label >= 0].tolist()):
                continue
            n = len(seats)
            total += np.log(alpha * factorial(n - 1) * factorial(15 - n) / factorial(15))
            for i, seat in enumerate(seats):
                total += np.log((seats[:i].count(seat) or gamma) / (i + gamma))
            used = [weight[a, b] for a in set(seats) for b in set(seats) if a <= b]
            total += norm.logpdf(used, scale=chain.weight_scale).sum()
        return total

    gaps = []
    for _ in range(4):
        chain.sweep()
        gaps.append(chain.log_joint() - slow_log_joint())
    assert_allclose(gaps, gaps[0])


def test_a_long_product_of_odds_does_not_overflow(rng):
    odds = np.exp(rng.normal(scale=60, size=2000))
    assert_allclose(_sum_log1p(odds, 3.0), np.log1p(3 * odds).sum())


def draw_from_the_prior(n_nodes, rng):
    """The buffet and the restaurants, one customer at a time."""
    alpha, gamma, scale = rng.exponential(size=3)
    dishes = []
    for i in range(n_nodes):
        for dish in dishes:
            seats = [seat for seat in dish[:i] if seat >= 0]
            if rng.random() < len(seats) / (i + 1):
                mark = int(rng.random() * (len(seats) + gamma))
                dish[i] = seats[mark] if mark < len(seats) else max(seats) + 1
        for _ in range(rng.poisson(alpha / (i + 1))):
            dishes.append([0 if j == i else -1 for j in range(n_nodes)])
    weights = [symmetric(rng.normal(scale=scale, size=(n_nodes, n_nodes))) for _ in dishes]
    label = np.array(dishes, dtype=int).reshape(-1, n_nodes)
    return label, weights, rng.normal(scale=INTERCEPT_SCALE), alpha, gamma, scale


def statistics(label, weights, intercept, alpha, gamma, scale):
    """Bounded or light-tailed summaries of every part of the state."""
    dishes = [[seat for seat in dish if seat >= 0] for dish in label.tolist()]
    shared = [w[a, b] for d, w in zip(dishes, weights, strict=True) for a, b in combinations(d, 2)]
    n_features = sum(map(bool, dishes))
    n_extra_subclusters = sum(len(set(dish)) for dish in dishes) - n_features
    counts = n_features, sum(map(len, dishes)), n_extra_subclusters, sum(w * w for w in shared)
    return [*np.log1p([*counts, alpha, gamma, scale]), np.tanh(sum(shared)), abs(intercept)]


def test_geweke(rng):
    """Sweeps that alternate with fresh links must leave the prior as it is."""
    n_nodes, n_sweeps, n_batches = 4, 30_000, 30
    A = np.where(np.eye(n_nodes), np.nan, 0)
    A[0, 1] = A[1, 0] = np.nan
    chain, found = Chain(A, random_start(A, rng), rng), []
    for noise in rng.random((n_sweeps, n_nodes, n_nodes)):
        uniform = (noise + noise.T) % 1
        chain.state.linked[:] = (uniform < chain.probabilities()) & chain.state.known
        chain.sweep()
        assert len(chain.state.label) < 150  # a wrong sampler may grow, and slow, without end
        scalars = chain.feature_concentration, chain.subcluster_concentration, chain.weight_scale
        found.append(statistics(chain.state.label, chain.state.weight, chain.intercept, *scalars))
    batches = np.reshape(found, (n_batches, n_sweeps // n_batches, -1)).mean(axis=1)
    prior = np.array([statistics(*draw_from_the_prior(n_nodes, rng)) for _ in range(10_000)])
    error = np.sqrt(batches.var(axis=0, ddof=1) / n_batches + prior.var(axis=0) / len(prior))
    assert (error < 0.1 * prior.std(axis=0)).all()  # or the test would have no power
    assert_allclose((batches.mean(axis=0) - prior.mean(axis=0)) / error, 0, atol=3.5)
