import numpy as np
import pandas as pd
import pytest

from planum.core.errors import PlanumError
from planum.io.bids import Timing, list_fmriprep
from planum.io.confounds import read_confounds
from planum.io.events import check_fit, read_events
from tests.io.test_damaged_files import memory_cap, survive  # noqa: F401

CONFOUNDS = "trans_x\tcsf\tframewise_displacement\nn/a\t1\tn/a\n1\t2\t0.5\n3\t6\t0.25\n"


def test_events_are_sorted_and_an_empty_duration_is_zero(tmp_path):
    path = tmp_path / "events.tsv"
    path.write_text("onset\tduration\ttrial_type\n00:01:10\tn/a\tb\n4\t2.5\ta\n")
    events = read_events(path)
    assert events[["onset_s", "duration_s"]].to_numpy().tolist() == [[4, 2.5], [70, 0]]
    assert list(events["trial_type"]) == ["a", "b"]


def test_a_negative_duration_names_its_row(tmp_path):
    (tmp_path / "events.csv").write_text("onset,duration\n1,1\n2,-1\n")
    with pytest.raises(PlanumError, match="row 3: the duration is negative"):
        read_events(tmp_path / "events.csv")


def test_a_missing_confound_takes_its_column_s_mean(tmp_path):
    (path := tmp_path / "confounds.tsv").write_text(CONFOUNDS)
    confounds = read_confounds(path, 3)
    assert confounds.regressors.tolist() == [[0, -2], [-1, -1], [1, 3]]
    assert confounds.motion_mm.tolist() == [0, 0.5, 0.25]
    assert read_confounds(path, 3, []).regressors.shape == (3, 0)
    with pytest.raises(PlanumError, match="3 rows of confounds, and its run has 4"):
        read_confounds(path, 4)
    with pytest.raises(PlanumError, match="no column rot_x"):
        read_confounds(path, 3, ["rot_x"])


def test_a_first_row_that_is_all_missing_is_still_a_scan(tmp_path):
    (path := tmp_path / "confounds.tsv").write_text("dvars\nn/a\n1\n3\n")
    assert read_confounds(path, 3, ["dvars"]).regressors.tolist() == [[0], [-1], [1]]


def test_spm_s_motion_parameters_are_read(tmp_path):
    (path := tmp_path / "rp_run.txt").write_text("  0.0e+00  1.0e+00\n  2.0e+00  5.0e+00\n")
    assert read_confounds(path, 2).regressors.tolist() == [[-1, -2], [1, 2]]


def test_damaged_events_and_confounds(tmp_path):
    def check_events(path):
        assert (read_events(path)["duration_s"] >= 0).all()

    def check_confounds(path):
        assert np.isfinite(read_confounds(path, 3).regressors).all()

    (tmp_path / "events.tsv").write_text("onset\tduration\ttrial_type\n1.5\t2\ta\n9\t0\tb\n")
    survive(tmp_path / "events.tsv", check_events)
    for name, text in {"confounds.tsv": CONFOUNDS, "rp.txt": "1 2\n3.5 4\n5 6e-1\n"}.items():
        (tmp_path / name).write_text(text)
        survive(tmp_path / name, check_confounds)


def test_the_real_events_and_confounds_read_as_pandas_reads_them(data):
    tables = sorted((data / "formats").glob("bids/*events.tsv"))
    assert len(tables) == 2
    for path in tables:
        expected = pd.read_csv(path, sep="\t").sort_values("onset", kind="stable")
        found = read_events(path)[["onset_s", "duration_s"]]
        np.testing.assert_allclose(found, expected[["onset", "duration"]].fillna({"duration": 0}))
    for name, unsteady in {"test-v21_*.tsv": 3, "test_*.tsv": 1}.items():
        (path,) = (data / "formats/fmriprep").glob(name)
        expected = pd.read_csv(path, sep="\t")["trans_x_derivative1"]
        found = read_confounds(path, 30, ["trans_x_derivative1"])
        np.testing.assert_allclose(found.regressors[:, 0], (expected - expected.mean()).fillna(0))
        assert (found.unsteady, read_confounds(path, 30).regressors.shape) == (unsteady, (30, 8))


@pytest.mark.parametrize("duration", [200, 2000])
def test_durations_in_milliseconds_are_refused(tmp_path, duration):
    (path := tmp_path / "a.csv").write_text(f"onset,duration\n4,{duration}\n16,{duration}\n28,0\n")
    with pytest.raises(PlanumError, match="milliseconds"):
        read_events(path)


def test_a_masked_face_s_33_ms_are_not_taken_for_seconds(tmp_path):
    (path := tmp_path / "a.csv").write_text("onset,duration\n4,33\n8,33\n12,33\n")
    with pytest.raises(PlanumError, match="milliseconds"):
        read_events(path)


def test_fsl_s_motion_in_a_text_file_is_not_taken_for_spm_s(tmp_path):
    motion = np.outer(range(4), [0.001, 0, 0, 0.5, 0, 0])
    np.savetxt(path := tmp_path / "motion.txt", motion)
    found = read_confounds(path, 4)
    assert found.motion_mm is None and found.regressors.shape == (4, 6)
    header = "rot_x,rot_y,rot_z,trans_x,trans_y,trans_z"
    np.savetxt(path, motion, delimiter=",", header=header, comments="")
    np.testing.assert_allclose(read_confounds(path, 4).motion_mm, [0, 0.55, 0.55, 0.55])


def test_fsl_s_three_columns_are_named_for_what_they_are(tmp_path):
    (path := tmp_path / "left.txt").write_text("10  5  1\n40  5  1\n")
    with pytest.raises(PlanumError, match="FSL's three-column file"):
        read_events(path)


@pytest.mark.parametrize(
    ("tr_s", "source"),
    [(1, "the header"), (1.7, "the header"), (4, "the header"), (1, "the sidecar")],
)
def test_a_tr_that_does_not_fit_the_events_is_refused(tr_s, source):
    events = pd.DataFrame({"onset_s": np.arange(5, 290, 10.0), "duration_s": 2.0})
    assert not check_fit(events, Timing(2, 0, "", source), 150, "a.tsv")
    with pytest.raises(PlanumError, match=f"a TR of {tr_s} s from {source}"):
        check_fit(events, Timing(tr_s, 0, "", source), 150, "a.tsv")
    assert "Check the TR" in check_fit(events, Timing(tr_s, 0, "", "data.tr_s"), 150, "a.tsv")[0]


@pytest.mark.parametrize("name", ["rp_run.txt", "run.par", "run.1D", "dfile.1D", "named.tsv"])
def test_every_program_s_motion_gives_the_same_displacement(tmp_path, name):
    rng = np.random.default_rng(0)
    mm, radians = rng.normal(0, 0.2, (9, 3)), rng.normal(0, 0.01, (9, 3))
    afni = np.c_[np.degrees(radians), mm]
    values = {
        "run.par": np.c_[radians, mm],
        "run.1D": afni,
        "dfile.1D": np.c_[0:9, afni, mm[:, :2]],
    }
    header = "trans_x\ttrans_y\ttrans_z\trot_x\trot_y\trot_z" if "tsv" in name else ""
    saving = {"delimiter": "\t", "header": header, "comments": ""}
    np.savetxt(tmp_path / name, values.get(name, np.c_[mm, radians]), **saving)
    expected = abs(np.diff(mm, axis=0)).sum(1) + 50 * abs(np.diff(radians, axis=0)).sum(1)
    np.testing.assert_allclose(read_confounds(tmp_path / name, 9).motion_mm, [0, *expected])


def test_a_bids_folder_is_listed_as_macos_and_fmriprep_leave_it(tmp_path):
    (func := tmp_path / "sub-1/func").mkdir(parents=True)
    for cohort in "12":
        name = f"sub-1_task-a_space-MNIPediatricAsym_cohort-{cohort}_res-2_desc-preproc_bold.nii"
        (func / name).touch()
        (func / f"._{name}").touch()
    for other in ("events.tsv", "my_events.tsv", "._task-a_events.tsv", "dataset_description.json"):
        (tmp_path / other).touch()
    with pytest.raises(PlanumError, match=r"data\.space .*cohort-1_res-2, .*cohort-2_res-2"):
        list_fmriprep(tmp_path, None, None)
    (run,) = list_fmriprep(tmp_path, "MNIPediatricAsym:cohort-2", None).itertuples()
    assert (run.bold, run.events) == (str(func / name), str(tmp_path / "events.tsv"))
