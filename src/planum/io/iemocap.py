"""The IEMOCAP corpus (Busso et al., 2008), as it is distributed."""

import re
from pathlib import Path

import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.io.files import visible

#: Each code's name, and its class in Table 1 of Wu et al. (2017). That table's "Distress" is read
#: as "dis", the only code near it. "xxx" means that the annotators did not agree.
EMOTIONS = {
    "sad": ("sad", "sad"),
    "hap": ("happy", "happy"),
    "exc": ("excited", "happy"),
    "sur": ("surprised", "happy"),
    "neu": ("neutral", "neutral"),
    "ang": ("angry", "angry"),
    "fru": ("frustrated", "angry"),
    "dis": ("disgusted", "angry"),
    "fea": ("fearful", ""),
    "oth": ("other", ""),
    "xxx": ("", ""),
}

_LABEL_FILES = "dialog/EmoEvaluation/Ses*.txt"
_NUMBER = r"\d+(?:\.\d+)?"
# The letter after the session says who wore the markers. The last letter says who speaks.
_SUMMARY = re.compile(
    rf"\[{_NUMBER} - {_NUMBER}\]\s+"
    r"(?P<id>(?P<dialog>(?P<session>Ses\d\d)[FM]_(?P<style>impro|script)\w+)_(?P<sex>[FM])\d+)\s+"
    r"(?P<emotion>\w+)\s+"
    rf"\[(?P<valence>{_NUMBER}), (?P<activation>{_NUMBER}), (?P<dominance>{_NUMBER})\]"
)


def read_iemocap(folder: Path, problems: Problems) -> pd.DataFrame:
    """A manifest of the release in ``folder``, or of one session's folder."""
    files = [*visible(folder, f"Session*/{_LABEL_FILES}"), *visible(folder, _LABEL_FILES)]
    if not files:
        raise PlanumError(
            f"{folder} is a folder without Session*/{_LABEL_FILES}. Set data.manifest to a "
            "table of recordings, or to the folder that holds IEMOCAP's Session1 to Session5."
        )
    rows = []
    for file in files:
        try:
            lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        except OSError as error:
            problems.add(f"{file} cannot be read: {error.strerror}.")
            continue
        # The other lines are the heading, and single annotators' ratings and remarks.
        summaries = [
            (number, line.strip())
            for number, line in enumerate(lines, 1)
            if re.match(r"\s*\[|(?![CA]-).*Ses\d\d[FM]_", line)
        ]
        if not summaries:
            problems.add(f"{file} lists no utterance. Restore it from the release.")
            continue
        for number, line in summaries:
            with problems.at(f"{file}, line {number}"):
                rows.append(_utterance(line, file.parents[2].resolve()))
    if not rows:
        problems.raise_any()
    return pd.DataFrame(rows)


def _utterance(line: str, session: Path) -> dict[str, str]:
    match = _SUMMARY.fullmatch(line)
    if not match:
        raise PlanumError(
            f"found {line[:80]!r}, where '[START - END] UTTERANCE EMOTION [V, A, D]' was "
            "expected. Restore the file from the release."
        )
    row = match.groupdict()
    if row["emotion"] not in EMOTIONS:
        raise PlanumError(f"the emotion is {row['emotion']}. IEMOCAP's are {', '.join(EMOTIONS)}.")
    emotion, label = EMOTIONS[row["emotion"]]
    audio = session / "sentences" / "wav" / row["dialog"] / f"{row['id']}.wav"
    subject = row["session"] + row["sex"]
    return {**row, "emotion": emotion, "label": label, "subject": subject, "audio": str(audio)}
