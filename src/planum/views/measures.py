"""The measures that clinicians know: of the voice, of turn-taking, and of movement."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from planum.core.errors import NoFiles
from planum.core.inputs import Inputs, Layout, MeasureLayout
from planum.core.study import Study
from planum.encoders.base import EncoderFactory
from planum.encoders.ranks import NormalScores
from planum.functional.measures import MEASURES, speech_measures
from planum.inversion.inverter import InverterChoice
from planum.io.workspace import Workspace
from planum.studies.speech import spans
from planum.studies.speech.excerpts import Measure
from planum.studies.speech.samples import SpeechSample
from planum.views.features import TrackFeatures
from planum.views.sound import SoundView
from planum.views.speech import SpeechView, speech_of
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables

_TURN_MEASURES = {
    "response_latency_s": ("Response latency", "s"),
    "long_pause_share_pct": ("Time in long pauses", "%"),
}
_MOVEMENT = {"speed_per_s": ("speed", "units/s"), "range": ("range", "units")}


@dataclass(frozen=True, kw_only=True)
class MeasuresView(SpeechView):
    """Whichever measures the study's files allow. docs/reference/measures.md defines them.

    Parameters
    ----------
    inverter
        Estimates the tract variables, whose speed and range are measured.
    """

    phrase = "clinical measures of timing, voice and movement, by Praat where it defines them"

    inverter: InverterChoice = field(default_factory=InverterChoice)

    def encoders(self) -> Sequence[EncoderFactory]:
        return [NormalScores]

    def inputs(
        self, name: str, study: Study, workspace: Workspace, trained: Layout | None = None
    ) -> Inputs:
        samples, about = speech_of(study).samples, dict(MEASURES) | _TURN_MEASURES
        tables: list[pd.DataFrame] = []
        origins: list[str] = []
        with suppress(NoFiles):
            tables.append(_table(_Voice().inputs(name, study, workspace), list(MEASURES)))
        turns = [_turn_measures(sample) if sample else [np.nan] * 2 for sample in samples]
        tables.append(pd.DataFrame(turns, columns=list(_TURN_MEASURES)))
        movement = TrackFeatures(form="movement", n_delays=1)
        for view in (
            TractVariables(features=movement, inverter=self.inverter),
            ActionUnits(features=movement),
        ):
            with suppress(NoFiles):
                moves = view.inputs(name, study, workspace)
                own = {
                    f"{channel}_{kind}": (f"{channel} {title}", unit)
                    for kind, (title, unit) in _MOVEMENT.items()
                    for channel in moves.layout.channels
                }
                if trained is None or set(own) & set(trained.channels):
                    tables.append(_table(moves, list(own)))
                    about, origins = about | own, [*origins, *moves.layout.origins]
        table = pd.concat(tables, axis=1)
        table = (
            table.reindex(columns=trained.channels) if trained else table.dropna(axis=1, how="all")
        )
        if table.isna().all(axis=None):
            raise NoFiles("no sample has audio, tract variables or a face to measure.")
        titles, units = zip(*(about.get(column, (column, "")) for column in table), strict=True)
        layout = MeasureLayout(
            shape=table.shape[1:],
            channels=tuple(table),
            origins=tuple(origins),
            titles=titles,
            units=units,
        )
        items = [None if np.isnan(row).all() else row for row in table.to_numpy(float)]
        return Inputs(items, layout, shared=study.has_listeners)


@dataclass(frozen=True, kw_only=True)
class _Voice(SoundView):
    blocking_s = 0.015

    def measure(self, waveform: np.ndarray) -> np.ndarray:
        return speech_measures([waveform])

    def measurer(self) -> Measure:
        return speech_measures


def _table(inputs: Inputs, columns: Sequence[str]) -> pd.DataFrame:
    rows = np.flatnonzero(inputs.present)
    values = [array.ravel() for array in inputs.read(rows)]
    return pd.DataFrame(values, rows, columns, dtype=float).reindex(range(len(inputs.items)))


def _turn_measures(sample: SpeechSample) -> list[float]:
    """Over the whole recordings that the sample is from, since they lie between its spans."""
    recordings = sample.recordings.values()
    latencies_s = np.concatenate([each.latencies_s for each in recordings])
    pauses_s = sum(each.long_pauses_s.sum() for each in recordings)
    speech_s = sum(spans.lengths(each.speech).sum() for each in recordings)
    latency_s = float(np.median(latencies_s)) if len(latencies_s) else np.nan
    return [latency_s, 100 * pauses_s / (pauses_s + speech_s)]
