"""Frames of thousands of rows: samples beside a published synthesiser, and the search for rules."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from costs import mixed_frame
from frames import rframe, text_columns
from measure import Figures, compare, timed
from synthetic import cart, pydt

from sklearn_pydt import PYDTDensity, evaluate_samples
from sklearn_pydt._rules.finding import find_rules

FRAMES = {
    "churn": partial(rframe, "modeldata::mlc_churn", "", 4000),
    "credit": partial(rframe, "modeldata::credit_data", "", 4000),
    "wages": partial(rframe, "AER::CPS1988", "", 4000),
    "staff": partial(rframe, "modeldata::attrition", "", 4000),
    "pizzas": partial(rframe, "gt::pizzaplace", "id date time", 4000),
    "houses": partial(rframe, "mosaicData::SaratogaHouses", "", 4000),
}
N_SHUFFLES = 100


def without_rules(train: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    model = PYDTDensity(rules=None, random_state=0).fit(train)
    return model.sample(len(train), rng, as_frame=True)


def adversarial_forest(train: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Watson et al. (2023), with the whole numbers rounded, as a user would."""
    from arfpy.arf import arf  # the extra "arf"

    np.random.seed(rng.integers(2**32))  # noqa: NPY002 - arfpy has no seed of its own
    model = arf(train.astype(dict.fromkeys(text_columns(train), "category")), verbose=False)
    model.forde()
    whole = dict.fromkeys(train.select_dtypes("integer"), 0)
    return model.forge(len(train)).round(whole).astype(train.dtypes)


def imitation() -> None:
    """Fit on half of each frame, and hold the samples against the other half."""

    def judge(generate: Callable, table: pd.DataFrame) -> Figures:
        train, test = table[: len(table) // 2], table[len(table) // 2 :]
        fake, seconds = timed(generate, train, np.random.default_rng(0))
        figures = evaluate_samples(fake, train, test)
        del figures["margin_distances"]
        return figures | {"seconds": seconds}

    generators = {"PYDT": pydt, "no rules": without_rules, "CART": cart, "ARF": adversarial_forest}
    methods = {name: partial(judge, generate) for name, generate in generators.items()}
    compare("Imitation", methods, [(name, (load(),)) for name, load in FRAMES.items()])


def _search(table: pd.DataFrame) -> tuple[list[str], float]:
    """Return a table's rules and the seconds of their search, without a fit."""
    problem = PYDTDensity(categorical_features=text_columns(table))._problem(table, None)
    found, seconds = timed(find_rules, problem.columns, problem.cells[problem.leaves.row])
    return found.sentences(), seconds


def rules() -> None:
    """The share of shuffled tables that get any rule, and the search's share of a fit's time."""

    def alarms(n_rows: int, table: pd.DataFrame) -> Figures:
        rng = np.random.default_rng(0)
        shuffled = (
            table.apply(lambda column: column.array[rng.permutation(len(table))[:n_rows]])
            for _ in range(N_SHUFFLES)
        )
        return {"share with a rule": np.mean([bool(_search(each)[0]) for each in shuffled])}

    def cost(table: pd.DataFrame) -> Figures:
        seconds = timed(PYDTDensity(rules=None, random_state=0).fit, table)[1]
        return {"per cent of a fit": 100 * _search(table)[1] / seconds}

    cases = [(name, (load(),)) for name, load in FRAMES.items()]
    compare("False alarms", {f"{n} rows": partial(alarms, n) for n in (30, 300, 1400)}, cases)
    cases.append(("200 columns", (mixed_frame(2000, 150, [2, 3, 5, 10, 50] * 10),)))
    compare("Search", {"PYDT": cost}, cases)
