"""A run killed with SIGKILL at 20 random moments must end as an undisturbed one does."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.processes import PLANUM, timed


def command(folder, manifest):
    """A run from an empty cache, so that kills fall in every stage."""
    places = [f"data.manifest={manifest}", f"output_dir={folder}/run", f"cache_dir={folder}/cache"]
    return [PLANUM, "train", "protocol=leave_one_out", "statistics.permutations=2000", *places]


def main(folder):
    rng = np.random.default_rng(0)
    timed(PLANUM, "check", f"cache_dir={folder}/study")
    manifest = next(folder.glob("study/simulated/*/manifest.csv"))
    whole_s = timed(*command(folder / "whole", manifest))[0]
    killed = folder / "killed"
    for _ in range(20):
        # Each kill falls soon after the next file appears, so that they spread over the run.
        known = set(killed.rglob("*"))
        process = subprocess.Popen(
            command(killed, manifest),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        while process.poll() is None and not set(killed.rglob("*")) - known:
            time.sleep(0.02)
        time.sleep(rng.uniform(0, whole_s / 25))
        alive = process.poll() is None
        if alive:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        entries, folds = (
            len(list(killed.glob(pattern)))
            for pattern in ("cache/*/[!.]*.npz", "run/folds/[!.]*.npz")
        )
        print(
            f"{'killed' if alive else 'finished'} with {entries} cache entries and {folds} folds",
            flush=True,
        )
    timed(*command(killed, manifest))
    for name in ("predictions.csv", "metrics.json", "model/tensors.safetensors"):
        same = (killed / "run" / name).read_bytes() == (folder / "whole/run" / name).read_bytes()
        print(f"{name}: {'identical' if same else 'DIFFERENT'}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
