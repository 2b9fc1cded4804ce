"""Whole sound files as speech samples: utterances, and the stimuli that listeners heard."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial

import numpy as np

from planum.core.errors import PlanumError, Problems
from planum.core.study import Study
from planum.io.cache import Cache
from planum.io.workspace import Workspace
from planum.studies.speech import spans
from planum.studies.speech.files import Sound
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechSample, SpeechStudy

#: The usual 15 copies of a track need the first, and an interview's windows have the second.
_SHORTEST_WINDOW_S, _LONGEST_WINDOW_S = 1.1, 5.0


def survey_sounds(
    files: Mapping[str, tuple[str, str]], workspace: Workspace, problems: Problems
) -> list[Sound | None]:
    """Decode each place's ``(path, channel)``. None where there is no path, or a problem."""
    job = partial(_survey, workspace.cache)
    found = workspace.workers.map(job, list(files.values()), "Checking the audio")
    for place, sound in zip(files, found, strict=True):
        if isinstance(sound, PlanumError):
            problems.add(f"{place}: {sound}")
    return [sound if isinstance(sound, Sound) else None for sound in found]


def _survey(cache: Cache, file: tuple[str, str]) -> Sound | PlanumError | None:
    try:
        return Sound.survey(*file, cache) if file[0] else None
    except PlanumError as error:
        return error


def whole_recording(row: int, id: str, subject: str, visit: str, sound: Sound) -> Recording:
    """A file in which one person speaks from start to end."""
    speech, files = np.array([[0, sound.duration_s]]), {"audio": sound}
    place = str(sound.path)
    return Recording(
        row=row, place=place, id=id, subject=subject, visit=visit, speech=speech, files=files
    )


def with_utterances(
    study: Study, recordings: Sequence[Recording | None], window_s: float | None
) -> SpeechStudy:
    """Give each row its recording as a sample of one span.

    Without ``window_s``, windows get the greatest length that 95% of the recordings can fill.
    """
    distinct = [each for each in dict.fromkeys(recordings) if each]
    if window_s is None:
        lengths_s = [spans.lengths(each.usable("audio")).max(initial=0) for each in distinct]
        fitting_s = np.floor(10 * np.quantile(lengths_s, 0.05, method="lower")) / 10
        window_s = float(np.clip(fitting_s, _SHORTEST_WINDOW_S, _LONGEST_WINDOW_S))
    elif not 0.1 <= window_s <= 3600:
        raise PlanumError(f"data.window_s is {window_s}. Use 0.1 to 3600 seconds, or null.")
    samples = {each: _sample(each, window_s) for each in distinct}
    return SpeechStudy(
        **{field.name: getattr(study, field.name) for field in fields(Study)},
        samples=[samples[each] if each else None for each in recordings],
        recordings=distinct,
        window_s=window_s,
        alone=True,
    )


def _sample(recording: Recording, window_s: float) -> SpeechSample:
    """Each window is a group of its own, so that the spectrum does not measure the length."""
    whole = np.insert(recording.speech, 0, recording.row, axis=1)
    windows = np.insert(spans.cover(recording.usable("audio"), window_s), 0, recording.row, axis=1)
    by_column = {"audio": windows[:, None]} if len(windows) else {}
    return SpeechSample({recording.row: recording}, {"audio": whole}, by_column)
