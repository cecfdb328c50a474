"""The parts of the summary, each against its definition."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import common_ancestors, quick
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, squareform
from scipy.stats import poisson
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from sklearn_pydt import PYDTClustering, Tree, priors
from sklearn_pydt._groups import Groups
from sklearn_pydt._summary import consensus, distances, valleys
from sklearn_pydt._summary.coordinates import filled
from sklearn_pydt._summary.distances import Line, Units, affinities, mean_clade_sizes
from sklearn_pydt._summary.landmarks import nearest_landmarks, spread_leaves
from sklearn_pydt._summary.merging import agglomerate, relocated
from sklearn_pydt._summary.support import annotate
from sklearn_pydt._summary.votes import calibrated


def units_of(points, keys=None):
    keys = np.arange(len(points)) if keys is None else keys
    return Units.of(cdist(points, points, "sqeuclidean"), Groups.of(keys))


def sides(merges):
    """Return the two sets of units that each merge joins."""
    nodes = [frozenset([unit]) for unit in range(len(merges.group))]
    for a, b in merges.pairs:
        nodes.append(nodes[a] | nodes[b])
    return [frozenset([nodes[a], nodes[b]]) for a, b in merges.pairs]


def test_clade_sizes_equal_the_obvious_ones():
    trees = [priors.pydt(30, theta=1, random_state=seed) for seed in range(3)]
    leaves = np.array([4, 9, 2, 29, 17, 0])
    sizes = np.mean([tree.size[common_ancestors(tree)] for tree in trees], axis=0)
    np.fill_diagonal(sizes, 0)
    found = mean_clade_sizes([Line.of(tree.parent) for tree in trees], leaves)
    assert_allclose(squareform(found), sizes[np.ix_(leaves, leaves)] / 30)


def test_affinities_fall_with_the_rank(rng):
    square = squareform(rng.random(60 * 59 // 2))
    one_way = np.exp(-square.argsort().argsort() / (distances.NEIGHBOURHOOD * np.sqrt(60)))
    one_way = one_way.clip(min=distances.LEAST_AFFINITY)
    assert_allclose(affinities(square), one_way + one_way.T)


def test_only_dips_in_a_warps_slope_are_filled():
    slopes = np.array([[5, 1, 2, 3], [1, 2, 3, 4], [1, 3, 2, 1]]).T
    assert filled(slopes).T.tolist() == [[5, 3, 3, 3], [1, 2, 3, 4], [1, 3, 2, 1]]


@pytest.mark.parametrize("theta", [0, 3])
def test_a_leaf_takes_a_landmark_from_its_smallest_clade_that_has_one(theta):
    tree = priors.pydt(90, theta=theta, random_state=0)
    line, size = Line.of(tree.parent), tree.size[common_ancestors(tree)]
    landmarks = spread_leaves(line, 11)
    taken = landmarks[nearest_landmarks([line], landmarks, 1 - np.eye(11))]
    assert_array_equal(size[np.arange(90), taken], size[:, landmarks].min(axis=1))


def test_two_trees_outvote_one_on_a_leafs_landmark():
    ab_c, cb_a = Line.of(np.array([3, 3, 4, 4, -1])), Line.of(np.array([4, 3, 3, 4, -1]))
    found = nearest_landmarks([ab_c, cb_a, cb_a], np.array([0, 2]), 1 - np.eye(2))
    assert found.tolist() == [0, 1, 1]


def test_merges_are_those_of_a_search_over_all_pairs(rng):
    points, keys = rng.normal(size=(24, 2)), np.r_[0, 0, 0, 1:22]
    affinity = affinities(cdist(points, points, "sqeuclidean"))

    def rows(cluster):
        return np.flatnonzero(np.isin(keys, list(cluster)))

    def scatter(cluster):
        return points[rows(cluster)].var(axis=0).sum() * len(rows(cluster))

    def cost(pair):
        a, b = pair
        ward = scatter(a | b) - scatter(a) - scatter(b)
        return np.sqrt(ward) / affinity[np.ix_(rows(a), rows(b))].mean()

    clusters, expected = {frozenset([unit]) for unit in range(22)}, set()
    while len(clusters) > 1:
        a, b = min(itertools.combinations(clusters, 2), key=cost)
        clusters = clusters - {a, b} | {a | b}
        expected.add(frozenset([a, b]))
    merges = agglomerate(units_of(points, keys), lambda a, b: -1.0)
    assert set(sides(merges)) == expected
    gained = np.cumsum([scatter(a | b) - scatter(a) - scatter(b) for a, b in sides(merges)])
    assert_allclose(merges.heights**2, gained / gained[-1])


@pytest.mark.parametrize("n_groups", [2, 8])
def test_what_the_test_keeps_apart_merges_last(n_groups):
    group = np.arange(48) * n_groups // 48
    points = np.arange(48.0)[:, None] ** 1.5

    def test(a, b):
        return -1.0 if group[a][0] == group[b][0] else float(group[a | b].max())

    merges = agglomerate(units_of(points), test)
    assert adjusted_rand_score(merges.group, group) == 1
    assert_array_equal(merges.evidence > 0, np.arange(47) >= 48 - n_groups)
    weakest = [max(group[min(a)], group[min(b)]) for a, b in sides(merges)[48 - n_groups :]]
    assert_array_equal(merges.evidence[48 - n_groups :], weakest)


def test_a_unit_moves_across_a_border_but_not_across_a_gap():
    line = np.r_[0:10, 14:24][:, None] * 1.0
    assert relocated(units_of(line), np.r_[[0] * 11, [1] * 9]).tolist() == [
        *range(10), 11, *range(11, 20)
    ]  # fmt: skip
    # The bar's end is nearer to the centre of the clump beyond it than to its own.
    bar = np.r_[0:60, 75:95:2][:, None] * 1.0
    assert_array_equal(relocated(units_of(bar), np.r_[[0] * 60, [1] * 10]), np.arange(70))


@pytest.mark.parametrize("counts", [(30, 5, 12), (9, 0, 9), (10, 40, 20), (0, 3, 8)])
@pytest.mark.parametrize("ratio", [0.8, 2.0, 2.4])
def test_z_is_the_root_of_the_likelihood_ratio(counts, ratio):
    def loss(logs):
        means = np.exp([logs[0], logs.mean(), logs[1]]) * [1, ratio, 1]
        return poisson.logpmf(counts, counts).sum() - poisson.logpmf(counts, means).sum()

    sign = np.sign(ratio * np.sqrt(counts[0] * counts[2]) - counts[1])
    expected = sign * np.sqrt(2 * minimize(loss, np.ones(2)).fun)
    assert valleys.concavity_z(np.array(counts), ratio) == pytest.approx(expected, abs=1e-3)


def test_a_margin_is_a_difference_of_distances_to_the_nearest_rows(rng):
    points = 1e8 + rng.normal(size=(50, 3))
    squared = cdist(points, points, "sqeuclidean") + np.diag([np.inf] * 50)
    k = round(valleys.SMOOTHING * 20)
    near, far = (np.sqrt(np.sort(x)[:, :k].mean(axis=1)) for x in np.hsplit(squared, [20]))
    assert_allclose(np.concatenate(valleys.margins(points[:20], points[20:])), near - far)


@pytest.mark.parametrize("n", [100, 20_000])
def test_evidence_is_for_a_gap_and_against_a_cut_through_a_cloud(n, rng):
    points = rng.normal(size=(n, 4))
    halves = np.flatnonzero(points[:, 0] < 0), np.flatnonzero(points[:, 0] > 0)
    assert valleys.evidence([points], *halves) < -1
    points[halves[1], 0] += 2
    assert valleys.evidence([points], *halves) > 1


@pytest.mark.parametrize(("n_far", "is_group"), [(1, False), (4, False), (9, True)])
def test_a_few_strays_make_no_group(n_far, is_group, rng):
    points = rng.normal(size=(200, 2)) + 50 * (np.arange(200) < n_far)[:, None]
    assert (valleys.evidence([points], np.arange(n_far), np.arange(n_far, 200)) > 0) == is_group


@pytest.mark.parametrize("n_landmarks", [2, 7, 40])
def test_equal_rows_merge_first_whatever_the_landmarks(n_landmarks, rng, monkeypatch):
    monkeypatch.setattr(consensus, "N_LANDMARKS", n_landmarks)
    X = rng.binomial(4, 0.1, (120, 2))
    equal = Groups.of(X @ [1, 10])
    assert_array_equal(quick(PYDTClustering, X).cut(len(equal.first)), equal.group)


def test_few_landmarks_find_the_groups_and_test_them_on_all_the_rows(monkeypatch):
    monkeypatch.setattr(consensus, "N_LANDMARKS", 36)
    X, truth = make_blobs(600, centers=10 * np.eye(6), random_state=0)
    model = quick(PYDTClustering, X)
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    assert model.cluster_support_.min() > 0.999


def test_trees_that_agree_give_full_support_and_their_times():
    tree = priors.pydt(200, random_state=0)
    summary = annotate(Tree(tree.parent, np.arange(399) < 200), [tree, tree])
    assert_allclose(summary.support, 1)
    assert_allclose(summary.log_remaining, tree.log_remaining)


def test_support_counts_no_overlap_that_the_parent_gives():
    ab_c = Tree([3, 3, 4, 4, -1], [1, 1, 1, 0.8, 0.2])
    ac_b = Tree([3, 4, 3, 4, -1], [1, 1, 1, 0.8, 0.2])
    summary = annotate(ab_c, [ab_c, ac_b])
    assert summary.support[3] == pytest.approx(0.5)
    assert summary.time[3] == pytest.approx(1 - np.sqrt(0.2 * 0.8))
    assert annotate(ab_c, [ac_b, ac_b]).support[3] == pytest.approx(0)


def test_calibration_doubles_the_log_likelihood_ratio_and_keeps_the_prior():
    votes = np.array([[0.75, 0.25], [0.5, 0.5]])
    assert_allclose(calibrated(votes, np.array([30, 10])), [[0.75, 0.25], [0.25, 0.75]])
