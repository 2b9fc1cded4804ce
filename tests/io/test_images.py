import gzip
import json
import struct

import nibabel
import numpy as np
import pytest

from planum.core.errors import PlanumError
from planum.io.bids import read_timing
from planum.io.images import Grid, open_image, read_volume
from tests.io.test_damaged_files import memory_cap, survive  # noqa: F401

LAS = np.array([[-3.0, 0, 0, 6], [0, 3, 0, -9], [0, 0, 4, -4], [0, 0, 0, 1]])
VALUES = np.random.default_rng(0).normal(100, 10, (5, 6, 3, 12)).astype(np.float32)


def save(path, values=VALUES, affine=LAS, tr=2.0, unit="sec", kind=nibabel.Nifti1Image):
    image = kind(values, affine)
    image.header["pixdim"][4] = tr
    if hasattr(image.header, "set_xyzt_units"):
        image.header.set_xyzt_units("mm", unit)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def scans(path, grid=None):
    return np.stack(list(open_image(path).volumes(grid)), axis=-1)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("run.nii", nibabel.Nifti1Image),
        ("run.nii.gz", nibabel.Nifti2Image),
        ("run.hdr", nibabel.Nifti1Pair),
        ("run.img", nibabel.Spm2AnalyzeImage),
    ],
)
def test_every_container_gives_the_same_scans(tmp_path, name, kind):
    path = save(tmp_path / name, kind=kind)
    np.testing.assert_array_equal(scans(path), VALUES)
    np.testing.assert_allclose(open_image(path).grid.affine, LAS)
    assert read_timing(open_image(path)).tr_s == 2


def test_scaled_integers_are_scaled(tmp_path):
    nibabel.Nifti1Image(VALUES, LAS, dtype=np.int16).to_filename(tmp_path / "run.nii")
    np.testing.assert_allclose(scans(tmp_path / "run.nii"), VALUES, atol=0.01)


def test_other_axis_orders_are_turned_to_the_study_s(tmp_path):
    turned = nibabel.Nifti1Image(VALUES, LAS).as_reoriented([[2, -1], [0, 1], [1, -1]])
    turned.to_filename(tmp_path / "run.nii")
    np.testing.assert_array_equal(scans(tmp_path / "run.nii", Grid((5, 6, 3), LAS)), VALUES)


def test_a_shifted_grid_is_refused_with_both_grids(tmp_path):
    with pytest.raises(PlanumError, match=r"from \(6, -9, -4\), but the study has .*\(7, -9, -4\)"):
        scans(save(tmp_path / "run.nii"), Grid((5, 6, 3), LAS + np.eye(4, k=3)))


@pytest.mark.parametrize("suffix", ["nii", "img"])
def test_a_folder_of_scans_is_read_in_the_order_of_their_numbers(tmp_path, suffix):
    for index in range(12):
        volume = nibabel.Nifti1Image(VALUES[..., index], LAS)
        nibabel.save(volume, tmp_path / f"swraf007-{index + 1}.{suffix}")
    np.testing.assert_array_equal(scans(tmp_path), VALUES)
    with pytest.raises(PlanumError, match="no TR"):
        read_timing(open_image(tmp_path))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["f1", "f2", "f4", "f5"], "not numbered evenly after f2"),
        (["f1", "f2", "rf1", "rf2"], "one series"),
        (["run1_1", "run1_2", "run2_1", "run2_2"], "several runs"),
    ],
)
def test_a_folder_that_is_not_one_whole_run_is_refused(tmp_path, names, message):
    for name in names:
        save(tmp_path / f"{name}.nii", VALUES[..., 0])
    with pytest.raises(PlanumError, match=message):
        open_image(tmp_path)


@pytest.mark.parametrize(
    ("tr", "unit", "sidecar", "expected"),
    [
        (2500, "msec", None, (2.5, 0)),
        (2500, "sec", None, (2.5, 0)),
        (1, "sec", {"RepetitionTime": 2.4}, (2.4, 0)),
        (2, "sec", {"SliceTimingCorrected": True}, (2, 1)),
        (2, "sec", {"SliceTimingCorrected": True, "StartTime": 0.7}, (2, 0.7)),
        (1, "unknown", None, "no TR"),
        (2, "msec", None, "a TR of 0.002 s"),
        (2, "sec", {"RepetitionTime": "fast"}, "Expected seconds"),
        (2, "sec", {"VolumeTiming": [0, 9]}, "evenly spaced"),
    ],
)
def test_the_timing_rules(tmp_path, tr, unit, sidecar, expected):
    image = open_image(save(tmp_path / "run.nii.gz", tr=tr, unit=unit))
    if sidecar:
        (tmp_path / "run.json").write_text(json.dumps(sidecar))
    if isinstance(expected, str):
        with pytest.raises(PlanumError, match=expected):
            read_timing(image)
    else:
        assert (read_timing(image).tr_s, read_timing(image).start_s) == expected
        assert read_timing(image, 3, slice_time=0.5, removed_scans=2).start_s == 7.5


def test_a_sidecar_is_inherited_from_the_top_of_a_bids_data_set(tmp_path):
    image = open_image(save(tmp_path / "sub-01/func/sub-01_task-a_run-01_bold.nii"))
    (tmp_path / "task-a_bold.json").write_text('{"RepetitionTime": 3}')
    (tmp_path / "task-b_bold.json").write_text('{"RepetitionTime": 4}')
    assert read_timing(image).tr_s == 3


@pytest.mark.parametrize("shape", [(30000, 30000, 30000, 9), (400, 400, 400, 30000)])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_header_that_claims_terabytes_is_refused(tmp_path, shape, pack):
    content = bytearray(save(tmp_path / "run.nii").read_bytes())
    struct.pack_into("<4h", content, 42, *shape)
    path = tmp_path / ("vast.nii" if pack is bytes else "vast.nii.gz")
    path.write_bytes(pack(bytes(content)))
    with pytest.raises(PlanumError, match=r"limit is|claims"):
        open_image(path)


def test_a_wrong_gzip_checksum_is_noticed(tmp_path):
    content = bytearray(save(tmp_path / "run.nii.gz").read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "run.nii.gz").write_bytes(content)
    with pytest.raises(PlanumError, match="cannot be read"):
        scans(tmp_path / "run.nii.gz")


@pytest.mark.parametrize("name", ["run.nii", "run.nii.gz", "run.hdr"])
def test_damaged_images(tmp_path, name):
    def check(path):
        image = open_image(path)
        assert scans(path).shape == (*image.grid.shape, image.n_scans)
        assert 0.05 <= read_timing(image).tr_s <= 30

    kind = nibabel.Spm2AnalyzeImage if name == "run.hdr" else nibabel.Nifti1Image
    survive(save(tmp_path / name, VALUES[:2, :2, :2, :2], kind=kind), check)


def test_the_real_images_read_as_nibabel_reads_them(data):
    folder = data / "formats"
    paths = [*folder.glob("*/*.nii*"), *folder.glob("*/*.hdr")]
    assert len(paths) >= 12
    for path in paths:
        if "mismatch" in path.name:
            with pytest.raises(PlanumError, match="which side is left"):
                open_image(path)
        else:
            expected = nibabel.load(path).get_fdata().squeeze()
            np.testing.assert_allclose(scans(path).squeeze(), expected, rtol=1e-6)


def test_the_real_twins_agree_with_their_original(data):
    original = open_image(data / "formats/nibabel/functional.nii")
    for name in ("ras_twin", "tr_in_ms", "tr_2000_labelled_sec"):
        path = data / f"formats/derived/{name}.nii.gz"
        np.testing.assert_allclose(scans(path, original.grid), scans(original.path), rtol=1e-6)
        assert read_timing(open_image(path)).tr_s == 2
    volume, grid = read_volume(data / "formats/derived/spm_analyze_vol0.hdr")
    np.testing.assert_allclose(volume, scans(original.path)[..., 0], rtol=1e-6)
    np.testing.assert_allclose(grid.affine, original.grid.affine)
