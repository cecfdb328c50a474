"""Each cell given the rest of its row, and the search for wrong ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import quick, shop
from scipy import stats

from sklearn_pydt import PYDTDensity, PYDTOutlierDetector
from sklearn_pydt._outliers.extremes import remoteness
from sklearn_pydt._predictive import cells as judging
from sklearn_pydt._predictive import held_out
from sklearn_pydt._predictive.margins import log_margins

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def suspects(frame, n_cells, X=None, **parameters):
    detector = quick(PYDTOutlierDetector, frame, max_iter=20, n_trees=2, **parameters)
    return pd.DataFrame(detector.suspect_cells(X, n_cells=n_cells))


def verdicts(model, X):
    cells = model._read(X)[1]
    return judging.judge_cells(model._fitted.posterior, cells, np.full(len(cells), -1), 1)


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_a_cells_chance_is_the_ratio_of_two_scores(covariance_type, monkeypatch):
    monkeypatch.setattr(held_out, "ROUGH_PARTICLES", 1024)
    train, new = shop(missing=0.05)[:150], shop(missing=0.05)[150:]
    model = quick(PYDTDensity, train, n_trees=2, covariance_type=covariance_type)
    without = [model.score_samples(new.assign(**{name: None})) for name in new]
    expected = np.where(new.isna(), np.nan, (model.score_samples(new) - without).T)
    errors = verdicts(model, new).log_probability - expected
    assert (np.isnan(errors) == new.isna()).all(axis=None)
    assert np.nanmean(np.abs(errors), axis=0).max() < 0.1


def test_a_wide_table_takes_a_fixed_number_of_passes(rng, monkeypatch):
    X = np.repeat(rng.normal(size=(260, 1)), 300, axis=1) + rng.normal(size=(260, 300))
    model, passes = quick(PYDTDensity, X[:250], n_trees=1), []
    draws_by_kind = judging.draws_by_kind

    def counted(predictive, cells, asked, *arguments, **options):
        passes.append(asked.sum())
        return draws_by_kind(predictive, cells, asked, *arguments, **options)

    monkeypatch.setattr(judging, "draws_by_kind", counted)
    log_chance = verdicts(model, X[250:]).log_probability
    assert (len(passes), sum(passes)) == (judging.MOST_PASSES, X[250:].size)
    assert log_chance.mean() == pytest.approx(-stats.norm.entropy(), abs=0.08)


@pytest.mark.parametrize("novelty", [False, True])
def test_a_rows_cell_scores_do_not_depend_on_its_batch(novelty):
    frame = shop(missing=0.1)
    model = quick(PYDTOutlierDetector, frame[:150], novelty=novelty)
    alone = np.vstack([model.cell_scores(frame[i : i + 1]) for i in (0, 77, 170)])
    assert_allclose(alone, model.cell_scores(frame)[[0, 77, 170]], atol=1e-6)


def test_a_margin_is_the_density_within_the_column_and_falls_slowly_beyond(rng):
    model = quick(PYDTDensity, rng.normal(5, 2, (200, 1)), warp=None, alpha=1)
    X = np.c_[[2.0, 5, 7, 1e3, 1e4]]
    logs = log_margins(model._fitted.predictive, model._read(X)[1])[:, 0]
    assert_allclose(logs[:3], model.score_samples(X[:3]), atol=0.15)
    assert logs[3] - logs[4] == pytest.approx(np.log(10), abs=0.02)


def test_a_pay_that_is_odd_only_for_its_grade(rng):
    grade = np.arange(300) % 3
    frame = pd.DataFrame({"grade": np.array(["low", "middle", "top"])[grade]})
    frame["leave"] = 20 + 5 * grade + rng.normal(0, 1, 300)
    frame["pay"] = 30_000 + 25_000 * grade + rng.normal(0, 2000, 300)
    frame.loc[5, "pay"] = 31_000
    first = suspects(frame, 1).iloc[0]
    assert (first.row, first.feature, first.value) == (5, "pay", 31_000)
    assert first.suggestion == pytest.approx(80_000, abs=3000)


def test_a_town_in_the_wrong_region(rng):
    town = np.arange(400) % 12
    frame = pd.DataFrame({"town": [f"t{i}" for i in town], "region": [f"r{i % 4}" for i in town]})
    frame["x"] = rng.normal(size=400)
    frame.loc[[12, 25], "region"] = "r3"
    found = suspects(frame, 8)
    assert set(found.row[:4]) == {12, 25}  # either of a row's two cells may be the wrong one
    found = found.query("feature == 'region' and row in (12, 25)")
    assert dict(zip(found.row, found.suggestion, strict=True)) == {12: "r0", 25: "r1"}


def test_a_negative_amount_and_a_wild_one(rng):
    frame = pd.DataFrame({"cost": rng.lognormal(5, 1, 400), "x": rng.normal(size=400)})
    frame.loc[3, "cost"], frame.loc[9, "x"] = -20, 1e6
    found = suspects(frame, 2)
    assert set(zip(found.row, found.feature, strict=True)) == {(3, "cost"), (9, "x")}


def test_a_wild_cell_neither_taints_its_row_nor_hides_a_second(rng):
    X = rng.normal(size=(300, 1)) + 0.2 * rng.normal(size=(300, 5))
    X[4, 0], X[4, 3] = 999, X[4, 3] + 3
    found = suspects(X, 4)
    assert found.query("row == 4").feature.tolist() == [0, 3]
    assert found.suggestion[1] == pytest.approx(X[4, 3] - 3, abs=0.7)


def test_a_total_that_is_off_by_a_little(rng):
    frame = pd.DataFrame(rng.lognormal(4, 1, (300, 2)).round(2), columns=["goods", "freight"])
    right = frame["total"] = (frame.goods + frame.freight).round(2)
    frame.loc[[7, 70], "total"] = right[[7, 70]] + 0.1
    found = suspects(frame, 6).query("feature == 'total' and row in (7, 70)")
    assert_allclose(found.suggestion.astype(float), found.value.astype(float) - 0.1)
    assert len(found) == 2


@pytest.mark.parametrize(("law", "error"), [(stats.expon(0, 20), 0.01), (stats.lognorm(0.5), 1)])
def test_a_firm_order_points_at_its_exceptions(law, error, rng):
    start = rng.uniform(0, 100, 400)
    X = np.c_[start, start + law.rvs(400, random_state=rng), rng.normal(size=(400, 2))]
    X[[4, 40], 1] = X[[4, 40], 0] - error
    found = suspects(X, 8).query("row in (4, 40)")
    assert set(zip(found.row, found.feature, strict=True)) == {(4, 0), (4, 1), (40, 0), (40, 1)}
    assert found.score.min() > 5


@pytest.mark.parametrize("spread", [7, 10])
def test_an_accidental_order_makes_no_suspects(spread, rng):
    area = rng.normal(100, 30, 400)
    frame = pd.DataFrame({"area": area, "price": area + rng.normal(25, spread, 400)}).round(1)
    new = frame.assign(price=frame.area - 1)[:20]
    for X in (None, new):
        ruled, free = (suspects(frame, 20, X, rules=rules) for rules in ("auto", None))
        assert_allclose(ruled.score, free.score)


def test_a_forbidden_pair_points_at_its_exception(rng):
    has_car = np.arange(400) % 2 == 1
    frame = pd.DataFrame({"has_car": has_car, "miles": has_car * rng.integers(1, 9000, 400)})
    frame.loc[6, "miles"] = 3
    ruled, free = (suspects(frame, 1, rules=rules).iloc[0] for rules in ("auto", None))
    assert ruled.row == 6 and ruled.score > free.score + 2


@pytest.mark.parametrize("law", [stats.norm(2.5), stats.lognorm(1.5), stats.t(3), stats.poisson(1)])
def test_a_columns_own_tail_is_not_remote_but_a_wild_value_is(law, rng):
    cells = law.rvs(2000, random_state=rng) * 1.0
    assert remoteness(cells, cells).max() < 6
    cells[0] = 1e4 * law.ppf(0.99)
    assert remoteness(cells, cells)[0] > 10


def test_suspects_among_new_rows_are_shown_as_the_user_gave_them():
    frame = shop(missing=0.1).assign(day=pd.date_range("2024-01-01", periods=200))
    new = frame.dropna()[:2].reset_index(drop=True)
    new.loc[0, "town"], new.loc[1, "day"] = "Atlantis", pd.Timestamp("1924-01-01")
    found = suspects(frame, 100, new)
    assert {"Atlantis", pd.Timestamp("1924-01-01")} <= set(found.value[:3])
    assert found.score.is_monotonic_decreasing and (found.value != found.suggestion).all()


def test_a_level_that_only_a_weightless_row_has_is_not_shown_as_another(rng):
    frame = pd.DataFrame({"kind": ["typo", *"ab" * 30], "x": rng.normal(size=61)})
    model = PYDTOutlierDetector(max_iter=8, n_trees=2, random_state=0)
    found = model.fit(frame, sample_weight=np.arange(61) > 0).suspect_cells(n_cells=200)
    assert found["value"][(found["row"] == 0) & (found["feature"] == "kind")].tolist() == [None]


def test_a_bad_number_of_cells_is_named(iris):
    with pytest.raises(ValueError, match="n_cells"):
        quick(PYDTOutlierDetector, iris).suspect_cells(n_cells=0)
