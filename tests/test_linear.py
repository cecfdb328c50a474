"""The linear predictor and its ridge regression, against plain formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_pydt._linear import ridge
from sklearn_pydt._linear.learning import Sample, learn_predictor, link_of
from sklearn_pydt._linear.predictor import LinearPredictor


def sample_of(X, y, bases=None):
    bases = bases or ["spline"] * X.shape[1]
    return Sample.of(X, bases, y, np.arange(len(y)), np.ones(len(y)))


def learned(X, y, bases=None, is_logistic=False):
    return learn_predictor(sample_of(X, y, bases), y[:, None], is_logistic)


@pytest.mark.parametrize("shape", [(30, 5), (5, 30)])
def test_both_forms_of_the_solution_are_the_plain_one(shape, rng):
    A, b = rng.normal(size=shape), rng.normal(size=shape[0])
    solution, freedom, _ = ridge._solve(A, b)
    smoother = np.linalg.solve(A.T @ A + np.eye(shape[1]), A.T)
    assert_allclose(solution, smoother @ b)
    assert_allclose(freedom, np.diag(smoother @ A))


@pytest.mark.parametrize("is_logistic", [False, True])
@pytest.mark.parametrize("shape", [(80, 6), (20, 40)])
def test_a_held_out_value_is_that_of_a_fit_without_the_row(shape, is_logistic, rng, monkeypatch):
    n, p = shape
    X, weights = np.c_[rng.normal(size=shape), np.ones(n)], rng.uniform(0.5, 2, n)
    y = 1.0 * (rng.logistic(size=n) < X[:, 0]) if is_logistic else X[:, 0] + rng.normal(size=n)
    zeros = np.zeros(p, np.intp)
    design = ridge.Design(X, zeros, zeros[:1], zeros[:1], np.zeros((n, 1), bool))
    monkeypatch.setattr(ridge, "_variances", lambda *_: np.array([0.05]))
    fit = ridge.fit_ridge(design, y, weights, is_logistic)
    precision = np.diag(1 / np.r_[np.full(p, 0.05), ridge.FLAT])
    for row, others in enumerate(~np.eye(n, dtype=bool)[:5]):
        beta, own = np.zeros(p + 1), weights * others / fit.noise
        for _ in range(20):
            mean = expit(X @ beta) if is_logistic else X @ beta
            curvature = (X.T * own * (mean * (1 - mean) if is_logistic else 1)) @ X + precision
            beta += np.linalg.solve(curvature, X.T @ (own * (y - mean)) - precision @ beta)
        assert fit.held_out[row] == pytest.approx(X[row] @ beta, abs=0.03)


def test_lines_curves_levels_and_cycles_add_up(rng):
    X = np.c_[rng.normal(size=(900, 2)), rng.integers(9, size=900), rng.random(900)]
    mean = X[:, 0] + np.abs(X[:, 1]) + X[:, 2] % 3 + np.cos(4 * np.pi * X[:, 3])
    bases = ["spline", "spline", "levels", "cycle"]
    predictor, _ = learned(X[:600], mean[:600] + rng.normal(0, 0.3, 600), bases)
    predictor = LinearPredictor.load(predictor.saved())
    assert np.std(predictor.values(X[600:])[:, 0] - mean[600:]) < 0.13
    assert all(len(term.factors) == 1 for term in predictor.terms)


@pytest.mark.parametrize("is_logistic", [False, True])
def test_the_one_pair_that_interacts_is_found(is_logistic, rng):
    X = rng.normal(size=(1000, 6))
    mean = 4.0 * (X[:, 1] > 0) * (X[:, 4] > 0) - 2 * (X[:, [1, 4]] > 0).sum(axis=1) + 1
    y = 1.0 * (rng.logistic(size=1000) < mean) if is_logistic else mean + rng.normal(size=1000)
    terms = learned(X, y, is_logistic=is_logistic)[0].terms
    assert [sorted(x.input for x in own) for own, *_ in terms if len(own) > 1] == [[1, 4]]


@pytest.mark.parametrize("n_columns", [3, 300])
def test_held_out_values_of_pure_noise_explain_nothing(n_columns, rng):
    y = rng.normal(size=100)
    predictor, moves = learned(X := rng.normal(size=(100, n_columns)), y)
    held_out = (predictor.values(X) + moves)[:, 0]
    assert np.mean((y - held_out) ** 2) > 0.8 * y.var()


def test_one_wild_target_bends_nothing(rng):
    x = rng.uniform(-1, 1, (300, 1))
    y = x[:, 0] + rng.normal(0, 0.1, 300)
    y[0] = 300.0
    predictor, _ = learned(x, y / y.std())
    assert_allclose(y.std() * predictor.values(x), x, atol=0.15)


def test_near_copies_do_not_vouch_for_one_another(rng):
    table = rng.normal(size=(40, 4)).repeat(5, axis=0) + rng.normal(0, 1e-4, (200, 4))
    assert len(sample_of(table[:, :3], table[:, 3]).inputs) == 40


def test_nor_do_a_subjects_rows(rng):
    X = np.c_[rng.integers(20, 80, (25, 2)).repeat(6, axis=0), rng.normal(size=150)]
    assert len(sample_of(X, rng.normal(size=25).round(3).repeat(6)).inputs) == 25
    assert len(sample_of(X, rng.normal(size=150).round(3)).inputs) == 150


def test_a_target_that_its_columns_fix_exactly_is_fitted(rng):
    X = rng.normal(size=(20, 3)).repeat(50, axis=0)
    y = np.sin(X.sum(axis=1))
    sample = Sample(X, ["spline"] * 3, y, np.ones(1000), *[np.arange(1000)] * 2)
    predictor, _ = learn_predictor(sample, y[:, None], is_logistic=False)
    assert_allclose(predictor.values(X)[:, 0], y, atol=0.01)
    assert np.abs(predictor.values(rng.normal(size=(100, 3)))).max() < 10


def test_the_link_is_a_logarithm_only_where_effects_multiply(rng):
    X = rng.normal(size=(400, 2))
    total = X.sum(axis=1) + rng.normal(0, 0.2, 400)
    assert link_of(sample_of(X, total + 6))[0] == 0
    assert 0 < link_of(sample_of(X, np.exp(total)))[0] < 0.1 * np.exp(total).mean()
