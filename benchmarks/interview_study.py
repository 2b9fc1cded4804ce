"""60 simulated interviews of 30 minutes, through the command line, beside a plain script.

    python -m benchmarks.interview_study [FOLDER]

It writes 4 GB of 16 kHz WAV, OpenFace and RTTM files, which FOLDER keeps for the next time.
"""

import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.data import DATA
from benchmarks.processes import PLANUM, timed
from benchmarks.timing import print_table
from planum.core.workers import Workers
from planum.studies.simulated import interviews as simulated
from planum.studies.simulated import voice

RATE_HZ = 16_000


def write_interviews(folder, n_subjects, minutes):
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "manifest.csv").exists():
        rows = Workers().map(partial(_interview, folder, minutes), range(n_subjects), "Writing")
        pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


@cache
def speech():
    rng = np.random.default_rng(0)
    gestures = simulated.movements(
        rng,
        np.ones((len(voice.GESTURES), 1)),
        600 * voice.FRAME_RATE_HZ,
        voice.FRAME_RATE_HZ,
        0.045,
    )
    return voice.speak(gestures, rng, rate_hz=RATE_HZ, pitch_hz=130, tract_length=1).clip(-1, 1)


def conversation(rng, minutes):
    """Turns, in which the subject speaks for 60% of the time."""
    turns, now_s = [], 0.0
    while now_s < 60 * minutes - 30:
        for speaker, length_s in (
            ("interviewer", rng.uniform(4, 16)),
            ("subject", rng.uniform(5, 27)),
        ):
            turns.append((round(now_s, 2), round(now_s + length_s, 2), speaker))
            now_s += length_s + 0.3
    return turns


def _interview(folder, minutes, person):
    """The groups differ a little, in the face alone."""
    rng, name = np.random.default_rng(person), f"s{person:03}"
    turns = conversation(rng, minutes)
    end_s = turns[-1][1] + 0.3
    simulated.write_rttm(folder / f"{name}.rttm", turns)
    sound = np.resize(np.roll(speech(), rng.integers(len(speech()))), round(end_s * RATE_HZ))
    soundfile.write(folder / f"{name}.wav", sound, RATE_HZ, "PCM_16")
    mixing = np.random.default_rng(0).normal(size=(17, 3)) * np.exp(
        0.1 * (person % 2 + rng.normal()) - 0.5
    )
    moves = simulated.movements(rng, mixing, round(end_s * 30), 30, 0.12)
    simulated.write_openface(
        folder / f"{name}.csv", simulated.track_face(0.7 + 0.5 * moves, rng), 30
    )
    files = {"audio": f"{name}.wav", "face": f"{name}.csv", "turns": f"{name}.rttm"}
    return {"subject": name, "label": "AB"[person % 2], **files, "speaker": "subject"}


def main(folder):
    manifest, weights = write_interviews(folder, 60, 30), next(DATA.glob("sivaraman2016/*.pkl"))
    with tempfile.TemporaryDirectory() as scratch:
        train = [PLANUM, "train", f"data.manifest={manifest}", f"cache_dir={scratch}/cache"]
        train.append("features=bands")  # As the plain script has them.
        runs = {
            "plain script": timed(
                sys.executable, "-m", "benchmarks.plain_script", manifest, weights
            ),
            "planum, cold": timed(*train, f"output_dir={scratch}/cold"),
            "planum, another head": timed(*train, f"output_dir={scratch}/warm", "head=logistic"),
        }
    print_table(
        {
            "run": name,
            "seconds": seconds,
            "peak MB": round(mb),
            "times as fast": runs["plain script"][0] / seconds,
        }
        for name, (seconds, mb) in runs.items()
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else temporary))
