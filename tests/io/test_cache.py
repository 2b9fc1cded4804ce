import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from planum.io.atomic import atomic
from planum.io.cache import Cache


@pytest.fixture
def counted():
    def compute():
        compute.calls += 1
        time.sleep(0.02)
        return {"x": np.arange(1000.0)}

    compute.calls = 0
    return compute


def test_an_entry_is_computed_once_per_key_even_by_parallel_jobs(tmp_path, counted):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: Cache(tmp_path).entry("kind", key, counted), [1, 1, 1, 2]))
    assert counted.calls == 2


@pytest.mark.parametrize(
    "damage", [lambda b: b[:500], lambda b: b[:900] + b"\xff" + b[901:], lambda b: b""]
)
def test_a_damaged_entry_is_rebuilt(tmp_path, counted, damage):
    path = Cache(tmp_path).entry("kind", 1, counted)
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(Cache(tmp_path).arrays("kind", 1, counted)["x"], np.arange(1000))


@pytest.mark.parametrize("size", [10, 2**21])
def test_a_digest_follows_content_not_name_or_date(tmp_path, size):
    cache, file, twin = Cache(tmp_path / "cache"), tmp_path / "a", tmp_path / "b"
    file.write_bytes(b"1" * size)
    twin.write_bytes(b"1" * size)
    before, stat = cache.digest(file), file.stat()
    time.sleep(0.02)
    file.write_bytes(b"2" * size)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert cache.digest(twin) == before != cache.digest(file)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic(path) as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
