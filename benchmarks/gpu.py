"""Every check and timing that needs a CUDA card. Install CuPy to have it as a peer.

python -m benchmarks.gpu [tests | tdec]
"""

import argparse
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import pandas as pd
import torch

from benchmarks.tdec import dense, dense_matrices, gradient, ours, shapes
from benchmarks.timing import geometric_mean, print_table, race

BATCHES = (16, 128, 1024)


class CuPyEigenvalues(torch.autograd.Function):
    """cuSOLVER's batched solver. It finds eigenvectors only if a gradient will need them."""

    @staticmethod
    def forward(ctx, matrices):
        import cupy

        shared = cupy.from_dlpack(matrices.detach())
        if not matrices.requires_grad:
            return torch.from_dlpack(cupy.linalg.eigvalsh(shared))
        values, ctx.vectors = map(torch.from_dlpack, cupy.linalg.eigh(shared))
        return values

    @staticmethod
    def backward(ctx, weights):
        return (ctx.vectors * weights[:, None]) @ ctx.vectors.mT


def with_cupy(x, delay):
    return CuPyEigenvalues.apply(dense_matrices(x, delay)).flip(-1)


def tests():
    subprocess.run([sys.executable, "-m", "pytest", "-m", "cuda", "-n", "logical"], check=True)


def races():
    """A row for each shape, batch and direction. torch is spared the largest batch."""
    for shape, tracks, delay in shapes(max(BATCHES), durations_s=(5, 30, 120)):
        for direction, run in (("forward", forward), ("both", gradient)):
            few = tracks[: min(BATCHES)].cuda()
            expected = run(dense, few, delay)
            error = (run(ours, few, delay) - expected).norm() / expected.norm()
            for batch in BATCHES:
                x = tracks[:batch].cuda()
                jobs = {"ours": partial(run, ours, x, delay)}
                if find_spec("cupy"):
                    jobs["CuPy"] = partial(run, with_cupy, x, delay)
                seconds = race(jobs)
                if batch < max(BATCHES):
                    seconds |= race({"torch": partial(run, dense, x, delay)}, repeats=1)
                own = seconds.pop("ours")
                row = shape | {"pass": direction, "batch": batch, "ours, ms": 1000 * own}
                yield row | {"error": f"{error:.0e}"} | {k: v / own for k, v in seconds.items()}


def forward(method, x, delay):
    return method(x, delay)


def tdec():
    rows = list(races())
    print_table(rows)
    peers = pd.DataFrame(rows).groupby(["pass", "batch"])[list(rows[0].keys() & {"CuPy", "torch"})]
    print("\nTimes as fast")
    print(peers.agg([geometric_mean, "min"]).round(1))


def main():
    parts = {"tests": tests, "tdec": tdec}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    chosen = parser.parse_args().part
    if not torch.cuda.is_available():
        parser.error("torch finds no CUDA card")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)
    for name in [chosen] if chosen else parts:
        parts[name]()


if __name__ == "__main__":
    main()
