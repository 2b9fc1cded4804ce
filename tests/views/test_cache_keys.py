"""A warm cache gives what an empty one does, whichever setting or code has changed."""

import dataclasses
import importlib
import inspect
import pkgutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import nibabel
import numpy as np
import pandas as pd
import pytest
import soundfile

import planum.views
from planum import SpeechInverter
from planum.core.spec import fingerprint
from planum.core.workers import Workers
from planum.encoders.lobe_cnn import LobeEncoder
from planum.encoders.spectrum import LogSpectrum
from planum.heads.kernel import Logistic
from planum.inversion.inverter import InverterChoice
from planum.io.workspace import Workspace
from planum.studies.interviews import Interviews
from planum.studies.interviews.sizes import Size
from planum.studies.listeners import Listeners, Simulation
from planum.studies.speech.clocks import Clock
from planum.studies.utterances import Utterances
from planum.views.base import View
from planum.views.brain import BrainView
from planum.views.columns import ColumnsView
from planum.views.features import TrackFeatures
from planum.views.fisher import FisherView
from planum.views.joint import VoiceAndFace
from planum.views.measures import MeasuresView
from planum.views.opensmile import OpenSmileView
from planum.views.speech_encoder import SpeechEncoderView
from planum.views.tables import ActionUnits, Table
from planum.views.voice import Formants, Mfcc, TractVariables
from tests.interviews.conftest import Lab
from tests.studies import small

WINDOWS = TrackFeatures(form="windows")
#: The arrays need not differ when one of these changes. For any other setting they must.
MAY_KEEP_THE_ARRAYS = {
    *("head", "bands", "features.encoders", "n_components", "neutral", "improved"),
    *("precision", "cnn", "cnn_head", "linear_head", "single_speaker", "tables"),
    *("smoothing_mm", "penalties", "n_parcels", "clean_by_fold"),
    *("features.n_delays", "features.glottal", "by_task", "max_unreadable", "sizes"),
}
#: The ``data`` settings that only say where the files and labels are, or act after the cache.
FINDING = {
    *("manifest", "target", "regression", "query", "columns", "simulated_query"),
    *("space", "bids_dir", "atlas_names", "centre", "across_listeners"),
}


def view_changes(folder, models):
    """By class: a view, and another value for each of its settings."""
    other = SpeechInverter.pretrained()
    other.network.head.weight.data = other.network.head.weight.data.flip(0)
    other.save(folder / "inverter")
    head = {"head": Logistic()}
    tracks = head | {
        "delay_s": 0.03,
        "delay_frames": 2,
        "n_delays": 4,
        "bands": ((0, 0.5),),
        "features.form": "lags",
        "features.scales": (1, 2),
        "features.delay_shares": (0.3, 1),
        "features.n_delays": 4,
        "features.glottal": True,
        "features.dither": 0.1,
        "features.encoders": (partial(LogSpectrum),),
    }
    inverters = {
        "inverter.name": "distilled",
        "inverter.path": folder / "inverter",
        "inverter.stored": InverterChoice("distilled").portable().stored,
    }
    few = {"n_delays": 5}
    return {
        TractVariables: (few, tracks | inverters | {"channels": ["LA"], "through_inverter": True}),
        Mfcc: (few, tracks | {"channels": ["MFCC2", "MFCC5"]}),
        Formants: (few, tracks | {"channels": ["F2"]}),
        ActionUnits: (few, tracks | {"channels": ["AU04", "AU12"]}),
        Table: (few | {"column": "gaze"}, tracks | {"channels": ["A"], "column": "pose"}),
        VoiceAndFace: (few, tracks | {"channels": ["LA", "AU04"], "voice": Formants()}),
        MeasuresView: ({}, head | inverters),
        ColumnsView: ({"names": ["subject"]}, head | {"names": ["subject", "id"]}),
        FisherView: (
            {},
            head | {"trim": False, "n_components": 2, "neutral": None, "improved": False},
        ),
        OpenSmileView: ({}, head | {"feature_set": "GeMAPSv01b"}),
        SpeechEncoderView: (
            {"model": models / "whisper"},
            head | {"model": models / "hubert", "precision": "float32"},
        ),
        BrainView: (
            {},
            head
            | {"methods": ["pca_min"], "cnn": partial(LobeEncoder, crop=False)}
            | {"cnn_head": Logistic(), "linear_head": Logistic()}
            | {"smoothing_mm": 8, "penalties": 1, "n_parcels": 5},
        ),
    }


def source_changes(folder):
    return {
        Interviews: {
            "window_s": 1.2,
            "windows_per_sample": 1,
            "whole_turns": True,
            "single_speaker": True,
            "cut_silences": True,
            "max_pause_s": 0.1,
            "max_gap_s": 0.05,
            "max_mismatch_s": 0.1,
            "by_task": False,
            "max_unreadable": 1,
            "sizes": {"": Size(1.3, 1)},
            "channel": 2,
            "face_rate_hz": 29,
            "equalise": True,
            "tables": ["gaze"],
            "clocks": {"face": Clock(rate_hz=20, slowest_hz=20, equalised=True)},
        },
        Utterances: {"min_duration_s": 1.6, "window_s": 1.2},
        Listeners: {
            "regions": [folder / "half" / "box.nii"],
            "hrf_delay_s": 4,
            "frame_s": 0.9,
            "tr_s": 2.1,
            "slice_time": 0.5,
            "removed_scans": 1,
            "skip_scans": 2,
            "high_pass_s": 50,
            "confounds": ["pulse"],
            "clean_by_fold": False,
            "window_s": 1.2,
            "atlas": folder / "other.nii",
            "lobes": folder / "lobes.csv",
            "simulation": Simulation(listeners=1, utterances=8, runs=1, voxel_mm=20, seed=1),
        },
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.fixture(scope="module")
def sources(folder):
    """Studies in which each setting has something to act on."""
    lab = Lab(folder, None)
    turns = {
        "audio": lab.audio(waveform=np.c_[lab.speech(7), lab.speech(7)]),
        "face": lab.face(7.5, lost_s=[(1, 1.1)]),
        "gaze": lab.table(7),
        "pose": lab.table(7),
        **lab.turns((0, 2), (2.2, 7)),
    }
    quiet = 1e-4 * lab.rng.standard_normal(3 * 8000)
    stereo = np.transpose([np.r_[quiet, lab.speech(3.5)] for _ in range(2)])
    monologue = {"audio": lab.audio(waveform=stereo), "face": lab.face(6.5)}
    untimed = pd.read_csv(folder / monologue["face"], skipinitialspace=True)
    untimed.drop(columns="timestamp").to_csv(folder / monologue["face"], index=False)
    manifest = lab.manifest(turns, monologue).rename(folder / "interviews.csv")
    sizes = {"window_s": 1.5, "windows_per_sample": 2, "cut_silences": False, "face_rate_hz": 30}
    interviews = Interviews(manifest=manifest, target=None, tables=["gaze", "pose"], **sizes)

    listeners, affine = small.listeners(folder), np.diag([4.0, 4, 4, 1])
    half = np.repeat(np.uint8([1, 0]), 12).reshape(4, 3, 2)
    (folder / "half").mkdir()
    nibabel.Nifti1Image(half, affine).to_filename(folder / "half" / "box.nii")
    confounds = pd.DataFrame(lab.rng.normal(size=(130, 2)), columns=["trans_x", "pulse"])
    confounds.to_csv(folder / "confounds.tsv", sep="\t", index=False)
    runs = pd.read_csv(listeners.manifest).assign(confounds="confounds.tsv")
    runs.to_csv(listeners.manifest, index=False)
    (folder / "lobes.csv").write_text("region,lobe\nFrontal_*,temporal\n")
    utterances = Utterances(manifest=folder / "study.csv")
    return {Interviews: interviews, Utterances: utterances, Listeners: listeners}


@pytest.fixture
def simulated(folder, workspace):
    """A study with an atlas. In ``other.nii``, that atlas has lost a slice."""
    source = Listeners(
        simulation=Simulation(listeners=1, utterances=8, runs=1, voxel_mm=20), regions=["temporal"]
    )
    atlas = source.load(workspace).source.atlas
    image = nibabel.load(atlas)
    labels = np.asarray(image.dataobj).copy()
    labels[1] = 0
    nibabel.Nifti1Image(labels, image.affine, image.header).to_filename(folder / "other.nii")
    (folder / "other.csv").write_bytes(atlas.with_name("atlas.csv").read_bytes())
    return source


def concrete_views():
    for module in pkgutil.iter_modules(planum.views.__path__, "planum.views."):
        for name, cls in inspect.getmembers(importlib.import_module(module.name), inspect.isclass):
            is_public = cls.__module__ == module.name and not name.startswith("_")
            if is_public and issubclass(cls, View) and not inspect.isabstract(cls):
                yield cls


def settings_of(cls):
    nested = {"features": TrackFeatures, "inverter": InverterChoice}
    names = set()
    for name in (field.name for field in dataclasses.fields(cls) if field.init):
        names |= {f"{name}.{n}" for n in settings_of(nested[name])} if name in nested else {name}
    return names - {"inverter.fingerprint"}  # It only refuses an inverter.


def changed(part, name, value):
    outer, _, inner = name.partition(".")
    value = changed(getattr(part, outer), inner, value) if inner else value
    return replace(part, **{outer: value})


def features(source, views, cache_dir):
    """A hash of all the arrays."""
    workspace = Workspace.at(cache_dir, Workers(jobs=1))
    study, found = source.load(workspace), []
    for view in views:
        for name, system in view.systems("view", study, workspace).items():
            rows = np.flatnonzero(system.inputs.present)
            found += [name, rows, *system.inputs.read(rows)]
    return fingerprint(found)


def check(name, before, after, warm, empty):
    """``before`` and ``after`` are each a source with its views."""
    old, new = features(*before, warm), features(*after, warm)
    assert new == features(*after, empty), f"The cache's key lacks {name}."
    assert new != old or name in MAY_KEEP_THE_ARRAYS, f"This value of {name} tests nothing."


@pytest.mark.parametrize("cls", list(concrete_views()), ids=lambda cls: cls.__name__)
def test_a_warm_cache_follows_every_setting_of_every_view(cls, sources, models, tmp_path):
    if cls is OpenSmileView and not find_spec("opensmile"):
        pytest.skip("openSMILE is not installed")
    usual, changes = view_changes(tmp_path, models)[cls]
    assert set(changes) == settings_of(cls), "List another value for each setting."
    source = sources[Listeners if cls is BrainView else Interviews]
    for name, value in changes.items():
        view = cls(**usual, features=WINDOWS) if name == "through_inverter" else cls(**usual)
        after = changed(view, name, value)
        check(name, (source, [view]), (source, [after]), tmp_path / "warm", tmp_path / f"no {name}")


@pytest.mark.parametrize("cls", [Interviews, Utterances, Listeners], ids=lambda cls: cls.__name__)
def test_a_warm_cache_follows_every_data_setting(cls, sources, folder, tmp_path, request):
    changes = source_changes(folder)[cls]
    assert set(changes) == settings_of(cls) - FINDING, "List another value for each setting."
    own = {Interviews: [ActionUnits(n_delays=5)], Utterances: [], Listeners: [BrainView()]}[cls]
    views = [Mfcc(n_delays=5), *own] if cls is Listeners else [Mfcc(n_delays=5), FisherView(), *own]
    for name, value in changes.items():
        needs_atlas = name in ("atlas", "lobes", "simulation")
        source = request.getfixturevalue("simulated") if needs_atlas else sources[cls]
        after = changed(source, name, value)
        check(name, (source, views), (after, views), tmp_path / "cache", tmp_path / f"no {name}")


OWN_VIEW = """
from dataclasses import dataclass

import numpy as np

from planum.views.sound import SoundView


def level(waveform):
    print("measured")
    return np.abs(waveform).{statistic}()


@dataclass(frozen=True, kw_only=True)
class Level(SoundView):
    gain: float = 1

    def measure(self, waveform):
        return np.array([self.gain * level(waveform)])
"""
SCRIPT = """
from own import Level
from planum.core.workers import Workers
from planum.io.workspace import Workspace
from planum.studies.utterances import Utterances

workspace = Workspace.at("cache", Workers(jobs=1))
study = Utterances(manifest="study.csv", target=None).load(workspace)
for gain in (1, 2, 1):
    print(next(Level(gain=gain).inputs("level", study, workspace).read([0])).item())
"""


def test_ones_own_view_is_measured_again_when_its_setting_or_its_code_changes(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile([0.125, -0.375], 8000), 16_000, "FLOAT")
    (tmp_path / "study.csv").write_text("subject,audio\na,a.wav\n")

    def printed(statistic):
        (tmp_path / "own.py").write_text(OWN_VIEW.format(statistic=statistic))
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert printed("max") == ["measured", "0.375", "measured", "0.75", "0.375"]
    assert printed("min") == ["measured", "0.125", "measured", "0.25", "0.125"]
