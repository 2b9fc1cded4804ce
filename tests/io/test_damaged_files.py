"""Truncated and mutated files end in a sound value or in our own error, under a memory cap."""

import gzip
import random
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from planum.core.errors import PlanumError, Problems
from planum.io.audio import read_audio
from planum.io.faces import read_face
from planum.io.manifest import read_manifest
from planum.io.tables import read_table
from planum.io.tracks import read_track
from planum.io.turns import read_turns, subject_spans
from tests.io.test_audio import write_two_microphones
from tests.io.test_faces import CLEAN, OTHER
from tests.io.test_turns import FILES

ROUNDS = 80
INTRUDERS = [
    b"",
    b"\0",
    b"\xff",
    b'"',
    b",",
    b";",
    b"\n",
    b"-",
    b"nan",
    b"inf",
    b"1e308",
    b"9" * 30,
]
MANIFEST = "subject,label,visit,age,audio\n1,a,1,30.5,x.wav\n2,b,2,41,y.wav\n3,b,1,52,z.wav\n"


@pytest.fixture(autouse=True)
def memory_cap():
    """Allow 1 GB beyond what is mapped now. Asking for more raises `MemoryError`."""
    if sys.platform != "linux":
        pytest.skip("the memory cap needs Linux")
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def damage(content, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, min(len(content), rng.choice([64, len(content)])))
        number = rng.choice([*re.finditer(rb"[\d.]+", content[:2000]), re.match(b"", content)])
        content = rng.choice(
            [
                content[:at],
                content[:at] + rng.randbytes(1) + content[at + 1 :],
                content[:at] + rng.choice(INTRUDERS) + content[at + rng.randint(0, 9) :],
                content[: number.start()] + rng.choice(INTRUDERS) + content[number.end() :],
                content[:at] + content[at // 2 :],
            ]
        )
    return content


def survive(path, check):
    content, rng = path.read_bytes(), random.Random(path.name)
    check(path)
    for _ in range(ROUNDS):
        path.write_bytes(damage(content, rng))
        try:
            check(path)
        except PlanumError as error:
            assert path.name in str(error)
            assert not isinstance(error.__cause__, MemoryError)


@pytest.mark.parametrize("name", FILES)
def test_damaged_turns(tmp_path, name):
    def check(path):
        turns = read_turns(path, recording="talk")
        edges = subject_spans(turns, turns[-1].speaker, path).ravel()
        assert edges[0] >= 0 and (np.diff(edges) > 0).all() and edges[-1] <= 12 * 3600

    (tmp_path / name).write_text(FILES[name], encoding="utf-8")
    survive(tmp_path / name, check)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["face.csv", "face.csv.gz", "tract.csv"])
def test_damaged_tracks(tmp_path, name):
    def check(path):
        track = read_face(path, rate_hz=30) if "face" in name else read_track(path)
        assert track.values.shape == (len(track.channels), len(track.times_s))
        assert np.isfinite(track.values).all() and (np.diff(track.times_s) > 0).all()
        assert track.rate_hz > 0

    frame = pd.concat([CLEAN[:12], OTHER[:1]]) if "face" in name else CLEAN[:12]
    content = frame.to_csv(index=False).encode()
    (tmp_path / name).write_bytes(gzip.compress(content, mtime=0) if "gz" in name else content)
    survive(tmp_path / name, check)


@pytest.mark.parametrize("name", ["study.csv", "study.xlsx"])
def test_damaged_manifests(tmp_path, name):
    def check(path):
        problems = Problems()
        table = read_manifest(path, target="label", query="age > 1", problems=problems).table
        problems.raise_any()
        assert table["id"].is_unique and all(table["subject"]) and all(table["label"])

    for letter in "xyz":
        (tmp_path / f"{letter}.wav").write_text(letter)
    (tmp_path / "study.csv").write_text(MANIFEST)
    pd.read_csv(tmp_path / "study.csv").to_excel(tmp_path / "study.xlsx", index=False)
    survive(tmp_path / name, check)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3", "a.m4a"])
def test_damaged_audio(tmp_path, name):
    def check(path):
        sound = read_audio(path, 16000)
        assert sound.ndim == 1 and np.isfinite(sound).all()

    write_two_microphones(tmp_path / name, 8000)
    survive(tmp_path / name, check)


def test_small_archives_that_unpack_to_too_much_are_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(bytes(2**20)) * 2000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(65_000_000))
    for name in ("a.csv.gz", "a.xlsx"):
        with pytest.raises(PlanumError, match="MB, and the limit is 64"):
            read_table(tmp_path / name)
