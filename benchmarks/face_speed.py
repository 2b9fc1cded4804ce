"""The face half of ``planum prepare`` beside the ``mediapipe`` package, on 720p video.

    python -m venv PEER && PEER/bin/pip install mediapipe==0.10.21
    python -m benchmarks.face_speed PEER/bin/python

That version reports no usage, and needs NumPy 1, so it has an environment of its own. Both decode
the video and give every frame's blendshapes. Neither's imports are timed. It needs Linux.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

from benchmarks.data import DATA
from benchmarks.films import read_video, write_video
from planum.core.workers import Workers
from planum.io.workspace import Workspace
from planum.tracking.prepare import Preparation

N_FRAMES, RATE_HZ = 1800, 30
INTERVIEW_FRAMES = 30 * 60 * RATE_HZ
MEDIAPIPE = """
import sys, time, cv2, mediapipe as mp
vision = mp.tasks.vision
options = vision.FaceLandmarkerOptions(
    mp.tasks.BaseOptions(sys.argv[1]), vision.RunningMode.VIDEO, output_face_blendshapes=True
)
wall, cpu, found, frame = time.perf_counter(), time.process_time(), 0, 0
video = cv2.VideoCapture(sys.argv[2])
with vision.FaceLandmarker.create_from_options(options) as landmarker:
    while (read := video.read())[0]:
        image = mp.Image(mp.ImageFormat.SRGB, cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB))
        found += bool(landmarker.detect_for_video(image, frame * 1000 // 30).face_blendshapes)
        frame += 1
print(time.perf_counter() - wall, time.process_time() - cpu, found)
"""


def interview(folder):
    """A minute of one talking face: a clip of 6 s, encoded once and repeated."""
    frames = islice(read_video(DATA / "trial/video/trial_truth_002.mp4", 1280, 720), 180)
    timed = zip(np.arange(180) / RATE_HZ, (pixels for _, pixels in frames), strict=True)
    clip = write_video(folder / "clip.mp4", timed, options={"preset": "veryfast", "b": "2M"})
    with av.open(clip) as source, av.open(folder / "minute.mp4", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        length = round(6 / source.streams.video[0].time_base)
        packets = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in source.demux() if p.size]
        for number, (content, pts, dts, is_key) in enumerate(islice(cycle(packets), N_FRAMES)):
            packet, shift = av.Packet(content), number // len(packets) * length
            packet.stream, packet.time_base = stream, source.streams.video[0].time_base
            packet.pts, packet.dts, packet.is_keyframe = pts + shift, dts + shift, is_key
            target.mux(packet)
    return clip, folder / "minute.mp4"


def ours(video, cores):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "raw.csv").write_text(f"subject,video\np,{video}\n")
        preparation = Preparation(manifest=Path(folder, "raw.csv"), single_speaker=True)
        wall, cpu = time.perf_counter(), time.process_time()
        qc = preparation.run(Path(folder, "out"), Workspace.at(folder, Workers(cores)))
        found = qc["frames"][0] * qc["face_tracked"][0]
        return time.perf_counter() - wall, time.process_time() - cpu, found


def theirs(python, video):
    command = [python, "-c", MEDIAPIPE, DATA / "models/face_landmarker.task", video]
    return map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())


def main(python, folder):
    os.environ.setdefault("PLANUM_MODELS", str(DATA / "models"))
    clip, video = interview(folder)
    ours(clip, 1)  # Compiles the crop.
    available = sorted(os.sched_getaffinity(0))
    print("| Cores | Tracker | Frames a second | CPU seconds | Faces found | 30 minutes take |")
    for cores in (1, 2):
        os.sched_setaffinity(0, available[:cores])
        timings = {"planum": ours(video, cores), "mediapipe": theirs(python, video)}
        for name, (wall_s, cpu_s, found) in timings.items():
            minutes = INTERVIEW_FRAMES / N_FRAMES * wall_s / 60
            print(
                f"| {cores} | {name} | {N_FRAMES / wall_s:.0f} | {cpu_s:.1f} | "
                f"{found / N_FRAMES:.0%} | {minutes:.1f} min |"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
