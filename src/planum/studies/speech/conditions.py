"""The recording conditions of any study with audio, as confounds and as columns of qc.csv."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from planum.core.rates import RATE_HZ
from planum.core.study import Study
from planum.functional.conditions import Conditions, measure_conditions
from planum.io.cache import Arrays, Cache
from planum.io.workspace import Workspace
from planum.studies.speech import spans
from planum.studies.speech.excerpts import Excerpt
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechStudy

#: The confounds that `with_conditions` adds.
CONDITIONS = ["level_db", "noise_db", "bandwidth_hz", "reverberation_s"]
_EXCERPT_S, _MOST_EXCERPTS = 5.0, 12
#: The room is heard best just outside the speech.
_MARGIN_S = 0.3


def with_conditions(study: Study, workspace: Workspace) -> Study:
    """Measure each recording with audio. A row gets the mean over its sample's recordings."""
    if not isinstance(study, SpeechStudy):
        return study
    heard = [recording for recording in study.recordings if len(recording.usable("audio"))]
    if not heard:
        return study
    job = partial(_measured, workspace.cache)
    found = workspace.workers.map(job, [_excerpt(each) for each in heard], "Measuring conditions")
    table = pd.DataFrame(found, [each.row for each in heard]).round(3)

    numbers, recordings = _recordings(study)
    by_row = table[CONDITIONS].reindex([each.row for each in recordings]).groupby(numbers).mean()
    by_row = by_row.reindex(study.table.index)
    confounds = pd.concat([study.confounds, by_row.dropna(axis=1, how="all")], axis=1)
    if study.has_listeners:  # Their qc.csv has a row per run, and none for the stimuli.
        return replace(study, confounds=confounds)
    by_id = table.set_axis([each.id for each in heard])
    return replace(study, confounds=confounds, qc=study.qc.join(by_id, on="id"))


def kinds_of_sound(study: Study) -> pd.Series:
    """For each row that has one, the commonest `Conditions.sound` among its recordings."""
    if not isinstance(study, SpeechStudy) or "sound" not in study.qc:
        return pd.Series(dtype=str)
    numbers, recordings = _recordings(study)
    known = dict(zip(study.qc["id"], study.qc["sound"], strict=True))
    sounds = pd.Series([known.get(each.id) for each in recordings], numbers).dropna()
    sounds = sounds[sounds != ""]
    counts = pd.get_dummies(sounds).groupby(level=0).sum()
    return counts.idxmax(axis=1) if len(sounds) else sounds


def _recordings(study: SpeechStudy) -> tuple[np.ndarray, list[Recording]]:
    """Each row's number, once for each recording of its sample, and those recordings."""
    pairs = [(n, own) for n, s in enumerate(study.samples) if s for own in s.recordings.values()]
    return np.array([number for number, _ in pairs]), [recording for _, recording in pairs]


def _excerpt(recording: Recording) -> Excerpt:
    """At most a minute, spread evenly over the subject's speech."""
    widened = spans.join(recording.usable("audio") + np.array([-_MARGIN_S, _MARGIN_S]), 1e-6)
    pieces = [
        (start_s, min(start_s + _EXCERPT_S, stop_s))
        for first_s, stop_s in spans.intersect(widened, recording.sound.usable)
        for start_s in np.arange(first_s, stop_s, _EXCERPT_S)
    ]
    chosen = np.arange(len(pieces))
    if len(pieces) > _MOST_EXCERPTS:  # Drawn by time, so that a long turn outweighs a short one.
        ends_s = spans.lengths(np.array(pieces)).cumsum()
        times_s = (np.arange(_MOST_EXCERPTS) + 0.5) / _MOST_EXCERPTS * ends_s[-1]
        chosen = np.unique(np.searchsorted(ends_s, times_s))
    return recording.sound.excerpt(np.array(pieces)[chosen])


def _measured(cache: Cache, excerpt: Excerpt) -> dict[str, float | str]:
    # The function is an argument so that its code enters the cache's key.
    found = cache.arrays(_conditions, measure_conditions, excerpt)
    return {name: value.item() for name, value in found.items()}


def _conditions(measure: Callable[..., Conditions], excerpt: Excerpt) -> Arrays:
    return {k: np.array(v) for k, v in measure(excerpt.read(RATE_HZ))._asdict().items()}
