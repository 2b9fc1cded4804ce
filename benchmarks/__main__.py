"""Rerun the speed suite of docs/results/speed.md, one benchmark at a time."""

import subprocess
import sys

SUITE = (
    "tdec",
    "inversion_speed",
    "lobe_cnn",
    "fisher",
    "readers",
    "permutations",
    "commands",
    "interview_study",
    "clinical",
    "scaling",
)

for name in SUITE:
    print(f"\n# {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
