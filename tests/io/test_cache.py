import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pytest

from planum.io.atomic import atomic
from planum.io.cache import Cache, fill_together

CALLS = []


def ramp(step):
    CALLS.append(step)
    time.sleep(0.02)
    return {"x": step * np.arange(1000.0)}


def content(path):
    return {"x": np.frombuffer(path.read_bytes(), np.uint8)}


def test_an_entry_is_computed_once_per_key_even_by_parallel_jobs(tmp_path):
    CALLS.clear()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda step: Cache(tmp_path).entry(ramp, step), [1, 1, 1, 2]))
    assert sorted(CALLS) == [1, 2]


def test_one_call_fills_those_of_several_entries_that_are_missing(tmp_path):
    cache, batches = Cache(tmp_path), []

    def ramps(steps):
        batches.append(steps)
        return map(ramp, steps)

    cache.entry(ramp, 2)
    for _ in range(2):
        fill_together(ramps, {cache.path(ramp, step): step for step in (1, 2, 3)})
    CALLS.clear()
    assert [cache.arrays(ramp, step)["x"][1] for step in (1, 2, 3)] == [1, 2, 3]
    assert (batches, CALLS) == ([[1, 3]], [])


@pytest.mark.parametrize(
    "damage", [lambda b: b[:500], lambda b: b[:900] + b"\xff" + b[901:], lambda b: b""]
)
def test_a_damaged_entry_is_rebuilt(tmp_path, damage):
    path = Cache(tmp_path).entry(ramp, 1)
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(Cache(tmp_path).arrays(ramp, 1)["x"], np.arange(1000))


def test_a_path_stands_for_its_content(tmp_path):
    cache, file, twin = Cache(tmp_path / "cache"), tmp_path / "a", tmp_path / "b"
    file.write_bytes(b"1")
    twin.write_bytes(b"1")
    assert cache.entry(content, file) == cache.entry(content, twin)
    file.write_bytes(b"2")
    assert cache.arrays(content, file)["x"].tobytes() == b"2"


def test_the_values_that_a_function_captures_are_in_its_key(tmp_path):
    def constant(value):
        return lambda: {"x": np.array(value)}

    assert [Cache(tmp_path).arrays(constant(value))["x"] for value in (1, 2)] == [1, 2]


def test_every_field_is_in_the_key_unless_it_says_otherwise(tmp_path):
    @dataclass(frozen=True)
    class Ramp:
        step: int
        note: str = field(default="", compare=False)

        def values(self):
            return ramp(self.step)

    CALLS.clear()
    for each in (Ramp(1), Ramp(1, "again"), Ramp(2)):
        Cache(tmp_path).entry(each.values)
    assert CALLS == [1, 2]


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


def test_another_process_finds_the_same_entry(tmp_path):
    (tmp_path / "own.py").write_text(
        "import functools, pathlib\nfrom planum.io.cache import Cache\n"
        "def sizes(each): return {'x': list(each([-1]))}\n"
        "Cache(pathlib.Path('cache')).entry(sizes, functools.partial(map, abs))"
    )
    for _ in range(2):
        subprocess.run([sys.executable, "own.py"], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("cache/sizes/*.npz"))) == 1


def in_order(values):
    return {"x": np.array(list(values.values()))}


def test_a_mappings_order_is_in_the_key(tmp_path):
    cache = Cache(tmp_path)
    cache.entry(in_order, {"a": 1, "b": 2})
    assert cache.arrays(in_order, {"b": 2, "a": 1})["x"].tolist() == [2, 1]
