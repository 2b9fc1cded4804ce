"""Simulated interview studies with a known effect, written as tract and OpenFace files.

Each generator gives one subject's ``(channel, frame)``. Lags are in frames.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from planum.functional.geometry import TRACT_VARIABLES
from planum.studies.simulated import interviews as simulated

RATES_HZ = {"tract": 100, "face": 28}


def wander(rng, n_frames, memories):
    """One AR(1) process of unit variance for each coefficient."""
    noise = rng.standard_normal((len(memories), n_frames + 200))
    rows = [lfilter([np.sqrt(1 - m**2)], [1, -m], x) for m, x in zip(memories, noise, strict=True)]
    return np.array(rows)[:, 200:]


def blend(own, shared, correlation):
    return np.sqrt(1 - correlation**2) * own + correlation * shared


def coupled_pair(rng, label, n_frames, n_channels, pairs, lag=3, strength=0.7, background=0.3):
    """In each class another pair is coupled. That only renames channels, so spectra are alike."""
    x = wander(rng, n_frames + lag, [rng.uniform(0.75, 0.9)] * (n_channels + 1))
    x = blend(x[1:], x[0], rng.uniform(-background, background, (n_channels, 1)))
    first, second = pairs[label]
    x[second, lag:] = blend(x[second, lag:], x[first, :n_frames], strength + rng.uniform(-0.1, 0.1))
    return x[:, lag:]


def few_channels(rng, label, n_frames, n_channels, carriers, effect="coupling"):
    """The classes differ in a few channels. In the rest, people differ far more, at random."""
    memories = rng.uniform(0.3, 0.9) + rng.uniform(-0.08, 0.08, n_channels + 2)
    x = wander(rng, n_frames, memories)
    for shared in x[-2:]:
        x = blend(x, shared, rng.uniform(0, 0.9) * rng.uniform(-1, 1, (len(x), 1)))
    memory, coupling = rng.uniform(0.75, 0.85), rng.uniform(0.2, 0.4)
    if effect == "speed":
        memory -= 0.2 * label
    else:
        coupling += 0.4 * label
    own = wander(rng, n_frames, [memory] * (len(carriers) + 1))
    for order, carrier in enumerate(carriers):
        x[carrier] = blend(own[order], np.roll(own[-1], 4 * order * (effect == "lag")), coupling)
    return x[:n_channels]


def write_study(folder, seed, n_subjects, seconds=61, **generators):
    """Write two classes with a generator for ``tract``, ``face`` or both; return the manifest."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(n_subjects):
        name, label = f"s{number:02d}", number % 2
        rows.append({"subject": name, "label": "AB"[label]})
        for column, generate in generators.items():
            path, n_frames = folder / f"{name}_{column}.csv", seconds * RATES_HZ[column]
            if column == "face":
                x = generate(rng, label, n_frames, len(simulated.UNITS))
                simulated.write_openface(path, simulated.track_face(1 + 0.5 * x, rng), 28)
            else:
                x = generate(rng, label, n_frames, len(TRACT_VARIABLES))
                table = {
                    "time": np.arange(n_frames) / 100,
                    **dict(zip(TRACT_VARIABLES, x, strict=True)),
                }
                simulated.write_columns(path, table, ["%.4f"] * len(table))
            rows[-1][column] = path.name
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"
