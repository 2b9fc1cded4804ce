"""From each row's sound to turns, and the name of the subject's voice among them."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import soundfile

from planum.core.errors import PlanumError
from planum.core.rates import RATE_HZ
from planum.io.audio import audio_info, read_spans
from planum.io.cache import Arrays
from planum.io.turns import UNSURE, VOICES, read_turns, subject_spans
from planum.io.workspace import Workspace
from planum.studies.speech import spans
from planum.tracking.hearing import hear
from planum.tracking.rows import Row, cached, load, parts_s, update
from planum.tracking.speakers import Choice, by_clip, by_recurrence
from planum.tracking.voices import Voices, tell_apart

#: A recording is heard in parts of this length, each a job of its own.
PART_S = 120.0
_EXCERPT_S, _EXCERPTS = 2.5, 3


def sound_of(row: Row) -> Path:
    return Path(row["audio"] or row["video"])


def add_audio(rows: Sequence[Row], workspace: Workspace) -> None:
    """Fill in ``audio``, which may be the video itself, in the rows that have sound."""
    jobs = {row: [(_length, sound_of(row), row["channel"])] for row in rows}
    for row, (entry,) in cached(jobs, workspace, "Opening sound").items():
        row.duration_s = float(load(entry)["duration_s"])
        row.filled["audio"] = str(sound_of(row))


def keep_turns(row: Row) -> None:
    """Read the turns that the manifest gives, for the choice of a face."""
    with row.noting_faults():
        turns = read_turns(row["turns"], recording=[sound_of(row).stem, row["id"]])
        row.own_speech = subject_spans(turns, row["speaker"], row["turns"])
        row.other_speech = spans.subtract(np.array([[0, turns[-1].stop_s]]), row.own_speech)


def add_turns(
    rows: Sequence[Row], weights: Sequence[Path], folder: Path, workspace: Workspace
) -> None:
    """Write each row's turns, and fill in its ``turns`` and, unless in doubt, its ``speaker``."""
    jobs = {
        row: [
            (hear, *weights, sound_of(row), row["channel"], *part)
            for part in parts_s(row.duration_s, PART_S)
        ]
        for row in rows
    }
    heard = {}
    for row, entries in cached(jobs, workspace, "Telling voices apart").items():
        voices = tell_apart([load(entry) for entry in entries])
        if voices.turns:
            heard[row] = voices
        else:
            row.faults.append(f"No speech was heard in {sound_of(row)}.")
    for row in set(rows) - set(heard):
        del row.filled["audio"]
    if not heard:
        return

    prints = [voices.prints for voices in heard.values()]
    choices = dict(zip(heard, by_recurrence(prints, [r["subject"] for r in heard]), strict=True))
    clips = {r: [(_clip, *weights, Path(r["interviewer"]))] for r in heard if r["interviewer"]}
    printed = cached(clips, workspace, "Hearing the interviewers")
    for row in clips:
        choices[row] = Choice(None, "The interviewer's clip is of no use.")
        if row in printed:
            choices[row] = by_clip(heard[row].prints, load(printed[row][0])["print"])
    jobs = {r: [(_excerpts, sound_of(r), r["channel"], heard[r].turns)] for r in heard}
    for row, (entry,) in cached(jobs, workspace, "Cutting excerpts").items():
        row.excerpts = [mp3.tobytes() for mp3 in load(entry).values()]
    for row, voices in heard.items():
        with row.noting_faults():
            _write(row, voices, _choice(row, voices, choices[row]), folder)


def named_voice(row: Row) -> int | None:
    """The place of the voice that the manifest's ``speaker`` names, if it names one."""
    number = re.fullmatch(r"(?:voice[ _-]?)?([12])(?:\.0)?", row["speaker"].lower())
    return int(number[1]) - 1 if number else None


def write_turns(row: Row, spoken: Mapping[str, np.ndarray], folder: Path) -> None:
    """Write each name's spans as the row's ``turns``. Nobody is its ``speaker`` yet."""
    turns = sorted((a, b, name) for name, own in spoken.items() for a, b in own.round(3).tolist())
    lines = [
        f"SPEAKER {row.name} 1 {start_s:.3f} {stop_s - start_s:.3f} <NA> <NA> {name} <NA> <NA>\n"
        for start_s, stop_s, name in turns
        if stop_s > start_s
    ]
    update(folder, name := f"turns/{row.name}.rttm", "".join(lines).encode())
    row.filled |= {"turns": name, "speaker": ""}


def _length(audio: Path, channel: str) -> Arrays:
    return {"duration_s": np.array(audio_info(audio, channel=channel).duration_s)}


def _clip(segmentation: Path, voiceprints: Path, audio: Path) -> Arrays:
    heard = hear(segmentation, voiceprints, audio, "", 0, PART_S)
    if not len(heard["pieces"]):
        raise PlanumError(f"{audio} holds no speech. Give about 10 s of the interviewer alone.")
    total = spans.lengths(heard["pieces"]) @ heard["prints"]
    return {"print": total / np.linalg.norm(total)}


def _excerpts(
    audio: Path, channel: str, turns: Sequence[np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    """For each voice, an MP3 of the starts of its longest turns."""
    for number, own in enumerate(turns):
        longest = own[np.sort(np.argsort(-spans.lengths(own))[:_EXCERPTS])]
        cut = np.minimum(longest, longest[:, :1] + _EXCERPT_S)
        parts = read_spans(audio, cut, RATE_HZ, channel=channel)
        sound = np.concatenate([np.pad(part, (0, RATE_HZ // 4)) for part in parts])
        mp3 = io.BytesIO()
        soundfile.write(mp3, 0.7 * sound / max(np.abs(sound).max(), 1e-4), RATE_HZ, format="MP3")
        yield str(number), np.frombuffer(mp3.getvalue(), np.uint8)


def _choice(row: Row, voices: Voices, found: Choice) -> Choice:
    """The manifest's ``speaker`` overrules what was found."""
    if not row["speaker"]:
        return Choice(None, voices.doubt) if voices.doubt else found
    if (voice := named_voice(row)) is not None and voice < len(voices.turns):
        return Choice(voice, "named in the manifest")
    return Choice(None, f"speaker is {row['speaker']}, which is none of this recording's voices.")


def _write(row: Row, voices: Voices, choice: Choice, folder: Path) -> None:
    spoken = dict(zip(VOICES, voices.turns, strict=False))
    write_turns(row, spoken | {UNSURE: voices.unsure}, folder)
    row.voices = voices
    row.measures |= {"voices": len(voices.turns), "unsure_s": _total_s(voices.unsure)}
    if choice.voice is None:
        remedy = f"Listen, and give the subject's as speaker: {' or '.join(VOICES)}."
        if len(voices.turns) == 1:  # It may well be the interviewer's.
            remedy = (
                f"Listen. If {VOICES[0]} is the subject, give it as speaker. If not, give turns."
            )
        row.doubts.append(f"{choice.words} {remedy}")
        return
    row.filled["speaker"], row.own_speech = VOICES[choice.voice], voices.turns[choice.voice]
    if len(voices.turns) == 2:
        row.other_speech = voices.turns[1 - choice.voice]
    row.measures |= {"speaker_is": choice.words, "speech_s": _total_s(row.own_speech)}


def _total_s(own: np.ndarray) -> float:
    return round(float(spans.lengths(own).sum()), 1)
