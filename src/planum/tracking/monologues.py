"""Rows that get no turns, because they have no sound or because a network is missing.

Training takes a short recording with no turns for the subject's speech alone, and refuses a long
one. Here a row is set aside if it is long, or if there is any sign of a second person.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from planum.io.turns import UNSURE
from planum.io.workspace import Workspace
from planum.studies.interviews.survey import LONGEST_MONOLOGUE_S
from planum.studies.speech import spans
from planum.tracking.hearing import hear
from planum.tracking.rows import Row, cached, load
from planum.tracking.turns import sound_of, write_turns
from planum.tracking.voices import second_voice

#: A monologue has no more than this share of overlaps and of another voice.
_MOST_OTHERS = 0.1


def check_monologues(
    rows: Sequence[Row], segmentation: Path | None, folder: Path, workspace: Workspace
) -> None:
    """``segmentation``, if it is at hand, hears a second voice, though not whose it is."""
    signs = {row: _sign_of_company(row) for row in rows}
    jobs = {
        row: [(hear, segmentation, None, sound_of(row), row["channel"], 0.0, np.inf)]
        for row in rows
        if segmentation and "audio" in row.filled and not signs[row]
    }
    for row, (entry,) in cached(jobs, workspace, "Listening for a second voice").items():
        heard = load(entry)
        overlaps_s, speech_s = (spans.lengths(heard[key]).sum() for key in ("overlaps", "speech"))
        if second_voice([heard]) + overlaps_s / max(speech_s, 1) > _MOST_OTHERS:
            signs[row] = "A second voice is heard"
    for row, sign in signs.items():
        if sign:
            write_turns(row, {UNSURE: np.array([[0, row.duration_s]])}, folder)
            row.doubts.append(
                f"{sign}, and it is not known when the subject speaks, so training leaves it out. "
                "Give its turns, or set data.single_speaker=true if only subjects ever speak."
            )
        elif "audio" in row.filled:
            row.faults.append(
                "Training takes all of this short clip's speech as the subject's: "
                "check that nobody else speaks."
            )


def _sign_of_company(row: Row) -> str:
    if row["interviewer"]:
        return "The row names an interviewer"
    if row.duration_s > LONGEST_MONOLOGUE_S:
        return f"The recording lasts over {LONGEST_MONOLOGUE_S / 60:g} minutes"
    return ""
