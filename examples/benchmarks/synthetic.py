"""Synthetic rows: can a classifier tell them from real ones, and do they copy the training rows?"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from frames import MIXED, encoder, numeric_columns
from measure import Figures, compare, timed
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklearn_pydt import PYDTDensity


def pydt(train: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return PYDTDensity(random_state=0).fit(train).sample(len(train), rng, as_frame=True)


def copula(train: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A Gaussian copula with each column's own values as its margin. Levels are sorted by name."""
    n_rows, n_columns = train.shape
    correlation = np.corrcoef(norm.ppf(train.rank() / (n_rows + 1)).T)
    latent = rng.multivariate_normal(np.zeros(n_columns), correlation, n_rows)
    ranks = (n_rows * norm.cdf(latent)).astype(int).clip(max=n_rows - 1)
    return pd.DataFrame({name: np.sort(train[name])[ranks[:, j]] for j, name in enumerate(train)})


def cart(train: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Sequential trees, in the manner of synthpop: copy each cell from a row in the same leaf."""
    numeric = numeric_columns(train)
    fake = train.iloc[rng.integers(len(train), size=len(train)), :1].reset_index(drop=True)
    for name in train.columns[1:]:
        encode = encoder(train[fake.columns]).transform
        Tree = DecisionTreeRegressor if name in numeric else DecisionTreeClassifier
        tree = Tree(min_samples_leaf=5, random_state=0).fit(encode(train), train[name])
        leaves = tree.apply(encode(train))
        donors = [rng.choice(np.flatnonzero(leaves == leaf)) for leaf in tree.apply(encode(fake))]
        fake[name] = train[name].to_numpy()[donors]
    return fake


def judge(generate: Callable, table: pd.DataFrame, seed: int) -> Figures:
    """Fit on one half of the rows, and hold the samples against the other. Both ideals are 0.5."""
    rng, half = np.random.default_rng(seed), len(table) // 2
    table = table.sample(2 * half, random_state=rng)
    fake, seconds = timed(generate, table[:half], rng)
    encode = encoder(table).transform
    train, other, fake = encode(table[:half]), encode(table[half:]), encode(fake)

    X, is_fake = np.vstack([other, fake]), np.repeat([0, 1], half)
    classifier = HistGradientBoostingClassifier(random_state=0)
    auc = cross_val_score(classifier, X, is_fake, scoring="roc_auc").mean()
    margin = cdist(fake, other).min(axis=1) - cdist(fake, train).min(axis=1)
    return {"AUC": auc, "nearer to training": (np.sign(margin).mean() + 1) / 2, "seconds": seconds}


def synthetic() -> None:
    """The two measures of `judge`, over three splits."""
    generators = {"PYDT": pydt, "copula": copula, "CART": cart}
    methods = {name: partial(judge, generate) for name, generate in generators.items()}
    cases = [(name, (load(), seed)) for name, load in MIXED.items() for seed in range(3)]
    compare("Synthetic", methods, cases)
