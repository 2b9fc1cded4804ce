"""One matrix over voice and face, which holds how they move with each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from planum.io.faces import is_landmarked
from planum.io.workspace import Workspace
from planum.studies.speech.samples import SpeechStudy
from planum.views.signals import JointSignal, Signal
from planum.views.tables import ActionUnits
from planum.views.tracks import TrackView
from planum.views.voice import TractVariables


@dataclass(frozen=True, kw_only=True)
class VoiceAndFace(TrackView):
    """Tract variables and the face's channels at its rate, for the samples that have both.

    Parameters
    ----------
    channels
        Of both: action units and the movements of ``planum prepare`` are the face's.
    voice
        Gives the voice's channels. Its delays and features play no part.
    """

    phrase = "the voice and the movements of the face, on one clock"

    delay_s: float = 0.107
    bands: Sequence[tuple[float, float]] = ((0, 0.02), (0.96, 1))
    voice: TrackView = field(default_factory=TractVariables)

    def signal(self, name: str, study: SpeechStudy, workspace: Workspace) -> Signal:
        units = [c for c in self.channels or () if c.startswith("AU") or is_landmarked([c])]
        others = [each for each in self.channels or () if each not in units]
        view = replace(self.voice, channels=others or self.voice.channels)
        voice = view.signal(name, study, workspace)
        face = ActionUnits(channels=units or None).signal(name, study, workspace)
        return JointSignal(
            channels=voice.channels + face.channels,
            rate_hz=min(voice.rate_hz, face.rate_hz),
            origins=voice.origins + face.origins,
            parts=(voice, face),
        )
