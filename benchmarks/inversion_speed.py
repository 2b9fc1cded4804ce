"""The default inverter beside the published network, from 16 kHz samples to tracks.

The peer is the faster of our PyTorch port and its layers in NumPy with each recording
as one batch, each at its best thread setting.
"""

import resource
import sys
from functools import partial

import numpy as np
import torch

from benchmarks.data import DATA
from benchmarks.timing import best_seconds, print_table
from planum.functional.smoothing import smooth
from planum.inversion.inverter import SpeechInverter
from planum.io.audio import read_audio

RATE_HZ = 16_000


def in_numpy(published: SpeechInverter, speech: np.ndarray) -> torch.Tensor:
    network = published.network
    features = np.pad(published.features([speech], RATE_HZ)[0].numpy(), ((0, 0), (16, 16)), "edge")
    lags = np.lib.stride_tricks.sliding_window_view(features, 33, axis=1)[..., ::2]
    x = lags.transpose(1, 0, 2).reshape(-1, 221)
    for layer in (*network.layers, network.head):
        x = x @ layer.weight.detach().numpy().T
        x += layer.bias.detach().numpy()
        if layer is not network.head:
            np.tanh(x, out=x)
    return smooth(torch.from_numpy(4 * x.T)[None], network.taps)[0]


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def main() -> None:
    before_mb = peak_mb()
    ours = SpeechInverter.pretrained()
    files = sorted(DATA.glob("librispeech/audio/*.flac"))[:30]
    speech = np.concatenate([read_audio(path, RATE_HZ) for path in files])
    ours.invert(np.resize(speech, 3600 * RATE_HZ), RATE_HZ)
    print(f"An hour takes {peak_mb() - before_mb:.0f} MB beyond the imports, its samples included.")

    published = SpeechInverter.published(next(DATA.glob("sivaraman2016/*.pkl")))
    torch.testing.assert_close(
        in_numpy(published, speech[:99_999]),
        published.invert(speech[:99_999], RATE_HZ),
        atol=1e-4,
        rtol=0,
    )
    systems = {
        "ours": partial(ours.invert, sample_rate=RATE_HZ),
        "PyTorch": partial(published.invert, sample_rate=RATE_HZ),
        "NumPy": partial(in_numpy, published),
    }
    rows = []
    for clip_s in (3, 15, 300):
        clips = np.resize(speech, (300 // clip_s, clip_s * RATE_HZ))
        seconds = {
            name: best_seconds(lambda run=run, clips=clips: list(map(run, clips)), 2)
            for name, run in systems.items()
        }
        ratio = min(seconds["PyTorch"], seconds["NumPy"]) / seconds["ours"]
        rows.append({"5 min in clips of, s": clip_s, **seconds, "times as fast": ratio})
    clips = list(np.resize(speech, (100, 3 * RATE_HZ)))
    seconds = {
        name: best_seconds(partial(model.invert_together, clips, RATE_HZ), 2)
        for name, model in (("ours", ours), ("PyTorch", published))
    }
    ratio = seconds["PyTorch"] / seconds["ours"]
    rows.append({"5 min in clips of, s": "3, together", **seconds, "times as fast": ratio})
    print_table(rows, 3)


if __name__ == "__main__":
    main()
