"""R-hat and the effective sample size, and a fit that runs until they are met."""

import pickle

import arviz
import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import quick, shop
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning

from sklearn_pydt import PYDTClustering, PYDTDensity, PYDTImputer, PYDTOutlierDetector, make_pydt
from sklearn_pydt._posterior.diagnostics import bulk_ess, diagnose, r_hat, second_halves

SHAPES = {
    "mixed": lambda x: x,
    "heavy tails": lambda x: np.exp(5 * x),
    "one apart": lambda x: x + np.array([[1], [0], [0], [0]]),
    "one wider": lambda x: x * np.array([[3], [1], [1], [1]]),
    "drifting": lambda x: x + np.linspace(0, 3, x.shape[1]),
    "tied": np.round,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("memory", [-0.3, 0.0, 0.9])
def test_both_agree_with_arviz(shape, memory, rng):
    draws = SHAPES[shape](lfilter([1], [1, -memory], rng.normal(size=(4, 1001))))
    assert r_hat(draws) == pytest.approx(arviz.rhat(draws, method="rank"), rel=1e-9)
    # ArviZ also adds the first lag after the last positive pair.
    assert bulk_ess(draws) == pytest.approx(arviz.ess(draws, method="bulk"), rel=0.03)


def test_fixed_and_few_draws_have_neither(rng):
    for draws in np.full((2, 40), 0.1), rng.normal(size=(4, 3)):
        assert np.isnan([r_hat(draws), bulk_ess(draws)]).all()


def test_chains_of_unequal_length_give_their_last_draws():
    traces = np.array([[1, 2, 3, 4, 5, 6], [1, 2, 3, 4, np.nan, np.nan]])
    assert second_halves(traces).tolist() == [[5, 6], [3, 4]]


def test_two_models_need_not_agree_with_each_other(rng):
    draws = rng.normal(size=(4, 400)) + np.array([[0], [0], [9], [9]])
    traces = dict.fromkeys(["theta", "alpha", "c", "noise"], draws)
    assert diagnose(traces, 2)["r_hat"].max() < 1.05 < 1.5 < diagnose(traces, 1)["r_hat"].min()


def test_a_fit_runs_until_its_chains_agree():
    X = make_pydt(60, 5, theta=1, alpha=0.2, c=1, random_state=0)[0]
    model = PYDTDensity(target_r_hat=1.05, random_state=0).fit(X)
    table = pd.DataFrame(model.diagnostics()).set_index("parameter")
    assert table.r_hat.max() == model.r_hat_ <= 1.05 and table.ess[:3].min() >= 100
    assert model.trace_["c"].shape == (4, model.n_iter_)
    for name, truth in {"theta": 1, "alpha": 0.2, "c": 1}.items():
        assert table.low[name] < truth < table.high[name]
    assert_allclose(table["median"]["c"], np.median(model.trace_["c"][:, model.n_iter_ // 2 :]))
    assert_array_equal(pickle.loads(pickle.dumps(model)).diagnostics()["ess"], table.ess)


def test_compared_chains_share_one_warp_on_any_backend():
    X, model = shop(0.1)[:80], PYDTDensity(target_r_hat=1.001, max_iter=60, random_state=0)
    scores = []
    for backend in ("threading", "loky"):
        with joblib.parallel_config(backend, n_jobs=2), pytest.warns(ConvergenceWarning):
            scores.append(model.fit(X).score_samples(X[:5]))
    assert_array_equal(*scores)
    slopes = model._fitted.posterior.slopes
    assert len(slopes) > 1 and np.ptp(slopes, axis=0).max() == 0 < np.ptp(slopes)


@pytest.mark.parametrize("max_iter", [1, 9, 40])
@pytest.mark.parametrize("estimator", [PYDTClustering, PYDTImputer, PYDTOutlierDetector])
def test_a_target_out_of_reach_warns_with_the_value_reached(estimator, max_iter, iris):
    with pytest.warns(ConvergenceWarning, match="target_r_hat") as caught:
        model = estimator(target_r_hat=1.001, max_iter=max_iter, n_init=2).fit(iris)
    assert f"R-hat {model.r_hat_:.3f}" in str(caught[0].message)
    assert model.trace_["c"].shape == (4, max_iter)


def test_fixed_parameters_hold_no_fit_back(rng, capsys):
    law = {"theta": 1.0, "alpha": 0.0, "c": 1.0}
    model = PYDTDensity(**law, target_r_hat=1.1, verbose=1, random_state=0)
    table = model.fit(rng.normal(size=(30, 2))).diagnostics()
    assert table["median"][:3].tolist() == [1, 0, 1] and np.isnan(table["r_hat"][:3]).all()
    assert model.r_hat_ <= 1.1 and model.n_iter_ < 5000
    assert "R-hat" in capsys.readouterr().err


@pytest.mark.parametrize(
    "parameters",
    [{"target_r_hat": x} for x in (1, 0.5, np.nan)] + [{"target_r_hat": 1.1, "algorithm": "em"}],
)
def test_a_target_that_makes_no_sense_is_refused(parameters, iris):
    with pytest.raises(ValueError, match="target_r_hat"):
        PYDTDensity(**parameters).fit(iris)


def test_em_gives_its_estimates_alone(iris):
    model = quick(PYDTDensity, iris, algorithm="em")
    table = pd.DataFrame(model.diagnostics()).set_index("parameter")
    assert table.pop("median").tolist() == [model.theta_, model.alpha_, model.c_, model.noise_]
    assert table.isna().all(axis=None)
