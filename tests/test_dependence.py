"""Mutual information, against distributions whose value is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import quick
from sklearn.metrics import mutual_info_score

from sklearn_pydt import PYDTDensity
from sklearn_pydt._predictive import information


def test_it_is_the_plain_count_less_that_of_shuffled_cells(rng):
    codes = rng.integers(40, size=(900, 1)) // [1, 4, 20] + rng.integers(3, size=(900, 3))
    columns = PYDTDensity(categorical_features="all")._problem(codes, None).columns
    found = information.mutual_information(columns, codes)
    for i, j in zip(*np.tril_indices(3), strict=True):
        chance = mutual_info_score(np.roll(codes[:, i], 1), codes[:, j])
        assert found[j, i] == pytest.approx(mutual_info_score(codes[:, i], codes[:, j]) - chance)


def test_lines_curves_and_levels_get_their_nats(rng):
    x, a, b = rng.normal(size=(3, 800))
    shop = rng.integers(8, size=800)
    frame = pd.DataFrame({"x": x, "line": np.exp(0.7 * x + 0.51**0.5 * a), "fold": np.abs(x)})
    frame = frame.assign(fold=frame.fold + 0.2 * b, shop=list(map("s{}".format, shop)), one=1.0)
    frame["chain"] = np.where(shop < 4, "north", "south")
    found = PYDTDensity(random_state=0).fit(frame).dependence()
    assert_array_equal(found, found.T)
    assert_allclose([found[0, 1], found[3, 5]], [-np.log(0.51) / 2, np.log(2)], atol=0.05)
    assert 0.6 < found[0, 2] < 1.1  # the truth is 1.1, and the model blurs the fold
    assert found[:3, 3:].max() < 0.05 and not found[4].any()


def test_unrelated_columns_of_many_levels_share_nothing(rng):
    codes = rng.integers(150, size=(600, 3))
    found = quick(PYDTDensity, codes, categorical_features=[0, 1], max_iter=20).dependence()
    assert found[np.triu_indices(3, 1)].max() < 0.08  # counting the rows gives 3.4


def test_too_many_columns_are_refused(iris, monkeypatch):
    monkeypatch.setattr(information, "MAX_COLUMNS", 3)
    with pytest.raises(ValueError, match="at most 3 columns"):
        quick(PYDTDensity, iris).dependence()
