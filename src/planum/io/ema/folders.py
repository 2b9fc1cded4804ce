"""A corpus's folder, as it was downloaded, listed like a manifest."""

import os
import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from planum.core.errors import PlanumError
from planum.io.ema.sensors import PARSERS

# USC-TIMIT, HPRC, mngu0, MOCHA and XRMB put the speaker and the text in each file's name.
_NAMES = (
    r"usctimit_ema_([fm]\d)_(.+)",
    r"([fm]\d\d)_(b\d+_s\d+)_.*",
    r"(mngu0_s\d+)_(\d+).*",
    r"([fm][a-z]{3}\d)_(\d+)",
    r"(jw\d+)_(tp\d+).*",
)
_KINDS_OF_FOLDER = ("pos", "ema", "mat", "txy", "wav", "data")


def list_corpus(folder: Path) -> pd.DataFrame:
    """A manifest of the utterances in a folder.

    Its columns are ``id``, ``subject``, ``text``, ``audio``, ``ema`` and ``palate``. The sound is
    the nearest file of the same name, or "". The speaker comes from the file's name, and else
    from its folder.
    """
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    sounds, palates = defaultdict(list), defaultdict(list)
    for path in files:
        if path.suffix.lower() in (".wav", ".flac"):
            sounds[path.stem.lower()].append(path)
        elif path.name.lower().endswith("pal.dat"):
            palates[_speaker_of(path, path.stem[:-3].rstrip("_"))].append(path)
    rows = []
    for path in files:
        kind, stem = path.suffix.lower(), path.stem.lower()
        named = next(filter(None, (re.fullmatch(pattern, stem) for pattern in _NAMES)), None)
        # The AG501 keeps uncorrected positions in rawpos. HPRC has other .mat files, as of palates.
        if kind not in PARSERS or path.parent.name == "rawpos" or (kind == ".mat" and not named):
            continue
        subject = _speaker_of(path, named[1] if named else "")
        own = [each for each in sounds[stem] if named or _speaker_of(each, "") == subject]
        rows.append(
            {
                "id": stem if named else f"{subject}_{stem}",
                "subject": subject,
                "text": named[2] if named else stem.partition("_")[0],
                "audio": str(path) if kind == ".mat" else _nearest(own, path),
                "ema": str(path),
                "palate": _nearest(palates[subject], path),
            }
        )
    if not rows:
        raise PlanumError(
            f"{folder} holds no {', '.join(PARSERS)} file of a known corpus. For other files, "
            "give a manifest with subject, audio and ema columns."
        )
    table = pd.DataFrame(rows)
    twice = table[table["id"].duplicated(keep=False)].sort_values("id")["ema"]
    if not twice.empty:
        raise PlanumError(
            f"{twice.iloc[0]} and {twice.iloc[1]} seem to be one recording. Point data.manifest "
            "at a folder that holds it once, or list the files in a manifest."
        )
    return table


def _speaker_of(path: Path, named: str) -> str:
    folders = (parent.name.lower() for parent in path.parents)
    return named.lower() or next(name for name in folders if name not in _KINDS_OF_FOLDER)


def _nearest(candidates: list[Path], path: Path) -> str:
    return str(max(candidates, key=lambda each: len(os.path.commonpath([each, path])), default=""))
