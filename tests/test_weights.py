"""Weights mean repeats."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_pydt import PYDTClustering, PYDTDensity, PYDTImputer, PYDTOutlierDetector
from sklearn_pydt._columns.leaves import REPEAT_LEAVES, leaves_of
from sklearn_pydt._weights import weighted_quantiles


def weighted(estimator, X, weights, **parameters):
    options = {"max_iter": 20, "n_init": 2, "random_state": 0} | parameters
    return estimator(**options).fit(X, sample_weight=weights)


def two_groups(rng, n=200):
    group = np.arange(n) % 2
    return rng.normal(size=(n, 2)) + np.outer(group, [9, 0]), group


@pytest.mark.parametrize("seed", range(10))
def test_weighted_quantiles_are_those_of_the_repeated_values(seed):
    rng, q = np.random.default_rng(seed), np.linspace(0, 1, 23)
    values, weights = rng.normal(size=9).round(1), np.r_[1, rng.integers(4, size=8)]
    assert_allclose(weighted_quantiles(values, weights, q), np.quantile(values.repeat(weights), q))
    assert_allclose(weighted_quantiles(values, np.full(9, 1e-3), q), np.quantile(values, q))


@pytest.mark.parametrize("seed", range(20))
def test_leaves_hold_all_the_weight_and_the_same_as_copies_would(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(30, seed % 3)).round(rng.integers(3))
    others, weights = 1.0 * rng.integers(3, size=(30, 2)), rng.integers([3, 90][seed % 2], size=30)
    cells, rows = np.c_[numbers, others], np.arange(30).repeat(weights)
    leaves = leaves_of(numbers, others, 1.0 * weights)
    copied = leaves_of(numbers[rows], others[rows], np.ones(len(rows)))
    assert leaves.weight.sum() == pytest.approx(weights.sum())
    assert_array_equal(cells[leaves.row[leaves.of_row]][weights > 0], cells[weights > 0])
    found = np.c_[cells[leaves.row], leaves.weight], np.c_[cells[rows[copied.row]], copied.weight]
    assert sorted(found[0].tolist()) == sorted(found[1].tolist())


def test_a_table_of_counts_gives_its_shares_from_few_leaves(rng):
    table = pd.MultiIndex.from_product([list("abc"), ["no", "yes"], ["old", "new"]]).to_frame()
    table.columns, counts = (
        ["shop", "bought", "kind"],
        rng.integers(10**5, 10**6, 12) * (np.arange(12) > 0),
    )
    model = PYDTDensity(random_state=0).fit(table, sample_weight=counts)
    assert_allclose(np.exp(model.score_samples(table)), counts / counts.sum(), atol=0.02)
    assert model._fitted.posterior.n_leaves < 1.1 * REPEAT_LEAVES
    assert model.tree_.n_leaves == model.trees_[0].n_leaves == 12


def test_weights_move_a_continuous_density_and_their_unit_does_not_matter(rng):
    X, group = two_groups(rng)
    models = [weighted(PYDTDensity, X, unit * (1 + 3.0 * group)) for unit in (1e-9, 1, 1e9)]
    assert np.mean(models[0].sample(3000, random_state=0)[:, 0] > 4.5) == pytest.approx(
        0.8, abs=0.04
    )
    for model in models[1:]:
        assert_allclose(model.score_samples(X), models[0].score_samples(X))


def test_copies_of_continuous_rows_are_their_weights(rng):
    X, weights = rng.normal(size=(100, 4)), np.where(np.arange(100) < 15, 20, 1)
    model = weighted(PYDTDensity, X.repeat(weights, axis=0), None)
    assert_allclose(model.score_samples(X), weighted(PYDTDensity, X, weights).score_samples(X))
    assert np.mean(KDTree(X).query(model.sample(1000, random_state=0))[0] < 0.05) < 0.01


def test_a_row_of_no_weight_changes_nothing_and_gets_a_label(rng, algorithm):
    X, group = two_groups(rng)
    options = {"n_clusters": 2, "algorithm": algorithm}
    model = weighted(PYDTClustering, X[::-1], np.arange(200) >= 50, **options)
    without = weighted(PYDTClustering, X[::-1][50:], None, **options)
    assert_array_equal(model.score_samples(X), without.score_samples(X))
    is_usual = np.abs(X[:, 1]) < 3  # one far from both groups may join either
    assert adjusted_rand_score(group[is_usual], model.labels_[::-1][is_usual]) == 1
    assert np.isfinite(model.predict_proba(X, 200)).all()


def test_empty_rows_join_the_largest_cluster(rng):
    X = np.r_[rng.normal(size=(90, 2)), rng.normal(9, size=(30, 2)), np.full((60, 2), np.nan)]
    model = PYDTClustering(random_state=0).fit(X)
    assert_array_equal(model.labels_, np.repeat([0, 1, 0], [90, 30, 60]))


def test_profiles_are_those_of_the_repeated_rows(rng):
    (X, group), weights = two_groups(rng, 80), rng.integers(1, 5, 80)
    frame = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "kind": rng.choice(list("abc"), 80)})
    described = pd.DataFrame(weighted(PYDTClustering, frame, weights, n_clusters=2).describe())
    rows = frame.loc[frame.index.repeat(weights)]
    first = rows[group.repeat(weights) == 0]
    assert described["size"][0] == len(first)
    assert_allclose(
        described.loc[1, ["low", "typical", "high"]].tolist(), first.y.quantile([0.25, 0.5, 0.75])
    )
    assert described.contrast[1] == pytest.approx(
        np.sign(np.subtract.outer(first.y.to_numpy(), rows.y.to_numpy())).mean()
    )
    assert described.share[2] == pytest.approx(first.kind.value_counts(normalize=True).max())


def test_a_group_of_slight_weight_has_no_support(rng):
    X, group = two_groups(rng)
    even, uneven = (weighted(PYDTClustering, X, w, n_clusters=2) for w in (None, 1e-4**group))
    assert even.cluster_support_.min() > 0.9 > 0.1 > uneven.cluster_support_.max()


def test_the_detectors_threshold_flags_a_share_of_the_weight(rng):
    X = rng.normal(size=(200, 2))
    weights = 0.1 + (X**2).sum(axis=1)
    flags = PYDTOutlierDetector(contamination=0.2, random_state=0).fit_predict(X, None, weights)
    assert np.average(flags < 0, weights=weights) == pytest.approx(0.2, abs=0.03)
    assert np.mean(flags < 0) < 0.12


def test_weights_pass_through_pipelines_and_searches(rng):
    (X, group), options = two_groups(rng, 60), {"max_iter": 6, "random_state": 0}
    weights = 1.0 + 5 * group
    expected = PYDTDensity(**options).fit(X, sample_weight=weights).score_samples(X)
    pipeline = make_pipeline(PYDTImputer(**options), PYDTDensity(**options))
    pipeline.fit(X, pydtimputer__sample_weight=weights, pydtdensity__sample_weight=weights)
    assert_array_equal(pipeline.score_samples(X), expected)
    with sklearn.config_context(enable_metadata_routing=True):
        model = PYDTDensity(**options).set_fit_request(sample_weight=True)
        search = GridSearchCV(model.set_score_request(sample_weight=True), {"c": [None]}, cv=2)
        search.fit(X, sample_weight=weights)
    assert_array_equal(search.score_samples(X), expected)
    assert search.best_estimator_.score(X, None, weights) == pytest.approx(
        np.average(expected, weights=weights)
    )


@pytest.mark.parametrize(
    "weights", [[1, 1, -1], [1, 1, np.nan], [1, 1, np.inf], [0] * 3, [1, 1], [1e308] * 3]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        PYDTDensity().fit(np.eye(3), sample_weight=weights)


def test_a_name_that_only_copies_share_is_no_identifier(rng):
    products = pd.DataFrame({"name": [f"p{i}" for i in range(20)], "price": rng.gamma(3, size=20)})
    model = weighted(PYDTDensity, products.loc[products.index.repeat(3)], None)
    assert len(model.categories_["name"]) == 20


@pytest.mark.parametrize("as_counts", [False, True])
def test_a_short_list_of_products_keeps_its_prices(as_counts, rng):
    prices = [0.99, 1.49, 2.99, 4.99, 7.5, 9.99, 14.99, 19.99, 24.99, 49.99]
    table, sold = (
        pd.DataFrame({"product": list("abcdefghij"), "price": prices}),
        rng.poisson(50, 10),
    )
    rows = (table, sold) if as_counts else (table.loc[table.index.repeat(sold)], None)
    drawn = weighted(PYDTDensity, *rows).sample(2000, random_state=0, as_frame=True)
    assert drawn.price.isin(prices).mean() > 0.97


@pytest.mark.parametrize("n_idle", [30, 70])
def test_rows_of_zeros_keep_their_share(n_idle, rng):
    X = rng.lognormal(3, 1, (500, 2)).round(2) * (np.arange(500) >= n_idle)[:, None]
    drawn = PYDTDensity(random_state=0).fit(X).sample(4000, random_state=0)
    assert (drawn == 0).all(axis=1).mean() == pytest.approx(n_idle / 500, rel=0.35)
