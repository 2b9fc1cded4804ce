"""Whether the default face features tell the same clips apart by frame rate or by resolution.

python -m benchmarks.cameras [FOLDER]

Each clip is filmed three ways, and the label is the camera, so any effect is an artefact.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import av
import numpy as np
import pandas as pd

import planum
from benchmarks.data import DATA
from benchmarks.films import read_video, write_video
from planum.io.workspace import Workspace
from planum.studies.interviews import Interviews
from planum.tracking.prepare import Preparation
from planum.views.tables import ActionUnits

#: Those at 30 frames a second that show one face throughout, or nearly.
CLIPS = ("lie_001", "lie_008", "lie_041", "truth_001", "truth_002")
#: Each camera's frame rate, and its share of the clip's height, which is 480 at most.
CAMERAS = {"usual": (30, 1), "slower": (25, 1), "smaller": (30, 0.5)}


def refilm(source, target, rate_hz, scale):
    with av.open(source) as container:
        stream = container.streams.video[0]
        scale *= min(480 / stream.height, 1)
        width, height = (2 * round(scale * side / 2) for side in (stream.width, stream.height))
    slots = (
        (round(n * rate_hz / 30), p) for n, (_, p) in enumerate(read_video(source, width, height))
    )
    frames = dict(slots)
    write_video(target, zip(np.array(list(frames)) / rate_hz, frames.values(), strict=True))


def main(folder):
    rows = []
    for clip in CLIPS:
        for camera, settings in CAMERAS.items():
            if not (video := folder / f"{clip}-{camera}.mp4").exists():
                refilm(DATA / f"trial/video/trial_{clip}.mp4", video, *settings)
            rows.append({"subject": clip, "label": camera, "video": video.name})
    pd.DataFrame(rows).to_csv(folder / "raw.csv", index=False)
    preparation = Preparation(manifest=folder / "raw.csv", single_speaker=True)
    preparation.run(folder / "prepared", Workspace.at(folder / "cache"))
    # The smallest eigenvalues are all zero in the shorter samples, which are more numerous.
    for window_s, camera in product((5, 13), ("slower", "smaller")):
        source = Interviews(
            manifest=folder / "prepared/manifest.csv",
            query=f"label in ['usual', '{camera}']",
            window_s=window_s,
            windows_per_sample=1,
        )
        views = {"fau": ActionUnits()}
        result = planum.Experiment(data=source, views=views, cache_dir=folder / "cache").run()
        print(f"\n{window_s} s, usual against {camera}: the verdict is {result.metrics['verdict']}")
        for name, scores in result.metrics["systems"].items():
            print(f"{name}: UAR {scores['sample']['uar']:.2f}, p {scores.get('p_value')}")
        features, labels = pd.DataFrame(result.features["fau"]), result.study.column("label")
        means = features.groupby(labels).mean()
        shifts = (means.loc[camera] - means.loc["usual"]) / features[labels == "usual"].std()
        print(f"{len(features)} samples. The bands moved by {shifts.round(2).tolist()} SD.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
