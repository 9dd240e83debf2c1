"""Workers give their results in order, pass errors on, and never outlive the run."""

import os
import signal

import psutil
import pytest

from ocrew_sync.core.errors import OcrewError, WrongCall
from ocrew_sync.core.workers import in_parallel

TASKS = range(40)


@pytest.fixture(autouse=True)
def no_worker_is_left():
    before = psutil.Process().children()
    yield
    assert set(psutil.Process().children()) <= set(before)


def test_results_larger_than_a_pipe_come_in_order_from_other_processes():
    results = list(in_parallel(lambda task: (task, os.getpid(), bytes(200_000)), TASKS))
    assert [task for task, _, _ in results] == list(TASKS)
    assert os.getpid() not in {process for _, process, _ in results}


def test_an_error_ends_the_run_with_its_own_type():
    def work(task):
        if task == 7:
            raise WrongCall("no such answer", "house.yml", 3)
        return bytes(200_000)

    with pytest.raises(WrongCall, match=r"house\.yml:3: no such answer"):
        list(in_parallel(work, TASKS))


def test_a_killed_worker_is_reported():
    def work(task):
        if task == 7:
            os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(OcrewError, match="a worker process was killed"):
        list(in_parallel(work, TASKS))


def test_workers_stop_when_nobody_wants_their_results(tmp_path):
    def work(task):
        (tmp_path / str(task)).touch()
        return bytes(200_000)

    results = in_parallel(work, TASKS)
    next(results)
    results.close()
    assert len(list(tmp_path.iterdir())) < len(TASKS) / 2
