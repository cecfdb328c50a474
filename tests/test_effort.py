"""The budget of effort, and how chains start."""

import numpy as np
import pytest

from sklearn_pydt._inference.schedule import Effort, plan
from sklearn_pydt._inference.start import focus_weights

AUTO = Effort("auto", "auto", "auto", greedy=False, n_chains_factor=1)


def work(n_rows, n_columns=10, latent_share=0.2, effort=AUTO):
    return sum(schedule.work() for schedule in plan((n_rows, n_columns), latent_share, effort))


@pytest.mark.parametrize("latent_share", [0.0, 0.2, 1.0])
def test_work_has_no_steps(latent_share):
    by_rows = [work(round(n), 10, latent_share) for n in np.geomspace(20, 2e6, 600)]
    by_columns = [work(3000, n, latent_share) for n in range(3, 300)]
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
