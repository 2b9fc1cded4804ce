import numpy as np
import pandas as pd
import pytest
import soundfile

from planum.io.turns import Turn
from planum.studies.interviews import Interviews
from planum.studies.simulated import interviews as simulated
from planum.studies.simulated import voice


class Lab:
    """Writes small recordings into one folder, and reads manifests of them."""

    def __init__(self, folder, workspace):
        self.folder, self.workspace, self.rng = folder, workspace, np.random.default_rng(0)

    def name(self, suffix):
        return self.folder / f"file{len(list(self.folder.glob('file*')))}{suffix}"

    def movements(self, n_channels, seconds, rate_hz):
        moves = voice.wander(self.rng, n_channels, round(seconds * rate_hz), 0.1 * rate_hz)
        return moves + 0.05 * self.rng.standard_normal(moves.shape)

    def face(self, seconds=20, rate_hz=30, lost_s=(), values=None):
        values = 2 + 0.4 * self.movements(17, seconds, rate_hz) if values is None else values
        times_s = np.arange(values.shape[1]) / rate_hz
        lost = np.zeros(len(times_s), bool)
        for start_s, stop_s in lost_s:
            lost |= (times_s >= start_s) & (times_s < stop_s)
        seen = simulated.track_face(values, self.rng, noise=0, lost=lost)
        simulated.write_openface(path := self.name(".csv"), seen, rate_hz, lost)
        return path.name

    def table(self, seconds=20, rate_hz=100, channels="ABC", values=None):
        values = self.movements(len(channels), seconds, rate_hz) if values is None else values
        frame = pd.DataFrame(values.T, columns=list(channels))
        frame.insert(0, "time", np.arange(len(frame)) / rate_hz)
        frame.to_csv(path := self.name(".csv"), index=False)
        return path.name

    def speech(self, seconds):
        return voice.speak(
            voice.wander(self.rng, 6, round(100 * seconds), 4), self.rng, rate_hz=8000
        )

    def audio(self, seconds=20, waveform=None, rate_hz=8000):
        waveform = self.speech(seconds) if waveform is None else waveform
        soundfile.write(path := self.name(".wav"), waveform, rate_hz)
        return path.name

    def turns(self, *turns):
        """The cells for turns of (start, stop), which are the subject's, or (start, stop, who)."""
        simulated.write_rttm(path := self.name(".rttm"), [Turn(*(*t, "me")[:3]) for t in turns])
        return {"turns": path.name, "speaker": "me"}

    def manifest(self, *rows):
        usual = [{"id": f"r{n}", "subject": f"s{n}", **row} for n, row in enumerate(rows)]
        pd.DataFrame(usual).to_csv(self.folder / "study.csv", index=False)
        return self.folder / "study.csv"

    def load(self, *rows, **settings):
        source = Interviews(manifest=self.manifest(*rows), **{"target": None, **settings})
        return source.load(self.workspace)

    def inputs(self, view, study, trained=None):
        return view.inputs("view", study, self.workspace, trained)

    def arrays(self, view, study):
        inputs = self.inputs(view, study)
        return list(inputs.read(np.flatnonzero(inputs.present)))


@pytest.fixture
def lab(tmp_path, workspace):
    return Lab(tmp_path, workspace)
