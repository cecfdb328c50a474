import _thread
import os
import threading

import joblib
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from reference import quick
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from sklearn_pydt import PYDTClustering, PYDTDensity
from sklearn_pydt._inference.run import Run
from sklearn_pydt._parallel import run_jobs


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


def test_jobs_run_with_one_blas_thread():
    def blas_threads(monitor):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before = blas_threads(None)
    assert run_jobs(blas_threads, [(), ()], 2) == [{1}, {1}]
    assert blas_threads(None) == before


def test_dask_gives_the_local_result(iris):
    local, searched = quick(PYDTDensity, iris, n_init=3), grid_scores(iris)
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
    assert_array_equal(remote.score_samples(iris), local.score_samples(iris))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_progress_bar_fills(n_jobs, iris, capsys):
    quick(PYDTDensity, iris, n_jobs=n_jobs)
    assert capsys.readouterr().err == ""
    quick(PYDTDensity, iris, n_jobs=n_jobs, verbose=1)
    assert "100%" in capsys.readouterr().err


def test_ctrl_c_stops_every_thread(iris, monkeypatch):
    both_running, stopped, snapshots = threading.Barrier(2), threading.Semaphore(0), Run.snapshots

    def watched(run):
        if both_running.wait(60) == 0:
            _thread.interrupt_main()
        try:
            yield from snapshots(run)
        finally:
            stopped.release()

    monkeypatch.setattr(Run, "snapshots", watched)
    with pytest.raises(KeyboardInterrupt):
        PYDTDensity(max_iter=10**8, n_init=2, n_jobs=2, verbose=1).fit(iris)
    assert stopped.acquire(timeout=60)
    assert stopped.acquire(timeout=60)
