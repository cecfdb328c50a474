"""Clusters that anyone can see are found, and can be presented."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import quick, shop
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from sklearn_pydt import PYDTClustering


def baskets(rng):
    """Each group spends much on its own goods, and anyone skips a third of them."""
    truth = np.arange(360) % 3
    spend = rng.lognormal(3 + 2.2 * np.repeat(np.eye(3), 4, axis=1)[truth], 0.4).round(2)
    return spend * (rng.random(spend.shape) < 0.67), truth


def tiny_groups(rng):
    return make_blobs([6, 7, 8, 7], centers=rng.normal(0, 80, (4, 3)), random_state=0)


def copied_rows(n_copies):
    X, truth = make_blobs([20] * 3, centers=10 * np.eye(3), random_state=0)
    return np.tile(X, (n_copies, 1)), np.tile(truth, n_copies)


def rare_group(rng):
    return make_blobs([7000, 5000, 20], centers=[[0, 0], [9, 0], [0, 25]], random_state=0)


def rounded_rare_groups(rng):
    X, truth = make_blobs([400, 12, 12], centers=[[0, 0], [10, -10], [-10, 10]], random_state=1)
    return X.round(), truth


def shifts(rng):
    """Three shifts start at midnight, at 8 and at 16 o'clock, give or take."""
    truth = np.arange(300) % 3
    starts = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.normal(8 * truth, 0.7), "h")
    return pd.DataFrame({"start": starts.round("min").time, "age": rng.normal(40, 9, 300)}), truth


def lattice(rng):
    X = np.c_[rng.random((900, 4)) < [0.5, 0.5, 0.3, 0.2], rng.poisson(1, (900, 2))]
    return X, np.zeros(900)


def groups_beside_a_lattice(rng):
    X, truth = make_blobs(900, centers=6 * np.eye(3), random_state=0)
    return np.c_[X, lattice(rng)[0]], truth


def text_alone(rng):
    truth = np.arange(300) % 3
    codes = np.where(rng.random((300, 8)) < 0.85, truth[:, None], rng.integers(4, size=(300, 8)))
    return pd.DataFrame(np.array([*"pqrs"])[codes]), truth


def a_few_at_night(rng):
    truth = np.repeat([0, 1], [120, 12])
    starts = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.normal(12 - 12 * truth, 0.2), "h")
    return pd.DataFrame({"start": starts.round("min").time}), truth


def price_tiers(rng):
    truth = np.arange(200) % 2
    return np.c_[10 + 490 * truth + rng.integers(3, size=200), rng.normal(size=200)], truth


def one_telling_column(rng):
    truth = np.arange(300) % 3
    return rng.normal(size=(300, 7)) + np.outer(10 * truth, np.eye(7)[2]), truth


PLAIN = [baskets, tiny_groups, rare_group, shifts, a_few_at_night, price_tiers]
PLAIN += [rounded_rare_groups, one_telling_column, lattice, groups_beside_a_lattice, text_alone]


@pytest.mark.parametrize("make", PLAIN)
def test_plain_groups_are_counted_and_predict_repeats_them(make, rng):
    X, truth = make(rng)
    model = PYDTClustering(n_init=2, max_iter=30, random_state=0).fit(X)
    assert model.n_clusters_ == len(set(truth))
    assert adjusted_rand_score(truth, model.labels_) > 0.93
    assert_array_equal(model.predict(X), model.labels_)


def test_nearly_all_of_sixty_small_groups_in_a_grid_are_counted():
    X, truth = make_blobs(720, centers=15 * np.indices((6, 10)).reshape(2, 60).T, random_state=0)
    model = PYDTClustering(n_init=2, max_iter=30, random_state=0).fit(X)
    assert 57 <= model.n_clusters_ <= 60 and adjusted_rand_score(truth, model.labels_) > 0.93


@pytest.mark.parametrize("n_copies", [6, 25])
def test_the_copies_of_a_row_are_no_cluster(n_copies):
    X, truth = copied_rows(n_copies)
    assert adjusted_rand_score(truth, PYDTClustering(random_state=0).fit_predict(X)) == 1


def test_a_day_that_starts_elsewhere_still_gives_times_of_day(rng):
    X, truth = shifts(rng)
    model = pickle.loads(pickle.dumps(quick(PYDTClustering, X)))
    hours = [(time.hour + 4) % 24 // 8 for time in model.sample(3000, random_state=0)[:, 0]]
    assert_allclose(np.bincount(hours) / 3000, 1 / 3, atol=0.05)
    night = pd.DataFrame({"start": [datetime.time(23, 50), datetime.time(0, 10)], "age": 40.0})
    assert np.ptp(model.score_samples(night)) < 1
    assert_array_equal(model.predict(night), model.labels_[truth == 0][0])


@pytest.fixture(scope="module")
def customers():
    X = shop(missing=0.1)
    return X, quick(PYDTClustering, X, n_clusters=4)


def test_predict_repeats_the_labels_of_one_cloud_with_missing_cells(customers):
    X, model = customers
    for fitted in model, pickle.loads(pickle.dumps(model)):
        assert np.mean(fitted.predict(X) == model.labels_) > 0.98
        for k in 2, 3, 6:
            assert np.mean(fitted.predict(X, k) == model.cut(k)) > 0.97
    assert adjusted_rand_score(model.tree_.cut(4), model.labels_) == 1


def test_every_method_breaks_a_tie_alike(rng):
    X = np.vstack([make_blobs(60, centers=9 * np.eye(3), random_state=1)[0], [[np.nan] * 3]])
    model = quick(PYDTClustering, X, n_clusters=3, levels=[3, 9])
    found = model.predict(X)[-1], model.predict_proba(X)[-1].argmax(), model.transform(X)[-1, 0]
    assert found == (model.labels_[-1],) * 3


def test_rows_that_are_all_equal_can_be_placed():
    X = np.ones((20, 3))
    assert np.ptp(quick(PYDTClustering, X, n_clusters=2).predict(X)) == 0


def test_two_seeds_cut_one_cloud_alike(rng):
    X = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 6)) + rng.normal(size=(400, 6))
    cuts = [quick(PYDTClustering, X, random_state=seed).cut(5) for seed in (0, 1)]
    assert adjusted_rand_score(*cuts) > 0.9


def test_max_clusters_caps_the_chosen_count_alone():
    X, _ = make_blobs([25] * 6, centers=12 * np.eye(6), random_state=0)
    counts = [quick(PYDTClustering, X, max_clusters=most).n_clusters_ for most in (1, 4, 500)]
    assert counts == [1, 4, 6]
    assert quick(PYDTClustering, X, n_clusters=5, max_clusters=2).n_clusters_ == 5
    with pytest.raises(ValueError, match="max_clusters == 0, must be >= 1"):
        PYDTClustering(max_clusters=0).fit(X)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_rule_as_it_is_written_has_its_stated_precision_and_recall(is_weighted, rng):
    trait = rng.normal(size=(300, 1)) + 0.7 * rng.normal(size=(300, 4))
    X = pd.DataFrame({"spend": 1e3 * np.exp(trait[:, 0]), "visits": (3 + trait[:, 1]).round()})
    X["plan"] = np.array(["free", "basic", "team", "pro"])[np.digitize(trait[:, 2], [-1, 0, 1])]
    X["member"] = trait[:, 3] > 0
    weights = rng.uniform(0.5, 2, 300) if is_weighted else np.ones(300)
    model = PYDTClustering(5, max_iter=8, n_init=2, random_state=0).fit(X, sample_weight=weights)
    rules = pd.DataFrame(model.explain())
    assert rules.cluster.tolist() == [*range(5)] and rules.recall.mean() > 0.75
    for cluster, size, rule, precision, recall in rules.itertuples(index=False):
        is_met, is_member = X.eval(rule), model.labels_ == cluster
        both = weights @ (is_met & is_member)
        assert rule.count(" and ") < 3 and size == pytest.approx(weights @ is_member)
        assert [precision, recall] == pytest.approx([both / (weights @ is_met), both / size])


def test_rules_speak_in_round_numbers_levels_and_missing_cells(rng):
    is_big = np.arange(100) >= 60
    mass = rng.normal(np.where(is_big, 900, 100), 10)
    model = quick(PYDTClustering, pd.DataFrame({"mass": mass}))
    assert model.explain()["rule"].tolist() == ["mass <= 500", "mass > 500"]
    assert model.explain(1)["rule"].tolist() == ["all rows"]

    X = pd.DataFrame(rng.normal(size=(100, 8)) + 2 * is_big[:, None])
    for name, cells, expected in [
        ("home", np.where(is_big, "sea", "wood"), ["home == 'wood'", "home == 'sea'"]),
        (
            "fee",
            np.where(is_big, np.nan, rng.random(100)),
            ["fee is not missing", "fee is missing"],
        ),
    ]:
        model = quick(PYDTClustering, X.add_prefix("x").assign(**{name: cells}), n_clusters=2)
        assert model.explain()["rule"].tolist() == expected


@pytest.mark.parametrize("sizes", [[50, 50, 50], [400, 7, 7]])
def test_groups_that_thresholds_part_get_exact_rules(sizes):
    X, _ = make_blobs(sizes, centers=[[0, 0], [0, 14], [14, 0]], random_state=0)
    rules = quick(PYDTClustering, X, n_clusters=3).explain()
    assert_array_equal([rules["precision"], rules["recall"]], 1)


def test_similarities_are_sure_between_groups_and_unsure_within_one():
    X, truth = make_blobs([40] * 2, centers=12 * np.eye(2, 5), random_state=0)
    model, same = PYDTClustering(random_state=0).fit(X), truth == truth[:, None]
    assert_allclose(model.coclustering(), same, atol=0.01)
    finer = model.coclustering(n_clusters=5)
    assert_allclose(finer, finer.T)
    assert_array_equal(np.diag(finer), 1)
    assert finer[~same].max() < 0.01 and np.mean(np.abs(finer[same] - 0.5) < 0.4) > 0.5
    for rows in [7, 3, 3], truth == 1:
        assert_allclose(model.coclustering(rows, 5), finer[np.ix_(rows, rows)], atol=1e-9)


def test_too_large_a_similarity_matrix_asks_for_rows(rng):
    model = quick(PYDTClustering, rng.integers(3, size=(5001, 2)), max_iter=2)
    for rows in None, np.zeros(5001, bool):
        with pytest.raises(ValueError, match=r"1 to 5,000 rows.*`rows`"):
            model.coclustering(rows)
    assert model.coclustering(range(9)).shape == (9, 9)


def test_a_flag_of_0_and_1_is_described_by_its_proportion(rng):
    truth = np.arange(200) % 2
    X = np.c_[rng.normal(20 * truth), rng.random(200) < np.where(truth, 0.8, 0.1)]
    profile = pd.DataFrame(quick(PYDTClustering, X, n_clusters=2).describe()).query("feature == 1")
    assert profile.typical.tolist() == [0, 1]
    assert_allclose(profile.share, [1 - X[::2, 1].mean(), X[1::2, 1].mean()])
