"""Views of the voice over time: tract variables, MFCCs and formants."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from planum.core.errors import NoFiles, PlanumError
from planum.core.rates import RATE_HZ
from planum.functional.glottis import GLOTTAL_VARIABLES
from planum.inversion.front_ends import FRAME_RATE_HZ
from planum.inversion.inverter import TRACT_VARIABLES, InverterChoice, SpeechInverter
from planum.io.cells import listing
from planum.io.workspace import Workspace
from planum.studies.speech.samples import SpeechStudy
from planum.views.signals import Signal, SoundSignal, TableOrSoundSignal, TableSignal
from planum.views.tracks import TrackView


@dataclass(frozen=True, kw_only=True)
class TractVariables(TrackView):
    """Movements of the lips and tongue, from a ``tract`` table or else inverted from ``audio``.

    A subject's speech is normalised over the whole visit, so a turn's length does not shape it.

    Parameters
    ----------
    channels
        None is every column of the tables, or the inverter's six constriction variables, and
        its glottal ones if the features ask for them.
    through_inverter
        Hand over windows of the inverter's input features, for an encoder that trains the
        inverter. The layout's ``channels`` still name the outputs that are wanted.
    inverter
        The network that estimates the movements from ``audio``.
    """

    phrase = "vocal tract variables [@inversion]"

    inverter: InverterChoice = field(default_factory=InverterChoice)
    through_inverter: bool = False

    def signal(self, name: str, study: SpeechStudy, workspace: Workspace) -> Signal:
        if self.through_inverter and self.features.form != "windows":
            raise PlanumError(f"views.{name}.through_inverter needs features.form=windows.")
        remedy = f"Add the columns, or choose channels with views.{name}.channels."
        table = TableSignal.of(study, "tract", self.channels, remedy)
        if table is None or self.through_inverter:
            _require_audio(study)
            return self._inverted(name, self.channels, workspace)
        heard = [r for r in study.recordings if r.has("audio") and "tract" not in r.files]
        if not heard:
            return table
        if table.clock.equalised or not table.clock.keeps_time(FRAME_RATE_HZ):
            raise PlanumError(
                f"{heard[0].place}: it has no tract file, and the other rows' are not plain 100 Hz "
                "tracks like the inverter's. Give every row one, or remove the tract column."
            )
        sound = self._inverted(name, table.channels, workspace)
        return TableOrSoundSignal(
            channels=table.channels,
            rate_hz=FRAME_RATE_HZ,
            origins=table.origins + sound.origins,
            table=table,
            sound=sound,
        )

    def in_words(self) -> str:
        return (
            f"{self.phrase} (inverter = {self.inverter.name if not self.inverter.path else 'own'})"
        )

    def _inverted(
        self, name: str, channels: Sequence[str] | None, workspace: Workspace
    ) -> SoundSignal:
        inverter = self.inverter.load().to(workspace.device)
        wanted = TRACT_VARIABLES + GLOTTAL_VARIABLES if self.features.glottal else TRACT_VARIABLES
        usual = [each for each in inverter.channels if each in wanted]
        chosen = tuple(channels or usual or inverter.channels)
        rows: Sequence[int] = _rows(name, chosen, inverter.channels)
        if self.through_inverter:
            rows = range(inverter.front_end.n_features)
        return SoundSignal(
            channels=chosen,
            rate_hz=FRAME_RATE_HZ,
            origins=("the input of an inverter" if self.through_inverter else "an inverter",),
            analyse=_Inversion(inverter, inverter.fingerprint, self.through_inverter),
            audio_rate_hz=inverter.sample_rate,
            rows=rows,
        )


@dataclass(frozen=True, kw_only=True)
class Mfcc(TrackView):
    """Cepstral coefficients MFCC1 to MFCC12 of 25 ms frames, at 100 Hz."""

    phrase = "mel-frequency cepstral coefficients"

    def signal(self, name: str, study: SpeechStudy, workspace: Workspace) -> Signal:
        return _acoustic(self, name, study, _cepstra, [f"MFCC{n}" for n in range(1, 13)])


@dataclass(frozen=True, kw_only=True)
class Formants(TrackView):
    """The frequencies F1 to F3 by Praat's Burg method, at 100 Hz, joined across their gaps."""

    phrase = "formant frequencies"

    def signal(self, name: str, study: SpeechStudy, workspace: Workspace) -> Signal:
        return _acoustic(self, name, study, _formants, ["F1", "F2", "F3"])


def _acoustic(
    view: TrackView, name: str, study: SpeechStudy, analyse: Callable, offered: Sequence[str]
) -> Signal:
    _require_audio(study)
    chosen = tuple(view.channels or offered)
    return SoundSignal(
        channels=chosen,
        rate_hz=FRAME_RATE_HZ,
        origins=(type(view).__name__,),
        analyse=partial(map, analyse),
        audio_rate_hz=RATE_HZ,
        rows=_rows(name, chosen, offered),
    )


def _require_audio(study: SpeechStudy) -> None:
    if not any(recording.has("audio") for recording in study.recordings):
        raise NoFiles("no recording has usable audio. Name each one's file in an audio column.")


def _rows(name: str, chosen: Sequence[str], offered: Sequence[str]) -> list[int]:
    if lacking := [each for each in chosen if each not in offered]:
        raise PlanumError(
            f"The {name} view cannot get {listing(lacking)} from audio. "
            f"Choose views.{name}.channels from {listing(offered, 20)}."
        )
    return [offered.index(each) for each in chosen]


@dataclass(frozen=True)
class _Inversion:
    """The cache knows the inverter by ``weights``, its fingerprint, which is slow to compute."""

    inverter: SpeechInverter = field(compare=False)
    weights: str
    stop_at_input: bool

    def __call__(self, waveforms: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        step = self.inverter.features if self.stop_at_input else self.inverter.invert_together
        return (track.cpu().numpy() for track in step(waveforms, self.inverter.sample_rate))


def _cepstra(waveform: np.ndarray) -> np.ndarray:
    from torchaudio.transforms import MFCC

    mels = {"n_fft": 400, "hop_length": RATE_HZ // FRAME_RATE_HZ, "n_mels": 40}
    padded = np.pad(waveform, (0, max(400 - len(waveform), 0)))
    level = max(float(np.std(padded)), 1e-9)  # The logarithm's floor is absolute.
    transform = MFCC(RATE_HZ, 13, log_mels=True, melkwargs=mels)
    return transform(torch.from_numpy(padded / level))[1:].numpy()


def _formants(waveform: np.ndarray) -> np.ndarray:
    import parselmouth

    times_s = np.arange(len(waveform) * FRAME_RATE_HZ // RATE_HZ) / FRAME_RATE_HZ
    tracks = np.zeros((3, len(times_s)), np.float32)
    if len(times_s) > 10:
        found = parselmouth.Sound(waveform, RATE_HZ).to_formant_burg(1 / FRAME_RATE_HZ)
        for number, track in enumerate(tracks, 1):
            values = parselmouth.praat.call(found, "To Matrix", number).values[0]
            if (known := values > 0).any():
                track[:] = np.interp(times_s, found.xs()[known], values[known])
    return tracks
