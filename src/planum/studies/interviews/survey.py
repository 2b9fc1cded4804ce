"""Reading one row of the manifest: what its files hold, and when its subject speaks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from planum.core.errors import PlanumError, Problems
from planum.io.cache import Cache
from planum.io.files import locate
from planum.io.notes import note, noting
from planum.io.turns import UNSURE, VOICES, Turn, names_nobody, read_turns, subject_spans
from planum.io.video import has_pictures
from planum.studies.interviews.settings import InterviewSettings
from planum.studies.speech import spans
from planum.studies.speech.files import File, Sound, TableFile
from planum.studies.speech.recordings import Recording

#: A longer recording with no turns probably holds an interviewer too.
LONGEST_MONOLOGUE_S = 180


def survey(
    source: InterviewSettings,
    cache: Cache,
    known: Sequence[str],
    row: tuple[int, str, dict[str, Any]],
) -> tuple[Recording, list[str], list[str]]:
    """Read what a row's files hold. Also lists the unreadable ones, and what else is wrong.

    ``known`` are the problems that the manifest already showed.
    """
    number, place, cells = row
    unreadable, problems = Problems(), Problems()
    files: dict[str, File] = {}
    remarks = []
    for column in (name for name in source.signals if cells.get(name)):
        with unreadable.at(place), noting() as notes:
            files[column] = _survey_file(source, column, cells, cache)
        remarks += [f"{column}: {remark}" for remark in notes]
    recording = Recording(
        row=number,
        place=place,
        id=cells["id"],
        subject=cells["subject"],
        visit=cells.get("visit", ""),
        speech=spans.NONE,
        files=files,
    )
    with problems.at(place), noting() as notes:
        if cells.get("turns"):
            recording = _with_turns(recording, cells, source)
        elif files and not any(m.startswith(f"{place}: turns") for m in known):
            recording = _as_monologue(recording, source, cache)
    recording = replace(recording, notes=(*remarks, *(f"turns: {remark}" for remark in notes)))
    for column in recording.files:
        if not len(recording.usable(column)):
            lack = "silent" if column == "audio" else "lost"
            recording = recording.without(column, f"it is {lack} wherever the subject speaks")
    return recording, unreadable.messages, problems.messages


def length_mismatch(recording: Recording, column: str, allowed_s: float) -> str:
    """How a file's length differs from the audio's, if by much."""
    if "audio" not in recording.files:
        return ""
    own_s, audio_s = recording.files[column].duration_s, recording.sound.duration_s
    differs = abs(own_s - audio_s) > allowed_s
    return f"it lasts {own_s:.1f} s and the audio {audio_s:.1f} s" if differs else ""


def _survey_file(
    source: InterviewSettings, column: str, cells: dict[str, Any], cache: Cache
) -> File:
    try:
        if column == "audio":
            return Sound.survey(cells[column], cells.get("channel") or source.channel, cache)
        face = {"rate_hz": source.face_rate_hz, "face_id": cells.get("face_id") or None}
        if column == "face" and (video := _tracked_video(source, cells)):
            face["video"] = video
        return TableFile.survey(
            Path(cells[column]), face if column == "face" else None, source.max_gap_s, cache
        )
    except (IsADirectoryError, PermissionError) as error:
        if str(error.filename) != cells[column]:
            raise
        raise PlanumError(f"{column} {cells[column]} cannot be read: {error.strerror}.") from error


def _tracked_video(source: InterviewSettings, cells: dict[str, Any]) -> Path | None:
    """The row's video, whose pictures time its face table. It may stand under ``audio``."""
    folder = Path(source.manifest or "").expanduser().absolute().parent
    for name in filter(None, (cells.get("video"), cells.get("audio"))):
        try:
            if isinstance(name, str) and has_pictures(path := locate(name, folder)):
                return path
        except PlanumError:
            note(f"its video is not there ({name}), so it keeps its own times")
    return None


def _with_turns(
    recording: Recording, cells: dict[str, Any], source: InterviewSettings
) -> Recording:
    names = [file.path.stem for file in recording.files.values()]
    turns = read_turns(cells["turns"], recording=[*names, recording.id])
    if not cells.get("speaker") and {turn.speaker for turn in turns} <= {*VOICES, UNSURE}:
        reason = "planum prepare could not tell which voice is the subject's: see its review.html"
        return replace(recording, files={}, left_out={"": reason})
    speech = subject_spans(turns, cells.get("speaker"), cells["turns"])
    if not recording.files:
        return recording
    end_s = max(file.duration_s for file in recording.files.values())
    if not cells.get("speaker") and names_nobody(turns):
        _refuse_if_long(recording, source, "its turns name nobody")
    # A table may stop early where tracking was lost, though not a tenth of the way in.
    latest_s = end_s if "audio" in recording.files else 10 * end_s
    if speech[-1, 1] > latest_s + source.max_mismatch_s:
        raise PlanumError(
            f"the subject's turns in {cells['turns']} run to {speech[-1, 1]:.1f} s, but the "
            f"recording ends at {end_s:.1f} s. Check that they belong together, and that times "
            "are in seconds, not milliseconds. To use the part that they share, raise "
            "data.max_mismatch_s."
        )
    if (last_s := max(turn.stop_s for turn in turns)) + 30 < end_s / 2:
        note(f"they stop at {last_s:.0f} s of {end_s:.0f} s, and the rest is not used")
    recording = _speaking(recording, _join_pauses(speech, turns, source.max_pause_s), turns)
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


def _speaking(recording: Recording, speech: np.ndarray, turns: Sequence[Turn]) -> Recording:
    """With its speech, and the silence before each span as a latency or a long pause."""
    stops_s = np.sort([-np.inf, *(turn[1] for turn in turns)])
    last_heard_s = stops_s[np.searchsorted(stops_s, speech[:, 0] + 1e-6) - 1]
    last_spoke_s = np.r_[-np.inf, speech[:-1, 1]]
    answers = last_heard_s > last_spoke_s + 1e-6
    return replace(
        recording,
        speech=speech,
        latencies_s=(speech[:, 0] - last_heard_s)[answers],
        long_pauses_s=(speech[:, 0] - last_spoke_s)[1:][~answers[1:]],
    )


def _refuse_if_long(recording: Recording, source: InterviewSettings, lack: str) -> None:
    end_s = max(file.duration_s for file in recording.files.values())
    if end_s > LONGEST_MONOLOGUE_S and not source.single_speaker:
        raise PlanumError(
            f"{recording.id} lasts {end_s / 60:.1f} minutes and {lack}, so it probably holds "
            "an interviewer too. Give a turns file and the subject's name in the turns and "
            "speaker columns, or set data.single_speaker=true."
        )


def _as_monologue(recording: Recording, source: InterviewSettings, cache: Cache) -> Recording:
    _refuse_if_long(recording, source, "has no turns")
    end_s = max(file.duration_s for file in recording.files.values())
    whole = replace(recording, speech=np.array([[0, end_s]]))
    if not (source.cut_silences and len(whole.usable("audio"))):
        return whole
    speech, heard_s = recording.sound.voiced(cache)
    if len(speech):
        return replace(_speaking(recording, speech, ()), heard_s=heard_s)
    return whole.without("audio", "no speech was heard (data.cut_silences=false skips this test)")
