"""Cleaning by fold, smoothing, parcels, centring and maps, against independent references."""

import json
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from scipy import ndimage, signal, stats

from planum import Experiment, Model
from planum.core.balance import evened
from planum.core.errors import PlanumError
from planum.core.inputs import Inputs, Layout
from planum.core.workers import Workers
from planum.evaluation.protocols import Protocol
from planum.nn.smoothing import RegionSmoothing
from planum.report.errors import roc_curves
from planum.report.maps import brain_sections
from planum.report.patterns import contrast_z, haufe, patterns
from planum.stats.statistics import Statistics
from planum.studies.listeners import Listeners, Simulation
from planum.studies.listeners.cleaning import cleaned, nuisance_regressors
from planum.studies.simulated.emotion import PLANTED_MM
from planum.studies.utterances import Utterances
from planum.training.datamodule import StudyDataModule
from planum.views.brain import BrainView
from planum.views.fisher import FisherView
from tests.views.test_brain import N_SCANS, noise, one_run

SHAPE, AFFINE = (12, 10, 8), np.diag([3.0, 3, 3, 1])
PLANTED = (slice(2, 4), slice(3, 6), slice(3, 6))
BLOCKS = "onset,duration,trial_type\n" + "".join(f"{10 * n},8,{'ab'[n % 2]}\n" for n in range(11))


def experiment(data, folder, methods=("ridge",), permutations=0, **settings):
    return Experiment(
        **{"views": {"brain": BrainView(methods=methods)}, **settings},
        data=data,
        protocol=Protocol(n_folds=3, n_inner=2),
        statistics=Statistics(permutations=permutations, bootstraps=0),
        workers=Workers(jobs=1),
        cache_dir=folder / "cache",
    )


def image(values, affine=AFFINE):
    made = nibabel.Nifti1Image(values.astype(np.float32), affine)
    made.set_sform(affine, "mni")
    return made


def planted_maps(folder, own_size=0.0, **settings):
    """Twelve people's maps. Class b is higher in a patch of the left amygdala."""
    rng, rows = np.random.default_rng(0), []
    atlas = 1 + np.indices(SHAPE)[0] // 3
    image(atlas).to_filename(folder / "atlas.nii")
    names = "1,Left Amygdala\n2,Right Amygdala\n3,Cuneal Cortex\n4,Precuneous Cortex\n"
    (folder / "atlas.csv").write_text(f"index,name\n{names}")
    for person in range(12):
        own = own_size * rng.normal(size=SHAPE)
        for index, label in enumerate("abab"):
            values = own + rng.normal(size=SHAPE)
            values[PLANTED] += 2 * (label == "b")
            image(values).to_filename(folder / f"{person}-{index}.nii")
            rows.append((f"p{person:02}", label, f"{person}-{index}.nii", rng.normal()))
    table = pd.DataFrame(rows, columns=["subject", "label", "image", "mood"])
    table.to_csv(folder / "study.csv", index=False)
    settings = {"atlas": folder / "atlas.nii", "regions": ["amygdala"], **settings}
    return Listeners(manifest=folder / "study.csv", **settings)


def uar(result, system=None):
    return result.metrics["systems"][system or result.metrics["main"]]["sample"]["uar"]


def test_a_whole_run_is_cleaned_as_nilearn_cleans_it():
    from nilearn.signal import clean

    rng = np.random.default_rng(0)
    scans, motion = 1000 + rng.normal(size=(90, 7)).cumsum(axis=0), rng.normal(size=(90, 3))
    expected = clean(
        scans, confounds=motion, filter="cosine", high_pass=0.02, t_r=2, standardize="zscore_sample"
    )
    found = cleaned(scans, nuisance_regressors(90, 2, 50, motion))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("by_fold", [True, False])
def test_held_out_scans_change_no_training_frame(tmp_path, workspace, by_fold):
    found, train = [], np.arange(7)
    for size in (0, 30):
        bold = noise()
        bold[..., 43:] += size * (noise(1)[..., 43:] - 99)
        study = one_run(tmp_path, bold, BLOCKS, clean_by_fold=by_fold).load(workspace)
        inputs = BrainView().inputs("brain", study, workspace).for_training(train)
        found.append(np.concatenate(list(inputs.read(train))))
    assert np.allclose(*found, atol=1e-3) == by_fold


def test_held_out_scans_change_nothing_that_an_inner_fold_sees(tmp_path):
    found = []
    for size in (0, 30):
        bold = noise()
        bold[..., 43:] += size * (noise(1)[..., 43:] - 99)
        plan = experiment(one_run(tmp_path, bold, BLOCKS), tmp_path).plan()
        inputs, fold = plan.systems["ridge/brain"].inputs, plan.parts[-1]
        assert fold.train.max() < 7
        seen = [StudyDataModule("ridge/brain", inputs, inner).inputs for inner in fold.inner]
        found.append(np.concatenate([frames for own in seen for frames in own.read(fold.train)]))
    np.testing.assert_allclose(*found, atol=1e-3)


def test_motion_is_removed_from_training_and_held_out_scans_alike(tmp_path, workspace):
    motion = np.random.default_rng(2).normal(size=(N_SCANS, 6)) / 100
    np.savetxt(tmp_path / "rp_bold.txt", motion)
    found = []
    for size in (0, 2000):
        source = one_run(tmp_path, noise() + size * motion[:, 0].astype(np.float32), BLOCKS)
        source.manifest.write_text(
            "subject,bold,events,confounds\n1,bold.nii,events.tsv,rp_bold.txt"
        )
        inputs = BrainView().inputs("brain", source.load(workspace), workspace)
        found.append(np.concatenate(list(inputs.for_training(np.arange(7)).read(range(11)))))
    np.testing.assert_allclose(*found, atol=1e-3)
    position = source.load(workspace).confounds["head_position_3"]
    np.testing.assert_allclose(position[0], signal.detrend(motion[:, 2])[2:7].mean())


@pytest.mark.parametrize("seed", range(5))
def test_evening_leaves_equal_classes_but_never_under_a_third_of_one(seed):
    labels = np.random.default_rng(seed).choice(3, (20, 30), p=[0.25, 0.3, 0.45])
    for own, kept in zip(labels, evened(labels, labels[0]), strict=True):
        sizes = np.bincount(own)
        assert list(np.bincount(own[kept])) == [max(sizes.min(), -(-n // 3)) for n in sizes]


def test_evening_drops_whole_blocks_and_parts_those_that_share_a_label():
    labels = np.repeat([0] * 8 + [1, 0, 1, 0, 1, 0, 1], 3)
    kept = evened(labels[None], labels)[0].reshape(-1, 3)
    assert (kept.all(axis=1) == kept.any(axis=1)).all()
    assert np.count_nonzero(np.diff(kept[:8, 0])) > 1


def test_the_linear_systems_of_a_run_read_the_mean_of_the_network_s_frames(tmp_path, workspace):
    study = one_run(tmp_path, noise(), BLOCKS + "113,4,a\n").load(workspace)
    systems = BrainView(methods=["cnn", "ridge"]).systems("brain", study, workspace)
    for train in (np.arange(7), np.arange(len(study))):
        frames, means = (
            list(own.inputs.for_training(train).read(range(len(study)))) for own in systems.values()
        )
        expected = [own.mean(axis=0) for own in frames]
        np.testing.assert_allclose(np.concatenate(means), expected, atol=1e-5)


def test_systems_that_share_features_score_as_each_does_alone(tmp_path):
    source = one_run(tmp_path, noise(), BLOCKS)
    scores = [
        experiment(source, tmp_path, methods).run().predictions.samples("linear/brain")
        for methods in (["linear"], ["ridge", "linear"])
    ]
    pd.testing.assert_frame_equal(*(own.reset_index(drop=True) for own in scores))


def test_a_run_s_voxels_keep_their_sizes_in_the_ridge_and_the_network(tmp_path, workspace):
    study = one_run(tmp_path, noise(), BLOCKS).load(workspace)
    ridge, cnn = BrainView(methods=["ridge", "cnn"]).systems("brain", study, workspace).values()
    n_voxels = ridge.inputs.layout.shape[1]
    voxels = np.random.default_rng(0).normal(size=(20, n_voxels)) * np.arange(n_voxels)
    variance = voxels[:, 1:].var(axis=0).mean()  # The first voxel is constant.
    np.testing.assert_allclose(ridge.heads[0].scaler(voxels)[1][1:] ** 2, variance)
    network = cnn.encoders[0](cnn.inputs.layout, 2)
    network.calibrate(network.at_scales(torch.tensor(voxels).float()))
    np.testing.assert_allclose(network.variance[1:n_voxels], variance, rtol=1e-4)


def test_smoothing_is_scipy_s_gaussian_within_the_region():
    rng = np.random.default_rng(0)
    mask, volume = rng.random(SHAPE) < 0.6, rng.normal(size=SHAPE)
    mask[4:6] = mask[:, 0] = False
    sigma = 7 / np.sqrt(8 * np.log(2)) / np.array([2, 3, 4])
    total, share = (
        ndimage.gaussian_filter(v, sigma, mode="constant", truncate=6)
        for v in (volume * mask, mask * 1.0)
    )
    found = RegionSmoothing(mask, (2, 3, 4), 7)(torch.tensor(volume[mask][None]).float())
    np.testing.assert_allclose(found[0], total[mask] / share[mask], atol=1e-4)


def test_regions_are_found_by_the_words_of_any_atlas(tmp_path, workspace):
    source = planted_maps(tmp_path, regions=["amygdala", "Amygdala_L", "cuneal", "all"])
    study = source.load(workspace)
    systems = BrainView(methods=["parcels"]).systems("brain", study, workspace)
    assert [own.inputs.layout.shape[1] for own in systems.values()] == [480, 240, 240, 960]
    features = systems["parcels/all"].prepared(2, "cpu").fixed[0]
    volume = nibabel.load(tmp_path / "0-0.nii").get_fdata()
    np.testing.assert_allclose(features[0], volume.reshape(4, -1).mean(axis=1), atol=1e-5)
    with pytest.raises(PlanumError, match=r"'amigdala'.*such as .*Left Amygdala"):
        replace(source, regions=["amigdala"]).load(workspace)


def test_the_fusion_is_stored_and_only_a_region_that_decodes_gets_a_map(tmp_path, workspace):
    source = planted_maps(tmp_path, regions=["amygdala", "precuneous"])
    result = experiment(source, tmp_path, ["ridge", "learned_parcels"], 99).run(tmp_path / "run")
    systems = result.metrics["systems"]
    assert uar(result) > 0.9 and uar(result, "learned_parcels/amygdala") > 0.8
    assert systems["ridge/amygdala"]["p_holm"] == 2 * systems["ridge/amygdala"]["p_value"]
    assert "data.centre=true" in result.metrics["summary"][-1]

    figures = tmp_path / "run" / "figures"
    whole = nibabel.load(figures / "pattern-ridge-b.nii.gz")
    passing = nibabel.load(figures / "pattern-ridge-b-thresholded.nii.gz").get_fdata()
    np.testing.assert_array_equal(whole.affine, AFFINE)
    assert whole.get_fdata()[:6].all() and not whole.get_fdata()[6:].any()
    assert (passing[PLANTED] > 0).all() and np.count_nonzero(passing) <= passing[PLANTED].size + 3
    clusters = pd.read_csv(tmp_path / "run" / "tables" / "clusters.csv")
    assert (len(clusters), clusters["label"][0]) == (1, "a") and clusters["z"][0] < -4
    assert clusters["region"][0] == ("Left" if clusters["x_mm"][0] < 9 else "Right") + " Amygdala"
    rows = Model.load(tmp_path / "run/model").predict(source.manifest, workspace=workspace)
    assert (rows.samples("fused")["label"] == rows.samples("fused")["predicted"]).all()


@pytest.mark.parametrize(
    ("low", "high", "names"),
    [("CS-", "CS+", ["CS", "CS-plus"]), ("<50", ">50", ["50-1", "50-2"])],
)
def test_classes_that_differ_by_a_sign_keep_their_own_maps(tmp_path, low, high, names):
    source = planted_maps(tmp_path)
    table = pd.read_csv(source.manifest).replace({"label": {"a": low, "b": high}})
    table.to_csv(source.manifest, index=False)
    brain_sections(experiment(source, tmp_path).run(), tmp_path)
    maps = [nibabel.load(tmp_path / f"figures/pattern-ridge-{name}.nii.gz") for name in names]
    assert (maps[0].get_fdata()[PLANTED] < 0).all() and (maps[1].get_fdata()[PLANTED] > 0).all()


def test_a_class_between_two_others_is_found_by_every_ridge(tmp_path):
    source, rng = planted_maps(tmp_path), np.random.default_rng(1)
    table = pd.read_csv(source.manifest).assign(label=np.tile([0, 1, 2], 16))
    for level, name in zip(table["label"], table["image"], strict=True):
        image(level + rng.normal(size=SHAPE)).to_filename(tmp_path / name)
    table.to_csv(source.manifest, index=False)
    result = experiment(source, tmp_path, ["ridge", "parcels", "cnn"]).run()
    for system in result.inputs:
        rows = result.predictions.samples(system).query("label == '1'")
        assert (rows["predicted"] == "1").mean() > 0.8, system


def test_a_fusion_of_many_regions_has_one_roc_curve(tmp_path):
    source = planted_maps(tmp_path, regions=["left", "right", "cuneal", "precuneous"])
    assert list(roc_curves(experiment(source, tmp_path, ["ridge", "parcels"]).run())) == ["fused"]


def test_the_svm_of_a_rating_is_penalised_by_the_number_of_voxels(tmp_path):
    source = planted_maps(tmp_path, target="mood", regression=True)
    (head,) = experiment(source, tmp_path, ["linear"]).plan().systems["linear/amygdala"].heads
    assert pytest.approx(1 / (6 * 10 * 8), rel=0.01) == head.C


def test_haufe_s_pattern_drops_a_voxel_that_only_cancels_noise():
    signal, distractor = np.random.default_rng(0).normal(size=(2, 5000))
    voxels = np.column_stack([signal + distractor, distractor])
    np.testing.assert_allclose(haufe(voxels, voxels @ [[1.0], [-1.0]]), [[1, 0]], atol=0.05)


def test_the_group_test_of_two_classes_is_a_paired_t_test():
    voxels = np.random.default_rng(0).normal(size=(20, 5))
    z = contrast_z(voxels, np.tile([[1.0], [-1.0]], (10, 1)), np.arange(20) // 2)[0]
    expected = stats.ttest_rel(voxels[::2], voxels[1::2], alternative="greater").pvalue
    np.testing.assert_allclose(stats.norm.sf(z), expected)


def test_one_model_across_listeners_holds_people_out_and_finds_the_planted_place(tmp_path):
    size = Simulation(listeners=2, utterances=16, runs=1, voxel_mm=14)
    source = Listeners(simulation=size, regions=["temporal"], across_listeners=True)
    result = experiment(source, tmp_path).run()
    rows = result.predictions.samples("ridge/temporal")
    assert len(rows) == 64 and rows.groupby("subject")["fold"].nunique().eq(1).all()
    pleasant = rows[["label", "predicted"]].isin(["happy", "neutral"])
    assert (pleasant["label"] == pleasant["predicted"]).mean() > 0.8
    for pattern in (p for p in patterns(result) if p.label in ("happy", "sad")):
        peak = pattern.clusters().iloc[0]
        assert (peak["z"] > 0, peak["region"]) == (pattern.label == "happy", "Temporal_Mid_R")
        assert np.linalg.norm(peak[["x_mm", "y_mm", "z_mm"]].to_numpy(float) - PLANTED_MM) < 14


def test_one_model_across_listeners_needs_more_than_one(tmp_path):
    source = one_run(tmp_path, noise(), BLOCKS, across_listeners=True)
    with pytest.raises(PlanumError, match=r"only one, 007\. .*across_listeners=false"):
        experiment(source, tmp_path).plan()


def test_a_new_listener_s_four_blocks_cannot_be_significant(tmp_path, workspace):
    events = "".join(f"{20 * (n // 2) + 5 * (n % 2)},5,{'abab'[n // 2]}\n" for n in range(8))
    source = one_run(tmp_path, noise(), f"onset,duration,trial_type\n{events}")
    rows = [f"{person},{person}.nii,events.tsv\n" for person in range(5)]
    for person in range(5):
        bold = noise(person)
        bold[..., np.r_[13:18, 33:38]] += 10
        image(bold).to_filename(tmp_path / f"{person}.nii")
    source.manifest.write_text("subject,bold,events\n" + "".join(rows[:4]))
    (tmp_path / "new.csv").write_text(f"subject,bold,events\n{rows[4]}")
    experiment(replace(source, across_listeners=True, tr_s=2), tmp_path).run(tmp_path / "run")
    model = Model.load(tmp_path / "run/model")
    model.predict(tmp_path / "new.csv", tmp_path / "new", workspace=workspace)
    scores = json.loads((tmp_path / "new/metrics.json").read_text())["systems"]["ridge/brain"]
    assert scores["sample"]["uar"] == 1 and scores["p_value"] == pytest.approx(1 / 6, abs=0.04)


def test_a_map_on_another_grid_is_resampled_and_its_grid_is_a_confound(tmp_path, workspace):
    source = planted_maps(tmp_path)
    fine = nibabel.affines.from_matvec(2 * np.eye(3), [-2, -2, -2])
    places = nibabel.affines.apply_affine(fine, np.moveaxis(np.indices((20, 17, 14)), 0, -1))
    image(100 + places @ [1, 2, 3], fine).to_filename(tmp_path / "0-0.nii")
    plan = experiment(source, tmp_path).plan()
    inputs = plan.systems["ridge/amygdala"].inputs
    expected = 100 + 3 * np.argwhere(inputs.layout.mask) @ [1, 2, 3]
    np.testing.assert_allclose(next(inputs.read([0]))[0], expected, rtol=1e-5)
    assert "confound/grid" in plan.stacker.systems


def test_centring_removes_what_is_a_person_s_own_and_a_model_keeps_to_it(tmp_path, workspace):
    source = planted_maps(tmp_path, own_size=20)
    run = experiment(replace(source, centre=True), tmp_path).run(tmp_path / "run")
    assert uar(experiment(source, tmp_path).run()) < 0.7 and uar(run) > 0.9
    assert "held-out person's other samples" in run.metrics["summary"][-1]
    model, table = Model.load(tmp_path / "run/model"), pd.read_csv(source.manifest)
    table[:4].to_csv(tmp_path / "new.csv", index=False)
    rows = model.predict(tmp_path / "new.csv", workspace=workspace).table
    assert list(rows["predicted"]) == list("abab")
    table[:5].to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(PlanumError, match="p01 has only one sample"):
        model.predict(tmp_path / "new.csv", workspace=workspace)


def test_centring_changes_nothing_where_each_listener_has_a_model(tmp_path):
    source = one_run(tmp_path, noise(), BLOCKS)
    plans = [experiment(replace(source, centre=on), tmp_path).plan() for on in (False, True)]
    frames = [list(plan.systems["ridge/brain"].inputs.read(range(11))) for plan in plans]
    np.testing.assert_array_equal(*frames)


def test_a_centred_sample_s_size_does_not_tell_how_many_its_person_has():
    people = np.repeat([0, 1], [2, 30])
    inputs = Inputs([np.zeros(1)] * 32, Layout(shape=(1,))).centred(people)
    features = np.random.default_rng(0).normal(size=(32, 4000))
    centred = inputs.centre_features(np.arange(32), features)
    np.testing.assert_allclose(centred.std(axis=1), 1, atol=0.05)
    np.testing.assert_allclose(centred[0], (features[0] - features[1]) / 2**0.5)


def test_utterances_are_centred_by_speaker_without_their_labels(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for index, label in enumerate("aab" * 3):
        soundfile.write(tmp_path / f"{index}.wav", rng.normal(0, 0.1, 8000), 16_000)
        rows.append(f"s{index // 3},{label},{index}.wav\n")
    (tmp_path / "study.csv").write_text("subject,label,audio\n" + "".join(rows))
    source = Utterances(manifest=tmp_path / "study.csv", centre=True)
    result = experiment(source, tmp_path, views={"fisher": FisherView(n_components=1)}).run()
    inputs, features = result.inputs["fisher"], rng.normal(size=(9, 2))
    sums = inputs.centre_features(np.arange(9), features).reshape(3, 3, 2).sum(axis=1)
    np.testing.assert_allclose(sums, 0, atol=1e-9)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ({"centre": True, "query": "subject != 'p03' or label == 'a'"}, {}, "p03 has only one"),
        ({}, {"regress_out": ["subject"]}, "data.centre=true"),
        ({"target": "mood"}, {}, "data.regression=true"),
        ({"across_listeners": True}, {}, "is for runs"),
    ],
)
def test_an_unsuitable_setting_names_the_way_out(tmp_path, data, settings, message):
    with pytest.raises(PlanumError, match=message):
        experiment(planted_maps(tmp_path, **data), tmp_path, **settings).plan()


@pytest.mark.parametrize(("n_slices", "n_voxels"), [(3, 180), (4, 480)])
def test_only_a_region_that_is_mostly_empty_is_trimmed(tmp_path, workspace, n_slices, n_voxels):
    source = planted_maps(tmp_path)
    for path in tmp_path.glob("*-?.nii"):
        values = nibabel.load(path, mmap=False).get_fdata()
        values[..., n_slices:] = 0
        image(values).to_filename(path)
    inputs = BrainView().inputs("brain", source.load(workspace), workspace)
    assert inputs.layout.shape == (-1, n_voxels)
