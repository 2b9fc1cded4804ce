"""The TDEC layer beside the plain ways to get the same eigenvalues.

python -m benchmarks.tdec [forward | multiscale | backward | memory]
"""

import argparse
import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.signal import lfilter

from benchmarks.timing import CORES, best_seconds, geometric_mean, print_table, race, threads
from planum import TDECCorrelation, TDECEigenspectrum
from planum.functional.tdec import eigenspectra

N_DELAYS = 15
#: Channels, rate in Hz and delay in frames: tract variables, twice as many, and action units.
KINDS = [(6, 100, 7), (12, 100, 7), (17, 28, 3)]


def shapes(batch, durations_s=(5, 10, 30, 60, 120)):
    """Yield a description, smooth random tracks and their delay."""
    for channels, rate_hz, delay in KINDS:
        for seconds in durations_s:
            noise = np.random.default_rng(0).normal(size=(batch, channels, seconds * rate_hz))
            tracks = torch.from_numpy(lfilter([1], [1, -0.9], noise))
            yield {"channels": channels, "seconds": seconds}, tracks, delay


def numpy_loop(x, delay):
    frames = x.shape[-1] - (N_DELAYS - 1) * delay
    spectra = []
    for track in x.numpy():
        copies = [c[d * delay : d * delay + frames] for c in track for d in range(N_DELAYS)]
        spectra.append(np.linalg.eigvalsh(np.corrcoef(np.stack(copies)))[::-1])
    return np.stack(spectra)


def numpy_loops(x, delays):
    return np.stack([numpy_loop(x, delay) for delay in delays], 1)


def dense_matrices(x, delay):
    copies = x.unfold(-1, x.shape[-1] - (N_DELAYS - 1) * delay, delay).flatten(1, 2)
    copies = copies - copies.mean(-1, keepdim=True)
    products = copies @ copies.mT
    scale = products.diagonal(dim1=1, dim2=2).rsqrt()
    return products * scale[:, :, None] * scale[:, None]


def dense(x, delay):
    return torch.linalg.eigvalsh(dense_matrices(x, delay)).flip(-1)


def ours(x, delay):
    return TDECEigenspectrum(delay, N_DELAYS)(x)


def gradient(method, x, delay):
    x = x.detach().requires_grad_()
    return torch.autograd.grad((method(x, delay) + 0.1).log().sum(), x)[0]


def lapack_seconds(matrices):
    """The faster of torch's and NumPy's eigensolver alone, with the batch shared by all cores."""
    with threads(1), ThreadPoolExecutor(CORES) as pool:
        chunks = matrices.chunk(CORES)
        solvers = {
            "torch": lambda: list(pool.map(torch.linalg.eigvalsh, chunks)),
            "numpy": lambda: list(pool.map(np.linalg.eigvalsh, chunks)),
        }
        return min(race(solvers).values())


def forward():
    for shape, x, delay in shapes(batch=32):
        seconds = race({"ours": partial(ours, x, delay)}, repeats=7)["ours"]
        loop = best_seconds(partial(numpy_loop, x, delay), repeats=2)
        floor = lapack_seconds(TDECCorrelation(delay, N_DELAYS)(x))
        yield shape | {
            "ours, ms a track": 1000 * seconds / len(x),
            "loop, ms a track": 1000 * loop / len(x),
            "speed-up": loop / seconds,
            "ours / LAPACK alone": seconds / floor,
            "error": f"{abs(ours(x, delay).numpy() - numpy_loop(x, delay)).max():.0e}",
        }


def multiscale():
    """The delays of features=multiscale, as far as they fit."""
    for shape, x, _ in shapes(batch=32):
        delays = [delay for delay in (1, 3, 7, 15) if delay * (N_DELAYS - 1) < x.shape[-1]]
        job, peer = partial(eigenspectra, x, delays, N_DELAYS), partial(numpy_loops, x, delays)
        seconds, loop = race({"ours": job}, repeats=5)["ours"], best_seconds(peer, repeats=1)
        yield shape | {
            "ours, ms a track": 1000 * seconds / len(x),
            "loop, ms a track": 1000 * loop / len(x),
            "speed-up": loop / seconds,
            "error": f"{abs(job().numpy() - peer()).max():.0e}",
        }


def backward():
    for shape, x, delay in shapes(batch=16):
        seconds = race({"ours": partial(gradient, ours, x, delay)})["ours"]
        peer = best_seconds(partial(gradient, dense, x, delay), repeats=1)
        yield shape | {
            "ours, ms a track": 1000 * seconds / len(x),
            "dense, ms a track": 1000 * peer / len(x),
            "speed-up": peer / seconds,
            "error": f"{(gradient(ours, x, delay) - gradient(dense, x, delay)).abs().max():.0e}",
        }


def memory():
    """Peak resident memory of a forward and backward pass on 32 tracks of 60 s. Linux only."""
    # A fresh process whose allocator returns what is freed, so one pass cannot hide the next.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(peaks).result()


def peaks():
    def high_water_mb():
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    def peak_mb(method, x, delay):
        gradient(method, x[:2], delay)
        Path("/proc/self/clear_refs").write_text("5")
        before = high_water_mb()
        gradient(method, x, delay)
        return high_water_mb() - before

    return [
        shape | {"ours, MB": peak_mb(ours, x, delay), "dense, MB": peak_mb(dense, x, delay)}
        for shape, x, delay in shapes(batch=32, durations_s=[60])
    ]


def main():
    parts = {"forward": forward, "multiscale": multiscale, "backward": backward, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.part] if arguments.part else parts:
        print(f"\n{name}, {CORES} cores")
        with threads(CORES):
            rows = list(parts[name]())
        print_table(rows)
        for column in ("speed-up", "ours / LAPACK alone"):
            if values := [row[column] for row in rows if column in row]:
                low, high, mean = min(values), max(values), geometric_mean(values)
                print(f"{column}: geometric mean {mean:.2f}, from {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    main()
