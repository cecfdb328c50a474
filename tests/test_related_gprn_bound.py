"""The regression network's algebra, against dense formulas and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, norm

from sklearn_pydt.related._gp import Posterior, Sites, gram, kernel_gradient, prior_variance
from sklearn_pydt.related._gprn_bound import start, sweep
from sklearn_pydt.related._gprn_predictive import Network


def dense_posterior(grams, sites):
    """The mean and covariance of all the values, one process after another."""
    q, n, _ = grams.shape
    precision = np.einsum("njk,nm->jnkm", sites.precision, np.eye(n)).reshape(q * n, q * n)
    covariance = np.linalg.inv(np.linalg.inv(block_diag(*grams)) + precision)
    return covariance @ sites.shift.T.ravel(), covariance


@pytest.fixture
def problem(rng):
    """Three processes on seven rows, with sites of rank two, and a row with none."""
    X, kernels = rng.normal(size=(7, 2)), rng.normal(size=(3, 5))
    roots, shift = rng.normal(size=(7, 3, 2)), rng.normal(size=(7, 3))
    roots[2] = shift[2] = 0
    return X, kernels, Sites(roots @ roots.mT, shift)


def test_the_posterior_agrees_with_the_dense_formulas(problem):
    X, kernels, sites = problem
    grams = np.array([gram(kernel, X) for kernel in kernels])
    posterior, (mean, covariance) = Posterior(grams, sites), dense_posterior(grams, sites)
    moments = posterior.moments(grams, prior_variance(kernels))
    assert_allclose(moments.mean.T.ravel(), mean)
    assert_allclose(moments.covariance, np.einsum("jnkn->njk", covariance.reshape(3, 7, 3, 7)))
    prior = block_diag(*grams)
    ratio = np.linalg.solve(prior, covariance)
    twice = np.trace(ratio) + mean @ np.linalg.solve(prior, mean) - 21 - np.linalg.slogdet(ratio)[1]
    assert_allclose(posterior.divergence(moments), twice / 2)


def test_the_gradient_is_that_of_the_log_normaliser(problem):
    X, kernels, sites = problem

    def log_normaliser(flat):
        grams = np.array([gram(kernel, X) for kernel in flat.reshape(3, 5)])
        mean, covariance = dense_posterior(grams, sites)
        log_ratio = np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(grams)[1].sum()
        return (log_ratio + mean @ sites.shift.T.ravel()) / 2

    slopes = Posterior(np.array([gram(kernel, X) for kernel in kernels]), sites).slopes()
    found = [kernel_gradient(k, X, slope) for k, slope in zip(kernels, slopes, strict=True)]
    assert_allclose(np.ravel(found), approx_fprime(kernels.ravel(), log_normaliser), atol=1e-4)


@pytest.fixture
def small(rng):
    X, Y = 2 * rng.normal(size=(6, 2)), rng.normal(size=(6, 1)) + 0.3 * rng.normal(size=(6, 3))
    Y[1, 0] = np.nan
    return X, Y, start(X, Y, 2, rng)


def test_the_bound_and_the_predictions_agree_with_simulation(small, rng):
    X, Y, fit = small
    n_draws, draws, log_ratio = 40_000, [], 0
    for block, sites in enumerate(fit.sites):
        grams = np.array([gram(k, X) for k in fit.kernels[[-1, -1] if block else [0, 1]]])
        q = multivariate_normal(*dense_posterior(grams, sites))
        values = q.rvs(n_draws, random_state=rng)
        log_ratio += multivariate_normal(cov=block_diag(*grams)).logpdf(values) - q.logpdf(values)
        draws.append(values.reshape(n_draws, 2, 6))
    outputs = np.einsum("isjn,sjn->sni", draws[1:], draws[0])
    log_ratio += np.nansum(norm.logpdf(Y, outputs, np.sqrt(fit.noise)), axis=(1, 2))
    assert_allclose(fit.bound, log_ratio.mean(), atol=4 * log_ratio.std() / np.sqrt(n_draws))

    # With the white noise taken out, a training input is like any other.
    fit.kernels[:-1, 2] = -np.inf
    grams = np.array([gram(k, X) for k in fit.kernels[:-1]])
    fit.duals[0] = Posterior(grams, fit.sites[0]).dual
    network = Network.of(X, fit)
    posterior, prior = dense_posterior(grams, fit.sites[0]), (np.zeros(12), block_diag(*grams))
    for at_prior, latent in enumerate([posterior, prior]):
        f = rng.multivariate_normal(*latent, n_draws).reshape(n_draws, 2, 6)
        outputs = np.einsum("isjn,sjn->nis", draws[1:], f)
        expected = [np.cov(row) + np.diag(fit.noise) for row in outputs]
        assert_allclose(network.covariance(X, at_prior), expected, rtol=0.04, atol=0.01)
        if not at_prior:
            assert_allclose(network.mean(X), outputs.mean(axis=2), atol=0.015)


def test_plain_sweeps_never_lower_the_bound(small):
    X, Y, fit = small
    bounds = [(fit := sweep(X, Y, fit.kernels, fit.noise, fit.weights)).bound for _ in range(30)]
    assert np.diff(bounds).min() > -1e-9
    assert bounds[-1] > bounds[0] + 0.1
