"""More rows, more sweeps, lasting labels, and imputations for Rubin's rules."""

import datetime as dt
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import ancestors, quick, shop, z_scores
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from test_saved import load

from sklearn_pydt import (
    PYDTClassifier,
    PYDTClustering,
    PYDTDensity,
    PYDTImputer,
    PYDTOutlierDetector,
    PYDTRegressor,
    priors,
)
from sklearn_pydt._inference import updating
from sklearn_pydt._inference.draw import take_draw
from sklearn_pydt._inference.problem import Problem
from sklearn_pydt._inference.resuming import Kept, resume_chain
from sklearn_pydt._rows.leaves import leaves_of
from sklearn_pydt._summary.numbering import lasting_numbers

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def was_refitted(model):
    return model._fitted.history.n_leaves == model._fitted.posterior.n_leaves


def blobs(n, which, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(which, n)
    return rng.normal(size=(n, 4)) + 9 * np.vstack([np.eye(4)[:3], [1, 1, 1, 0]])[y], y


def late_row_statistics(tree):
    n, g = tree.n_leaves, tree.log_remaining
    last = ancestors(tree, n - 1)
    met = [min(set(last) & set(ancestors(tree, other))) for other in (0, n - 2)]
    return [*np.log(-g[[-1, last[1], *met]]), len(g) - n, len(last), *tree.size[met]]


@pytest.mark.parametrize(("n", "batch", "theta", "alpha"), [(5, 2, 1.0, 0.2), (30, 12, 0.0, 0.0)])
def test_without_data_batches_give_the_trees_of_the_prior(n, batch, theta, alpha, rng):
    law = {"theta": theta, "alpha": alpha, "c": 1.5}
    model = PYDTDensity(**law, n_init=1, n_trees=400, max_iter=1200, random_state=0)
    for size in (n, batch, batch):
        model.partial_fit(np.ones((size, 1)))  # a constant column has no likelihood
    assert not was_refitted(model)
    forward = [priors.pydt(n + 2 * batch, **law, random_state=rng) for _ in range(1000)]
    found, expected = ([*map(late_row_statistics, trees)] for trees in (model.trees_, forward))
    assert np.abs(z_scores(found, expected, n_batches=20)).max() < 4


def test_a_resumed_chain_is_at_its_draw(rng):
    model = quick(PYDTDensity, shop(missing=0.1), max_iter=20)
    posterior = model._fitted.posterior
    problem, kept = Problem.of(posterior), Kept(posterior, 1)
    table = problem.observations()
    chain = resume_chain(model._models(problem)[0], table, kept, rng, lambda: None)
    draw = take_draw(chain)
    assert_allclose(np.sort(draw.g), np.sort(posterior.shape_and_times(1)[1][len(table.levels) :]))
    assert_allclose([*draw.parameters, draw.noise, draw.dof], posterior.parameters[1].tolist())
    assert_allclose(draw.latent, posterior.latent_values[1], atol=1e-6)
    assert_array_equal(draw.log_rates, posterior.log_rates[1])
    sigmas = (np.linalg.inv(each @ each.T) for each in (draw.covariance.block, posterior.block[1]))
    assert_allclose(*sigmas, rtol=0.02, atol=0.02)


def test_a_batch_is_learned_about_as_well_as_by_one_fit(algorithm):
    (X, _), (later, _), (test, _) = blobs(300, 3, 0), blobs(150, 4, 1), blobs(400, 4, 2)
    options = {"algorithm": algorithm, "random_state": 0}
    model, whole = PYDTDensity(**options).fit(X), PYDTDensity(**options).fit(np.r_[X, later])
    assert model.score(test) < whole.score(test) - 2
    assert not was_refitted(model.partial_fit(later))
    assert model.score(test) > whole.score(test) - 0.2
    assert {tree.n_leaves for tree in model.trees_} == {450}


def test_all_rows_are_fitted_afresh_when_they_have_doubled():
    X = blobs(130, 3, 0)[0]
    model = quick(PYDTDensity, X[:60])
    assert [was_refitted(model.partial_fit(X[i : i + 20])) for i in (60, 80, 100)] == [0, 0, 1]
    assert not was_refitted(model.partial_fit(X[120:121]))


def base_frame(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"c{seed}-{i}" for i in range(n)],
            "town": pd.Categorical(rng.choice(["Bath", "Leeds", "York"], n)),
            "paid": rng.choice(["no", "yes"], n),
            "size": pd.Categorical(rng.choice(["S", "L"], n), ["S", "L"], ordered=True),
            "share": rng.uniform(0.1, 0.9, n),
            "count": rng.poisson(20, n).astype("int8"),
            "spent": rng.normal(size=n).clip(0),
            "flat": 1.0,
            "day": pd.bdate_range("2024-01-01", periods=60)[rng.integers(60, size=n)],
        }
    )


@pytest.fixture(scope="module")
def saved_model():
    return pickle.dumps(
        quick(PYDTDensity, base_frame(200, 0), ignored_features=["id"], max_iter=30)
    )


SIZES = pd.CategoricalDtype(["S", "M", "L"], ordered=True)
NEWS = {  # the batch's cells, what marks them in samples, and whether they force a refit
    "inherited level": ("town", "Derby", lambda x: x == "Derby", False),
    "third level": ("paid", "in part", lambda x: x == "in part", True),
    "ordered level": ("size", pd.Series(["M"] * 100, dtype=SIZES), lambda x: x == "M", True),
    "past a limit": ("share", np.linspace(1.1, 1.2, 100), lambda x: x > 1, False),
    "past a dtype": ("count", 200 + np.arange(100) // 5, lambda x: x > 150, True),
    "finer grid": ("count", 15.5 + np.arange(100) // 5, None, True),
    "past a Tobit point mass": ("spent", np.linspace(-3, -2, 100), lambda x: x < -1, True),
    "changed constant": ("flat", 2.0, lambda x: x == 2, True),
    "later days": (
        "day",
        pd.bdate_range("2024-03-25", periods=25).repeat(4),
        lambda x: x > "2024-03-24",
        False,
    ),
    "closed days": (
        "day",
        pd.date_range("2024-01-07", periods=10, freq="W").repeat(10),
        lambda x: x.dt.day_of_week == 6,
        True,
    ),
    "first gaps": ("share", np.nan, pd.isna, False),
    "first bounds": ("share", [">0.9"] * 100, lambda x: x > 0.9, False),
}


@pytest.mark.parametrize(("column", "cells", "is_new", "refits"), NEWS.values(), ids=NEWS)
def test_a_batch_may_bring_what_was_never_seen(saved_model, column, cells, is_new, refits):
    batch = base_frame(100, 1).assign(**{column: cells})
    model = pickle.loads(saved_model).partial_fit(batch)
    assert was_refitted(model) == refits
    drawn = model.sample(2000, 0, as_frame=True, missing=True)
    if is_new is None:
        assert (drawn[column] % 1 == 0.5).any()
    else:
        assert is_new(drawn[column]).mean() == pytest.approx(1 / 3, abs=0.08)
    assert np.isfinite(model.score_samples(batch)).all()
    assert drawn["size"].cat.categories.equals(batch["size"].cat.categories)


def test_a_wild_value_in_a_batch_does_not_blur_its_column(rng):
    X, later, test = (rng.normal(size=(n, 3)) for n in (200, 10, 200))
    later[0, 2] = 999
    model = quick(PYDTDensity, X)
    assert model.score(test) - 0.2 < model.partial_fit(later).score(test)


def test_a_few_bounds_become_numbers_when_more_come(rng):
    first = pd.DataFrame({"x": rng.normal(size=60), "dose": "<0.5"})
    later = first.assign(dose=rng.uniform(0.5, 3, 60).round(2))
    assert quick(PYDTDensity, first).partial_fit(later).categories_ == {}


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (np.int8([0, 1, 2]), 300),
        (np.array([True, False, True]), "maybe"),
        (pd.arrays.ArrowExtensionArray(pa.array(["a", "b", "c"]).dictionary_encode()), "d"),
        (
            np.array(["2024-01-01", "2024-01-02", "2024-01-03"], "M8[s]"),
            pd.Timestamp("2024-01-04 00:00:00.5"),
        ),
    ],
)
def test_frames_have_room_for_a_batchs_levels(first, later, rng):
    frame = pd.DataFrame({"x": rng.normal(size=60), "v": first.take(np.arange(60) % 3)})
    model = quick(PYDTDensity, frame, categorical_features=["v"])
    model.partial_fit(frame[:20].assign(v=later))
    assert later in model.sample(100, 0, as_frame=True).v.tolist()


def test_a_batch_that_breaks_a_rule_ends_it(rng):
    frame = pd.DataFrame(rng.integers(100, size=(150, 2)), columns=["a", "b"])
    frame["total"] = frame.a + frame.b
    model = quick(PYDTDensity, frame[:120])
    rules = model.rules_
    assert rules and model.partial_fit(frame[120:140]).rules_ == rules
    assert model.partial_fit(frame[140:].assign(total=1)).rules_ == []


def test_fresh_identifiers_match_none_of_any_batch(rng):
    frame = pd.DataFrame({"x": rng.normal(size=60), "n": np.arange(60)[::-1], "name": "a"})
    frame.loc[0, "name"] = "synthetic-1"
    model = quick(PYDTDensity, frame[:40], ignored_features=["n", "name"]).partial_fit(frame[40:])
    drawn = model.sample(3, as_frame=True)
    assert drawn.n.min() == 61 and "synthetic-1" not in set(drawn.name)
    assert model.partial_fit(frame[:1].assign(n=99)).sample(1, as_frame=True).n[0] == 101


def test_one_day_a_batch_becomes_a_column_of_dates(rng):
    model = PYDTDensity(max_iter=4, random_state=0)
    for day in (1, 2, 3):
        model.partial_fit(pl.DataFrame({"x": rng.normal(size=30), "day": dt.date(2024, 5, day)}))
    assert model.categories_ == {}
    assert model.sample(5, as_frame=True).schema["day"] == pl.Date


def test_weights_of_a_batch_count_as_copies(rng):
    X, later = rng.normal(size=(100, 2)), 8 + rng.normal(size=(25, 2))
    weighted = quick(PYDTDensity, X).partial_fit(later, sample_weight=np.full(25, 4))
    copied = quick(PYDTDensity, X).partial_fit(later.repeat(4, axis=0))
    for model in (weighted, copied):
        assert np.mean(model.sample(2000, 0)[:, 0] > 4) == pytest.approx(0.5, abs=0.05)
    assert copied._fitted.posterior.n_leaves == 125


@pytest.mark.parametrize("seed", range(5))
def test_leaves_only_grow_and_keep_each_rows_weight(seed):
    rng = np.random.default_rng(seed)
    codes, weights = rng.integers(4, size=(60, 2)).astype(float), rng.integers(2, size=60) * 1.0
    numbers = np.where(rng.random((60, 1)) < 0.5, 0.0, rng.integers(1000, size=(60, 1)))
    codes[50:], numbers[50:] = codes[:10], numbers[:10]
    earlier = leaves_of(numbers[:40], codes[:40], weights[:40])[0]
    leaves, cells = leaves_of(numbers, codes, weights, earlier)[0], np.c_[numbers, codes]
    assert_array_equal(leaves.row[: len(earlier.row)], earlier.row)
    assert_array_equal(leaves.of_row[:40], earlier.of_row)
    assert_array_equal(cells[leaves.row[leaves.of_row[weights > 0]]], cells[weights > 0])
    distinct = np.unique(cells, axis=0, return_inverse=True)[1]
    assert_allclose(
        np.bincount(distinct[leaves.row], leaves.weight, 60), np.bincount(distinct, weights, 60)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"share": np.inf}, "'share' holds infinity"),
        ({"count": "many"}, "'count' must hold numbers"),
        ({"size": "XL"}, "'size' is ordered, and its new level 'XL'"),
        ({"other": 1}, "feature names"),
    ],
)
def test_a_refused_batch_changes_nothing(saved_model, change, message):
    model = pickle.loads(saved_model)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(base_frame(20, 1).assign(**change))
    assert pickle.dumps(model) == before


def test_an_interrupted_batch_changes_nothing(saved_model, monkeypatch):
    def interrupt(chain):
        raise KeyboardInterrupt

    monkeypatch.setattr(updating, "take_draw", interrupt)
    model = pickle.loads(saved_model)
    before = pickle.dumps(model)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(base_frame(20, 1).assign(town="Derby"))
    assert pickle.dumps(model) == before


def test_neither_saving_nor_jobs_change_an_update(tmp_path):
    frame = shop(missing=0.1)
    model = quick(PYDTImputer, frame[:150])
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r").set_params(n_jobs=2)
    assert_array_equal(
        *(each.partial_fit(frame[150:]).transform(frame) for each in (model, loaded))
    )


@pytest.mark.parametrize(
    "parameters", [{"alpha": 1.0}, {"covariance_type": "spherical"}, {"covariance_type": "diag"}]
)
def test_every_shape_of_model_goes_on(parameters, algorithm):
    frame = shop(missing=0.1)
    model = quick(PYDTDensity, frame[:150], algorithm=algorithm, warm_start=True, **parameters)
    assert not was_refitted(model.partial_fit(frame[150:]))
    assert np.isfinite(model.fit(frame).score(frame))
    assert not pd.isna(model.imputations(frame, 2)[1]).any()


def test_a_changed_model_starts_afresh(iris):
    model = quick(PYDTDensity, iris[:140], theta=2.0).set_params(theta=0.0, alpha=0.0)
    assert was_refitted(model.partial_fit(iris[140:]))
    assert max(tree.n_children.max() for tree in model.trees_) == 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_models_go_on_or_say_to_refit():
    model, X, _ = load("PYDTClustering-release-0.2")
    n = len(model.labels_)
    assert len(model.imputations(X, 3)) == 3
    assert len(model.partial_fit(X).labels_) == n + len(X)
    model, X, _ = load("PYDTDensity-format-1")
    assert model.r_hat_ > 0
    with pytest.raises(ValueError, match="Refit"):
        model.partial_fit(X)


def test_numbers_pass_to_heirs_and_are_never_used_again():
    earlier = np.array([0, 0, 0, 1, 1, 1, 3, 3, 4])
    clusters = np.array([0, 1, 1, 2, 2, 2, 2, 2, 3, 4])  # 0 splits, 1 and 3 merge, one is new
    assert lasting_numbers(clusters, earlier, np.ones(10), 6).tolist() == [6, 0, 1, 4, 7]
    weights = np.r_[5.0, np.ones(5), 2.0, 2.0, 1.0, 1.0]
    assert lasting_numbers(clusters, earlier, weights, 5).tolist() == [0, 5, 3, 4, 6]


def test_clusters_keep_their_numbers_and_a_new_one_gets_the_next():
    (X, y), (later, later_y) = blobs(200, 3, 0), blobs(60, [0, 3], 1)
    model = PYDTClustering(random_state=0).fit(X)
    before = model.labels_
    assert not was_refitted(model.partial_fit(later))
    assert_array_equal(model.labels_[:200], before)
    assert_array_equal(model.labels_[200:] == 3, later_y == 3)
    assert adjusted_rand_score(np.r_[y, later_y], model.labels_) == 1


def test_every_answer_uses_the_lasting_numbers():
    X, later = blobs(200, 3, 0)[0], blobs(80, [3], 1)[0] + 30
    model = PYDTClustering(3, random_state=0).fit(X).partial_fit(later)  # so two must merge
    X, labels = np.r_[X, later], model.labels_
    numbers, sizes = np.unique(labels, return_counts=True)
    assert len(numbers) == 3 and set(labels[200:]) == {3}
    assert_array_equal(model.predict(X), labels)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), labels)
    assert_array_equal(model.cut(3), labels)
    assert_array_equal(model.transform(X)[:, model.levels_.tolist().index(3)], labels)
    assert_array_equal(np.flatnonzero(~np.isnan(model.cluster_support_)), numbers)
    described = pd.DataFrame(model.describe()).query("feature == 3")
    assert described.cluster.tolist() == numbers.tolist()
    assert described["size"].tolist() == sizes.tolist()
    assert described.typical.tolist() == [np.median(X[labels == k, 3]) for k in numbers]
    assert set(model.fit(X).labels_) == {0, 1, 2}


def test_warm_starts_lengthen_the_chains_and_lower_r_hat():
    X = blobs(30, 2, 0)[0]
    law = {"theta": 1.0, "alpha": 0.0, "c": 1.0}
    model = quick(PYDTDensity, X, **law, max_iter=20, n_init=3, warp=None, warm_start=True)
    first, trace = model.r_hat_, model.trace_["noise"]
    for _ in range(2):
        model.set_params(max_iter=200).fit(X)
    assert model.n_iter_ == 420
    assert_array_equal(model.trace_["noise"][:, :20], trace)
    assert model.r_hat_ == model.diagnostics()["r_hat"][3] < first
    assert np.isnan(quick(PYDTDensity, X, algorithm="em").r_hat_)


def test_a_warm_start_keeps_what_was_learned(rng):
    x = rng.normal(size=300)
    X = np.exp(np.c_[x, np.sin(3 * x) + 0.05 * rng.normal(size=300)])
    model = PYDTDensity(n_init=1, max_iter=100, warm_start=True, random_state=0).fit(X[:200])
    before = np.median(model.score_samples(X[200:]))
    resumed, fresh = model.set_params(max_iter=6).fit(X[:200]), clone(model).fit(X[:200])
    after, afresh = (np.median(each.score_samples(X[200:])) for each in (resumed, fresh))
    assert after > before - 0.2 > afresh


@pytest.mark.parametrize(
    "estimator",
    [PYDTClustering(), PYDTOutlierDetector(novelty=True), PYDTClassifier(), PYDTRegressor()],
    ids=repr,
)
def test_every_table_estimator_resumes(estimator):
    frame, y = shop(missing=0.1)[:80], np.arange(80) % 2
    estimator.set_params(max_iter=8, warm_start=True, random_state=0)
    assert estimator.fit(frame, y).fit(frame, y).n_iter_ == 16
    assert estimator.r_hat_ > 0.8


def test_a_warm_start_refuses_other_rows(iris):
    iris = 1e-14 * iris
    model = quick(PYDTDensity, iris, warm_start=True)
    for X, weights in [(iris[1:], None), (iris + 1e-20, None), (iris, np.arange(150))]:
        with pytest.raises(ValueError, match="use partial_fit"):
            model.fit(X, sample_weight=weights)


def test_imputations_vary_as_the_posterior_does():
    """Of 400 normal cells 25 are seen, so the mean of the others has a known variance."""
    X = np.random.default_rng(0).normal(size=(400, 2))
    X[25:, 1] = np.nan
    model = PYDTDensity(warp=None, random_state=0).fit(X)
    expected = X[:25, 1].var() * (1 / 25 + 1 / 375)
    means = [table[25:, 1].mean() for table in model.imputations(X, 40, random_state=0)]
    # Draws from one fixed model would give 0.06. Short chains give 0.2 to 1, by the seed.
    assert 0.15 < np.var(means) / expected < 2


def test_imputations_are_completed_copies_and_leave_the_model_alone():
    frame = shop(missing=0.1)
    model = quick(PYDTClustering, frame)
    saved = pickle.dumps(model)
    tables = model.imputations(frame, 3, random_state=0, as_frame=True)
    for table in tables:
        assert table.notna().all(axis=None) and table.mask(frame.isna()).equals(frame)
    assert not tables[0].equals(tables[1]) and pickle.dumps(model) == saved
    model.set_params(alpha=1.0, n_jobs=2)
    assert model.imputations(frame, 3, random_state=0, as_frame=True)[2].equals(tables[2])
    with pytest.raises(ValueError, match="n_imputations"):
        model.imputations(frame, 0)
