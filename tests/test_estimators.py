import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import FAMILIES, quick
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_pydt import (
    PYDTClassifier,
    PYDTClustering,
    PYDTDensity,
    PYDTImputer,
    PYDTOutlierDetector,
    PYDTRegressor,
    make_pydt,
)
from sklearn_pydt._fitting import inferring
from sklearn_pydt._inference.convergence import are_stuck
from sklearn_pydt._inference.pooling import select


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [
        PYDTDensity(max_iter=6),
        PYDTClustering(max_iter=6, n_init=2),
        PYDTImputer(max_iter=6),
        PYDTClassifier(max_iter=6, n_trees=2),
        PYDTRegressor(max_iter=6, n_trees=2),
        PYDTOutlierDetector(max_iter=6, n_trees=2),
        PYDTOutlierDetector(novelty=True, max_iter=6, n_trees=2),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "It shuffles the rows, and a chain "
        "depends on their order. test_weights holds the equivalence in one order."
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_beats_a_gaussian_mixture_on_data_with_fine_structure():
    X, _ = make_pydt(600, 3, theta=0.5, random_state=0)
    mixtures = [GaussianMixture(k, random_state=0).fit(X[:400]) for k in (2, 5, 10, 20)]
    score = PYDTDensity(random_state=0).fit(X[:400]).score(X[400:])
    assert score > max(mixture.score(X[400:]) for mixture in mixtures) + 0.3


@pytest.mark.parametrize(("theta", "alpha"), [*FAMILIES, (100, 0.999), (100, -50)])
def test_given_parameters_are_held_and_the_trees_stay_in_their_family(
    theta, alpha, algorithm, iris
):
    model = quick(PYDTDensity, iris[:100], theta=theta, alpha=alpha, c=1.5, algorithm=algorithm)
    assert (model.theta_, model.alpha_, model.c_) == (theta, alpha, 1.5)
    assert all(np.isfinite(tree.log_prior(theta, alpha, 1.5)) for tree in model.trees_)
    assert np.isfinite(model.score(iris))


@pytest.mark.parametrize("covariance_type", ["full", "diag", "spherical"])
def test_covariance_has_its_shape_in_the_users_units(covariance_type):
    X = make_pydt(800, 8, random_state=0)[0]
    X[:, 1] = 8 * X[:, 0] + 6 * X[:, 1]
    sigma = quick(PYDTDensity, X, covariance_type=covariance_type, max_iter=40).covariance_
    correlation = sigma[0, 1] / np.sqrt(sigma[0, 0] * sigma[1, 1])
    assert correlation == (pytest.approx(0.8, abs=0.15) if covariance_type == "full" else 0)
    ratio = np.sqrt(sigma[1, 1] / sigma[0, 0])
    assert ratio == pytest.approx(1 if covariance_type == "spherical" else 10, rel=0.2)


def test_effort_is_what_was_asked_for(iris):
    model = quick(PYDTDensity, iris, max_iter=12, n_trees=7, n_init=3)
    assert (model.n_iter_, len(model.trees_), model.trace_["c"].shape) == (12, 7, (3, 12))
    assert len(PYDTDensity(n_trees=90, random_state=0).fit(iris[:20]).trees_) == 90


def test_restarts_that_outnumber_the_trees_all_run(iris):
    model = quick(PYDTDensity, iris, n_init=5, n_trees=2)
    assert (len(model.trace_["c"]), len(model.trees_)) == (5, 2)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(25, 15), (50, 25)])
def test_few_rows_a_column_leave_the_density_calibrated(n_rows, n_columns, rng):
    outside = []
    for _ in range(5):
        mixing = np.eye(n_columns) + 0.4 * rng.normal(size=(n_columns, n_columns))
        train, test = np.split(rng.normal(size=(n_rows + 300, n_columns)) @ mixing, [n_rows])
        model = PYDTDensity(random_state=0).fit(train)
        edge = np.quantile(model.score_samples(model.sample(400, random_state=0)), 0.05)
        outside.append(np.mean(model.score_samples(test) < edge))
    assert 0.02 < np.mean(outside) < 0.11


def test_grid_search_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), PYDTDensity(max_iter=10, random_state=0))
    grid = {
        "pydtdensity__theta": [0, 1],
        "pydtdensity__alpha": [0, 0.3],
        "pydtdensity__c": [0.5, 2],
    }
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(
        make_blobs(60, random_state=0)[0]
    )
    assert len(set(search.cv_results_["mean_test_score"])) == 8


@pytest.fixture
def no_chains(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    return lambda: monkeypatch.setattr(inferring, "Rounds", interrupt)


@pytest.mark.parametrize(
    "parameters",
    [
        {"theta": -1, "alpha": 0.2},
        {"theta": "big"},
        {"alpha": np.nan},
        {"c": 0},
        {"covariance_type": "tied"},
        {"warp": True},
        {"algorithm": None},
        {"max_iter": 0},
        {"n_trees": 2.5},
        {"n_trees": 50, "max_iter": 2},
        {"n_init": "many"},
        {"n_jobs": 0},
        {"verbose": -1},
        {"binary_features": [9]},
        {"binary_features": "some"},
        {"binary_features": ["petal"]},
        {"categorical_features": [9]},
        {"categorical_features": [0], "ordinal_features": [0]},
        {"ordinal_features": "from_dtype"},
        {"n_clusters": 0},
        {"n_clusters": 151},
        {"levels": [0, 2]},
        {"levels": []},
        {"levels": 3},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named_before_any_work(parameters, iris, no_chains):
    no_chains()
    with pytest.raises((ValueError, TypeError), match=rf"\b{next(iter(parameters))}\b"):
        PYDTClustering(**parameters).fit(iris)


def test_sparse_and_oversized_tables_are_refused_before_any_work(no_chains):
    no_chains()
    with pytest.raises(TypeError, match=r"[Ss]parse"):
        PYDTDensity().fit(sparse.eye(5, format="csr"))
    for shape in [(10**9, 2), (2, 10**6), (10**6, 10**4)]:
        with pytest.raises(ValueError, match="past the limit"):
            PYDTDensity().fit(np.broadcast_to(np.int8(1), shape))
    with pytest.raises(ValueError, match="past the limit"):
        PYDTDensity().fit([[0.0] * 50_001] * 2)


def test_a_failed_fit_leaves_the_estimator_as_it_was(iris, no_chains):
    fitted, fresh = quick(PYDTDensity, iris), PYDTDensity()
    scores = fitted.score_samples(iris)
    no_chains()
    for model in (fitted, fresh):
        with pytest.raises(KeyboardInterrupt):
            model.fit(iris[:, :2])
    assert_array_equal(fitted.score_samples(iris), scores)
    with pytest.raises(NotFittedError):
        fresh.score(iris[:, :2])


def test_ordinary_tables_do_not_warn(iris, algorithm, rng):
    tables = [
        (iris, None),
        (load_wine().data, None),
        (rng.random((30, 80)) < rng.random(80), "all"),
    ]
    with warnings.catch_warnings(action="error"):
        for X, binary in tables:
            PYDTDensity(algorithm=algorithm, binary_features=binary, random_state=0).fit(X)


def test_em_warns_of_too_few_sweeps():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        PYDTDensity(algorithm="em", max_iter=2, random_state=0).fit(load_breast_cancer().data)


def test_only_a_chain_far_below_the_others_is_stuck():
    traces = [np.full(10, level) for level in (-5000.0, -5400.0, -9000.0)]
    assert are_stuck(traces, (1000, 5)).tolist() == [False, False, True]


@pytest.mark.parametrize("predicts_worse", [False, True])
def test_a_low_chain_is_left_out_only_if_it_also_predicts_worse(predicts_worse, iris, monkeypatch):
    def with_a_low_chain(restarts, problem, greedy, score):
        first, second = restarts
        draws = [draw._replace(noise=50.0) if predicts_worse else draw for draw in first.draws]
        low = first._replace(trace=second.trace - 1e4, draws=draws)
        return select([first, low], problem, greedy, score)

    monkeypatch.setattr(inferring, "select", with_a_low_chain)
    model = PYDTDensity(max_iter=8, n_trees=4, n_init=2, random_state=0).fit(iris)
    assert len(model.trees_) == (2 if predicts_worse else 4)


@pytest.mark.parametrize("estimator", [PYDTDensity, PYDTClustering])
def test_showing_a_model_in_a_notebook_builds_nothing(estimator, iris):
    model = quick(estimator, iris)
    model._fitted._cache.clear()  # the clustering's fit leaves its landmarks there
    assert "max_iter" in model._repr_html_()
    assert not model._fitted._cache
    assert {"theta_", "score_samples"} <= set(dir(model))
