"""Identifiers take no part in the model, and nothing real of them reaches a sample."""

import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from reference import quick, shop

from sklearn_pydt import PYDTClustering, PYDTDensity, PYDTImputer, PYDTOutlierDetector
from sklearn_pydt.plotting import plot_profiles

KEYS = [f"key-{i}" for i in range(200)]


def test_identifiers_get_one_warning_at_the_callers_line_and_change_no_score():
    frame = shop().assign(key=KEYS, mail=[f"{key}@shop" for key in KEYS])
    with pytest.warns(UserWarning, match=r"\['key', 'mail'\].*ignored_features") as caught:
        model = quick(PYDTDensity, frame)
    assert [warning.filename.endswith("reference.py") for warning in caught] == [True]
    assert model.ignored_features_.tolist() == ["key", "mail"]
    assert_array_equal(model.score_samples(frame), quick(PYDTDensity, shop()).score_samples(shop()))
    assert b"key-" not in pickle.dumps(model)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize(
    "keys",
    [
        KEYS,
        [f"synthetic-{i}" for i in range(200)],
        pd.Categorical(KEYS),
        np.arange(200, dtype=np.uint8),
        2**60 + np.arange(200),
    ],
    ids=["text", "synthetic", "categorical", "narrow", "wide"],
)
def test_samples_get_fresh_identifiers_and_filled_rows_keep_theirs(convert, keys):
    real = shop(missing=0.1)[["spent", "town"]].astype({"town": "string"}).assign(key=keys)
    model = quick(PYDTDensity, convert(real), ignored_features=["key"])
    drawn, filled = model.sample(300, 0, as_frame=True), model.impute(convert(real), as_frame=True)
    fresh = set(np.asarray(drawn["key"]).tolist())
    assert len(fresh) == 300 and not fresh & set(real["key"])
    assert b"key-" not in pickle.dumps(drawn)
    assert np.asarray(filled["key"]).tolist() == real["key"].tolist()


@pytest.mark.parametrize(
    "cells", [[[i] for i in range(200)], np.nan, np.inf, 0.5, [None, "a"] * 100]
)
def test_an_ignored_column_may_hold_anything(cells):
    frame = shop(missing=0.1).assign(other=cells)
    imputer = quick(PYDTImputer, frame, ignored_features=["other"]).set_output(transform="pandas")
    assert imputer.transform(frame)["other"].equals(frame["other"])
    model = quick(PYDTDensity, frame, ignored_features=["other"])
    assert list(model.sample(5, as_frame=True, missing=True)) == list(frame)


def test_profiles_and_blame_pass_over_identifiers():
    frame = shop().assign(key=KEYS)
    clusters = quick(PYDTClustering, frame, n_clusters=2, ignored_features=["key"])
    assert clusters.feature_importances_[-1] == 0 and np.isnan(clusters.describe()["typical"][-1])
    assert "key" not in [label.get_text() for label in plot_profiles(clusters).get_yticklabels()]
    detector = quick(PYDTOutlierDetector, frame, ignored_features=["key"])
    assert not detector.cell_scores(frame[:3])[:, -1].any()


@pytest.mark.parametrize("form", ["{:03}-45-6789", "{}-INV-2024", "2024-{:06}"])
def test_identifiers_with_digits_and_dashes_are_no_dates(form):
    with pytest.warns(UserWarning, match="look like identifiers"):
        quick(PYDTDensity, shop().assign(key=list(map(form.format, range(200)))))


def test_a_row_number_stays_in_the_model_with_a_warning(rng):
    frame = shop().assign(row=rng.permutation(200), cents=rng.integers(10**7, size=200))
    with pytest.warns(UserWarning, match="'row' looks like a row number.*ignored_f") as caught:
        model = quick(PYDTDensity, frame)
    assert [warning.filename.endswith("reference.py") for warning in caught] == [True]
    assert not len(model.ignored_features_)


@pytest.mark.parametrize("n_common", [2, 40])
def test_a_level_of_one_row_is_never_drawn(n_common, rng):
    titles = [f"common {i % n_common}" for i in range(160)] + KEYS[:40]
    frame = pd.DataFrame({"title": titles, "pay": np.sort(rng.normal(size=200))})
    model = quick(PYDTDensity, frame)
    filled = model.impute(frame.assign(title=None), method="draw", random_state=0)
    assert not {*model.sample(2000, 0)[:, 0], *filled[:, 0]} & set(KEYS)


def test_one_error_names_every_bad_column_with_a_cell():
    bad = {
        "when": [f"{1 + i % 28:02}/04/2024" for i in range(200)],
        "price": [f"${i % 50}" for i in range(200)],
        "ratio": np.r_[np.inf, np.ones(199)],
        "blank": np.nan,
        "month": pd.period_range("2000-01", periods=200, freq="M"),
    }
    with pytest.raises(ValueError) as caught:
        PYDTDensity().fit(shop().assign(**bad))
    lines = str(caught.value).splitlines()
    shown = [
        "'01/04/2024'.*to_datetime",
        r"'\$0'",
        "infinity",
        "no values",
        "2000-01.*to_timestamp",
    ]
    for line, name, pattern in zip(lines, bad, shown, strict=True):
        assert re.match(f"Column '{name}' .*{pattern}", line)


@pytest.mark.parametrize("unit", [1, 1000])
def test_survey_weights_make_no_level_of_one_respondents_cell(unit, rng):
    frame = shop().assign(key=KEYS, job=["pope", *["clerk", "cook"] * 99, "cook"])
    weights = unit * np.r_[9.5, rng.lognormal(size=199)]
    with pytest.warns(UserWarning, match="look like identifiers"):
        model = PYDTDensity(max_iter=2, n_init=1, random_state=0).fit(frame, sample_weight=weights)
    assert model.ignored_features_.tolist() == ["key"]
    assert set(model.sample(2000, 0, as_frame=True)["job"]) == {"clerk", "cook"}


def test_a_few_different_cells_are_not_set_aside_unasked():
    with pytest.raises(ValueError, match=r"'key' looks like an identifier.*categorical_features"):
        quick(PYDTDensity, shop()[:8].assign(key=KEYS[:8]))


def streamed(frame, sizes, convert=pd.DataFrame.copy, **parameters):
    """A model after batches of some sizes, the last of which is repeated to the frame's end."""
    model = PYDTDensity(max_iter=4, n_init=1, n_trees=1, random_state=0, **parameters)
    ends = np.cumsum([*sizes, *[sizes[-1]] * len(frame)])
    for rows in np.split(np.arange(len(frame)), ends[ends < len(frame)]):
        model = pickle.loads(pickle.dumps(model.partial_fit(convert(frame.iloc[rows]))))
    return model


def rents(rng, n_rows, n_towns):
    town = np.r_[np.arange(12), rng.integers(n_towns, size=n_rows - 12)]
    rent = rng.normal(1000, 300, n_towns)[town] + rng.normal(0, 20, n_rows)
    return pd.DataFrame({"town": [f"t{i}" for i in town], "rent": rent})


@pytest.mark.filterwarnings("ignore:.*look like identifiers")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
class TestBatches:
    @pytest.mark.parametrize("sizes", [[12, 200], [12], [4, 9], [2, 9]])
    def test_a_category_is_taken_back_once_its_values_recur(self, sizes, rng):
        frame = rents(rng, 400, 40)
        model = streamed(frame, sizes)
        assert not len(model.ignored_features_)
        assert len(model.categories_["town"]) >= 39

    def test_rows_may_come_one_at_a_time(self, rng):
        frame = pd.DataFrame({"shop": KEYS[:5] * 6, "sales": rng.normal(size=30)})
        assert streamed(frame, [5, 1]).categories_["shop"].tolist() == KEYS[:5]

    def test_values_may_recur_only_between_batches(self, rng):
        frame = pd.DataFrame({"shop": KEYS[:30] * 4, "sales": rng.normal(size=120)})
        assert streamed(frame, [30]).categories_["shop"].tolist() == sorted(KEYS[:30])

    @pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas])
    def test_a_column_that_is_taken_back_has_its_dtype_again(self, convert, rng):
        frame = rents(rng, 200, 20).astype({"town": "category"})
        drawn = streamed(frame, [12, 200], convert).sample(50, 0, as_frame=True)
        towns = (drawn if isinstance(drawn, pd.DataFrame) else drawn.to_pandas()).town
        assert towns.dtype == "category" and towns.isin(frame.town).all()

    def test_a_named_column_stays_ignored(self, rng):
        frame = rents(rng, 400, 20)
        model = streamed(frame[:200], [12, 200], ignored_features=["town"])
        model.set_params(ignored_features="auto").partial_fit(frame[200:])
        assert model.ignored_features_.tolist() == ["town"]

    @pytest.mark.parametrize(("sizes", "n_rows"), [([2, 1], 20), ([5], 60), ([15, 500], 3000)])
    def test_an_identifier_stays_one(self, sizes, n_rows, rng):
        frame = pd.DataFrame({"key": [f"key-{i}" for i in range(n_rows)]})
        frame["x"] = rng.normal(size=n_rows)
        frame.loc[15::2, "key"] = "unknown"
        model = streamed(frame, sizes)
        assert model.ignored_features_.tolist() == ["key"]
        assert b"key-" not in pickle.dumps(model)

    def test_a_batch_that_is_sent_again_makes_no_category(self, rng):
        batch = pd.DataFrame({"key": KEYS[:30], "x": rng.normal(size=30), "y": rng.normal(size=30)})
        assert b"key-" not in pickle.dumps(streamed(pd.concat([batch] * 4), [30]))

    @pytest.mark.parametrize(("size", "n_rows"), [(6, 240), (30, 900)])
    def test_customers_who_come_back_stay_unnamed(self, size, n_rows, rng):
        people = pd.DataFrame(rng.integers(10**5, size=(30, 3)), columns=["pay", "born", "zip"])
        frame = people.assign(key=KEYS[:30]).take(np.r_[:30, rng.integers(30, size=n_rows)])
        frame["spent"] = rng.normal(size=len(frame))
        assert b"key-" not in pickle.dumps(streamed(frame, [size]))

    def test_addresses_are_never_taken_back(self, rng):
        frame = rents(rng, 300, 20)
        model = streamed(frame.assign(town=frame.town + "@example.org"), [12, 100])
        assert model.ignored_features_.tolist() == ["town"]
