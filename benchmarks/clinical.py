"""``experiment=clinical`` through the command line, beside a plain script with the same features.

    python -m benchmarks.clinical [clips] [interviews] [--readers 250] [--minutes 3]

Both studies are cut from LibriSpeech, and labelled by whether the reader's voice is high: 1,000
clips of about 2 s from 250 readers, and 20 interviews in which the subject speaks 60% of the time.
It needs the encoders extra. Before the clock starts, it downloads Whisper and compiles Numba's
kernels, which either side would otherwise pay for once.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import soundfile

from benchmarks.data import DATA
from benchmarks.interview_study import RATE_HZ, conversation
from benchmarks.processes import PLANUM, timed
from benchmarks.timing import print_table
from planum.nn.speech_encoder import find_model
from planum.studies.simulated.interviews import write_rttm


def readers(count):
    """Each one's name, label and speech."""
    for row in pd.read_csv(DATA / "librispeech/manifest.csv").head(count).itertuples():
        sound = soundfile.read(DATA / "librispeech" / row.audio)[0]
        pitch_hz = parselmouth.Sound(sound, RATE_HZ).to_pitch(0.1).selected_array["frequency"]
        yield f"r{row.subject}", "high" if np.median(pitch_hz[pitch_hz > 0]) > 160 else "low", sound


def write_clips(folder, n_readers):
    rng, rows = np.random.default_rng(0), []
    for subject, label, sound in readers(n_readers):
        ends = np.cumsum(rng.uniform(1.5, 2.5, 4) * RATE_HZ).astype(int)
        for number, clip in enumerate(np.split(np.resize(sound, ends[-1]), ends[:-1])):
            rows.append({"subject": subject, "label": label, "audio": f"{subject}-{number}.wav"})
            soundfile.write(folder / rows[-1]["audio"], clip, RATE_HZ, "PCM_16")
    pd.DataFrame(rows).to_csv(folder / "clips.csv", index=False)
    return folder / "clips.csv"


def write_interviews(folder, minutes):
    """Each reader's utterance is repeated to fill the interview."""
    rng, rows = np.random.default_rng(0), []
    for subject, label, sound in readers(20):
        turns = conversation(rng, minutes)
        write_rttm(folder / f"{subject}.rttm", turns)
        whole = np.resize(sound, round((turns[-1][1] + 0.3) * RATE_HZ))
        soundfile.write(folder / f"{subject}.wav", whole, RATE_HZ, "PCM_16")
        files = {"audio": f"{subject}.wav", "turns": f"{subject}.rttm"}
        rows.append({"subject": subject, "label": label, **files, "speaker": "subject"})
    pd.DataFrame(rows).to_csv(folder / "interviews.csv", index=False)
    return folder / "interviews.csv"


def train(manifest, run):
    places = [f"data.manifest={manifest}", f"cache_dir={run}-cache", f"output_dir={run}"]
    return timed(PLANUM, "train", "experiment=clinical", *places)


def compare(manifest):
    plain, run = manifest.with_suffix(".json"), manifest.with_suffix("")
    plain_s, plain_mb = timed(sys.executable, "-m", "benchmarks.plain_clinical", manifest, plain)
    own_s, own_mb = train(manifest, run)
    fused = json.loads((run / "metrics.json").read_bytes())["systems"]["fused"]["sample"]
    return {
        "study": manifest.stem,
        "script s": plain_s,
        "planum s": own_s,
        "times as fast": plain_s / own_s,
        "script MB": round(plain_mb),
        "planum MB": round(own_mb),
        "script UAR": json.loads(plain.read_bytes())["uar"],
        "planum UAR": fused["uar"],
    }


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["clips", "interviews"])
    parser.add_argument("--minutes", type=float, default=3, help="of an interview; 1.5 or more")
    parser.add_argument("--readers", type=int, default=250, help="each gives four clips")
    options = parser.parse_args()
    find_model("openai/whisper-small")
    train(write_clips(folder, 12), folder / "warm-up")
    writers = {
        "clips": lambda: write_clips(folder, options.readers),
        "interviews": lambda: write_interviews(folder, options.minutes),
    }
    for study in options.studies:
        print_table([compare(writers[study]())])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
