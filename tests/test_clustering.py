import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import quick
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_pydt import PYDTClustering


def test_cuts_are_exact_nested_and_keep_equal_rows_together(iris_model, iris):
    assert_array_equal(iris[101], iris[142])
    cuts = [iris_model.cut(k) for k in range(1, 151)]
    assert [len(set(labels)) for labels in cuts] == list(range(1, 151))
    for coarse, fine in itertools.pairwise(cuts):
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine))
        assert coarse[101] == coarse[142]
    assert_array_equal(cuts[2], iris_model.labels_)


def test_a_cut_by_time_follows_the_tree_and_keeps_equal_rows_together(iris_model):
    cuts = [iris_model.cut(time=time) for time in (0, 0.5, 0.9, 0.99, 0.9999, 1)]
    counts = [labels.max() + 1 for labels in cuts]
    assert counts == sorted(counts)
    assert (counts[0], counts[-1]) == (1, 149)
    assert all(labels[101] == labels[142] for labels in cuts)
    assert adjusted_rand_score(cuts[3], iris_model.tree_.cut(time=0.99)) > 0.95


def test_scipy_reads_the_linkage(iris_model):
    linkage = iris_model.linkage_
    assert adjusted_rand_score(hierarchy.fcluster(linkage, 3, "maxclust"), iris_model.labels_) == 1
    assert sorted(hierarchy.dendrogram(linkage, no_plot=True)["leaves"]) == list(range(150))
    assert hierarchy.cophenet(linkage).max() == linkage[-1, 2]


def test_new_rows_get_one_consistent_answer(iris_model, iris, rng):
    rows = np.vstack([iris + 0.3 * rng.normal(size=iris.shape), [[1e6] * 4], [[np.nan] * 4]])
    chances, labels, paths = (
        getattr(iris_model, m)(rows) for m in ("predict_proba", "predict", "transform")
    )
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(chances.argmax(axis=1), labels)
    assert_array_equal(paths[:, 1], labels)
    known = set(zip(*(iris_model.cut(k) for k in (2, 3, 7)), strict=True))
    assert set(map(tuple, paths)) <= known
    assert_allclose(chances[-1], np.bincount(iris_model.labels_) / 150, atol=0.08)
    assert np.mean(iris_model.predict(iris) == iris_model.labels_) >= 0.95


def test_support_is_high_for_real_groups_and_low_inside_them():
    X, _ = make_blobs([50] * 3, centers=12 * np.eye(3), random_state=0)
    tree = PYDTClustering(random_state=0).fit(X).tree_
    assert (tree.support[tree.size == 50] > 0.95).sum() == 3
    assert tree.support[(tree.size > 1) & (tree.size < 40)].mean() < 0.5


def test_outliers_do_not_use_up_the_clusters(algorithm):
    X, y = make_blobs([80] * 3, centers=[[0, 0], [0, 9], [9, 0]], random_state=0)
    dirty = np.vstack([X, [[9999, -9999], [-60, 45], [80, 70]]])
    labels = PYDTClustering(3, algorithm=algorithm, n_init=2, random_state=0).fit_predict(dirty)
    assert adjusted_rand_score(y, labels[:240]) > 0.95


@pytest.mark.parametrize("wild", [[[9999, -9999]], [[9999, -9999], [-60, 45], [80, 70]]])
def test_outliers_do_not_hide_the_clusters_from_the_count(wild):
    X, y = make_blobs([80] * 3, centers=[[0, 0], [0, 9], [9, 0]], random_state=0)
    labels = PYDTClustering(random_state=0).fit_predict(np.vstack([X, wild]))
    assert adjusted_rand_score(y, labels[:240]) > 0.95


@pytest.mark.parametrize("sizes", [[300], [300, 30, 30], [30] * 6])
def test_the_number_of_clusters_is_found(sizes, algorithm):
    X, _ = make_blobs(sizes, centers=12 * np.eye(6)[: len(sizes)], random_state=0)
    model = PYDTClustering(algorithm=algorithm, n_init=2, random_state=0).fit(X)
    assert model.n_clusters_ == len(sizes)
    assert model.n_clusters_ in model.levels_


@pytest.mark.parametrize("make", [make_moons, partial(make_circles, factor=0.4)])
def test_curved_groups_stay_whole(make):
    X, truth = make(300, noise=0.05, random_state=0)
    labels = PYDTClustering(n_clusters=2, random_state=0).fit_predict(X)
    assert adjusted_rand_score(truth, labels) > 0.95


def test_small_far_groups_are_set_apart_before_a_large_one_is_halved():
    X, truth = make_blobs([400, 12, 12], centers=[[0, 0], [15, 0], [0, 15]], random_state=0)
    assert adjusted_rand_score(truth, quick(PYDTClustering, X).cut(3)) == 1


def test_groups_within_groups_keep_their_order():
    centers = [[x + step, y] for x, y in [(0, 0), (90, 0), (0, 90)] for step in (0, 12)]
    X, truth = make_blobs(240, centers=centers, random_state=0)
    model = quick(PYDTClustering, X)
    assert adjusted_rand_score(truth // 2, model.cut(3)) == 1
    assert adjusted_rand_score(truth, model.cut(6)) == 1


def test_a_table_beyond_the_landmarks_grows_into_the_right_clusters():
    X, y = make_blobs(6000, 5, centers=6, random_state=1)
    model = quick(PYDTClustering, X, max_iter=3)
    assert adjusted_rand_score(y, model.labels_) > 0.99
    assert hierarchy.is_valid_linkage(model.linkage_)
    assert np.mean(model.predict(X[:300]) == model.labels_[:300]) > 0.99


def test_transform_feeds_a_one_hot_encoder(iris):
    frame = pd.DataFrame(iris, columns=list("abcd"), index=range(1000, 1150))
    clusters = PYDTClustering(3, n_init=2, random_state=0).set_output(transform="pandas")
    pipeline = make_pipeline(clusters, OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    assert pipeline.fit(frame, np.arange(150) // 50).score(frame, np.arange(150) // 50) > 0.85
    labels = clusters.transform(frame)
    assert list(labels.columns) == [f"pydtclustering_k{k}" for k in (2, 3, 6, 12)]
    assert labels.index.equals(frame.index)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"n_clusters": 0}, {"n_clusters": 151}, {"time": 1.5}, {"n_clusters": 2, "time": 0.5}],
)
def test_impossible_cuts_are_refused(iris_model, arguments):
    with pytest.raises(ValueError, match=r"n_clusters|time"):
        iris_model.cut(**arguments)


def test_the_values_of_a_rounded_column_are_not_clusters(rng):
    counts = rng.binomial(6, 0.5, (300, 1))
    model = PYDTClustering(random_state=0)
    assert model.fit(counts).n_clusters_ == 1
    assert model.fit(counts + 20 * (np.arange(300) % 2)[:, None]).n_clusters_ == 2


def test_a_cut_by_time_keeps_rounded_equal_rows_together(algorithm):
    X = np.random.default_rng(0).normal(size=(150, 2)).round()
    labels = quick(PYDTClustering, X, algorithm=algorithm).cut(time=0.999)
    assert len(set(zip(map(tuple, X), labels, strict=True))) == len(set(map(tuple, X)))


def test_the_warps_leave_the_gap_between_two_groups_open(algorithm, rng):
    side = np.arange(300) % 2
    X = rng.normal(size=(300, 2)) + np.outer(side, [8, 0])
    model = PYDTClustering(algorithm=algorithm, random_state=0).fit(X)
    assert adjusted_rand_score(side, model.labels_) > 0.98
