import logging
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from planum.core.workers import Workers
from planum.io.cache import Cache
from planum.io.workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no CUDA card")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which is not a part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PLANUM_DATA", default)).resolve()
    if not folder.is_dir():
        pytest.skip("no real data: set PLANUM_DATA")
    return folder


@pytest.fixture(autouse=True)
def messages_reach_caplog():
    """A command run by an earlier test has given planum's logger a handler of its own."""
    logging.getLogger("planum").propagate = True


@pytest.fixture
def workspace(tmp_path):
    return Workspace(Cache(tmp_path / "cache"), Workers(jobs=1))
