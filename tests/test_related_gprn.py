import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_pydt.related import GPRNRegressor, _gprn_bound

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def quick(X, Y, **parameters):
    return GPRNRegressor(**{"max_iter": 8, "n_init": 1, "random_state": 0} | parameters).fit(X, Y)


def changing_sign(n, rng):
    """Two outputs that share a signal and a noise, with a correlation of the sign of x."""
    x = rng.uniform(-1, 1, n)
    shared = np.sin(9 * x) + 0.7 * rng.normal(size=n)
    return x[:, None], np.c_[shared, np.tanh(4 * x) * shared] + 0.15 * rng.normal(size=(n, 2))


@pytest.fixture(scope="module")
def case():
    X, Y = changing_sign(120, np.random.default_rng(0))
    given = Y.copy()
    given[::4, 1] = np.nan
    return X, Y, given, GPRNRegressor(n_init=2, random_state=0).fit(X, given)


@parametrize_with_checks([GPRNRegressor(n_latent=1, max_iter=4, n_init=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_bound_never_falls(case):
    model = case[-1]
    assert np.diff(model.lower_bounds_).min() > -1e-8
    assert model.lower_bound_ > model.lower_bounds_[0] + 20
    assert 10 < model.n_iter_ < model.max_iter


@pytest.mark.parametrize("kind", ["predictive", "total"])
def test_a_correlation_that_changes_sign_is_recovered(case, kind):
    C = case[-1].predict_covariance([[-0.7], [-0.3], [0.3], [0.7]], kind=kind)
    correlation = C[:, 0, 1] / np.sqrt(C[:, 0, 0] * C[:, 1, 1])
    assert_allclose(correlation, [-0.96, -0.96, 0.96, 0.96], atol=0.1)


def test_constant_weights_cannot_fill_those_cells(case, monkeypatch):
    X, Y, given, model = case
    monkeypatch.setattr(_gprn_bound, "START_WEIGHTS", (0.3, 0, 0))
    constant = quick(X, given, max_iter=60)
    varying_error, constant_error = (np.std((m.imputed_ - Y)[::4, 1]) for m in (model, constant))
    assert varying_error < 0.3 < 0.45 < constant_error
    assert_array_equal(model.imputed_[~np.isnan(given)], given[~np.isnan(given)])


def test_intervals_cover(case, rng):
    X, Y = changing_sign(2000, rng)
    mean, std = case[-1].predict(X, return_std=True)
    assert_allclose(np.mean(np.abs(Y - mean) < 1.96 * std, axis=0), 0.95, atol=0.04)
    assert_allclose(np.mean(np.abs(Y - mean) < 0.674 * std, axis=0), 0.5, atol=0.08)
    assert_allclose(case[-1].predict_covariance(X[-5:]).diagonal(axis1=1, axis2=2), std[-5:] ** 2)


def test_length_scales_and_noise_are_learned(rng):
    X = rng.uniform(-1, 1, (80, 2))
    Y = np.sin(5 * X[:, :1]) + [0.1, 0.4] * rng.normal(size=(80, 2))
    model = quick(X, Y, n_latent=1, max_iter=100)
    assert model.latent_length_scales_[0, 1] > 10 * model.latent_length_scales_[0, 0]
    assert_allclose(np.sqrt(model.noise_variance_), [0.1, 0.4], rtol=0.3)


def test_units_change_nothing(rng):
    (X, Y), scale = changing_sign(30, rng), np.array([1e-3, 50])
    plain, scaled = quick(X, Y), quick(1e4 * X + 3, scale * Y - 1)
    assert_allclose(scaled.predict(1e4 * X + 3) + 1, scale * plain.predict(X), rtol=1e-5)
    expected = np.outer(scale, scale) * plain.predict_covariance(X)
    assert_allclose(scaled.predict_covariance(1e4 * X + 3), expected, rtol=1e-5)
    assert_allclose(scaled.weight_length_scales_, 1e4 * plain.weight_length_scales_)
    assert_allclose(scaled.lower_bound_, plain.lower_bound_ - 30 * np.log(scale).sum())


def test_n_jobs_and_frames_change_nothing(rng):
    X, Y = changing_sign(20, rng)
    Y[3, 1] = np.nan
    before, expected = Y.copy(), quick(X, Y, n_init=2).imputed_
    assert_array_equal(quick(X, Y, n_init=2, n_jobs=2).imputed_, expected)
    for form in (pd.DataFrame(Y).convert_dtypes(), np.ma.fix_invalid(Y, fill_value=0)):
        assert_allclose(quick(pd.DataFrame(X), form, n_init=2).imputed_, expected)
    assert_array_equal(Y, before)


def test_copied_rows_constant_columns_and_noiseless_outputs_fit():
    x = np.repeat(np.linspace(0, 1, 12), 2)
    X, Y = np.c_[x, np.ones(24)], np.c_[x, -2 * x, np.full(24, 5)]
    given = Y.copy()
    given[7] = np.nan
    model = quick(X, given, max_iter=100)
    assert_allclose(model.imputed_, Y, atol=0.02)
    assert (model.predict(X, return_std=True)[1] < 0.05).all()
    assert np.diff(model.lower_bounds_).min() > -1e-5


def test_score_skips_missing_cells(case):
    X, Y, given, model = case
    predicted, seen = model.predict(X), ~np.isnan(given[:, 1])
    each = r2_score(Y[:, 0], predicted[:, 0]), r2_score(Y[seen, 1], predicted[seen, 1])
    assert_allclose(model.score(X, given), np.mean(each))
    with pytest.raises(ValueError, match="1 outputs"):
        model.score(X, Y[:, 0])


def test_stopping_early_warns(rng):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        quick(*changing_sign(20, rng))


@pytest.mark.parametrize(
    ("X", "Y", "parameters", "message"),
    [
        (np.zeros((1501, 1)), np.zeros(1501), {}, "at most 3000"),
        (np.eye(2), [[1, np.nan], [2, np.nan]], {}, "Output 1 of y is all NaN"),
        (np.eye(2), [1, np.inf], {}, "infinity"),
        (np.eye(2), [1, 1e200], {}, "overflows"),
        (np.eye(2), [1, 2, 3], {}, "inconsistent"),
        (np.eye(2), [1, 2], {"n_latent": 0}, "n_latent"),
        (np.eye(2), [1, 2], {"tol": np.nan}, "tol"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_model_as_it_was(X, Y, parameters, message):
    model = quick(np.eye(3), [1, 2, 3], max_iter=1)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X, Y)
    assert model.predict(np.eye(3)).shape == (3,)


def test_an_unknown_kind_of_covariance_is_refused(case):
    with pytest.raises(ValueError, match="kind"):
        case[-1].predict_covariance([[0]], kind="noise")
