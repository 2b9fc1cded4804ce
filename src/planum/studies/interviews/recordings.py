"""One row of the manifest: its files, and when its subject speaks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from planum.core.errors import PlanumError, Problems
from planum.io.cache import Cache
from planum.io.turns import Turn, read_turns, subject_spans
from planum.studies.interviews import spans
from planum.studies.interviews.files import File, Sound, Table

if TYPE_CHECKING:
    from planum.studies.interviews.source import Interviews

#: A longer recording with no turns probably holds an interviewer too.
LONGEST_MONOLOGUE_S = 180


@dataclass(frozen=True, kw_only=True, eq=False)
class Recording:
    """A surveyed row.

    Attributes
    ----------
    speech
        The spans in which the subject speaks alone.
    files
        By manifest column.
    left_out
        Why a file is not used at all, by manifest column.
    """

    row: int
    place: str
    id: str
    subject: str
    visit: str
    speech: np.ndarray
    files: Mapping[str, File]
    left_out: Mapping[str, str] = field(default_factory=dict)

    @property
    def sound(self) -> Sound:
        return self.files["audio"]  # type: ignore[return-value]

    def table(self, column: str) -> Table:
        return self.files[column]  # type: ignore[return-value]

    def has(self, column: str) -> bool:
        return column in self.files and column not in self.left_out

    def usable(self, column: str) -> np.ndarray:
        """The subject's speech, less this file's long gaps."""
        if not self.has(column):
            return spans.NONE
        return spans.intersect(self.speech, self.files[column].usable)

    def without(self, column: str, reason: str) -> "Recording":
        return replace(self, left_out={column: reason, **self.left_out})


def survey(
    source: "Interviews", cache: Cache, known: Sequence[str], row: tuple[int, str, dict[str, Any]]
) -> tuple[Recording, list[str]]:
    """Read what a row's files hold, and list what is wrong beyond the ``known`` problems."""
    number, place, cells = row
    problems = Problems()
    files: dict[str, File] = {}
    for column in (name for name in source.signals if cells.get(name)):
        with problems.at(place):
            files[column] = _survey_file(source, column, cells, cache)
    recording = Recording(
        row=number,
        place=place,
        id=cells["id"],
        subject=cells["subject"],
        visit=cells.get("visit", ""),
        speech=spans.NONE,
        files=files,
    )
    with problems.at(place):
        if cells.get("turns"):
            recording = _with_turns(recording, cells, source)
        elif files and not any(m.startswith(f"{place}: turns") for m in known):
            recording = _as_monologue(recording, source, cache)
    for column in recording.files:
        if not len(recording.usable(column)):
            lack = "silent" if column == "audio" else "lost"
            recording = recording.without(column, f"it is {lack} wherever the subject speaks")
    return recording, problems.messages


def length_mismatch(recording: Recording, column: str, allowed_s: float) -> str:
    """How a file's length differs from the audio's, if by much."""
    if "audio" not in recording.files:
        return ""
    own_s, audio_s = recording.files[column].duration_s, recording.sound.duration_s
    differs = abs(own_s - audio_s) > allowed_s
    return f"it lasts {own_s:.1f} s and the audio {audio_s:.1f} s" if differs else ""


def _survey_file(source: "Interviews", column: str, cells: dict[str, Any], cache: Cache) -> File:
    try:
        if column == "audio":
            return Sound.survey(cells[column], cells.get("channel") or source.channel, cache)
        face = {"rate_hz": source.face_rate_hz, "face_id": cells.get("face_id") or None}
        return Table.survey(
            cells[column], face if column == "face" else None, source.max_gap_s, cache
        )
    except (IsADirectoryError, PermissionError) as error:
        if error.filename != cells[column]:
            raise
        raise PlanumError(f"{column} {cells[column]} cannot be read: {error.strerror}.") from error


def _with_turns(recording: Recording, cells: dict[str, Any], source: "Interviews") -> Recording:
    names = [Path(file.path).stem for file in recording.files.values()]
    turns = read_turns(cells["turns"], recording=[*names, recording.id])
    speech = subject_spans(turns, cells.get("speaker"), cells["turns"])
    if not recording.files:
        return recording
    end_s = max(file.duration_s for file in recording.files.values())
    if "audio" in recording.files and speech[-1, 1] > end_s + source.max_mismatch_s:
        raise PlanumError(
            f"the subject's turns in {cells['turns']} run to {speech[-1, 1]:.1f} s, but the "
            f"recording ends at {end_s:.1f} s. Check that they belong together, and that times "
            "are in seconds. To use the part that they share, raise data.max_mismatch_s."
        )
    recording = replace(recording, speech=_join_pauses(speech, turns, source.max_pause_s))
    if "face" in recording.files and (
        mismatch := length_mismatch(recording, "face", source.max_mismatch_s)
    ):
        return recording.without(
            "face",
            f"{mismatch}, so the turns may not fit it (if both start together and keep time, "
            "raise data.max_mismatch_s)",
        )
    return recording


def _join_pauses(speech: np.ndarray, turns: list[Turn], max_pause_s: float) -> np.ndarray:
    """Transcripts and diarisers split one turn at each breath. Rejoin it where nobody speaks."""
    pauses = np.c_[speech[:-1, 1], speech[1:, 0]]
    starts_s, stops_s = np.sort([turn[:2] for turn in turns], axis=0).T
    begun = np.searchsorted(starts_s, pauses[:, 1] - 1e-6)
    ended = np.searchsorted(stops_s, pauses[:, 0] + 1e-6)
    breaks = (begun > ended) | (spans.lengths(pauses) >= max_pause_s)
    return spans.subtract(np.array([[speech[0, 0], speech[-1, 1]]]), pauses[breaks])


def _as_monologue(recording: Recording, source: "Interviews", cache: Cache) -> Recording:
    end_s = max(file.duration_s for file in recording.files.values())
    if end_s > LONGEST_MONOLOGUE_S and not source.single_speaker:
        raise PlanumError(
            f"{recording.id} lasts {end_s / 60:.1f} minutes and has no turns, so it probably holds "
            "an interviewer too. Give a turns file and the subject's name in the turns and "
            "speaker columns, or set data.single_speaker=true."
        )
    whole = replace(recording, speech=np.array([[0, end_s]]))
    if not (source.cut_silences and len(whole.usable("audio"))):
        return whole
    if len(speech := recording.sound.voiced(cache)):
        return replace(recording, speech=speech)
    return whole.without("audio", "no speech was heard (data.cut_silences=false skips this test)")
