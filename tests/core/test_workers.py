import math
import os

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
