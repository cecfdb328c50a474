"""How chains start, and how long they run."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reference import shop

from sklearn_pydt import PYDTDensity
from sklearn_pydt._fitting import stopping
from sklearn_pydt._fitting.stopping import is_rising
from sklearn_pydt._inference import run
from sklearn_pydt._inference.schedule import Effort, plan
from sklearn_pydt._inference.start import focus_weights

AUTO = Effort("auto", "auto", "auto", greedy=False, n_chains_factor=1)


def work(n_rows, n_columns=10, latent_proportion=0.2, effort=AUTO):
    return sum(schedule.work() for schedule in plan((n_rows, n_columns), latent_proportion, effort))


@pytest.mark.parametrize("latent_proportion", [0.0, 0.2, 1.0])
def test_work_has_no_steps(latent_proportion):
    by_rows = [work(round(n), 10, latent_proportion) for n in np.geomspace(20, 2e6, 600)]
    by_columns = [work(3000, n, latent_proportion) for n in range(3, 300)]
    for works in (by_rows, by_columns):
        assert np.abs(np.diff(np.log(works))).max() < np.log(1.5)


def test_work_grows_no_faster_than_the_rows():
    assert work(10**6) <= 10 * work(10**5) + 10**5 and work(10**5) < 10 * work(10**4)


@pytest.mark.parametrize("n_rows", [2, 150, 5000, 200_000])
def test_what_is_asked_for_is_planned(n_rows):
    schedules = plan((n_rows, 5), 0.0, AUTO._replace(max_iter=12, n_trees=7, n_init=3))
    assert [len(schedule.kept) for schedule in schedules] == [3, 2, 2]
    for stages, kept, _ in schedules:
        assert stages[-1] == (n_rows, 12 - sum(kept))


def test_a_sharp_start_weighs_tied_columns_above_loose_ones(rng):
    x = rng.uniform(-1, 1, 500)
    values = np.c_[x, np.sin(6 * x) + 0.05 * rng.normal(size=500), rng.normal(size=(500, 2))]
    weights = focus_weights(values)
    assert weights[:2].min() > 5 * weights[2:].max()
    assert np.mean(weights**2) == pytest.approx(1)


def test_only_a_clear_gain_of_many_rows_is_a_rise(rng):
    before, noise = rng.normal(size=(2, 400))
    noise -= noise.mean()
    assert is_rising(before, before + 0.2 + noise)
    assert not is_rising(before, before + 0.2 + 3 * noise)
    assert not is_rising(before, before + 0.02)
    assert not is_rising(before, before + 1000 * (np.arange(400) == 0))


def test_a_chain_runs_longer_only_where_rows_left_out_gain(rng):
    usual = plan((600, 4), 0.0, AUTO)[0].n_sweeps()
    plain = PYDTDensity(random_state=0).fit(rng.normal(size=(600, 4)))
    assert plain.n_iter_ <= usual

    groups = rng.normal(size=(75, 2))[rng.integers(75, size=600)] + rng.normal(0, 0.003, (600, 2))
    hidden = PYDTDensity(random_state=0).fit(np.c_[groups, rng.normal(size=(600, 2))])
    assert hidden.n_iter_ > 1.4 * usual


def test_a_run_ends_at_its_cap_and_its_probes_stay_out_until_the_last_round(rng, monkeypatch):
    sizes, sweep = [], run.sweep
    monkeypatch.setattr(run, "sweep", lambda chain: sizes.append(len(chain.rows)) or sweep(chain))
    monkeypatch.setattr(stopping, "is_rising", lambda *_: True)
    usual = plan((300, 6), 0.0, AUTO)[0].n_sweeps()
    quarter = usual // 4
    model = PYDTDensity(random_state=0).fit(rng.normal(size=(300, 6)))
    assert sizes == [270] * 8 * quarter + [300] * math.ceil(usual / 2)
    assert model.trace_["c"].shape == (1, model.n_iter_) == (1, len(sizes))
    assert model.trees_[0].n_leaves == 300


def test_the_length_of_a_run_does_not_depend_on_the_workers():
    X = shop(0.1)
    alone, shared = (PYDTDensity(n_jobs=n, random_state=0).fit(X) for n in (1, 2))
    assert_array_equal(alone.trace_["log_joint"], shared.trace_["log_joint"])


@pytest.mark.parametrize("label", ["level", "numbers"])
def test_missing_cells_do_not_hold_a_row_away_from_its_group(label, rng):
    group, is_missing = rng.integers(40, size=800), rng.random(800) < 0.25
    value = rng.normal(0, 8, 40)[group] + rng.normal(size=800)
    frame = pd.DataFrame({"group": [f"g{k}" for k in group]})
    if label == "numbers":
        frame = pd.DataFrame(rng.normal(0, 8, (40, 3))[group] + rng.normal(0, 0.3, (800, 3)))
    frame = frame.rename(columns=str).assign(value=np.where(is_missing, np.nan, value))
    filled = PYDTDensity(random_state=0).fit(frame).impute(frame, as_frame=True)
    assert np.std((filled.value - value)[is_missing]) < 1.3
