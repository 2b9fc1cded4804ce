"""A made-up articulography corpus: five sensors that move with the gestures of a formant voice."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from planum.core.rates import RATE_HZ
from planum.io.tables import write_table
from planum.studies.simulated.voice import FRAME_RATE_HZ, GESTURES, speak, wander

N_SPEAKERS, N_TEXTS, N_FRAMES = 3, 8, 300
# Each coordinate's rest in mm, then its travel per unit of jaw, tongue front, tongue tip and lips.
_SENSORS = {
    "UL_x": (10, 0, 0, 0, 1),
    "UL_z": (5, 0, 0, 0, -0.5),
    "LL_x": (8, -0.5, 0, 0, 1.5),
    "LL_z": (-22, -3, 0, 0, 1),
    "TT_x": (-15, -1, 2, 2, 0),
    "TT_z": (-6, -2, 0, 3, 0),
    "TB_x": (-33, -1, 3, 0, 0),
    "TB_z": (0, -3, 1.5, 0, 0),
    "TR_x": (-48, -1, 3, 0, 0),
    "TR_z": (-4, -2, -1, 0, 0),
}


def write_corpus(folder: Path) -> None:
    """Write WAV files, ``ema`` tables and ``manifest.csv``. Every speaker says every text."""
    rng, rows = np.random.default_rng(0), []
    texts = [wander(rng, len(GESTURES), N_FRAMES, 6) for _ in range(N_TEXTS)]
    for speaker, size in enumerate(np.linspace(0.9, 1.05, N_SPEAKERS), 1):
        for text, plan in enumerate(texts, 1):
            name = f"simulated{speaker}_{text}"
            gestures = 0.8 * plan + 0.6 * wander(rng, len(GESTURES), N_FRAMES, 6)
            speech = speak(gestures, rng, pitch_hz=120 / size**3, tract_length=size)
            soundfile.write(folder / f"{name}.wav", speech, RATE_HZ)
            moves = np.vstack([np.ones(N_FRAMES), gestures[:4]])
            table = pd.DataFrame({key: size * np.dot(row, moves) for key, row in _SENSORS.items()})
            table += rng.normal(0, 0.2, table.shape)
            table.insert(0, "time", np.arange(N_FRAMES) / FRAME_RATE_HZ)
            write_table(table.round(2), folder / f"{name}.csv")
            rows.append((name, f"simulated{speaker}", text, f"{name}.wav", f"{name}.csv"))
    manifest = pd.DataFrame(rows, columns=["id", "subject", "text", "audio", "ema"])
    write_table(manifest, folder / "manifest.csv")
