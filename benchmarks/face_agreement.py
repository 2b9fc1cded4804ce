"""The face tables of ``planum prepare`` against OpenFace's, within each courtroom clip.

python -m benchmarks.face_agreement PREPARED

PREPARED is the output of ``planum prepare data.manifest=DATA/trial/videos.csv``.
"""

import sys
from pathlib import Path

import pandas as pd

PAIRS = {
    "lips_apart": "AU25_r",
    "blink": "AU45_r",
    "jaw_open": "AU26_r",
    "smile": "AU12_r",
    "brow_lower": "AU04_r",
    "inner_brow_raise": "AU01_r",
}


def agreement(folder):
    """Pearson's r by clip and channel, over the frames that both trackers found."""
    rows = {}
    for row in pd.read_csv(folder / "manifest.csv").dropna(subset="face").itertuples():
        ours = pd.read_csv(folder / row.face)
        theirs = pd.read_csv(row.openface, skipinitialspace=True)
        found = theirs[theirs["success"] == 1]
        rows[row.id] = {name: ours[name].corr(found[unit]) for name, unit in PAIRS.items()}
        rows[row.id] |= {"tracked": ours["success"].mean(), "by OpenFace": len(found) / len(theirs)}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    table = agreement(Path(sys.argv[1]))
    print(pd.concat([table, table.median().to_frame("median").T]).round(3).to_string())
