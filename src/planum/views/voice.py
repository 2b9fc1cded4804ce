"""Views of the voice over time: tract variables, MFCCs and formants."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from planum.core.errors import PlanumError
from planum.encoders.inverter import TRACT_VARIABLES, InverterChoice, SpeechInverter
from planum.io.cells import listing
from planum.io.workspace import Workspace
from planum.nn.front_ends import FRAME_RATE_HZ
from planum.studies.interviews import InterviewStudy
from planum.studies.interviews.recordings import Recording
from planum.views.signals import ReadyOrHeard, Signal, SpeechSignal, TableSignal
from planum.views.tracks import TrackView

_AUDIO_HZ = 16_000


@dataclass(frozen=True, kw_only=True)
class TractVariables(TrackView):
    """Movements of the lips and tongue, from a ``tract`` table or else inverted from ``audio``.

    A subject's speech is normalised over the whole visit, so a turn's length does not shape it.

    Parameters
    ----------
    channels
        None is every column of the tables, or the inverter's six constriction variables.
        Name its other outputs, such as the glottal ones, to add them.
    through_inverter
        Hand over windows of the inverter's input features, for an encoder that trains the
        inverter. The layout's ``channels`` still name the outputs that are wanted.
    """

    inverter: InverterChoice = field(default_factory=InverterChoice)
    through_inverter: bool = False

    def signal(self, name: str, study: InterviewStudy, workspace: Workspace) -> Signal | None:
        heard = _heard(study)
        if self.through_inverter:
            if self.features.form != "windows":
                raise PlanumError(f"views.{name}.through_inverter needs features.form=windows.")
            return self._inverted(name, heard, self.channels, workspace)
        remedy = f"Add the columns, or choose channels with views.{name}.channels."
        ready = TableSignal.of(study, "tract", self.channels, remedy)
        heard = [each for each in heard if "tract" not in each.files]
        inverted = self._inverted(
            name, heard, ready.channels if ready else self.channels, workspace
        )
        if not (ready and inverted):
            return ready or inverted
        if ready.clock.equalised or not ready.clock.keeps_time(FRAME_RATE_HZ):
            raise PlanumError(
                f"{heard[0].place}: it has no tract file, and the other rows' are not plain 100 Hz "
                "tracks like the inverter's. Give every row one, or remove the tract column."
            )
        return ReadyOrHeard(
            channels=ready.channels,
            rate_hz=FRAME_RATE_HZ,
            origins=ready.origins + inverted.origins,
            parts=(ready, inverted),
        )

    def _inverted(
        self,
        name: str,
        recordings: Sequence[Recording],
        channels: Sequence[str] | None,
        workspace: Workspace,
    ) -> SpeechSignal | None:
        if not recordings:
            return None
        inverter = self.inverter.load().to(workspace.device)
        usual = [each for each in inverter.channels if each in TRACT_VARIABLES]
        chosen = tuple(channels or usual or inverter.channels)
        rows: Sequence[int] = _rows(name, chosen, inverter.channels)
        if self.through_inverter:
            rows = range(inverter.front_end.n_features)
        return SpeechSignal(
            channels=chosen,
            rate_hz=FRAME_RATE_HZ,
            origins=(f"{'the input of ' * self.through_inverter}inverter {inverter.fingerprint}",),
            recordings=recordings,
            analyse=partial(_invert, inverter, self.through_inverter),
            audio_rate_hz=inverter.sample_rate,
            rows=rows,
        )


@dataclass(frozen=True, kw_only=True)
class Mfcc(TrackView):
    """Cepstral coefficients MFCC1 to MFCC12 of 25 ms frames, at 100 Hz."""

    def signal(self, name: str, study: InterviewStudy, workspace: Workspace) -> Signal | None:
        return _acoustic(self, name, study, _cepstra, [f"MFCC{n}" for n in range(1, 13)])


@dataclass(frozen=True, kw_only=True)
class Formants(TrackView):
    """The frequencies F1 to F3 by Praat's Burg method, at 100 Hz, joined across their gaps."""

    def signal(self, name: str, study: InterviewStudy, workspace: Workspace) -> Signal | None:
        return _acoustic(self, name, study, _formants, ["F1", "F2", "F3"])


def _acoustic(
    view: TrackView, name: str, study: InterviewStudy, analyse: Callable, offered: Sequence[str]
) -> Signal | None:
    if not (recordings := _heard(study)):
        return None
    chosen = tuple(view.channels or offered)
    return SpeechSignal(
        channels=chosen,
        rate_hz=FRAME_RATE_HZ,
        origins=(type(view).__name__,),
        recordings=recordings,
        analyse=partial(map, analyse),
        audio_rate_hz=_AUDIO_HZ,
        rows=_rows(name, chosen, offered),
    )


def _heard(study: InterviewStudy) -> list[Recording]:
    return [each for item in study.items for each in item.recordings if each.has("audio")]


def _rows(name: str, chosen: Sequence[str], offered: Sequence[str]) -> list[int]:
    if lacking := [each for each in chosen if each not in offered]:
        raise PlanumError(
            f"The {name} view cannot get {listing(lacking)} from audio. "
            f"Choose views.{name}.channels from {listing(offered, 20)}."
        )
    return [offered.index(each) for each in chosen]


def _invert(
    inverter: SpeechInverter, stop_at_input: bool, waveforms: Iterable[np.ndarray]
) -> Iterator[np.ndarray]:
    step = inverter.features if stop_at_input else inverter.invert_together
    return (track.cpu().numpy() for track in step(waveforms, inverter.sample_rate))


def _cepstra(waveform: np.ndarray) -> np.ndarray:
    from torchaudio.transforms import MFCC

    mels = {"n_fft": 400, "hop_length": _AUDIO_HZ // FRAME_RATE_HZ, "n_mels": 40}
    padded = np.pad(waveform, (0, max(400 - len(waveform), 0)))
    level = max(float(np.std(padded)), 1e-9)  # The logarithm's floor is absolute.
    transform = MFCC(_AUDIO_HZ, 13, log_mels=True, melkwargs=mels)
    return transform(torch.from_numpy(padded / level))[1:].numpy()


def _formants(waveform: np.ndarray) -> np.ndarray:
    import parselmouth

    times_s = np.arange(len(waveform) * FRAME_RATE_HZ // _AUDIO_HZ) / FRAME_RATE_HZ
    tracks = np.zeros((3, len(times_s)), np.float32)
    if len(times_s) > 10:
        found = parselmouth.Sound(waveform, _AUDIO_HZ).to_formant_burg(1 / FRAME_RATE_HZ)
        for number, track in enumerate(tracks, 1):
            values = parselmouth.praat.call(found, "To Matrix", number).values[0]
            if (known := values > 0).any():
                track[:] = np.interp(times_s, found.xs()[known], values[known])
    return tracks
