"""The listener source and the brain view together, on small studies with known signals."""

import json

import nibabel
import numpy as np
import pandas as pd
import pytest
import soundfile

from planum.core.errors import PlanumError
from planum.evaluation.protocols import Protocol
from planum.studies.listeners import Listeners, Simulation
from planum.views.brain import BrainView
from tests.io.test_images import LAS, save

SHAPE, N_SCANS = (4, 3, 2), 60
EVENTS = "onset\tduration\ttrial_type\n10\t3\tsad\n30.5\t0\thappy\n50\t2\tsad\n70\t1\thappy\n"
TINY = Simulation(listeners=2, utterances=8, runs=2, voxel_mm=20)


def noise(seed=0, n_scans=N_SCANS):
    return np.random.default_rng(seed).normal(100, 1, (*SHAPE, n_scans)).astype(np.float32)


def one_run(folder, bold=None, events=EVENTS, **settings):
    save(folder / "bold.nii", noise() if bold is None else bold)
    (folder / "events.tsv").write_text(events, encoding="utf-8")
    (folder / "study.csv").write_text("subject,bold,events\n007,bold.nii,events.tsv\n")
    return Listeners(manifest=folder / "study.csv", **{"regions": ["brain"], **settings})


def maps(folder, images, **settings):
    for index, image in enumerate(images):
        image.to_filename(folder / f"{index}.nii")
    rows = "".join(f"s{n // 2},{'ab'[n % 2]},{n}.nii\n" for n in range(len(images)))
    (folder / "study.csv").write_text(f"subject,label,image\n{rows}")
    return Listeners(manifest=folder / "study.csv", **{"regions": ["brain"], **settings})


def frames(source, workspace, trained=None):
    study = source.load(workspace)
    systems = BrainView(methods=["pca"]).systems("brain", study, workspace, trained)
    return list(next(iter(systems.values())).inputs.read(range(len(study))))


def test_frames_are_the_detrended_scans_at_the_delayed_times(tmp_path, workspace):
    from scipy.signal import detrend
    from scipy.stats import zscore

    bold = noise() + np.arange(N_SCANS, dtype=np.float32)
    source = one_run(tmp_path, bold, high_pass_s=None)
    clean = zscore(detrend(bold.reshape(-1, N_SCANS).astype(float)), axis=1, ddof=1)
    for found, times_s in zip(
        frames(source, workspace), ([15, 16, 17], [35.5], [55, 56], [75]), strict=True
    ):
        expected = [np.interp(times_s, 2 * np.arange(N_SCANS), voxel) for voxel in clean]
        np.testing.assert_allclose(found, np.transpose(expected), atol=1e-4)
    table = source.load(workspace).table
    assert table[["onset_s", "offset_s"]].to_numpy().tolist()[:2] == [[14, 18], [34, 36]]
    assert set(table["observer"]) == set(table["subject"]) == {"007"}


def test_labels_change_no_frame(tmp_path, workspace):
    first = frames(one_run(tmp_path), workspace)
    relabelled = one_run(tmp_path, events=EVENTS.replace("sad", "calm", 1))
    for a, b in zip(first, frames(relabelled, workspace), strict=True):
        np.testing.assert_array_equal(a, b)


def test_a_spreadsheet_s_twin_of_the_events_gives_the_same_study(tmp_path, workspace):
    clean = one_run(tmp_path).load(workspace).table
    twin = (
        "\ufeffMy task;;\r\n\r\nOnset;Duration;Trial Type\r\n00:01:10;1;happy\r\n10;3;sad\r\n"
        ";;\r\n30,5;n/a;happy\r\n50;2,0;sad \r\n"
    )
    pd.testing.assert_frame_equal(one_run(tmp_path, events=twin).load(workspace).table, clean)


def test_unusable_events_are_left_out_and_counted(tmp_path, workspace):
    extra = "112\t9\tsad\n300\t1\tsad\n40\t1\tn/a\nn/a\t1\tsad\n-20\t1\tsad\n"
    study = one_run(tmp_path, events=EVENTS + extra).load(workspace)
    assert list(study.table["n_frames"]) == [3, 1, 2, 1, 2]
    assert study.qc["status"][0] == "partly used"
    for why in ("past the last scan", "without label", "without an onset", "before the first"):
        assert f"1 event {why}" in study.qc["reason"][0]


def test_onsets_in_milliseconds_are_refused(tmp_path, workspace):
    events = "onset,duration,trial_type\n10000,1,a\n30000,1,b\n"
    with pytest.raises(PlanumError, match=r"row 2: .*2 of 2 events come after the last scan"):
        one_run(tmp_path, events=events).load(workspace)


def test_the_target_and_the_query_may_name_columns_of_the_events(tmp_path, workspace):
    events = "onset,duration,trial_type,rating\n9,1,a,1.5\n29,1,a,2\n49,1,rest,3\n"
    settings = {"target": "rating", "regression": True, "query": "trial_type != 'rest'"}
    assert list(one_run(tmp_path, events=events, **settings).load(workspace).labels) == [1.5, 2]


def test_voxels_that_are_constant_or_not_finite_are_not_brain(tmp_path, workspace):
    bold = noise()
    bold[0], bold[1, 0] = np.nan, 7
    found = frames(one_run(tmp_path, bold), workspace)
    assert found[0].shape == (3, 24 - 6 - 2) and np.isfinite(found[0]).all()


def test_an_fmriprep_folder_brings_its_timing_confounds_and_events(tmp_path, workspace):
    motion = np.random.default_rng(1).normal(size=N_SCANS).astype(np.float32)
    for size, root in ((0, tmp_path / "still"), (50, tmp_path / "moving")):
        func, name = root / "derivatives/fmriprep/sub-01/ses-a/func", "sub-01_ses-a_task-hear_run-1"
        bold = noise() + size * motion
        bold[..., 0] *= 1 + size
        for space in ("MNI152NLin2009cAsym_res-2", "T1w"):
            save(func / f"{name}_space-{space}_desc-preproc_bold.nii.gz", bold, tr=1)
            sidecar = json.dumps({"RepetitionTime": 2, "StartTime": 1})
            (func / f"{name}_space-{space}_desc-preproc_bold.json").write_text(sidecar)
        save(func / "sub-01_ses-a_task-rest_space-MNI152NLin2009cAsym_res-2_desc-preproc_bold.nii")
        columns = {
            "trans_x": motion,
            "framewise_displacement": [np.nan, *np.arange(1, N_SCANS)],
            "non_steady_state_outlier00": np.eye(N_SCANS)[0],
        }
        confounds = func / f"{name}_desc-confounds_timeseries.tsv"
        pd.DataFrame(columns).to_csv(confounds, sep="\t", na_rep="n/a", index=False)
        (raw := root / "sub-01/ses-a/func").mkdir(parents=True)
        (raw / "sub-01_ses-a_task-hear_run-01_events.tsv").write_text(EVENTS)
    still, moving = (
        Listeners(manifest=tmp_path / root / "derivatives/fmriprep", regions="brain")
        for root in ("still", "moving")
    )
    study = moving.load(workspace)
    assert (study.table["first_frame"][0], study.confounds["head_motion"][0]) == (7, 7.5)
    assert list(study.qc["status"]) == ["used", "left out"]
    np.testing.assert_allclose(frames(moving, workspace)[0], frames(still, workspace)[0], atol=1e-3)


def test_listeners_share_the_id_of_an_utterance(workspace):
    study = Listeners(simulation=TINY).load(workspace)
    heard = study.table.groupby("observer")["id"].agg(tuple)
    assert study.simulated and study.table["id"].nunique() == 16
    assert set(heard.iloc[0]) == set(heard.iloc[1]) and heard.iloc[0] != heard.iloc[1]
    assert set(heard.iloc[0]).isdisjoint(heard.iloc[2])
    assert study.table.groupby("id")[["audio", "label", "item"]].nunique().eq(1).all().all()


def test_each_cohort_s_classes_are_dealt_evenly_into_folds(workspace):
    size = Simulation(listeners=4, utterances=16, runs=2, voxel_mm=20)
    study = Listeners(simulation=size).load(workspace)
    for fold in Protocol(n_folds=4).folds(study):
        counts = study.table.iloc[fold.test].groupby(["observer", "label"]).size()
        assert list(counts) == [1] * 32


def test_copies_and_repeats_of_a_sound_are_one_item(tmp_path, workspace):
    for name, level in {"a": 0.1, "copy": 0.1, "b": 0.2}.items():
        soundfile.write(tmp_path / f"{name}.wav", np.full(800, level), 8000)
    events = "onset,duration,trial_type,stim_file\n9,1,x,a.wav\n29,1,y,b.wav\n49,1,{},{}.wav\n"
    table = one_run(tmp_path, events=events.format("x", "copy")).load(workspace).table
    assert (list(table["id"]), list(table["item"])) == (["a", "b", "a#2"], ["a", "b", "a"])
    for cells, message in {("y", "a"): "several labels", ("y", "c"): "c.wav does not"}.items():
        with pytest.raises(PlanumError, match=message):
            one_run(tmp_path, events=events.format(*cells)).load(workspace)


def test_maps_keep_their_values_in_a_resampled_mask_whatever_their_axis_order(tmp_path, workspace):
    values = [noise(seed)[..., 0] for seed in range(4)]
    images = [nibabel.Nifti1Image(volume, LAS) for volume in values]
    images[3] = nibabel.as_closest_canonical(images[3])
    right = np.zeros((40, 40, 40), np.uint8)
    right[22:] = 1  # From x = 2 mm.
    save(tmp_path / "right.nii.gz", right, nibabel.affines.from_matvec(np.eye(3), [-20] * 3))
    source = maps(tmp_path, images, regions=[str(tmp_path / "right.nii.gz")])
    for found, volume in zip(frames(source, workspace), values, strict=True):
        np.testing.assert_array_equal(found, volume[:2].reshape(1, -1))
    assert source.load(workspace).observers == ("",)


def test_a_model_refuses_a_grid_in_another_space(tmp_path, workspace):
    source = maps(tmp_path, [nibabel.Nifti1Image(noise(n)[..., 0], LAS) for n in range(2)])
    systems = BrainView().systems("brain", source.load(workspace), workspace)
    assert list(systems) == [f"{m}/brain" for m in ("cnn", "ridge", "parcels", "pca", "linear")]
    trained = {"linear/brain": systems["linear/brain"].inputs.layout}
    source = maps(tmp_path, [nibabel.Nifti1Image(noise(n)[..., 0], np.eye(4)) for n in range(2)])
    with pytest.raises(PlanumError, match=r"1 x 1 x 1 mm.*but the model has.*3 x 3 x 4 mm"):
        frames(source, workspace, trained)


def test_one_pass_lists_every_problem(tmp_path, workspace):
    volumes = [noise(0)[..., 0], noise(1)[:1, ..., 0], noise(2), noise(3)[..., 0]]
    source = maps(tmp_path, [nibabel.Nifti1Image(volume, LAS) for volume in volumes])
    (tmp_path / "3.nii").write_bytes((tmp_path / "3.nii").read_bytes()[:-9])
    with pytest.raises(PlanumError, match="3 problems") as caught:
        source.load(workspace, thorough=True)
    for part in ("row 3", "one grid", "row 4", "60 volumes", "row 5", "cut short"):
        assert part in str(caught.value)


@pytest.mark.parametrize("setting", [{"hrf_delay_s": 5000}, {"frame_s": 1e-9}, {"regions": []}])
def test_an_absurd_setting_is_refused(setting):
    with pytest.raises(PlanumError, match=f"data.{next(iter(setting))}"):
        Listeners(**setting)


def test_the_planted_place_follows_valence_and_the_other_lobes_do_not(workspace):
    from scipy.stats import ttest_ind

    from planum.studies.simulated.emotion import PLANTED_MM

    size = Simulation(listeners=1, utterances=24, runs=1, voxel_mm=14)
    study = Listeners(simulation=size, regions=["all"]).load(workspace)
    inputs = BrainView().systems("brain", study, workspace)["cnn/all"].inputs
    means = np.array([row.mean(axis=0) for row in inputs.read(range(len(study)))])
    pleasant = np.isin(study.column("label"), ["happy", "neutral"])
    t = ttest_ind(means[pleasant], means[~pleasant]).statistic
    places = nibabel.affines.apply_affine(inputs.layout.affine, np.argwhere(inputs.layout.mask))
    distance = np.linalg.norm(places - PLANTED_MM, axis=1)
    assert distance[t.argmax()] < 14 and t.max() > 5 > abs(t[distance > 35]).max()
