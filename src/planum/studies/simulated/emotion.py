"""Utterances that carry arousal, and listeners whose right temporal lobe carries valence."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import soundfile
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from scipy.stats import gamma

from planum.core.errors import PlanumError
from planum.core.rates import RATE_HZ
from planum.core.spec import Storable
from planum.io.workspace import Workspace
from planum.studies.simulated.folder import written_once
from planum.studies.simulated.voice import FRAME_RATE_HZ, GESTURES, speak, wander

#: Arousal and valence. Speech alone confuses happy with angry, and the brain sad with angry.
EMOTIONS = {"angry": (1, -1), "happy": (1, 1), "neutral": (-0.7, 0.7), "sad": (-1, -1)}
#: The centre of the patch that follows valence, in the right temporal lobe.
PLANTED_MM = (52.0, -20.0, -4.0)

_TR_S, _SPACING_S, _N_SPEAKERS = 2.0, 18.0, 4
_CENTRE_MM, _RADII_MM = np.array([0.0, -18, 10]), np.array([68.0, 84, 60])


@dataclass(frozen=True, kw_only=True)
class Simulation(Storable):
    """The size of the simulated study. Its two cohorts hear different utterances.

    Parameters
    ----------
    listeners, utterances
        In each cohort.
    runs
        For each listener, whose utterances are shuffled among them.
    voxel_mm
        The side of a voxel, from 3 to 20.
    seed
        Another seed gives other utterances and other noise.
    """

    listeners: int = 3
    utterances: int = 48
    runs: int = 3
    voxel_mm: float = 8.0
    seed: int = 0

    def __post_init__(self) -> None:
        sizes = (self.listeners, self.utterances, self.runs)
        whole = all(isinstance(size, int) and 1 <= size <= 1000 for size in sizes)
        if not (whole and self.utterances >= max(8, self.runs) and 3 <= self.voxel_mm <= 20):
            raise PlanumError(
                f"data.simulation is {self}. Expected whole numbers up to 1000, with at least 8 "
                "utterances and one for each run, and a voxel_mm from 3 to 20."
            )


def simulated_utterances(workspace: Workspace) -> Path:
    """The manifest of four speakers' utterances, with ``id``, ``subject``, ``label``, ``audio``."""
    write = partial(_write_speech, n_utterances=96, seed=0)
    return written_once(workspace.cache, "utterances", write) / "manifest.csv"


def simulated_listeners(workspace: Workspace, size: Simulation) -> tuple[Path, Path]:
    """The manifest of the listeners' runs, and their atlas."""
    folder = written_once(workspace.cache, size, partial(_write_study, size=size))
    return folder / "manifest.csv", folder / "atlas.nii.gz"


def _write_speech(folder: Path, n_utterances: int, seed: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng([seed, 0]), []
    for index in range(n_utterances):
        label, speaker = list(EMOTIONS)[index % 4], index // 4 % _N_SPEAKERS
        arousal, valence = EMOTIONS[label] + rng.normal(0, 0.25, 2)
        n_frames = int(rng.uniform(1.2, 2.0) * FRAME_RATE_HZ)
        gestures = wander(rng, len(GESTURES), n_frames, 5 * np.exp(-0.25 * arousal))
        gestures[GESTURES.index("intonation")] *= np.exp(0.4 * arousal)
        pitch_hz = (115 + 12 * speaker) * np.exp(0.2 * arousal)
        waveform = speak(gestures, rng, pitch_hz=pitch_hz, tract_length=1.03 - 0.02 * speaker)
        name = f"utterance-{index + 1:03}"
        soundfile.write(folder / f"{name}.wav", waveform * np.exp(0.3 * arousal - 0.5), RATE_HZ)
        duration_s = n_frames / FRAME_RATE_HZ
        rows.append((name, f"speaker-{speaker + 1}", label, f"{name}.wav", duration_s, valence))
    table = pd.DataFrame(rows, columns=["id", "subject", "label", "audio", "duration", "valence"])
    table.iloc[:, :4].to_csv(folder / "manifest.csv", index=False)
    return table


def _write_study(folder: Path, size: Simulation) -> None:
    (folder / "stimuli").mkdir()
    utterances = _write_speech(folder / "stimuli", 2 * size.utterances, size.seed)
    shape = tuple(np.ceil(2 * _RADII_MM / size.voxel_mm).astype(int) + 1)
    affine = np.diag([-size.voxel_mm, size.voxel_mm, size.voxel_mm, 1])
    affine[:3, 3] = _CENTRE_MM - affine[:3, :3] @ (np.array(shape) - 1) / 2
    places_mm = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    names, atlas = zip(*_regions(places_mm), strict=True)
    labels = np.select(atlas, np.arange(1, len(names) + 1))
    _save(folder / "atlas.nii.gz", labels, affine)
    table = pd.DataFrame({"index": range(1, len(names) + 1), "name": names})
    table.to_csv(folder / "atlas.csv", index=False)

    rng, rows = np.random.default_rng([size.seed, 1]), []
    for listener in range(2 * size.listeners):
        cohort, subject = listener // size.listeners, f"sub-{listener + 1:02}"
        order = cohort * size.utterances + rng.permutation(size.utterances)
        hearing = _patch(places_mm, (-52, -16, 4), 12) + _patch(places_mm, (52, -16, 4), 12)
        valence = _patch(places_mm, PLANTED_MM + rng.normal(0, 2, 3), 10)
        for run, heard in enumerate(np.array_split(order, size.runs), start=1):
            events = utterances.iloc[heard].assign(onset=8 + _SPACING_S * np.arange(len(heard)))
            name = f"{subject}_task-listen_run-{run}"
            bold = _bold(events, hearing, valence, rng) * (labels > 0)[..., None]
            _save(folder / f"{name}_bold.nii", bold, affine)
            events = events.rename(columns={"label": "trial_type", "audio": "stim_file"})
            columns = ["onset", "duration", "trial_type", "stim_file"]
            events[columns].to_csv(folder / f"{name}_events.tsv", sep="\t", index=False)
            rows.append((subject, "AB"[cohort], run, f"{name}_bold.nii", f"{name}_events.tsv"))
    manifest = pd.DataFrame(rows, columns=["subject", "cohort", "run", "bold", "events"])
    manifest.to_csv(folder / "manifest.csv", index=False)


def _regions(places_mm: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Parts of an ellipsoid, named as in AAL. A voxel belongs to the first that holds it."""
    x, y, z = np.moveaxis(places_mm, -1, 0)
    brain = np.linalg.norm((places_mm - _CENTRE_MM) / _RADII_MM, axis=-1) <= 1
    parts = {
        "Occipital_Mid": y < -66,
        "Temporal_Mid": (abs(x) > 26) & (y < 14) & (z < 18),
        "Frontal_Mid": y > 0,
        "Parietal_Sup": z > 18,
        "Thalamus": brain,
    }
    for name, part in parts.items():
        yield f"{name}_L", brain & part & (x < 0)
        yield f"{name}_R", brain & part & (x >= 0)


def _patch(places_mm: np.ndarray, centre_mm: object, sigma_mm: float) -> np.ndarray:
    return np.exp(-0.5 * np.square((places_mm - centre_mm) / sigma_mm).sum(axis=-1))


def _bold(
    events: pd.DataFrame, hearing: np.ndarray, valence: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A run around 1000: responses of 2% at most, drift, and noise of 1%, smooth and slow."""
    times_s = np.arange(0, events["onset"].max() + _SPACING_S, _TR_S)
    since_s = times_s[:, None] - (events["onset"] + events["duration"] / 2).to_numpy()
    response = (gamma.pdf(since_s, 6) - gamma.pdf(since_s, 16) / 6) / gamma.pdf(5, 6)
    signal = hearing[..., None] * response.sum(axis=1)
    signal += valence[..., None] * (response @ events["valence"].to_numpy())
    noise = gaussian_filter(rng.standard_normal(signal.shape, np.float32), (0.5, 0.5, 0.5, 0))
    noise = lfilter([1], [1, -0.3], noise)
    ramp = np.linspace(-1, 1, len(times_s))
    drift = rng.standard_normal((*hearing.shape, 2)) @ [ramp, ramp**2]
    return 1000 + 20 * signal + 10 * noise / noise.std() + 15 * drift


def _save(path: Path, values: np.ndarray, affine: np.ndarray) -> None:
    image = nibabel.Nifti1Image(np.rint(values).astype(np.int16), affine)
    image.set_sform(affine, "mni")
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = _TR_S
    nibabel.save(image, path)
