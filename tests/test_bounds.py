"""An answer about a row keeps a bound only where the training rows press against it."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reference import quick
from scipy.special import expit

from sklearn_pydt import (
    PYDTClustering,
    PYDTDensity,
    PYDTImputer,
    PYDTOutlierDetector,
    PYDTRegressor,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def answers(x, y, new):
    """The mean, a 90% interval and 200 draws of y at one x."""
    model, row = PYDTDensity(random_state=0).fit(np.c_[x, y]), [[new, np.nan]]
    drawn = model.impute(row * 200, method="draw", random_state=0)[:, 1]
    return model.impute(row)[0, 1], model.quantiles(row, [0.05, 0.95])[:, 0, 1], drawn


LINES = {  # the range of x, y's formula, its noise and its decimals; then a new x
    "below a hundred": ((20, 60), lambda x: 1.5 * x + 2, 1.0, 1, 75),
    "below one": ((0, 8), lambda x: 0.1 + x / 10, 0.01, 3, 11),
    "positive": ((30, 90), lambda x: 4 * x, 5.0, 2, -10),
    "a repeated maximum": ((0, 12), lambda x: 500 + x, 0.3, 0, 16),
    "a repeated minimum": ((0, 12), lambda x: 500 + x, 0.3, 0, -4),
}


@pytest.mark.parametrize(("ends", "line", "noise", "decimals", "new"), LINES.values(), ids=LINES)
def test_a_line_goes_on_past_an_accidental_limit(ends, line, noise, decimals, new, rng):
    x = rng.uniform(*ends, 400)
    y = rng.normal(line(x), noise).round(decimals)
    mean, interval, drawn = answers(x, y, new)
    beyond = abs(line(new) - np.clip(line(new), y.min(), y.max()))
    for found in (mean, interval.mean(), np.median(drawn)):
        assert found == pytest.approx(line(new), abs=0.5 * beyond)


def test_a_regressor_goes_past_an_accidental_limit_too(rng):
    x = rng.uniform(20, 60, 300)
    model = PYDTRegressor(random_state=0).fit(x[:, None], rng.normal(1.5 * x + 2).round(1))
    assert model.predict([[72.0]])[0] > 103


@pytest.mark.parametrize("counts", [[1, 1, 1, 1], [1, 2, 4, 9]], ids=["even", "growing"])
def test_a_trend_goes_on_past_the_last_of_a_few_years(counts, rng):
    year = rng.choice(range(2020, 2024), 400, p=np.divide(counts, sum(counts)))
    X, new = np.c_[year, rng.normal(50 * (year - 2023), 10)], np.c_[2023:2026, [np.nan] * 3]
    found = [PYDTDensity(random_state=seed).fit(X).impute(new)[:, 1] for seed in range(3)]
    assert np.median(found, axis=0) == pytest.approx([0, 50, 100], rel=0.5, abs=5)


def test_a_cell_between_two_seen_values_is_taken_at_its_word(rng):
    dose = 10.0 * rng.integers(8, size=400)
    model = PYDTDensity(random_state=0).fit(np.c_[dose, rng.normal(dose, 6)])
    low, high = model.impute([[26, np.nan], [34, np.nan]])[:, 1]
    assert high - low > 3


PRESSED = {  # y given a standard normal x and its noise; then a new x, and the bounds
    "often zero": (lambda x, e: (4 * x + e).clip(0).round(1), -6, (0, 0.5)),
    "capped": (lambda x, e: (60 + 9 * x + e).clip(max=65).round(1), 6, (64, 65)),
    "a capped score": (lambda x, e: (30 + 8 * x + 2 * e).round().clip(max=40), 5, (38, 40)),
    "a count": (lambda x, e: (4 + 2 * x + e / 2).round().clip(0), -5, (0, 1)),
    "a skewed amount": (lambda x, e: np.exp(x + 0.2 * e), -8, (1e-12, 0.3)),
    "a percentage": (lambda x, e: 100 * expit(2 * x + 0.5 * e), 8, (90, 100)),
    "an indicator": (lambda x, e: 1.0 * (2 * x + e > 0), 8, (0.5, 1)),
}


@pytest.mark.parametrize(("make", "new", "bounds"), PRESSED.values(), ids=PRESSED)
def test_a_bound_that_the_rows_press_against_holds_far_out(make, new, bounds, rng):
    x = rng.normal(size=400)
    mean, interval, drawn = answers(x, make(x, rng.normal(size=400)), new)
    everything = np.r_[mean, interval, drawn]
    assert bounds[0] <= mean <= bounds[1]
    assert everything.min() >= bounds[0] if new < 0 else everything.max() <= bounds[1]


def test_ordinary_rows_and_samples_keep_to_a_scale_and_to_positive_amounts(rng):
    trait = rng.normal(size=300)
    rating = np.digitize(trait + 0.5 * rng.normal(size=300), [-1, -0.3, 0.3, 1]) + 1
    X = np.c_[trait, rating, rng.integers(1, 13, 300), rng.normal(40, 10, 300)]
    model = PYDTDensity(random_state=0).fit(X)
    holed = np.tile(np.where([0, 1, 1, 1], np.nan, X), (5, 1))
    for rows in (model.sample(20_000, 0), model.impute(holed, method="draw", random_state=0)):
        assert np.isin(rows[:, 1], range(1, 6)).mean() > 0.998
        assert np.isin(rows[:, 2], range(1, 13)).all() and rows[:, 3].min() > 0


def contracts(rng, n=400):
    start = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D")
    return pd.DataFrame(
        {"start": start, "end": start + pd.to_timedelta(rng.integers(20, 40, n), "D")}
    )


@pytest.mark.parametrize("method", ["mean", "draw"])
def test_the_last_date_seen_is_no_bound(method, rng):
    frame = contracts(rng, 4000).query("'2023-01-01' < end <= '2023-03-31'")
    new = frame[:1].assign(start=pd.Timestamp("2023-04-10"), end=pd.NaT).astype(frame.dtypes)
    model = PYDTDensity(random_state=0).fit(frame)
    end = model.impute(new, method=method, random_state=0, as_frame=True)["end"].iloc[0]
    assert pd.Timestamp("2023-04-10") < end < pd.Timestamp("2023-06-15")


OPEN_ENDS = {
    "9999-12-31": (datetime(9999, 12, 31), "M8[s]"),
    "datetime.max": (datetime.max, "M8[us]"),
    "datetime.min": (datetime.min, object),
    "Timestamp.min": (pd.Timestamp.min, "M8[ns]"),
    "Timestamp.max": (pd.Timestamp.max, "M8[ns]"),
    "1900": (datetime(1900, 1, 1), "M8[ns]"),
}


def with_open_ends(frame, code, dtype, n_open):
    ends = pd.Series([code] * n_open + frame["end"][n_open:].tolist(), dtype=object)
    return frame.assign(end=ends.astype(dtype))


@pytest.mark.parametrize(("code", "dtype"), OPEN_ENDS.values(), ids=OPEN_ENDS)
def test_an_open_end_is_a_point_mass_and_blurs_no_other_date(code, dtype, rng):
    frame = with_open_ends(contracts(rng), code, dtype, 120)
    model = PYDTDensity(random_state=0).fit(frame)
    drawn = model.sample(2000, 0, as_frame=True)
    assert drawn.dtypes.equals(frame.dtypes)
    assert (drawn["end"] == code).mean() == pytest.approx(0.3, abs=0.05)
    closed = drawn[drawn["end"] != code]
    days = [(end.toordinal() - start.toordinal()) for start, end in closed.to_numpy(object)]
    assert np.mean(np.abs(np.subtract(days, 30)) < 25) > 0.9
    assert all(end.time() == datetime.min.time() for end in closed["end"])
    assert np.isfinite(model.partial_fit(frame[::10]).score_samples(frame)).all()


@pytest.mark.parametrize("n_open", [1, 3, 60])
@pytest.mark.parametrize(
    "code", [datetime.max, date.max, datetime.max.replace(tzinfo=UTC), "9999-12-31 23:59:59"]
)
def test_every_estimator_takes_an_open_end_of_any_type(code, n_open, rng):
    frame = contracts(rng, 100)
    if isinstance(code, str):
        frame["end"] = frame["end"].dt.strftime("%Y-%m-%d")
    elif type(code) is date:
        frame["end"] = frame["end"].dt.date
    elif code.tzinfo:
        frame["end"] = frame["end"].dt.tz_localize(UTC)
    frame = with_open_ends(frame, code, object, n_open)
    holed = frame.assign(end=frame["end"].where(frame.index % 2 == 0, None))
    assert not pd.isna(quick(PYDTImputer, frame, method="draw").transform(holed)).any()
    assert not pd.isna(quick(PYDTDensity, frame).quantiles(holed, [0, 0.5, 1])).any()
    assert len(quick(PYDTClustering, frame, n_clusters=2).describe()["typical"]) == 4
    assert len(quick(PYDTOutlierDetector, frame).suspect_cells(n_cells=3)["value"]) == 3


@pytest.mark.parametrize("code", [-999, 999_999_999])
def test_a_frequent_code_leaves_the_other_numbers_sharp(code, rng):
    x = rng.normal(size=400)
    y = np.where(rng.random(400) < 0.3, code, rng.normal(50 + 5 * x, 0.5).round(1))
    drawn = PYDTDensity(random_state=0).fit(np.c_[x, y]).sample(3000, 0)
    x, y = drawn[drawn[:, 1] != code].T
    assert len(x) / 3000 == pytest.approx(0.7, abs=0.05)
    assert np.mean(np.abs(y - 50 - 5 * x) < 2) > 0.9


@pytest.mark.parametrize(("proportion", "counts"), [(0.3, True), (0.7, True), (0.01, False)])
def test_a_far_value_counts_in_a_mean_unless_it_is_rare(proportion, counts, rng):
    x, is_zero = rng.normal(size=300), np.arange(300) < 300 * proportion
    X = np.c_[x, np.where(is_zero, 0, rng.normal(50_000 + 10 * x, 2).round())]
    mean = PYDTDensity(random_state=0).fit(X).impute(np.c_[x, x * np.nan])[:, 1].mean()
    assert mean == (
        pytest.approx(X[:, 1].mean(), abs=2500) if counts else pytest.approx(5e4, abs=5)
    )


@pytest.mark.parametrize(("most", "code"), [(1, 9), (1, -999), (5, 99), (5, -999)])
def test_the_values_beside_a_code_keep_their_own_limits(most, code, rng):
    y = np.where(rng.random(300) < 0.1, code, rng.integers(most + 1, size=300))
    model = PYDTDensity(random_state=0).fit(np.c_[rng.normal(size=300), y])
    drawn = model.sample(3000, 0)[:, 1]
    assert set(drawn) == set(y)
    assert np.mean(drawn == code) == pytest.approx(np.mean(y == code), abs=0.03)


def test_a_batch_may_bring_a_second_code(rng):
    X = np.c_[rng.normal(size=260), rng.normal(50, 5, 260).round()]
    X[:30, 1], X[230:, 1] = -999, -888
    drawn = quick(PYDTDensity, X[:200], max_iter=30).partial_fit(X[200:]).sample(3000, 0)[:, 1]
    assert np.mean(drawn == -888) == pytest.approx(30 / 260, abs=0.05)


@pytest.mark.parametrize("n_dates", [1, 2])
@pytest.mark.parametrize("name", ["datetime.max", "Timestamp.min"])
def test_an_open_end_beside_a_date_or_two(name, n_dates, rng):
    frame = contracts(rng, 100)
    frame["end"] = frame["end"][np.arange(100) % n_dates].to_numpy()
    frame = with_open_ends(frame, *OPEN_ENDS[name], 50)
    drawn = quick(PYDTDensity, frame, max_iter=30).sample(500, 0, as_frame=True)
    assert drawn["end"].isin(frame["end"]).mean() > 0.9


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("code", [pd.Timestamp.min, pd.Timestamp.max])
def test_other_frames_keep_an_open_ends_nanoseconds(code, convert, rng):
    frame = convert(with_open_ends(contracts(rng, 100), code, "M8[ns]", 30))
    drawn = quick(PYDTDensity, frame).sample(500, 0, as_frame=True).to_pandas()
    assert (drawn["end"] == code).mean() == pytest.approx(0.3, abs=0.1)


@pytest.mark.parametrize("n_coded", [2, 8])
def test_the_detector_flags_a_code_that_few_rows_have(n_coded, rng):
    frame = with_open_ends(contracts(rng), datetime(9999, 12, 31), "M8[s]", n_coded)
    assert (PYDTOutlierDetector(random_state=0).fit_predict(frame)[:n_coded] == -1).all()


def test_a_frequent_code_hides_no_outlier_from_the_detector(rng):
    X = rng.normal(size=(400, 3))
    X[:120, 0], X[-1, 0] = 9999, 8
    assert PYDTOutlierDetector(random_state=0).fit(X).training_scores_.argmin() == 399
