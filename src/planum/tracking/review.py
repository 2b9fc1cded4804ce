"""``review.html``: what was chosen in each recording, for a person to check."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from planum.io.atomic import write_text
from planum.io.turns import VOICES
from planum.report.page import templates_in
from planum.tracking.rows import Row

_ORDER = ("doubtful", "failed", "partly ready", "ready")


def write_review(path: Path, rows: Sequence[Row], manifest: Path) -> None:
    templates = templates_in(Path(__file__).parent)
    templates.filters |= {
        "base64": lambda content: base64.b64encode(content).decode(),
        "clock": lambda seconds: "{}:{:02d}".format(*divmod(round(seconds), 60)),
        "total_s": lambda spans: float(np.diff(spans).sum()),
        "bars": _bars,
    }
    ordered = sorted(rows, key=lambda row: _ORDER.index(row.status))
    page = templates.get_template("review.html").render(
        rows=ordered,
        counts=Counter(row.status for row in ordered),
        manifest=manifest.name,
        voice_names=VOICES,
    )
    write_text(path, page)


def _bars(spans: np.ndarray) -> str:
    """An SVG path of height 1, in seconds."""
    return "".join(f"M{start:.1f} 0H{stop:.1f}V1H{start:.1f}Z" for start, stop in spans)
