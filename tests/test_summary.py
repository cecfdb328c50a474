"""The parts of the summary, each against its definition."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import common_ancestors, quick
from scipy.cluster.hierarchy import linkage
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import gennorm, poisson
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from sklearn_pydt import PYDTClustering, Tree, priors
from sklearn_pydt._columns.warp import Warp
from sklearn_pydt._groups import Groups
from sklearn_pydt._summary import bottlenecks, consensus, distances, overlaps, splitting, valleys
from sklearn_pydt._summary.chances import Borders, line_between
from sklearn_pydt._summary.coordinates import without_dips
from sklearn_pydt._summary.counts import best_count, best_overlaps, cluster_support
from sklearn_pydt._summary.distances import Line, affinities, mean_clade_sizes
from sklearn_pydt._summary.landmarks import landmarks_of, nearest_landmarks
from sklearn_pydt._summary.metrics import _level_distances, squared_distances
from sklearn_pydt._summary.support import annotate


def squares(points):
    return cdist(points, points, "sqeuclidean") + 1e-12


def hierarchy_of(points, keys=None):
    equal = Groups.of(np.arange(len(points)) if keys is None else keys)
    return splitting.hierarchy(splitting.Landmarks(squares(points), [points], equal))


def sides(pairs):
    """Return the two sets of leaves that each merge joins."""
    nodes = [[leaf] for leaf in range(len(pairs) + 1)]
    for a, b in pairs:
        nodes.append(nodes[a] + nodes[b])
    return [(nodes[a], nodes[b]) for a, b in pairs]


def scatter(points):
    return points.var(axis=0).sum() * len(points)


def test_clade_sizes_equal_the_obvious_ones():
    trees = [priors.pydt(30, theta=1, random_state=seed) for seed in range(3)]
    leaves = np.array([4, 9, 2, 29, 17, 0])
    sizes = np.mean([tree.size[common_ancestors(tree)] for tree in trees], axis=0)
    np.fill_diagonal(sizes, 0)
    found = mean_clade_sizes([Line.of(tree.parent) for tree in trees], leaves)
    assert_allclose(squareform(found), sizes[np.ix_(leaves, leaves)] / 30)


def test_affinities_fall_with_the_rank_and_across_gaps(rng):
    square = squares(rng.normal(size=(60, 2)))
    ranks = square.argsort().argsort() / (distances.NEIGHBOURHOOD * np.sqrt(60))
    own = np.sort(square)[:, [valleys.FEWEST_ROWS]]
    gaps = square / (distances.GAP * np.maximum(own, own.mean()))
    both = np.exp(-ranks - gaps) + np.exp(-ranks - gaps).T
    assert_allclose(affinities(square), both / both.sum(axis=1).mean(), atol=1e-4)


def test_landmarks_follow_the_weight():
    assert_array_equal(landmarks_of(np.r_[30, np.ones(9)], 100), np.arange(10))
    chosen = landmarks_of(np.repeat([3.0, 1.0, 0.0], 2000), 400)
    assert_allclose(np.bincount(chosen // 2000), [300, 100], atol=25)


def test_only_dips_in_a_warps_slope_are_filled():
    slopes = np.array([[5, 1, 2, 3], [1, 2, 3, 4], [1, 3, 2, 1]]).T
    filled = without_dips(Warp(np.arange(4.0), slopes, np.inf)).slopes
    assert filled.T.tolist() == [[5, 3, 3, 3], [1, 2, 3, 4], [1, 3, 2, 1]]


@pytest.mark.parametrize("theta", [0, 3])
def test_a_leaf_takes_a_landmark_from_its_smallest_clade_that_has_one(theta):
    tree = priors.pydt(90, theta=theta, random_state=0)
    line, size = Line.of(tree.parent), tree.size[common_ancestors(tree)]
    landmarks = landmarks_of(np.ones(90), 11)
    taken = landmarks[nearest_landmarks([line], landmarks, 1 - np.eye(11))]
    assert_array_equal(size[np.arange(90), taken], size[:, landmarks].min(axis=1))


def test_two_trees_outvote_one_on_a_leafs_landmark():
    ab_c, cb_a = Line.of(np.array([3, 3, 4, 4, -1])), Line.of(np.array([4, 3, 3, 4, -1]))
    found = nearest_landmarks([ab_c, cb_a, cb_a], np.array([0, 2]), 1 - np.eye(2))
    assert found.tolist() == [0, 1, 1]


def test_a_sweep_gives_each_cuts_gain_and_leak(rng):
    points, order = rng.normal(size=(12, 3)), rng.permutation(12)
    affinity = affinities(square := squares(points))
    gains = bottlenecks.swept(bottlenecks.gram_of(square), order)
    leaks = bottlenecks.swept(np.diag(affinity.sum(axis=1)) - affinity, order)
    for size, (gain, leak) in enumerate(zip(gains, leaks, strict=True), start=1):
        side = np.isin(np.arange(12), order[:size])
        expected = scatter(points) - scatter(points[side]) - scatter(points[~side])
        assert [gain, bottlenecks.gain_of(square, side)] == pytest.approx([expected] * 2)
        assert leak == pytest.approx(affinity[side][:, ~side].sum() * (1 / size + 1 / (12 - size)))


def test_the_bottleneck_is_mostly_the_best_of_all_cuts(rng):
    cuts, n_best = np.array(list(itertools.product([False, True], repeat=9))[1:-1]), 0
    for points in rng.normal(size=(20, 9, 2)):
        affinity = affinities(square := squares(points))

        def score(side, affinity=affinity, square=square):
            leak = affinity[side][:, ~side].sum() / (side.sum() * (~side).mean())
            return bottlenecks.gain_of(square, side) / (leak + bottlenecks.LEAST_LEAK) ** 2

        found = score(bottlenecks.bottleneck(square, affinity))
        n_best += found == pytest.approx(max(map(score, cuts)))
    assert n_best >= 17


def test_heights_follow_the_scatter_and_equal_rows_merge_first(rng):
    keys = np.r_[0, 0, 0, 1:58]
    points = rng.normal(size=(58, 2))[keys]
    merges = hierarchy_of(points, keys)
    joined = sides(merges.pairs)
    assert sorted(joined[1][0] + joined[1][1]) == [0, 1, 2]
    gained = np.cumsum(
        [scatter(points[a + b]) - scatter(points[a]) - scatter(points[b]) for a, b in joined]
    )
    assert_allclose(merges.heights**2, gained / gained[-1], atol=1e-9)


def test_without_splits_the_hierarchy_is_wards(rng, monkeypatch):
    monkeypatch.setattr(splitting, "MOST_DOUBTFUL", 0)
    points = rng.normal(size=(40, 3))
    assert_array_equal(hierarchy_of(points).pairs, linkage(points, "ward")[:, :2])


def test_splits_with_evidence_come_before_those_that_gain_more(rng):
    wide, near = rng.normal(0, 20, (200, 2)), rng.normal([500, 0], 1, (80, 2))
    near[:40, 1] += 9
    merges = hierarchy_of(np.vstack([wide, near]))
    assert best_count(merges.evidence[::-1]) == 3
    assert sorted(map(len, sides(merges.pairs)[-2])) == [40, 40]


def test_em_on_white_points_is_that_of_a_tied_mixture(rng):
    X = rng.normal(size=(300, 3)) + np.outer(np.arange(300) < 100, [3.5, 0, 0])
    points = overlaps.whitened(X @ rng.normal(size=(3, 3)))
    found = overlaps.fit_mixtures(points, X[:, :1] > 1)
    twin = GaussianMixture(2, covariance_type="tied", tol=1e-10, max_iter=999, random_state=0)
    chances = twin.fit(points).predict_proba(points)[:, twin.weights_.argmin()]
    assert_allclose(found.chances[:, 0], chances, atol=1e-3)
    across = -300 * np.log(2 * np.pi * np.e)  # two white directions
    assert found.log_likelihood[0] + across == pytest.approx(300 * twin.score(points), abs=0.01)


@pytest.mark.parametrize(("shape", "mode"), [(1.0, 0.3), (2.0, 0.5), (8.0, 0.8)])
def test_a_clouds_two_scales_are_the_best(shape, mode, rng, monkeypatch):
    monkeypatch.setattr(overlaps, "SHAPES", np.array([[shape]]))
    monkeypatch.setattr(overlaps, "MODES", np.array([mode]))
    places = rng.gamma(3, size=80)
    offsets = places - np.quantile(places, mode)

    def loss(logs):
        scaled = offsets / np.exp(np.where(offsets < 0, *logs))
        return -(gennorm.logpdf(scaled, shape) - np.log(np.exp(logs).mean())).sum()

    best = minimize(loss, np.ones(2), method="Nelder-Mead").fun
    assert overlaps.cloud_log_likelihood(places) == pytest.approx(-best, abs=1e-3)


def test_groups_that_overlap_are_found_from_a_useless_guess(rng):
    truth = np.arange(1000) % 2
    points = (rng.normal(size=(1000, 4)) + np.outer(truth, [3, 0, 0, 0])) @ rng.normal(size=(4, 4))
    found, side = overlaps.overlap([points], np.arange(1000) < 500)
    assert found > 0 and adjusted_rand_score(truth, side) > 0.68


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=(400, 3)),
        lambda rng: rng.random((400, 3)),
        lambda rng: rng.exponential(size=(400, 3)) @ rng.normal(size=(3, 3)),
        lambda rng: rng.standard_t(3, (400, 3)),
        lambda rng: rng.normal(np.exp(4j * rng.random(400)).view(float).reshape(-1, 2), 0.05),
    ],
    ids=["normal", "flat", "skewed", "heavy", "arc"],
)
def test_one_cloud_or_curve_is_not_two_groups(draw, rng):
    clouds = [draw(rng) for _ in range(8)]
    assert max(overlaps.overlap([x], x[:, 0] > np.median(x[:, 0]))[0] for x in clouds) < 0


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


def test_a_few_landmarks_in_each_group_find_it(monkeypatch):
    monkeypatch.setattr(consensus, "N_LANDMARKS", 120)
    X, truth = make_blobs(600, centers=10 * np.eye(6), random_state=0)
    assert adjusted_rand_score(truth, quick(PYDTClustering, X).labels_) > 0.99


def test_a_clusters_support_is_its_evidence_times_its_overlap_in_the_reruns():
    own, other = (linkage(np.c_[x], "ward") for x in ([0, 1, 2, 9, 10], [0, 1, 8, 9, 10]))
    labels = np.array([0, 0, 0, 1, 1])
    others, ones = np.array([1, 1, 0, 0, 2]), np.ones(5)
    assert_allclose(best_overlaps(labels, others, ones), [2 / 3, 1 / 2])
    assert_allclose(best_overlaps(labels, others, np.array([1, 1, 0, 1, 3])), [1, 3 / 4])
    assert_allclose(cluster_support(own, labels, np.zeros(1), [own, other], ones), 0.5 * 5 / 6)


def test_distances_take_equal_cells_and_levels_without_scatter(rng):
    frame = pd.DataFrame({"x": rng.normal(size=60), "flag": rng.random(60) < 0.5})
    frame = frame.assign(count=rng.integers(4, size=60), town=rng.choice([*"abcdefgh"], 60))
    frame.iloc[1], frame.loc[1, "x"] = frame.iloc[0], frame.x[0] + 1e-4
    posterior = quick(PYDTClustering, frame)._fitted.posterior
    for squared in squared_distances(posterior, np.arange(2), posterior.leaf_of_row[:3]):
        assert squared[0] < 1e-4 * squared[1]
    levels, lengths = np.array([[0, 2], [0, 3], [1, -1]]), np.array([1.0, 2.0, 3.0, 4.0])
    points = np.vstack([np.diag(lengths), np.zeros(4)])[levels].sum(axis=1)
    assert_allclose(_level_distances(levels, lengths**2), pdist(points, "sqeuclidean"))


def test_rows_that_share_a_leaf_merge_above_equal_rows(rng):
    model = PYDTClustering(n_init=2, max_iter=6, random_state=0)
    model.fit(rng.normal(size=(12, 2)), sample_weight=np.arange(12) < 2)
    assert (model.linkage_[:, 2] > 0).all()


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


def test_a_line_gives_the_likelihood_ratio_of_two_gaussians_and_none_for_noise(rng):
    first, second = rng.normal([3, 1], size=(4000, 2)), rng.normal([1, 1], size=(9000, 2))
    assert_allclose(line_between(first, second), [2, 0, -4], atol=0.15)
    line, new = line_between(*rng.normal(size=(2, 20, 500))), rng.normal(size=(50, 500))
    assert np.abs(new @ line[:-1] + line[-1]).mean() < 1


def test_the_surer_judge_decides_each_split():
    spans = np.array([[[0, 0], [2, 1]], [[2, 1], [3, 2]]])  # ((0, 1), 2)
    borders = Borders(np.arange(3), spans, np.log([[3.0, 3.0]]), np.zeros(2))
    votes, sizes = np.array([[0.45, 0.05, 0.5]] * 2), np.array([1, 1, 2])
    found = borders.chances(votes, np.array([[1.0], [np.nan]]), np.arange(3), sizes)
    assert_allclose(found, [[0.75 * 0.9, 0.75 * 0.1, 0.25], votes[1]], atol=1e-5)
