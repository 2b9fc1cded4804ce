import math
import os
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest
import torch

from planum.core.errors import PlanumError, Problems
from planum.core.workers import Cluster, Workers


def test_each_job_has_one_thread_and_the_setting_is_restored():
    before = torch.get_num_threads()
    assert Workers(2).map(lambda _: torch.get_num_threads(), range(4), "") == [1] * 4
    assert torch.get_num_threads() == before


def test_a_cluster_returns_results_in_order_from_other_processes(tmp_path):
    cluster = Cluster(jobs=2, folder=tmp_path, engine="local", parameters={"timeout_min": 2})
    found = cluster.map(lambda n: (math.factorial(n), os.getpid()), range(5), "")
    assert [value for value, _ in found] == [1, 1, 2, 6, 24]
    assert len({pid for _, pid in found} - {os.getpid()}) == 2


def test_an_error_on_the_cluster_keeps_its_plain_message(tmp_path):
    def job(_):
        raise PlanumError("p07.wav is damaged.")

    with pytest.raises(PlanumError, match=r"^p07\.wav is damaged\.$"):
        Cluster(folder=tmp_path, engine="local").map(job, [0], "")


def test_problems_are_reported_together():
    problems = Problems()
    for row in (2, 5):
        with problems.at(f"study.csv, row {row}"):
            raise PlanumError("no audio.")
    with pytest.raises(PlanumError, match=r"(?s)2 problems.*row 2: no audio.*row 5: no audio"):
        problems.raise_any()


def test_a_killed_worker_gives_one_message():
    with pytest.raises(PlanumError, match=r"^A worker was killed.*resumes"):
        Workers(2).map(lambda _: os._exit(9), range(2), "", processes=True)


def test_a_failed_cluster_job_gives_one_message_that_names_its_log(tmp_path):
    with pytest.raises(PlanumError, match=r"^The cluster's job \d+ failed.*log\.err says which"):
        Cluster(folder=tmp_path, engine="local").map(lambda _: 1 / 0, [0], "")


WAITING = """
import time
from planum.cli.messages import plain_messages
from planum.core.workers import Workers

with plain_messages():
    Workers(2).map(lambda _: print(flush=True) or time.sleep(100), range(4), "", processes=True)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGTERM", 143), ("SIGINT", 130)])
def test_workers_end_with_the_main_process(name, code):
    script = f"import signal; signal.signal(2, signal.default_int_handler){WAITING}"
    main = subprocess.Popen(
        [sys.executable, "-c", script], stdout=PIPE, stderr=PIPE, text=True, start_new_session=True
    )
    assert main.stdout.readline() and main.stdout.readline()
    (os.killpg if name == "SIGINT" else os.kill)(main.pid, getattr(signal, name))
    # The pipes close only once every worker has ended.
    _, errors = main.communicate(timeout=40)
    assert main.returncode == code
    if name != "SIGKILL":
        assert errors.strip() == "Stopped. The same command resumes where this run left off."
