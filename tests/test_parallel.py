import _thread
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from reference import quick
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from sklearn_pydt import PYDTClustering, PYDTDensity
from sklearn_pydt._inference.run import Run
from sklearn_pydt._parallel import one_blas_thread, run_jobs


def grid_scores(X, inner=None, outer=None):
    model = PYDTDensity(max_iter=10, n_jobs=inner, random_state=0)
    search = GridSearchCV(model, {"c": [0.5, 2]}, cv=2, n_jobs=outer, error_score="raise")
    return search.fit(X).cv_results_["mean_test_score"]


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_n_jobs_does_not_change_the_result(backend, algorithm, iris):
    alone = quick(PYDTClustering, iris, n_init=3, algorithm=algorithm)
    with joblib.parallel_config(backend=backend):
        shared = quick(PYDTClustering, iris, n_init=3, algorithm=algorithm, n_jobs=2)
    assert_array_equal(alone.linkage_, shared.linkage_)
    assert_array_equal(alone.score_samples(iris), shared.score_samples(iris))


def test_restarts_nest_inside_a_parallel_search(iris):
    assert_array_equal(grid_scores(iris, inner=2, outer=2), grid_scores(iris))


def blas_threads(monitor=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


needs_blas_control = pytest.mark.skipif(not blas_threads(), reason="as with Apple's Accelerate")


@needs_blas_control
def test_jobs_run_with_one_blas_thread():
    before = blas_threads()
    assert run_jobs(blas_threads, [(), ()], 2) == [{1}, {1}]
    assert blas_threads() == before


@needs_blas_control
def test_the_limit_lasts_until_the_last_of_two_threads_is_done():
    before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result(), other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert blas_threads() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before


@needs_blas_control
def test_scoring_from_several_threads_leaves_blas_as_it_was(iris):
    model, before = quick(PYDTDensity, iris), blas_threads()
    with ThreadPoolExecutor(2) as pool:
        for _ in range(5):
            list(pool.map(model.score, [iris, np.tile(iris, (5, 1))]))
            assert blas_threads() == before


@pytest.mark.parametrize("config", [{"require": "sharedmem"}, {"backend": "multiprocessing"}])
def test_the_users_joblib_settings_change_no_result(config, iris):
    rows = np.tile(np.where(iris > 7, np.nan, iris), (30, 1))
    rows[::4, 1] = np.nan
    expected = quick(PYDTDensity, iris).impute(rows)
    with joblib.parallel_config(n_jobs=2, **config):
        assert_array_equal(quick(PYDTDensity, iris).impute(rows), expected)


def test_a_configured_n_jobs_reaches_the_threads():
    meeting = threading.Barrier(2)
    with joblib.parallel_config(n_jobs=2):
        assert sorted(run_jobs(lambda monitor: meeting.wait(20), [(), ()], None)) == [0, 1]


def meet_in_two_jobs(prefer_threads):
    meeting = threading.Barrier(2)
    return run_jobs(lambda monitor: meeting.wait(20), [(), ()], 2, prefer_threads=prefer_threads)


def test_a_worker_of_multiprocessing_uses_threads():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert list(map(sorted, pool.map(meet_in_two_jobs, [True, False]))) == [[0, 1]] * 2


@pytest.mark.parametrize("prefer", ["threads", "processes"])
def test_the_users_preference_wins(prefer):
    with joblib.parallel_config(prefer=prefer):
        for ours in (False, True):
            workers = run_jobs(lambda monitor: os.getpid(), [(), ()], 2, prefer_threads=ours)
            assert (os.getpid() in workers) == (prefer == "threads")


def test_threads_share_one_lazily_built_model(iris):
    model = quick(PYDTDensity, iris)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: (model.score(iris), model.tree_), range(4)))
    assert len({(score, id(tree)) for score, tree in found}) == 1


def test_no_progress_bar_is_imported_unless_asked_for():
    code = "import sys, sklearn_pydt; sys.exit('tqdm.auto' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_dask_gives_the_local_result(iris):
    local, searched = quick(PYDTDensity, iris, n_init=3), grid_scores(iris)
    angles = np.random.default_rng(0).uniform(0, 7, (1300, 3))
    rings = np.c_[np.cos(angles), np.sin(angles)] + np.random.default_rng(1).normal(
        0, 0.05, (1300, 6)
    )
    viewed = PYDTDensity(random_state=0).fit(rings)
    addresses = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **addresses,
        ) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert os.getpid() not in run_jobs(lambda monitor: os.getpid(), [(), ()], 2)
        remote = quick(PYDTDensity, iris, n_init=3, n_jobs=2)
        assert_array_equal(grid_scores(iris, inner=2, outer=2), searched)
        scores = PYDTDensity(n_jobs=2, random_state=0).fit(rings).score_samples(rings[:9])
    assert len(viewed.views_) > 1 and (scores == viewed.score_samples(rings[:9])).all()
    assert_array_equal(remote.score_samples(iris), local.score_samples(iris))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_progress_bar_fills(n_jobs, iris, capsys):
    quick(PYDTDensity, iris, n_jobs=n_jobs)
    assert capsys.readouterr().err == ""
    quick(PYDTDensity, iris, n_jobs=n_jobs, verbose=1)
    assert "100%" in capsys.readouterr().err


@pytest.fixture
def ctrl_c_works():
    """A shell's background job starts with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_during_a_kernel_is_a_keyboard_interrupt(ctrl_c_works, rng):
    model, rows = quick(PYDTDensity, rng.normal(size=(300, 30))), rng.normal(size=(20_000, 30))
    model.score(rows[:2])
    for _ in range(4):
        timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            for _ in range(100):
                model.score(rows)
            timer.cancel()


def test_ctrl_c_stops_every_thread(ctrl_c_works, iris, monkeypatch):
    both_running, stopped, draws = threading.Barrier(2), threading.Semaphore(0), Run.draws

    def watched(run, schedule):
        if both_running.wait(60) == 0:
            _thread.interrupt_main()
        try:
            yield from draws(run, schedule)
        finally:
            stopped.release()

    monkeypatch.setattr(Run, "draws", watched)
    with pytest.raises(KeyboardInterrupt):
        PYDTDensity(max_iter=10**5, n_init=2, n_jobs=2, verbose=1).fit(iris)
    assert stopped.acquire(timeout=60)
    assert stopped.acquire(timeout=60)
