import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from planum.core.errors import PlanumError, Problems
from planum.io.iemocap import read_iemocap
from planum.studies.utterances import Utterances

CODES = ["sad", "hap", "exc", "sur", "neu", "ang", "fru", "dis", "fea", "oth", "xxx"]


def noise(seconds, seed, gain=0.1):
    return np.random.default_rng(seed).normal(0, gain, round(8000 * seconds)).clip(-1, 1)


def manifest_of(folder, sounds, extra=""):
    lines = ["subject,label,audio,age"]
    for index, (name, sound) in enumerate(sounds.items()):
        soundfile.write(folder / f"{name}.wav", sound, 8000)
        lines.append(f"00{index // 2},{'ab'[index % 2]},{name}.wav,{20 + index}")
    (folder / "study.csv").write_text("\n".join(lines) + "\n" + extra)
    return folder / "study.csv"


def test_each_usable_file_is_a_sample_and_the_rest_are_accounted_for(tmp_path, workspace):
    sounds = {
        "plain": noise(1, 0),
        "loud": noise(2, 1, gain=1),
        "silent": np.zeros(8000),
        "brief": noise(0.1, 2),
        "pause": np.concatenate([noise(1, 3), np.zeros(24_000)]),
    }
    study = Utterances(manifest=manifest_of(tmp_path, sounds, "009,a,,30\n")).load(workspace)
    assert list(study.table["id"]) == list(study.table["item"]) == ["plain", "loud", "pause"]
    assert list(study.table["subject"]) == ["000", "000", "002"]
    assert list(study.covariates["age"]) == [20, 21, 24]
    assert list(study.confounds["duration_s"]) == [1, 2, 4]
    assert study.observers == ("",)
    assert not study.simulated
    qc = study.qc.set_index("id")
    assert qc["reason"]["silent"] == "the audio is silent"
    assert "0.10 s" in qc["reason"]["brief"]
    assert qc["reason"]["009"] == "no audio is named"
    assert qc["silent_share"]["pause"] == 0.75
    assert qc["clipped_share"]["loud"] == pytest.approx(0.32, abs=0.02)  # P(|z| > 0.99)
    assert "clipped in 1 " in study.notes[0]


def test_one_pass_finds_every_problem(tmp_path, workspace):
    manifest = manifest_of(tmp_path, {n: noise(1, ord(n)) for n in "abc"}, "7,a,gone.wav,1\n")
    (tmp_path / "a.wav").write_text("not sound")
    (tmp_path / "b.wav").write_bytes((tmp_path / "b.wav").read_bytes()[:3000])
    with pytest.raises(PlanumError, match="3 problems") as error:
        Utterances(manifest=manifest).load(workspace)
    assert all(f"study.csv, row {row}:" in str(error.value) for row in (2, 3, 5))


def test_a_study_left_with_one_class_is_refused_with_the_reason(tmp_path, workspace):
    manifest = manifest_of(tmp_path, {"a": noise(1, 0), "b": np.zeros(8000)})
    with pytest.raises(PlanumError, match="In b, the audio is silent"):
        Utterances(manifest=manifest).load(workspace)
    assert len(Utterances(manifest=manifest, target=None).load(workspace)) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,label\n1,a\n2,b", "no audio column"),
        ("subject,label,audio,turns\n1,a,a.wav,study.csv\n2,b,b.wav,", "has turns"),
    ],
)
def test_a_manifest_of_another_kind_is_refused(tmp_path, workspace, text, message):
    manifest = manifest_of(tmp_path, {"a": noise(1, 0), "b": noise(1, 1)})
    manifest.write_text(text)
    with pytest.raises(PlanumError, match=message):
        Utterances(manifest=manifest).load(workspace)


def test_without_a_manifest_the_study_is_simulated(workspace):
    study = Utterances().load(workspace)
    assert study.simulated
    assert study.target.classes == ("angry", "happy", "neutral", "sad")


@pytest.fixture
def iemocap(tmp_path):
    """Two sessions in the release's layout, with made-up ratings and sound."""
    root = tmp_path / "IEMOCAP_full_release"
    for session, dialog in [(1, "Ses01F_impro01"), (5, "Ses05M_script01_1b")]:
        labels = root / f"Session{session}" / "dialog" / "EmoEvaluation"
        audio = root / f"Session{session}" / "sentences" / "wav" / dialog
        for folder in (labels / "Categorical", audio):
            folder.mkdir(parents=True)
        lines = ["% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]", ""]
        for turn, code in enumerate(CODES):
            name = f"{dialog}_{'FM'[turn % 2]}{turn:03}"
            soundfile.write(audio / f"{name}.wav", noise(0.3, 100 * session + turn), 8000)
            lines += [
                f"[{turn}.25 - {turn}.55]\t{name}\t{code}\t[{1 + turn / 4:.4f}, 2.5000, 3.0000]",
                "C-E2:\tNeutral; Frustration;\t()",
                "A-E3:\tval 3; act 2; dom  2;\t(a remark, [in brackets])",
                "",
            ]
        (labels / f"{dialog}.txt").write_text("\r\n".join(lines))
        (labels / f"._{dialog}.txt").write_bytes(b"\x00\x05\x16\x07\xff")
    return root


def test_iemocap_is_merged_as_in_table_1_of_the_paper(iemocap, workspace):
    study = Utterances(manifest=iemocap).load(workspace)
    assert study.covariates.groupby("label")["emotion"].agg(set).to_dict() == {
        "sad": {"sad"},
        "happy": {"happy", "excited", "surprised"},
        "neutral": {"neutral"},
        "angry": {"angry", "frustrated", "disgusted"},
    }
    assert study.qc["status"].value_counts().to_dict() == {"used": 16, "left out": 6}


def test_an_iemocap_speaker_is_the_last_letter_and_not_the_wearer_of_markers(iemocap, workspace):
    subjects = Utterances(manifest=iemocap).load(workspace).table.set_index("id")["subject"]
    assert subjects["Ses01F_impro01_M001"] == "Ses01M"
    assert subjects["Ses05M_script01_1b_F000"] == "Ses05F"


def test_iemocap_offers_its_other_columns(iemocap, workspace):
    source = Utterances(manifest=iemocap, target="valence", regression=True, query="style=='impro'")
    assert list(source.load(workspace).labels) == [1 + turn / 4 for turn in range(11)]
    by_session = Utterances(manifest=iemocap, columns={"subject": "session"}).load(workspace)
    assert set(by_session.column("subject")) == {"Ses01", "Ses05"}
    assert len(Utterances(manifest=iemocap / "Session5").load(workspace)) == 8


def test_damage_to_iemocap_is_named_by_file_and_line(iemocap, workspace):
    labels = next(iemocap.glob("Session1/dialog/EmoEvaluation/Ses*.txt"))
    labels.write_text(labels.read_text().replace("\thap\t", "\tjoy\t").replace("\tsur\t", "\t"))
    next(iemocap.rglob("*1b_F000.wav")).unlink()
    with pytest.raises(PlanumError, match="3 problems") as error:
        Utterances(manifest=iemocap).load(workspace)
    for part in ("impro01.txt, line 7: the emotion is joy", "line 15: found", "1b_F000.wav"):
        assert part in str(error.value)


def test_another_folder_is_not_taken_for_iemocap(tmp_path, workspace):
    with pytest.raises(PlanumError, match="a folder without Session"):
        Utterances(manifest=tmp_path).load(workspace)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 1600), st.integers(0, 2000), st.binary(max_size=4))
def test_a_mutated_label_file_gives_known_classes_or_our_own_error(iemocap, at, skip, junk):
    labels = next(iemocap.glob("Session1/dialog/EmoEvaluation/Ses*.txt"))
    whole = labels.read_bytes()
    labels.write_bytes(whole[:at] + junk + whole[at + skip :])
    table = read_iemocap(iemocap, Problems())
    labels.write_bytes(whole)
    assert set(table["label"]) == {"", "angry", "happy", "neutral", "sad"}
    assert table["id"].is_unique
