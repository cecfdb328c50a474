"""The error of filling in cells that were hidden at random."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from business import FRAMES
from frames import MIXED, encoder, numeric_columns, text_columns
from measure import Figures, compare
from sklearn.base import TransformerMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from sklearn_pydt import PYDTImputer


def pydt(table: pd.DataFrame) -> pd.DataFrame:
    return PYDTImputer(random_state=0).set_output(transform="pandas").fit_transform(table)


def forests(table: pd.DataFrame) -> pd.DataFrame:
    """In the manner of missForest: refit a forest to each column in up to five rounds."""
    numeric, text, missing = numeric_columns(table), text_columns(table), table.isna()
    filled = table.fillna(table[numeric].mean()).fillna(table[text].mode().iloc[0])
    last_change = np.full(2, np.inf)
    for _ in range(5):
        before = filled.copy()
        for name in missing.sum().sort_values().index:
            others, rows = filled.drop(columns=name), missing[name].to_numpy()
            X = encoder(others).transform(others)
            Forest = RandomForestRegressor if name in numeric else RandomForestClassifier
            share = 1 / 3 if name in numeric else "sqrt"
            forest = Forest(max_features=share, random_state=0).fit(X[~rows], table[name][~rows])
            filled.loc[rows, name] = forest.predict(X[rows])
        moved = (filled[numeric] - before[numeric]) / table[numeric].std()
        change = np.array([(moved**2).sum().sum(), (filled[text] != before[text]).sum().sum()])
        if (change >= last_change).all():
            return before
        last_change = change
    return filled


def on_indicators(imputer: TransformerMixin, table: pd.DataFrame) -> pd.DataFrame:
    """Run a numeric imputer on standardised numbers and indicators, and take the top level."""
    numbers = table[numeric_columns(table)]
    blocks = {
        name: pd.get_dummies(table[name], dtype=float).mask(table[name].isna(), axis=0)
        for name in text_columns(table)
    }
    parts = [(numbers - numbers.mean()) / numbers.std(), *blocks.values()]
    ends = np.cumsum([part.shape[1] for part in parts])[:-1]
    standard, *chances = np.split(imputer.fit_transform(np.hstack(parts)), ends, axis=1)
    filled = pd.DataFrame(standard, columns=numbers.columns) * numbers.std() + numbers.mean()
    for (name, block), chance in zip(blocks.items(), chances, strict=True):
        filled[name] = block.columns[chance.argmax(axis=1)]
    return filled


def errors(fill: Callable, table: pd.DataFrame) -> Figures:
    """Hide 15% of the cells. The error of numbers is in standard deviations of their column."""
    numeric, text = numeric_columns(table), text_columns(table)
    gappy = table.mask(np.random.default_rng(0).random(table.shape) < 0.15)
    filled, hidden = fill(gappy), gappy.isna()
    error = ((filled[numeric] - table[numeric]) / table[numeric].std()).to_numpy()
    is_wrong = (filled[text] != table[text]).to_numpy()
    return {
        "RMSE": np.sqrt(np.mean(error[hidden[numeric]] ** 2)),
        "wrong levels": is_wrong[hidden[text]].mean(),
    }


def _compare_frames(title: str, loaders: dict) -> None:
    imputers = {
        "PYDT": pydt,
        "forests": forests,
        "iterative": partial(on_indicators, IterativeImputer(random_state=0)),
        "KNN": partial(on_indicators, KNNImputer()),
    }
    methods = {name: partial(errors, fill) for name, fill in imputers.items()}
    compare(title, methods, [(name, (load(),)) for name, load in loaders.items()])


def imputation() -> None:
    """The two measures of `errors`."""
    _compare_frames("Imputation", MIXED)


def large_imputation() -> None:
    """The same on frames of thousands of rows."""
    _compare_frames("Large frames", FRAMES)
