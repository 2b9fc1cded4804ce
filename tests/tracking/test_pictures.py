import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from benchmarks.films import write_video
from planum.tracking.pictures import Picture, Square, pictures
from planum.tracking.rows import parts_s

#: As a phone records: at an uneven rate, and with a stall.
TIMES_S = np.cumsum([0, *np.tile([1 / 30, 1 / 20, 1 / 25], 25), 0.5, *[1 / 30] * 20])


def numbered(times_s):
    return ((time_s, np.full((32, 48, 3), 2 * n, np.uint8)) for n, time_s in enumerate(times_s))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi"])
def test_parts_hold_every_picture_once_at_its_true_time(tmp_path, suffix):
    times_s = np.arange(97) / 30 if suffix == ".avi" else TIMES_S
    late_s = 0 if suffix == ".avi" else 2
    options = {"g": "25", "bf": "3", "crf": "5", "b_strategy": "0"}
    video = write_video(tmp_path / f"a{suffix}", numbered(times_s + late_s), options=options)
    seen = [each for part in parts_s(times_s[-1], 0.7) for each in pictures(video, *part)]
    np.testing.assert_allclose([p.pixels.mean() / 2 for p in seen], range(len(times_s)), atol=0.8)
    np.testing.assert_allclose([p.time_s for p in seen], times_s, atol=2e-3)


@pytest.mark.parametrize("degrees", [90, -90, 180])
def test_a_phone_held_any_way_gives_upright_pictures(tmp_path, degrees):
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:16, :16] = 255
    # A player turns the stored picture anticlockwise by the file's angle.
    stored = np.rot90(upright, -degrees // 90)
    video = write_video(tmp_path / "a.mov", [(0, stored), (0.04, stored)], rotation=degrees)
    np.testing.assert_allclose(next(pictures(video)).pixels, upright, atol=20)


@given(st.floats(-3, 3), st.floats(5, 20), st.sampled_from([0.75, 1, 1.5]))
def test_a_crop_is_scipys_bilinear_sampling(angle, side, stretch):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 70, 3), np.uint8)
    offsets = ((np.arange(16) + 0.5) / 16 - 0.5) * side
    places = 30 + 25j + (offsets + 1j * offsets[:, None]) * np.exp(1j * angle)
    coordinates = [places.imag - 0.5, places.real / stretch - 0.5]
    expected = map_coordinates(pixels[..., 1] / 255, coordinates, order=1)
    crop = Picture(0, pixels, stretch).crop(Square(30, 25, side, angle), 16)
    np.testing.assert_allclose(crop[..., 1], expected, atol=1e-4)
