"""Means, quantiles, draws and probabilities of missing cells, and the imputer."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import quick, shop
from scipy.stats import kstest, norm
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_pydt import PYDTDensity, PYDTImputer


@pytest.fixture(scope="module")
def chain():
    """x, y and z are a Gaussian chain with correlations of 0.6."""
    sigma = 0.6 ** np.abs(np.subtract.outer(range(3), range(3)))
    X = np.random.default_rng(0).multivariate_normal(np.zeros(3), sigma, 1000)
    return PYDTDensity(random_state=0).fit(X)


@pytest.fixture(scope="module")
def shop_model():
    return quick(PYDTDensity, shop(), max_iter=40)


def test_quantiles_match_a_known_conditional_and_the_models_own_density(chain):
    q = np.array([0.02, 0.3, 0.9])
    found = chain.quantiles([[1.0, np.nan, np.nan]], q)
    assert_array_equal(found[:, 0, 0], 1)
    assert_allclose(found[:, 0, 1], norm.ppf(q, 0.6, 0.8), atol=0.17)
    grid = np.linspace(-6, 6, 1201)
    density = np.exp(chain.score_samples(np.c_[np.ones(1201), grid, np.full(1201, np.nan)]))
    assert_allclose(
        np.interp(found[:, 0, 1], grid, density.cumsum() / density.sum()), q, atol=0.025
    )


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_draws_given_a_level_follow_the_samples_of_that_level(covariance_type):
    frame = shop()[["member", "spent", "town"]].assign(spent=lambda f: f.spent + np.sin(f.index))
    model = quick(PYDTDensity, frame, max_iter=30, covariance_type=covariance_type)
    wish = pd.DataFrame({"town": ["Bath"] * 1000}).reindex(columns=frame.columns)
    drawn = model.impute(wish, method="draw", random_state=0, as_frame=True)
    sampled = model.sample(8000, random_state=0, as_frame=True).query("town == 'Bath'")
    assert kstest(drawn.spent, sampled.spent).pvalue > 1e-3
    assert drawn.member.mean() == pytest.approx(sampled.member.mean(), abs=0.05)


def test_a_rows_missing_cells_are_drawn_jointly_and_reproducibly(chain):
    rows = np.tile([1.0, np.nan, np.nan], (2000, 1))
    drawn = chain.impute(rows, method="draw", random_state=0)
    sampled = chain.sample(100_000, random_state=0)
    found, expected = (np.corrcoef(X[abs(X[:, 0] - 1) < 0.1, 1:].T)[0, 1] for X in (drawn, sampled))
    assert found == pytest.approx(expected, abs=0.06)
    assert found > 0.35
    assert_array_equal(chain.impute(rows, method="draw", random_state=0), drawn)


def test_the_mean_of_a_skewed_cell_is_its_mean(rng):
    model = PYDTDensity(random_state=0).fit(rng.lognormal(1.5, 1.1, (500, 1)))
    assert model.impute([[np.nan]])[0, 0] == pytest.approx(model.sample(10**5, 0).mean(), rel=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_means_keep_the_total_of_a_column_of_many_decades(seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 200))
    amount = np.exp(x + 4 * noise)
    model = PYDTDensity(random_state=0).fit(np.c_[x, amount])
    filled = model.impute(np.c_[x, np.full(200, np.nan)])[:, 1]
    assert 1 / 3 < filled.mean() / amount.mean() < 3  # a few cells make up most of the total


def test_a_mean_may_lie_beyond_the_cells_of_a_column_of_many_decades(rng):
    x = rng.uniform(0, 15, 300)
    amount = np.exp(x + 0.1 * rng.normal(size=300))
    model = PYDTDensity(random_state=0).fit(np.c_[x, amount])
    assert model.impute([[16, np.nan]])[0, 1] > 1.2 * amount.max()


def test_probabilities_are_the_ratios_of_scores(shop_model):
    rows, levels = shop()[:20], shop_model.categories_["town"]
    joint = np.exp([shop_model.score_samples(rows.assign(town=level)) for level in levels]).T
    chances = shop_model.probabilities(rows, "town")
    assert_allclose(chances, joint / joint.sum(axis=1, keepdims=True), atol=0.06)
    assert chances.min() > 0
    assert_array_equal(shop_model.probabilities(rows.assign(town=None), 0), chances)


def test_only_ordered_levels_have_quantiles(shop_model):
    low, high = shop_model.quantiles(shop()[:10].assign(town=None, size=None), [0.001, 0.999])
    assert pd.isna(low[:, 0]).all()
    assert {*low[:, 1]} <= {"small", "medium"}
    assert {*high[:, 1]} <= {"medium", "large"}


def test_a_row_gets_the_same_answer_in_any_batch(shop_model):
    rows = shop(missing=0.3)[:40]
    assert_allclose(shop_model.score_samples(rows[7:8]), shop_model.score_samples(rows)[7:8])
    alone, together = (shop_model.impute(X)[:, 2:].astype(float) for X in (rows[7:8], rows))
    assert_allclose(alone, together[7:8], rtol=1e-5)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model, X: model.impute(X, method="mode"), "method must"),
        (lambda model, X: model.quantiles(X, [5, 95]), "q must"),
        (lambda model, X: model.probabilities(X, "spent"), "use quantiles"),
        (lambda model, X: model.probabilities(X, "nothing"), "column must"),
    ],
)
def test_impossible_questions_are_refused(ask, message, shop_model):
    with pytest.raises(ValueError, match=message):
        ask(shop_model, shop())


def test_the_imputer_keeps_a_frames_index_dtypes_and_seen_cells():
    frame = shop(missing=0.15).set_axis(range(500, 700))
    imputer = clone(PYDTImputer(max_iter=20, random_state=0).set_output(transform="pandas"))
    filled = imputer.fit_transform(frame)
    assert not filled.isna().any(axis=None)
    pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame)
    assert list(imputer.get_feature_names_out()) == list(frame)
    assert np.mean((filled.town.to_numpy() == shop().town)[frame.town.isna().to_numpy()]) > 0.5


def test_the_imputer_follows_the_global_output_setting():
    frame = pl.from_pandas(shop(missing=0.1))
    imputer = quick(PYDTImputer, frame)
    assert isinstance(imputer.transform(frame), np.ndarray)
    with config_context(transform_output="polars"):
        assert imputer.transform(frame).schema == frame.schema
    with config_context(transform_output="pandas"):
        assert imputer.transform(frame).spent.dtype == float


def test_the_imputer_feeds_a_pipeline():
    frame, y = shop(missing=0.15).drop(columns="member"), shop().member
    pipeline = make_pipeline(
        PYDTImputer(max_iter=20, random_state=0).set_output(transform="pandas"),
        make_column_transformer((OneHotEncoder(), ["town", "size"])),
        LogisticRegression(),
    )
    assert pipeline.fit(frame, y).score(frame, y) > 0.65
