"""How far a room moves the log spectrum, beside how far slowed speech does.

``python -m benchmarks.inversion_rooms [NAME ...]``; a name may be a model's folder.

The readers are those that training held out, and the learners are of another corpus. The rooms are
simulated by the image-source method (Allen and Berkley, 1979), which no inverter trained on.
A shift is the mean change of each log eigenvalue, in standard deviations of the clean samples,
as a root mean square over the ranks.
In brackets is the standard error over readers: about what would be found if there were no shift.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import parselmouth
import soxr
import torch
from scipy import signal

from benchmarks.data import DATA
from benchmarks.inversion_accuracy import invert, named, unheard_readers
from benchmarks.timing import print_table
from planum.core.rates import RATE_HZ
from planum.encoders.spectrum import FLOOR
from planum.functional.rooms import band_limit, coloured_noise, mix
from planum.functional.tdec import Delays, eigenspectrum
from planum.inversion.codecs import through_codec
from planum.io.audio import read_audio
from planum.io.workspace import Workspace

SOUND_M_S = 343
ROOMS_PER_READER = 3
PACE = 0.85


class Features(NamedTuple):
    n_channels: int
    n_delays: int
    delays_frames: tuple[int, ...]
    window_frames: int
    pooled: bool = False


FEATURES = {
    "paper, 5 s": Features(6, 15, (7,), 500),
    "paper, 4 x 5 s": Features(6, 15, (7,), 500, pooled=True),
    "nine, 1.3 s": Features(9, 8, (1, 3, 7), 130),
    "nine, 4 x 5 s": Features(9, 8, (1, 3, 7), 500, pooled=True),
}


def image_source_response(
    rng: np.random.Generator, decay_s: float, distance_m: float
) -> np.ndarray:
    """From a mouth to a microphone in a box of random size, starting at the direct sound."""
    size = rng.uniform([4, 4, 2.4], [8, 6, 3.5])
    mouth, microphone = np.zeros((2, 3))
    while abs(np.linalg.norm(mouth - microphone) - distance_m) > 0.1:
        mouth, microphone = rng.uniform(0.5, size - 0.5, (2, 3))
    squares, bounces = np.zeros(1), np.zeros(1)
    for side, source, sink in zip(size, mouth, microphone, strict=True):
        most = int(SOUND_M_S * decay_s / side) + 1
        orders = np.arange(-most, most + 1)
        images = orders * side + np.where(orders % 2, side - source, source)
        squares = np.add.outer(squares, (images - sink) ** 2).ravel()
        bounces = np.add.outer(bounces, np.abs(orders)).ravel()
    area = 2 * size @ np.roll(size, 1)
    reflection = np.exp(-0.161 * size.prod() / (2 * area * decay_s))  # Eyring's formula.
    paths_m = np.sqrt(squares)
    arrivals = np.rint((paths_m - paths_m.min()) / SOUND_M_S * RATE_HZ).astype(int)
    response = np.bincount(arrivals, reflection**bounces / paths_m)[: round(decay_s * RATE_HZ)]
    return signal.lfilter(*signal.butter(2, 80, "highpass", fs=RATE_HZ), response)


def in_room(
    speech: np.ndarray, rng: np.random.Generator, decay_s: float, distance_m: float, snr_db: float
) -> np.ndarray:
    response = image_source_response(rng, decay_s, distance_m).astype(np.float32)
    heard = signal.oaconvolve(speech, response)[: len(speech)]
    return mix(heard, coloured_noise(len(speech), rng, rng.uniform(0, 2)), snr_db)


def slowed(speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """At 85% of the pace, with the same pitch and formants."""
    parselmouth.praat.run(f"random_initializeWithSeedUnsafelyButPredictably ({rng.integers(999)})")
    return (
        parselmouth.Sound(speech, RATE_HZ).lengthen(75, 600, 1 / PACE).values[0].astype(np.float32)
    )


ROOMS: dict[str, Callable] = {
    "office": partial(in_room, decay_s=0.3, distance_m=1, snr_db=25),
    "far microphone": partial(in_room, decay_s=0.5, distance_m=2, snr_db=15),
    "bare, noisy room": partial(in_room, decay_s=0.7, distance_m=3, snr_db=10),
}
OTHERS: dict[str, Callable] = {
    "telephone": lambda speech, rng: through_codec(band_limit(speech, 300, 3400), "GSM"),
    "slowed, same voice": slowed,
    "slowed like a tape": lambda speech, rng: soxr.resample(speech, PACE * RATE_HZ, RATE_HZ),
}


def recordings(sounds: list[np.ndarray]) -> dict[str, list[np.ndarray]]:
    """Every reader under each condition, in order, and several times over in rooms."""
    rng = np.random.default_rng(0)
    return {
        condition: [change(sound, rng) for sound in sounds * (ROOMS_PER_READER if room else 1)]
        for changes, room in ((ROOMS, True), (OTHERS, False))
        for condition, change in changes.items()
    }


def log_spectra(tracks: np.ndarray, features: Features) -> np.ndarray:
    """(sample, feature) of one reader. Four long windows, or nine short, span the utterance."""
    length = features.window_frames
    starts = np.linspace(0, tracks.shape[1] - length, 4 if length == 500 else 9).astype(int)
    windows = torch.tensor(
        np.array([tracks[: features.n_channels, s : s + length] for s in starts])
    )
    samples = windows[None].double() if features.pooled else windows.double()
    scales = [eigenspectrum(samples, Delays(d, features.n_delays)) for d in features.delays_frames]
    return torch.cat(scales, 1).clamp(min=FLOOR).log().numpy()


def shifts(clean: list, changed: dict[str, list]) -> list[dict[str, object]]:
    """A row for each condition, from the tracks of the clean and the changed recordings."""
    rows: dict[str, dict[str, object]] = {name: {"condition": name} for name in changed}
    for name, features in FEATURES.items():
        spectra = np.array([log_spectra(each, features) for each in clean])
        # Short windows have fewer degrees of freedom than ranks, and the last are empty.
        filled = np.median(spectra, axis=(0, 1)) > np.log(2 * FLOOR)
        before = spectra[..., filled]
        spread = np.vstack(before).std(0, ddof=1)
        for condition, tracks in changed.items():
            after = np.array([log_spectra(each, features)[:, filled] for each in tracks])
            by_reader = (after.reshape(-1, *before.shape) - before).mean((0, 2)) / spread
            shift = np.sqrt(np.mean(by_reader.mean(0) ** 2))
            error = np.sqrt(np.mean(by_reader.var(0, ddof=1)) / len(clean))
            rows[condition][name] = f"{shift:.2f} ({error:.2f})"
    return list(rows.values())


def learners() -> list[np.ndarray]:
    """The adults of speechocean762, each one's four sentences joined."""
    table = pd.read_csv(DATA / "speechocean/manifest.csv").query("age >= 18")
    return [
        np.concatenate([read_audio(DATA / "speechocean" / path, RATE_HZ) for path in paths])
        for _, paths in table.groupby("subject")["audio"]
    ]


def main(names: list[str]) -> None:
    for who, sounds in (("readers", unheard_readers(Workspace.at())), ("learners", learners())):
        sounds = [each for each in sounds if len(each) >= 10 * RATE_HZ]
        heard, rows = recordings(sounds), []
        for name in names:
            model = named(name)
            changed = {condition: invert(model, each) for condition, each in heard.items()}
            rows += [{"model": name, **row} for row in shifts(invert(model, sounds), changed)]
        print(f"Shift of the log spectrum in SD ({len(sounds)} {who}; simulated conditions)")
        print_table(rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["default", "first"])
