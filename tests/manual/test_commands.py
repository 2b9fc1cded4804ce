"""The manual's commands and Python, taken from its pages as they stand.

Every command has its settings checked. Those that a first study follows are also run, on a tiny
simulated one. Brain images, networks and inverters are trained in tests/cli/test_experiments.py.
"""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest
import soundfile

import planum
from planum.cli import jobs, main
from planum.functional.measures import MEASURES
from planum.studies.simulated import voice
from tests.views.encoders import write_tiny_encoders

ROOT = Path(__file__).parents[2]
PAGES = [page.relative_to(ROOT).as_posix() for page in sorted(ROOT.glob("docs/**/*.md"))]
RATE_HZ = 16_000
QUICK = [
    "protocol.n_folds=2",
    "protocol.n_inner=2",
    "statistics.permutations=9",
    "statistics.bootstraps=0",
]


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"```(?:{language})\n(.*?)```", text, re.DOTALL)


def commands(page):
    """The words after ``planum`` in each command, split as a shell splits them."""
    lines = "".join(blocks(page, "sh|bash")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("planum ")]


def with_settings():
    found = [words for page in ["README.md", *PAGES] for words in commands(page)]
    return sorted({shlex.join(words) for words in found if words[0] not in ("invert", "compare")})


class Built(BaseException):
    """Ends a command once its settings have become objects."""


def build_only(words, monkeypatch):
    build = jobs.build

    def build_and_stop(config, key):
        build(config, key)
        raise Built

    monkeypatch.setattr(jobs, "build", build_and_stop)
    with pytest.raises(Built):
        main([*words, "cache_dir=cache"])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("command", with_settings())
def test_a_command_s_settings_are_accepted(command, monkeypatch):
    words = [str(ROOT / word) if word == "examples" else word for word in shlex.split(command)]
    build_only(words, monkeypatch)


@pytest.mark.parametrize("page", ["docs/guides/extending.md", "docs/guides/running.md"])
def test_an_experiment_of_one_s_own_is_accepted(page, monkeypatch):
    pattern = r"`(\w+/experiment/\w+\.yaml)`.*?`planum ([^`]+)`.*?```yaml\n(.*?)```"
    [(name, command, yaml)] = re.findall(pattern, (ROOT / page).read_text("utf-8"), re.DOTALL)
    Path(name).parent.mkdir(parents=True)
    Path(name).write_text(yaml)
    build_only(shlex.split(command), monkeypatch)


def write_people(folder, clips, rng):
    """Twelve people's clips, named as in the tutorial, under every column that the pages use."""
    rows = []
    (folder / clips).mkdir()
    for number in range(12):
        is_patient, sex = number < 6, "FM"[number % 2]
        subject = f"{sex}{'' if is_patient else 'C'}{number:02}"
        audio = f"{clips}/{subject}_Session1_0001.ogg"
        speech = voice.speak(voice.wander(rng, 6, 250, 6 if is_patient else 4), rng)
        soundfile.write(folder / audio, speech, RATE_HZ)
        rows.append(
            {
                "subject": subject,
                "label": "SZ" if is_patient else "HC",
                "audio": audio,
                "sex": sex,
                "site": ("north", "south", "east")[number % 3],
                **{name: rng.integers(20, 70) for name in ("age", "bprs_total", "updrs")},
            }
        )
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    write_people(folder, "audio", rng).to_csv(folder / "study.csv", index=False)
    others = write_people(folder, "other_audio", rng)
    for name in ("new", "other_clinic"):
        others.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_tiny_encoders(tmp_path_factory.mktemp("encoders")) / "whisper"


@pytest.fixture
def run(study, cache, whisper, tmp_path, monkeypatch):
    """Runs a command among the study's files, with few folds, a tiny Whisper and no figures."""
    shutil.copytree(study, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr("planum.evaluation.experiment.write_report", lambda *_: None)
    monkeypatch.setattr("planum.evaluation.model.write_validation_report", lambda *_: None)

    def run(words):
        extra = (
            [] if words[0] in ("invert", "compare") else [f"cache_dir={cache}", "workers.jobs=1"]
        )
        if words[0] == "train":
            extra += QUICK
        has_whisper = {"experiment=clinical", "experiment=emotion_audio"} & set(words)
        if has_whisper and not any(word.startswith("view=") for word in words):
            extra.append(f"views.speech_encoder.model={whisper}")
        main([*words, *extra])

    return run


def metrics_of_all_runs():
    return [json.loads(file.read_text()) for file in Path().rglob("metrics.json")]


def test_the_tutorial_runs_from_its_script_to_its_table_of_measures(run):
    [script] = blocks("docs/tutorial.md", "python")
    exec(script, {})
    for words in commands("docs/tutorial.md"):
        run(words)
    [metrics] = metrics_of_all_runs()
    assert metrics["classes"] == ["control", "dysarthria"]
    assert metrics["systems"]["fused"]["members"] == ["measures", "speech_encoder", "fisher", "tv"]
    assert pd.read_csv("tables/features/measures.csv")["subject"].nunique() == 12


def test_the_clinical_guide_gives_classes_a_rating_and_a_view_of_columns(run):
    for words in commands("docs/guides/clinical.md"):
        run(words)
    found = {(each["metric"], "columns" in each["systems"]) for each in metrics_of_all_runs()}
    assert found == {("uar", False), ("r", False), ("uar", True)}


def test_the_model_of_the_interview_guide_serves_the_validation_guide(run):
    for words in commands("docs/guides/interviews.md") + commands("docs/guides/validation.md"):
        run(words)
    protocols = [each["protocol"] for each in metrics_of_all_runs()]
    assert any(protocol and "site" in protocol["held_out"] for protocol in protocols)
    assert None in protocols  # An external validation.
    assert pd.read_csv("scores/subjects.csv")["probability_SZ"].between(0, 1).all()


def test_the_sweep_is_run_and_compared(run, capsys):
    sweep, compare, *_ = commands("docs/guides/running.md")
    run([*sweep, "data.manifest=study.csv"])
    run(compare)
    assert "The best of 2 runs" in capsys.readouterr().out


def test_files_are_inverted(run):
    speech, _ = soundfile.read(next(Path("audio").iterdir()))
    for name in ("talk.wav", "other.mp3"):
        soundfile.write(name, speech, RATE_HZ)
    run(commands("docs/guides/inversion.md")[0])
    assert len(pd.read_csv("tracks/talk.tract.csv")) == 100 * len(speech) // RATE_HZ
    assert Path("tracks/other.tract.csv").exists()


#: A name that each page's Python leaves behind, and its shape.
SNIPPETS = {
    "README.md": ("spectra", (1, 90)),
    "docs/guides/inversion.md": ("features", (ANY, 250)),
    "docs/reference/layers.md": ("predicted", (8,)),
    "docs/reference/measures.md": ("values", (len(MEASURES),)),
}


@pytest.mark.parametrize("page", SNIPPETS)
def test_the_python_of_a_page_runs(page, study):
    speech, _ = soundfile.read(next((study / "audio").iterdir()), dtype="float32")
    names = {
        "planum": planum,
        "sample_rate": RATE_HZ,
        **dict.fromkeys(["waveform", "first_word", "second_word"], speech),
        "turns": np.array_split(speech, 2),
        "tracks": np.random.default_rng(0).normal(size=(8, 6, 200)),
        "labels": [0, 1] * 4,
        "subjects": range(8),
    }
    for block in blocks(page, "python"):
        exec(block, names)
    name, shape = SNIPPETS[page]
    assert tuple(np.shape(names[name])) == shape
