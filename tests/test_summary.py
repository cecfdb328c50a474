import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import clades, common_ancestors
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score, silhouette_score

from sklearn_pydt import Tree, make_pydt, priors
from sklearn_pydt._columns.repeats import Groups
from sklearn_pydt._summary.consensus import consensus
from sklearn_pydt._summary.count import _silhouettes
from sklearn_pydt._summary.distances import distances
from sklearn_pydt._summary.islands import islands_of, strays_of
from sklearn_pydt._summary.support import annotate
from sklearn_pydt._summary.walks import LONGEST_STEP, N_STEPS, STRIDE, _destinations, walked


def plain_views(points):
    return [lambda rows: [points[rows]] * 2] * 2


def test_clade_sizes_equal_the_obvious_ones(rng):
    trees = [priors.pydt(30, theta=1, random_state=seed) for seed in range(3)]
    rows = np.array([4, 9, 9, 2, 29, 17, 0])
    clade_size, _ = distances(trees, rows, [rng.normal(size=(7, 2))] * 2)
    sizes = np.mean([tree.size[common_ancestors(tree)] for tree in trees], axis=0)
    np.fill_diagonal(sizes, 0)
    assert_allclose(squareform(clade_size), sizes[np.ix_(rows, rows)] / 30)


def test_trees_that_agree_give_full_support_and_their_times():
    tree = priors.pydt(200, random_state=0)
    summary = annotate(Tree(tree.parent, np.arange(399) < 200), [tree, tree])
    assert_allclose(summary.support, 1)
    assert_allclose(summary.log_remaining, tree.log_remaining)


def test_support_is_the_mean_overlap():
    ab_c = Tree([3, 3, 4, 4, -1], [1, 1, 1, 0.8, 0.2])
    ac_b = Tree([3, 4, 3, 4, -1], [1, 1, 1, 0.8, 0.2])
    summary = annotate(ab_c, [ab_c, ac_b])
    assert summary.support[3] == pytest.approx((1 + 2 / 3) / 2)
    assert summary.time[3] == pytest.approx(1 - np.sqrt(0.2 * 0.8))


def test_landmarks_find_the_groups_that_all_the_rows_do(monkeypatch):
    # Walks reach further among fewer rows, and so would move the cuts for a reason of their own.
    monkeypatch.setattr("sklearn_pydt._summary.consensus.walked", lambda squared, _: squared)
    X, tree = make_pydt(900, 10, c=0.6, random_state=2)
    groups = Groups.of(np.arange(900))
    full, rough = (consensus([tree], groups, *plain_views(X), n) for n in (900, 150))
    assert adjusted_rand_score(full.cut(4), rough.cut(4)) > 0.9
    cherries = [clade for clade in clades(tree) if len(clade) == 2]
    assert np.mean([cherry in set(clades(rough)) for cherry in cherries[:20]]) > 0.9


@pytest.mark.parametrize("n_landmarks", [2, 7, 60])
def test_copies_merge_first_whatever_the_landmarks(n_landmarks, rng):
    keys = rng.integers(20, size=60)
    groups, points = Groups.of(keys), rng.normal(size=(20, 2))[keys]
    trees = [priors.pydt(60, theta=1, random_state=seed) for seed in range(2)]
    summary = consensus(trees, groups, *plain_views(points), n_landmarks)
    assert_array_equal(summary.cut(len(groups.first)), groups.group)


def test_walks_end_where_powers_of_the_dense_matrix_say(rng):
    square = squareform(pdist(rng.normal(size=(60, 2))))
    rank, stride = square.argsort(axis=1).argsort(axis=1), STRIDE * np.sqrt(60)
    links = np.exp(-rank / stride) * (rank < LONGEST_STEP * stride)
    links += links.T
    steps = links / np.sqrt(np.outer(links.sum(axis=0), links.sum(axis=0)))
    ends = np.linalg.matrix_power(steps, N_STEPS)
    assert_allclose(_destinations(square), ends / np.linalg.norm(ends, axis=1)[:, None])


def test_only_copies_are_at_no_walking_distance(rng):
    keys = np.sort(rng.integers(12, size=30))
    direct = pdist(rng.normal(size=(12, 2))[keys], "sqeuclidean")
    assert_array_equal(walked(direct, Groups.of(keys)) == 0, direct == 0)


@pytest.mark.parametrize(("n_far", "n_islands"), [(1, 1), (5, 1), (6, 2)])
def test_a_few_strays_make_no_island(n_far, n_islands):
    points = np.r_[np.arange(40.0), 1000 + np.arange(n_far)][:, None]
    assert len(set(islands_of(points))) == n_islands


@pytest.mark.parametrize(("n_far", "n_strays"), [(0, 0), (1, 1), (3, 3), (6, 0)])
@pytest.mark.parametrize("n_heaped", [0, 1000])
def test_strays_are_far_rows_that_are_too_few_for_an_island(n_far, n_strays, n_heaped):
    points = np.r_[1000 + np.arange(n_far), np.arange(60.0), np.full(n_heaped, -500)][:, None]
    assert np.flatnonzero(strays_of(points)).tolist() == list(range(n_strays))


def test_silhouette_equals_scikit_learns(rng):
    matrix, own = squareform(rng.random(45)), np.array([0, 0, 1, 1, 1, 2, 0, 1, 3, 3])
    members = np.eye(4)[own]
    ours = _silhouettes(members.T @ matrix, members.sum(axis=0), own).mean()
    assert ours == pytest.approx(silhouette_score(matrix, own, metric="precomputed"))
