"""A product of small trees is one normalised density, and every method stays right with it."""

import io
import itertools

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.datasets import make_blobs

from sklearn_pydt import PYDTDensity, PYDTOutlierDetector
from sklearn_pydt._columns.numbers import Number
from sklearn_pydt._inference.schedule import Effort, plan
from sklearn_pydt._views import search
from sklearn_pydt._views.information import Information
from sklearn_pydt._views.views import stacked
from sklearn_pydt.plotting import plot_views


def waves(n, seed):
    """Four unrelated curves, of which a town moves two, and a total with its parts."""
    rng = np.random.default_rng(seed)
    x, town = rng.uniform(-3, 3, (n, 4)), rng.integers(3, size=n)
    y = np.cos(2 * x) + np.outer(town, [0.5, 0.5, 0, 0]) + rng.normal(0, 0.12, (n, 4))
    table = pd.DataFrame(np.c_[x, y], columns=[f"{a}{j}" for a in "xy" for j in range(4)])
    table["town"] = np.array(["ash", "elm", "oak"])[town]
    table["count"], table["price"] = 1 + rng.poisson(2 + town), rng.gamma(9, 2, n).round(2)
    return table.assign(total=(table["count"] * table.price).round(2), unit="kg")


TRAIN, TEST = waves(1300, 0), waves(200, 1)


@pytest.fixture(scope="module")
def model():
    return PYDTDensity(random_state=0).fit(TRAIN)


@pytest.fixture(scope="module")
def one_tree():
    return PYDTDensity(views=None, random_state=0).fit(TRAIN)


def numbers(X):
    return Information([Number(j, 0.0, 1.0) for j in range(X.shape[1])], X)


def test_information_is_that_of_normal_columns_and_sees_a_ring(rng):
    z, angle = rng.normal(size=(5000, 3)), rng.uniform(0, 7, 5000)
    X = np.c_[z[:, 0], 0.6 * z[:, 0] + 0.8 * z[:, 1], z[:, 2], np.cos(angle), np.sin(angle)]
    X[::10, 2] = np.nan
    found = [numbers(X).of(frozenset(pair)) for pair in ((0, 1), (0, 2), (3, 4))]
    assert_allclose(found[:2], [-np.log(0.8), 0], atol=0.05)
    assert found[2] > 0.5


def test_annealing_finds_the_best_of_all_pairs_of_views(rng):
    information, every = numbers(rng.normal(size=(900, 6)).cumsum(axis=1)), frozenset(range(6))
    firsts = [frozenset(x) for n in (2, 3, 4) for x in itertools.combinations(every, n)]
    pairs = [
        [(first, frozenset()), (every - first, frozenset(given))]
        for first in firsts
        for n in range(len(first) + 1)
        for given in itertools.combinations(first, n)
    ]
    found = search.worth(information, search.annealed(information))
    assert found >= max(search.worth(information, sets) for sets in pairs) - 1e-9


def test_stacking_finds_the_weight_that_the_rows_were_drawn_with(rng):
    x = rng.normal(4.0 * (rng.random(4000) < 0.7))
    weight, gain = stacked((x**2 - (x - 4) ** 2) / 2, np.ones(4000))
    assert weight == pytest.approx(0.7, abs=0.03) and gain > 4


def test_views_gain_and_are_given_only_earlier_columns(model, one_tree):
    earlier = []
    for new, given in model.views_:
        assert set(given) <= set(earlier)
        earlier += new
    assert sorted(earlier) == sorted(TRAIN) and one_tree.views_ == [(list(TRAIN), [])]
    assert model.score(TEST) > one_tree.score(TEST) + 1


def test_the_joint_trees_answers_do_not_change(model, one_tree):
    holed = TEST[:5].assign(y0=np.nan)
    assert_array_equal(model.impute(holed), one_tree.impute(holed))
    assert_array_equal(model.trees_[0].parent, one_tree.trees_[0].parent)


def test_one_tree_is_kept_for_subjects_and_for_small_tables(rng):
    subjects = make_blobs(2000, 8, centers=200, cluster_std=0.3, random_state=0)[0]
    for X in subjects, TRAIN[:300]:
        assert len(PYDTDensity(random_state=0).fit(X).views_) == 1


def test_other_values_of_views_are_refused():
    with pytest.raises(ValueError, match="views must be"):
        PYDTDensity(views=3).fit(TRAIN)


@pytest.mark.parametrize("name", ["x0", "y0", "y1", "x3"])
def test_a_missing_or_censored_number_is_integrated_out(model, name):
    step, rows = 0.02, TEST[:6]
    grid = np.arange(-5, 5, step) + step / 2
    filled = rows.loc[rows.index.repeat(len(grid))].assign(**{name: np.tile(grid, len(rows))})
    scores = model.score_samples(filled).reshape(len(rows), -1)
    for cell, is_in in (np.nan, grid < np.inf), (">-0.5", grid > -0.5):
        error = model.score_samples(rows.assign(**{name: cell})) - logsumexp(
            scores, 1, is_in * step
        )
        assert np.median(np.abs(error)) < 0.1


def test_a_missing_or_unseen_level_is_summed_over(model):
    each = [model.score_samples(TEST[:40].assign(town=town)) for town in ("ash", "elm", "oak")]
    missing, unseen = (model.score_samples(TEST[:40].assign(town=x)) for x in (None, "fir"))
    assert np.abs(missing - logsumexp(each, axis=0)).mean() < 0.05
    assert np.ptp(unseen - missing) < 0.01 and (unseen - missing).max() < -5


def test_a_column_alone_has_a_normalised_density(model):
    rows = pd.DataFrame(np.nan, range(400), TRAIN.columns)
    for name in "x1", "y1":
        scores = model.score_samples(rows.assign(**{name: np.linspace(-5, 5, 400)}))
        assert np.exp(scores).sum() / 40 == pytest.approx(1, abs=0.02)


def test_a_score_depends_on_neither_the_batch_nor_the_jobs(model, rng):
    holed = TEST[:30].mask(rng.random((30, TEST.shape[1])) < 0.15)
    scores = model.score_samples(holed)
    assert_allclose([model.score(holed[i : i + 1]) for i in range(5)], scores[:5], atol=1e-3)
    with joblib.parallel_config(backend="threading"):
        shared = PYDTDensity(n_jobs=2, random_state=0).fit(TRAIN)
    assert_array_equal(shared.score_samples(holed), scores)


def test_samples_follow_the_curves_and_keep_the_rules(model, one_tree):
    drawn, blurred = (each.sample(1500, 0, as_frame=True) for each in (model, one_tree))
    errors = [(each.y3 - np.cos(2 * each.x3)).abs().median() for each in (drawn, blurred)]
    assert errors[0] < min(0.12, 0.7 * errors[1])
    assert_allclose(drawn.total, drawn["count"] * drawn.price, atol=0.006)
    assert drawn["count"].min() == 1 and (drawn.unit == "kg").all()
    by_town = (drawn.y1 - np.cos(2 * drawn.x1)).groupby(drawn.town).mean()
    assert_allclose(by_town, [0, 0.5, 1], atol=0.15)


def beside_rings(rng, **columns):
    """Return a model of some columns and four rings, and its sample."""
    angles = rng.uniform(0, 2 * np.pi, (1500, 4))
    table = pd.DataFrame(rng.normal(np.c_[np.cos(angles), np.sin(angles)], 0.1)).add_prefix("x")
    model = PYDTDensity(random_state=0).fit(table := table.assign(**columns))
    assert len(model.views_) > 2 and sorted(itertools.chain(*model.views_[-1])) == sorted(table)
    return model, model.sample(1000, 0, as_frame=True)


def test_a_slope_that_a_level_flips_is_left_to_the_joint_tree(rng):
    sign, x = rng.choice([-1, 1], 1500), rng.normal(size=1500)
    _, drawn = beside_rings(rng, sign=sign, x=x, y=rng.normal(sign * x, 0.1))
    assert drawn.y.corr(drawn.sign * drawn.x) > 0.9


def test_a_sum_of_many_parts_is_left_to_the_joint_tree(rng):
    parts = pd.DataFrame(rng.normal(size=(1500, 12))).add_prefix("part")
    model, drawn = beside_rings(rng, **parts, total=rng.normal(parts.sum(axis=1), 0.5))
    assert (drawn.total - drawn[parts.columns].sum(axis=1)).std() < 0.8
    rows, name = drawn.loc[[0] * 301], model.views_[-1][0][-1]
    scores = model.score_samples(rows.assign(**{name: rows[name] + np.linspace(-6, 6, 301)}))
    alone = model.score(rows[:1].assign(**{name: np.nan}))
    assert logsumexp(scores, b=0.04) == pytest.approx(alone, abs=0.05)


def test_a_view_with_fewer_restarts_keeps_only_the_trees_that_fit():
    effort = Effort(50, 100, "auto", greedy=False, n_chains_factor=1).shortened(0.3)
    [schedule] = plan((1300, 4), 0.0, effort)
    assert schedule.n_sweeps() == len(schedule.kept) == 15


def test_weights_shape_the_views():
    table = waves(2600, 2)
    model = PYDTDensity(random_state=0).fit(table, sample_weight=1 + (table.town == "oak"))
    assert len(model.views_) > 1
    assert np.mean(model.sample(3000, 0)[:, 8] == "oak") == pytest.approx(0.5, abs=0.04)


def test_a_weekday_informs_every_view(rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=1300), "D")
    table = TRAIN.iloc[:, :8].assign(day=days, sales=rng.normal(4.0 * (days.day_of_week > 4)))
    model = PYDTDensity(random_state=0).fit(table)
    assert model.views_[0] == (["day"], []) and all("day" in x for _, x in model.views_[1:])
    drawn = model.sample(1000, 0, as_frame=True)
    assert_allclose(drawn.sales.groupby(drawn.day.dt.day_of_week > 4).mean(), [0, 4], atol=0.4)


def test_views_are_saved_and_go_on(model):
    joblib.dump(model, file := io.BytesIO())
    assert b"sklearn_pydt._" not in file.getvalue()
    loaded, before = joblib.load(io.BytesIO(file.getvalue())), model.score(TEST)
    assert loaded.score(TEST) == before
    loaded.set_params(warm_start=True, max_iter=10).fit(TRAIN)
    assert loaded.views_ == model.views_ and loaded.score(TEST) > before - 0.4
    loaded.partial_fit(batch := waves(100, 3).assign(town="fir"))
    assert loaded.views_ == model.views_ and loaded.score(TEST) > before - 0.5
    assert loaded.score(batch) > model.score(batch) + 3


def test_em_and_a_fixed_prior_hold_in_every_view():
    model = PYDTDensity(theta=0.5, c=2.0, algorithm="em", random_state=0).fit(TRAIN.iloc[:, :8])
    for posterior in model._fitted.views.posteriors:
        assert posterior.greedy and set(posterior.parameters[["theta", "c"]].tolist()) == {(0.5, 2)}


def test_views_find_wrong_cells_more_surely_than_one_tree(monkeypatch):
    table, rows = TRAIN.iloc[:, :8].copy(), np.flatnonzero(np.abs(TRAIN.x3) < 0.2)[:5]
    table.loc[rows, "y3"] = -0.7

    def suspects():
        found = PYDTOutlierDetector(random_state=0).fit(table).suspect_cells(n_cells=200)
        return pd.DataFrame(found).query(
            "feature == 'y3' and row in @rows", local_dict={"rows": rows}
        )

    found = suspects()
    assert len(found) == 5 and (found.suggestion > 0.7).all()
    monkeypatch.setattr("sklearn_pydt._fitting.viewing.FEWEST_LEAVES", np.inf)
    assert found.score.sum() > suspects().score.sum()


def test_the_picture_marks_new_and_given_columns(model):
    ax = plot_views(model)
    names, roles = [x.get_text() for x in ax.get_yticklabels()], ax.collections[0].get_array()
    for (new, given), own in zip(model.views_, roles.T, strict=True):
        assert [{*np.compress(own == role, names)} for role in (2, 1)] == [{*new}, {*given}]
