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
from scipy.special import logsumexp
from scipy.stats import gennorm, multivariate_normal, poisson
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from sklearn_pydt import PYDTClustering, Tree, priors
from sklearn_pydt._groups import Groups
from sklearn_pydt._posterior.metric import _level_distances, squared_distances
from sklearn_pydt._summary import discriminant, distances, landmarks, overlaps, spectral, valleys
from sklearn_pydt._summary.consensus import linkage_of
from sklearn_pydt._summary.counts import n_groups, recurrence, recurrence_at_count, recurring
from sklearn_pydt._summary.discriminant import Discriminant, components_of
from sklearn_pydt._summary.distances import Line, affinities, mean_clade_sizes
from sklearn_pydt._summary.features import completed
from sklearn_pydt._summary.splitting import Split, groups_first, top_down
from sklearn_pydt._summary.support import annotate


def squares(points):
    return cdist(points, points, "sqeuclidean") + 1e-12


def split(first, second, evidence=1.0, gain=1.0):
    return Split((np.array(first), np.array(second)), evidence, gain)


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


def test_affinities_fall_with_the_rank(rng):
    square = squares(rng.normal(size=(60, 2)))
    ranks = square.argsort().argsort() / (distances.NEIGHBOURHOOD * np.sqrt(60))
    both = np.exp(-ranks) + np.exp(-ranks).T
    assert_allclose(affinities(square), both / both.sum(axis=1).mean(), atol=1e-4)


def test_landmarks_follow_the_weight():
    assert_array_equal(landmarks.sampled(np.r_[30, np.ones(9)], 100), np.arange(10))
    chosen = landmarks.sampled(np.repeat([3.0, 1.0, 0.0], 2000), 400)
    assert_allclose(np.bincount(chosen // 2000), [300, 100], atol=25)


def test_a_small_far_group_is_among_the_landmarks_and_strays_are_not(rng, monkeypatch):
    monkeypatch.setattr(landmarks, "N_LANDMARKS", 100)
    X = rng.normal(size=(3000, 3))
    X[:15] += 9
    X[15:18] += [[-9, 0, 0], [0, -9, 0], [0, 0, -9]]
    splitter = quick(PYDTClustering, X, max_iter=2)._fitted.splitter
    assert np.isin(np.arange(18), splitter.rows).tolist() == [True] * 15 + [False] * 3
    assert len(splitter.rows) < 120


def test_a_frequent_zero_is_a_flag_and_its_amount_is_missing(rng):
    spend = rng.gamma(9, 5, 200).round(2) * (np.arange(200) % 2)
    spend[-1] = np.nan
    X = np.c_[rng.normal(np.arange(200) % 2), spend]
    fitted = quick(PYDTClustering, X, max_iter=2)._fitted
    _, amount, flag = fitted.splitter.features.points(fitted.posterior.cells).T
    assert_array_equal(np.isnan(amount), ~(spend > 0))
    assert_array_equal(flag, np.where(np.isnan(spend), np.nan, spend == 0))


def test_blur_hides_the_steps_of_discrete_columns_alone(rng):
    X = np.c_[rng.normal(size=2000), rng.integers(2, size=2000)]
    X[:, 0] += X[:, 1]
    splitter = quick(PYDTClustering, X, max_iter=2)._fitted.splitter
    step = np.ptp(splitter.points[:, 1])
    assert_allclose(splitter.blurs.std(axis=(0, 1)), [0, step / 2], atol=0.02)


def test_flags_and_levels_that_go_with_no_other_column_weigh_little(rng):
    X = pd.DataFrame({"x": rng.normal(size=300), "coin": rng.random(300) < 0.5})
    X = X.assign(is_high=rng.normal(X.x) > 0, die=rng.choice([*"abcdef"], 300))
    splitter = quick(PYDTClustering, X, max_iter=2)._fitted.splitter
    assert splitter.is_tested.tolist() == [True, False, True] + [False] * (
        len(splitter.features) - 3
    )


def test_completed_cells_keep_a_clouds_spread_and_correlation(rng):
    points = rng.normal(size=(3000, 1)) + 0.6 * rng.normal(size=(3000, 8))
    holed = np.where(rng.random(points.shape) < 0.2, np.nan, points)
    found = completed(holed)
    assert_array_equal(found[~np.isnan(holed)], points[~np.isnan(holed)])
    assert_allclose(np.cov(found.T), np.cov(points.T), atol=0.15)


def test_a_sweep_gives_each_cuts_gain_and_weight(rng):
    points, order = rng.normal(size=(12, 3)), rng.permutation(12)
    affinity = affinities(square := squares(points))
    gains = spectral.swept(spectral.gram_of(square), order)
    weights = spectral.swept(np.diag(affinity.sum(axis=1)) - affinity, order)
    for size, (gain, weight) in enumerate(zip(gains, weights, strict=True), start=1):
        side = np.isin(np.arange(12), order[:size])
        expected = scatter(points) - scatter(points[side]) - scatter(points[~side])
        assert [gain, spectral.gain_of(square, side)] == pytest.approx([expected] * 2)
        crossing = affinity[side][:, ~side].sum()
        assert weight == pytest.approx(crossing * (1 / size + 1 / (12 - size)))


ALL_CUTS = np.array(list(itertools.product([False, True], repeat=9))[1:-1])


def test_the_spectral_cut_is_mostly_the_best_of_all_cuts(rng):
    n_best = 0
    for points in rng.normal(size=(20, 9, 2)):
        affinity = affinities(square := squares(points))

        def score(side, affinity=affinity, square=square):
            weight = affinity[side][:, ~side].sum() / (side.sum() * (~side).mean())
            return spectral.gain_of(square, side) / (weight + spectral.LEAST_WEIGHT) ** 2

        found = score(spectral.spectral_cut(square, affinity))
        n_best += found == pytest.approx(max(map(score, ALL_CUTS)))
    assert n_best >= 17


def test_two_means_comes_near_the_best_of_all_cuts(rng):
    ratios = []
    for points in rng.normal(size=(20, 9, 4)):
        gains = [spectral.gain_of(squares(points), side) for side in ALL_CUTS]
        side = spectral.two_means(points - points.mean(axis=0))
        ratios.append(spectral.gain_of(squares(points), side) / max(gains))
    assert np.median(ratios) == pytest.approx(1) and np.mean(ratios) > 0.95


def test_heights_follow_the_scatter_and_equal_rows_merge_first(rng):
    keys = np.r_[0, 0, 0, 1:58]
    square = squares(points := rng.normal(size=(58, 2))[keys])
    side = points[:, 0] > 0
    top = split(np.flatnonzero(side), np.flatnonzero(~side), gain=spectral.gain_of(square, side))
    merges = linkage_of([top], square, keys)
    joined = sides(merges[:, :2].astype(int))
    assert sorted(joined[1][0] + joined[1][1]) == [0, 1, 2]
    assert sorted(joined[-1][0]) == top.sides[0].tolist()
    gained = np.cumsum(
        [scatter(points[a + b]) - scatter(points[a]) - scatter(points[b]) for a, b in joined]
    )
    assert_allclose(merges[:, 2] ** 2, gained / gained[-1], atol=1e-9)


def test_without_splits_the_hierarchy_is_wards(rng):
    points = rng.normal(size=(40, 3))
    merges = linkage_of([], squares(points), np.arange(40))
    assert_array_equal(merges[:, :2], linkage(points, "ward")[:, :2])


def test_splits_with_evidence_come_before_those_that_gain_more():
    root, wide, near = split([0, 1], [2, 3], 5, 9), split([0], [1], -2, 8), split([2], [3], 2, 1)
    known = {bytes(each.rows()): each for each in (root, wide, near)}
    found = top_down(lambda rows, _: known[bytes(rows)], np.arange(4))
    assert [each.gain for each in found] == [9, 1, 8]


@pytest.mark.parametrize(("below", "gains", "count"), [(4, [9, 2, 1, 8], 4), (1, [9, 8, 2, 1], 2)])
def test_a_split_without_evidence_counts_if_those_below_it_make_up_for_it(below, gains, count):
    splits = [split([0, 1], [2, 3, 4], 5, 9), split([0], [1], -1, 8), split([2], [3, 4], -2, 2)]
    found = groups_first([*splits, split([3], [4], below, 1)])
    assert [each.gain for each in found] == gains and n_groups(found) == count


def test_recurrence_is_the_best_jaccard_overlap_over_the_replicates():
    labels = np.array([0, 0, 0, 1, 1])
    same, other = [split([0, 1, 2], [3, 4])], [split([0, 1], [2, 3, 4]), split([2], [3, 4])]
    assert_allclose(recurrence(labels, [[*other[0].sides, *other[1].sides]], 2), [2 / 3, 1])
    assert_allclose(recurrence_at_count(labels, [same, other], 2), [5 / 6, 5 / 6])
    assert_array_equal(recurrence_at_count(labels, [], 2), 1)


def test_groups_recur_however_they_are_paired_and_other_splits_must_recur_themselves():
    a, b, c, d = np.arange(16).reshape(4, 4)
    ab_cd = [split(np.r_[a, b], np.r_[c, d]), split(a, b), split(c, d)]
    ac_bd = [split(np.r_[a, c], np.r_[b, d]), split(a, c), split(b, d)]
    assert len(recurring(ab_cd, [ac_bd], 16)) == 3
    assert recurring(ab_cd[:1], [ac_bd], 16) == []
    for evidence, halves, n_kept in (-1, [0, 1], 4), (-1, [0, 2], 3):
        theirs = [*ac_bd, split(halves, np.setdiff1d(a, halves))]
        assert len(recurring([*ab_cd, split([0, 1], [2, 3], evidence)], [theirs], 16)) == n_kept


def test_em_on_white_points_is_that_of_a_tied_mixture(rng):
    X = rng.normal(size=(300, 3)) + np.outer(np.arange(300) < 100, [3.5, 0, 0])
    points = overlaps.whitened(X @ rng.normal(size=(3, 3)))
    found = overlaps.fit_mixtures(points, X[:, :1] > 1)
    twin = GaussianMixture(2, covariance_type="tied", tol=1e-10, max_iter=999, random_state=0)
    chances = twin.fit(points).predict_proba(points)[:, twin.weights_.argmin()]
    assert_allclose(found.probabilities[:, 0], chances, atol=1e-3)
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
    found, side = overlaps.overlap(points[None], np.arange(1000) < 500)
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
    assert max(overlaps.overlap(x[None], x[:, 0] > np.median(x[:, 0]))[0] for x in clouds) < 0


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
    side = points[:, 0] > 0
    assert valleys.valley(points[None], side) < -1
    points[side, 0] += 2
    assert valleys.valley(points[None], side) > 1


@pytest.mark.parametrize(("n_far", "is_group"), [(1, False), (4, False), (9, True)])
def test_a_few_strays_make_no_group(n_far, is_group, rng):
    points = rng.normal(size=(200, 2)) + 50 * (np.arange(200) < n_far)[:, None]
    assert (valleys.valley(points[None], np.arange(200) < n_far) > 0) == is_group


@pytest.mark.parametrize("n_landmarks", [2, 7, 40])
def test_equal_rows_merge_first_whatever_the_landmarks(n_landmarks, rng, monkeypatch):
    monkeypatch.setattr(landmarks, "N_LANDMARKS", n_landmarks)
    X = rng.binomial(4, 0.1, (120, 2))
    equal = Groups.of(X @ [1, 10])
    assert_array_equal(quick(PYDTClustering, X).cut(len(equal.first)), equal.group)


def test_a_few_landmarks_in_each_group_find_it(monkeypatch):
    monkeypatch.setattr(landmarks, "N_LANDMARKS", 120)
    X, truth = make_blobs(600, centers=10 * np.eye(6), random_state=0)
    assert adjusted_rand_score(truth, quick(PYDTClustering, X).labels_) > 0.99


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


@pytest.mark.parametrize("n_coupled", [3, 5])
def test_a_discriminant_is_the_ratio_of_two_mixtures_of_the_seen_cells(n_coupled, rng, monkeypatch):
    monkeypatch.setattr(discriminant, "MAX_COUPLED", n_coupled)
    components = rng.choice([-2, -1, 3], 200)
    points = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5)) + components[:, None]
    rule = Discriminant.of(points, components, rng.random(200))
    covariance = np.eye(5)
    covariance[:n_coupled, :n_coupled] = np.linalg.inv(rule.precision)
    rows = np.where(rng.random((30, 5)) < [0, 0.3, 0.3, 0.3, 0.3], np.nan, points[:30])
    for row, found in zip(rows, rule.log_odds(rows), strict=True):
        seen, row = ~np.isnan(row), (row - rule.centre) / rule.scales
        normal = multivariate_normal(row[seen], covariance[np.ix_(seen, seen)])
        logs = rule.log_weights + normal.logpdf(rule.means[:, seen])
        assert found == pytest.approx(logs[2] - logsumexp(logs[:2]))


def test_a_discriminant_learns_bayes_rule_and_the_prior_odds(rng):
    sides = np.repeat([1, -1], [4000, 9000])
    points = rng.normal(size=(13_000, 2)) + np.outer(sides > 0, [2, 0])
    found = Discriminant.of(points, sides, np.ones(13_000)).log_odds(points[:50])
    assert_allclose(found, 2 * points[:50, 0] - 2 + np.log(4 / 9), atol=0.2)
    nothing = Discriminant.of(points, sides, np.ones(13_000)).log_odds(np.full((1, 2), np.nan))
    assert nothing == pytest.approx(np.log(4 / 9))


def test_only_curved_sides_get_more_than_one_gaussian():
    junctions = (np.arange(1, 256) & -np.arange(1, 256)) * 1.0  # a balanced dendrogram
    moons = make_moons(256, noise=0.05, shuffle=False, random_state=0)[0]
    blobs = make_blobs(256, centers=[[0, 0], [8, 0]], shuffle=False, random_state=0)[0]
    assert len(set(components_of(blobs, junctions, 2, np.ones(256)))) == 2
    components = components_of(moons, junctions, 2, np.ones(256))
    log_odds = Discriminant.of(moons, components, np.ones(256)).log_odds(moons)
    assert_array_equal(log_odds > 0, np.arange(256) < 128)


@pytest.mark.parametrize(("n", "is_kept"), [(12, True), (40, False)])
def test_a_split_that_recurs_needs_no_dip_if_it_is_too_small_for_one(n, is_kept):
    split = Split((np.arange(4), np.arange(4, n)), evidence=-3.2, gain=1.0)
    other = Split((np.arange(0, n, 2), np.arange(1, n, 2)), evidence=-3.2, gain=1.0)
    assert len(recurring([split], [[split], [split]], n)) == is_kept
    assert not recurring([split], [[other], [other]], n)
