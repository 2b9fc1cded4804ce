"""Reading half-hour recordings, against pandas and against decoding the whole sound file.

The files are made up, in OpenFace's two usual layouts. Everything runs on one thread, since a study
gives each core a file of its own.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
import torch
import torchaudio

from benchmarks.timing import print_table, race, threads
from planum.io.audio import read_spans
from planum.io.faces import read_face

UNITS = [f"AU{n:02d}_r" for n in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)]
TRACKING = ["frame", "face_id", "timestamp", "confidence", "success"]
MINUTES, FACE_HZ, AUDIO_HZ, RATE_HZ = 30, 30, 44_100, 16_000


def write_face(path: Path, n_columns: int) -> None:
    rng = np.random.default_rng(0)
    others = [f"x_{n}" for n in range(n_columns - len(TRACKING) - len(UNITS))]
    cells = np.c_[
        rng.uniform(0, 999, (500, len(others))).round(1), rng.uniform(0, 5, (500, 17)).round(2)
    ]
    rows = [", ".join(map(str, row)) for row in cells]
    with path.open("w") as file:
        print(*TRACKING, *others, *UNITS, sep=", ", file=file)
        for n in range(MINUTES * 60 * FACE_HZ):
            print(f"{n + 1}, 0, {n / FACE_HZ:.3f}, 0.98, 1, {rows[n % len(rows)]}", file=file)


def faces(folder: Path, n_columns: int) -> dict[str, object]:
    write_face(path := folder / "face.csv", n_columns)
    peer = partial(pd.read_csv, path, skipinitialspace=True, usecols=TRACKING + UNITS)
    jobs = {"planum": partial(read_face, path), "peer": peer}
    return row(f"OpenFace, {n_columns} columns", "pandas.read_csv(usecols=)", race(jobs, 2))


def audio(folder: Path) -> list[dict[str, object]]:
    minute = np.random.default_rng(0).uniform(-0.1, 0.1, 60 * AUDIO_HZ)
    with soundfile.SoundFile(path := folder / "audio.wav", "w", AUDIO_HZ, 1) as file:
        for _ in range(MINUTES):
            file.write(minute)
    spans_s = [(start, start + 10) for start in range(0, MINUTES * 60, 20)]

    def whole(resample):
        sound = resample(soundfile.read(path, dtype="float32")[0], AUDIO_HZ, RATE_HZ)
        return [sound[start * RATE_HZ : stop * RATE_HZ] for start, stop in spans_s]

    def by_torchaudio(sound, *rates_hz):
        return torchaudio.functional.resample(torch.from_numpy(sound), *rates_hz)

    seconds = race(
        {
            "planum": lambda: list(read_spans(path, spans_s, RATE_HZ)),
            "soxr": partial(whole, soxr.resample),
            "torchaudio": partial(whole, by_torchaudio),
        },
        2,
    )
    return [
        row("half of a WAV's turns", f"soundfile, {peer}", {**seconds, "peer": seconds[peer]})
        for peer in ("soxr", "torchaudio")
    ]


def row(job: str, peer: str, seconds: dict[str, float]) -> dict[str, object]:
    ours, theirs = seconds["planum"], seconds["peer"]
    return {"job": job, "peer": peer, "planum_s": ours, "peer_s": theirs, "ratio": theirs / ours}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, threads(1):
        print_table([faces(Path(name), 40), faces(Path(name), 714), *audio(Path(name))], digits=3)
