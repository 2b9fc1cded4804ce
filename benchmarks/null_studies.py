"""Studies whose groups differ in one confound alone must score at chance.

    python -m benchmarks.null_studies [--seeds 50] [--kinds frame_rate] [--features log_spectrum]

Each study is simulated, written as files, and run as ``sz_fusion`` is.
People do not differ among themselves, which is the hardest case: nothing hides a leak.
"planted" adds a true difference in dynamics to the frame-rate study, and must be found.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from hydra.utils import instantiate
from omegaconf import OmegaConf

import planum
from planum.core.resources import shipped
from planum.core.workers import Workers
from planum.functional.geometry import TRACT_VARIABLES
from planum.stats.statistics import Statistics
from planum.studies.interviews import Interviews
from planum.studies.simulated import interviews as simulated
from planum.studies.simulated import voice
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables


@dataclass(frozen=True)
class Group:
    """How a group talks and is filmed.

    Attributes
    ----------
    turn_s
        The shortest and the longest turn.
    lost
        The share of people with no face file. The others then lose frames often, and some seconds.
    clip_s
        With it, speech comes as a pool of short clips, between these lengths, and has no turns.
    speed
        Of all gestures. Only this is a true difference.
    """

    speech_s: float = 60
    turn_s: tuple[float, float] = (8, 20)
    rate_hz: float = 30
    noise: float = 0.05
    averaged: bool = True
    lost: float = 0
    speed: float = 1
    clip_s: tuple[float, float] | None = None


KINDS = {
    "turn_length": (Group(turn_s=(5.2, 8)), Group(turn_s=(20, 40))),
    "amount_of_speech": (Group(speech_s=35), Group(speech_s=100)),
    "lost_video": (Group(), Group(lost=0.3)),
    "frame_rate": (Group(rate_hz=25), Group()),
    "clip_length": (Group(30, clip_s=(1.5, 2.5)), Group(30, clip_s=(4, 8))),
    "word_length": (Group(15, clip_s=(0.45, 0.7)), Group(15, clip_s=(1, 2))),
    "planted": (Group(rate_hz=25), Group(speed=1.25)),
}
FEATURES = ("standard", "bands", "log_spectrum")


def write_study(
    folder: Path, kind: str | tuple[Group, Group], seed: int, per_group: int = 6
) -> Path:
    """Write one of `KINDS`, or any two groups, and return the manifest."""
    groups = KINDS[kind] if isinstance(kind, str) else kind
    rng, rows = np.random.default_rng(seed), []
    mixing = 0.6 * rng.normal(size=(6, 2)), 0.6 * rng.normal(size=(17, 3))
    for number in range(2 * per_group):
        group, name = groups[number % 2], f"s{number:02d}"
        if group.clip_s:
            clips = _write_clips(folder / name, group, mixing[1], rng)
            rows += [{"subject": name, "label": "AB"[number % 2], **clip} for clip in clips]
            continue
        answers_s = []
        while sum(answers_s) < group.speech_s:
            answers_s.append(rng.uniform(*group.turn_s))
        turns = simulated.conversation(rng, answers_s)
        simulated.write_rttm(folder / f"{name}.rttm", turns)
        _write_tract(folder / f"{name}_tract.csv", group, turns[-1].stop_s, mixing[0], rng)
        filmed = number // 2 >= round(group.lost * per_group)
        if filmed:
            _write_face(folder / f"{name}_face.csv", group, turns[-1].stop_s, mixing[1], rng)
        files = {"tract": f"{name}_tract.csv", "face": f"{name}_face.csv" * filmed}
        files |= {"turns": f"{name}.rttm", "speaker": "subject"}
        rows.append({"subject": name, "label": "AB"[number % 2], **files})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def experiment(manifest: Path, features: str = "standard", *, paper: bool = False):
    """``sz_fusion`` with no resampling, or with ``paper`` the samples of ``sz_paper``."""
    chosen = instantiate(
        OmegaConf.load(shipped("conf") / f"features/{features}.yaml"), _convert_="all"
    )
    return planum.Experiment(
        data=Interviews(manifest=manifest, whole_turns=paper, equalise=False if paper else None),
        views={"tv": TractVariables(features=chosen), "fau": ActionUnits(features=chosen)},
        statistics=Statistics(permutations=0, bootstraps=0),
        workers=Workers(jobs=1),
        cache_dir=manifest.parent / "cache",
    )


def scores(job: tuple[str, int], variants: list[str], **changes) -> list[dict]:
    """The UAR over samples of each system, for one study."""
    kind, seed = job
    with tempfile.TemporaryDirectory() as folder:
        groups = tuple(replace(group, **changes) for group in KINDS[kind])
        manifest, rows = write_study(Path(folder), groups, seed), []
        for name in variants:
            run = experiment(manifest, "bands" if name == "paper" else name, paper=name == "paper")
            systems = run.run().metrics["systems"]
            uars = {each: systems[each]["sample"]["uar"] for each in ("fused", "tv", "fau")}
            rows.append({"study": kind, "features": name, **uars})
        return rows


def _write_clips(stem, group, mixing, rng):
    """Synthetic speech between silences, which goes through the trimming and the inverter."""
    total_s = 0
    while total_s < group.speech_s:
        length_s, path = rng.uniform(*group.clip_s), f"{stem}_{total_s:.2f}"
        gestures = voice.wander(rng, len(voice.GESTURES), round(100 * length_s), 4.5)
        sound = np.pad(voice.speak(gestures, rng, rate_hz=8000), 2400)
        soundfile.write(f"{path}.wav", sound + 5e-4 * rng.standard_normal(len(sound)), 8000)
        _write_face(Path(f"{path}.csv"), group, len(sound) / 8000, mixing, rng)
        total_s += length_s
        yield {"audio": f"{path}.wav", "face": f"{path}.csv", "pool": "clips"}


def _write_tract(path, group, duration_s, mixing, rng):
    n_frames = round(duration_s * 100)
    values = simulated.movements(rng, mixing, n_frames, 100, 0.04 / group.speed)
    values += 0.02 * rng.standard_normal(values.shape)
    columns = {"time": np.arange(n_frames) / 100, **dict(zip(TRACT_VARIABLES, values, strict=True))}
    simulated.write_columns(path, columns, ["%.2f", *["%.4f"] * 6])


def _write_face(path, group, duration_s, mixing, rng):
    n_frames = round(duration_s * group.rate_hz)
    moves = simulated.movements(rng, mixing, n_frames, group.rate_hz, 0.12 / group.speed)
    lost = np.zeros(n_frames, bool)
    if group.lost:
        lost = rng.random(n_frames) < 0.02
        lost[rng.integers(n_frames) :][: round(rng.uniform(1, 10) * group.rate_hz)] = True
    seen = simulated.track_face(
        0.6 + 0.5 * moves, rng, noise=group.noise, lost=lost, averaged=group.averaged
    )
    simulated.write_openface(path, seen, group.rate_hz, lost)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--features", nargs="+", choices=[*FEATURES, "paper"], default=["standard"])
    parser.add_argument("--noise", type=float, default=Group.noise)
    parser.add_argument("--unaveraged", action="store_true")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    job = partial(
        scores, variants=options.features, noise=options.noise, averaged=not options.unaveraged
    )
    jobs = [(kind, seed) for kind in options.kinds for seed in range(options.seeds)]
    found = Workers(options.jobs).map(job, jobs, "Null studies", processes=True)
    table = pd.DataFrame([row for rows in found for row in rows])
    print(f"UAR over {options.seeds} simulated studies, with its standard error")
    print(table.groupby(["study", "features"], sort=False).agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    main()
