import numpy as np
import pytest
import torch
from scipy.ndimage import binary_dilation

from planum import TDECEigenspectrum
from planum.io.tracks import Track
from planum.studies.simulated.interviews import movements, track_face
from planum.studies.speech.bridges import bridge
from planum.studies.speech.clocks import Clock, is_averaged
from planum.studies.speech.frames import Frames, on_grid

EQUAL = Clock(rate_hz=28, slowest_hz=20, equalised=True)


def filmed(rng, rate_hz, seconds, level=0.6, n_channels=6, **tracker):
    moves = movements(rng, np.full((n_channels, 1), 0.7), seconds * rate_hz, rate_hz, 0.12)
    return track_face(level + 0.5 * moves, rng, **tracker).round(2)


def log_bands(windows):
    x = torch.from_numpy(np.array(windows))
    spectra = TDECEigenspectrum(3, 15)(x.reshape(-1, 4, *x.shape[1:])).numpy()
    return np.log([part.mean(1) for part in np.split(spectra, [3, 15, 40, 65, -5], axis=1)]).T


def largest_effect(a, b):
    return np.abs((a.mean(0) - b.mean(0)) / np.sqrt((a.var(0) + b.var(0)) / 2)).max()


@pytest.mark.parametrize(
    ("rates_hz", "expected"),
    [
        ([29.97, 30, 30], (30, 20, False)),
        ([25, 30, 30], (28, 20, True)),
        ([10, 30, 30], (30, 20, False)),
        ([15, 15, 15], (15, 15, False)),
        ([15, 15, 30], (28, 15, True)),
    ],
)
def test_the_clock_equalises_only_where_kept_cameras_differ(rates_hz, expected):
    clock = Clock.choose("face", rates_hz, [False] * 3, None)
    assert (clock.rate_hz, clock.slowest_hz, clock.equalised) == expected


@pytest.mark.parametrize("averaged", [True, False])
@pytest.mark.parametrize("noise", [0.01, 0.06, 0.3])
def test_equalised_spectra_do_not_show_the_camera(noise, averaged):
    rng, starts_s = np.random.default_rng(0), np.arange(0.0, 3000, 5)
    groups = []
    for rate_hz in (25, 30):
        values = filmed(rng, rate_hz, 3000, noise=noise, averaged=averaged)
        frames = Frames(values, np.ones(values.shape[1], bool), 0, rate_hz)
        groups.append(log_bands(EQUAL.windows(frames, np.c_[starts_s, starts_s + 5], 5)))
    assert largest_effect(*groups) < 0.4  # With 150 samples each, chance alone gives about 0.2.


def test_equalising_keeps_slow_movement_in_time():
    def wave(rate_hz):
        return np.sin(2 * np.pi * 1.3 * (np.arange(5 * rate_hz) + 0.5) / rate_hz)

    frames = Frames(np.stack([wave(25), np.ones(125)]), np.ones(125, bool), 0, 25)
    [(moving, still)] = EQUAL.windows(frames, np.array([[0, 5]]), 5)
    assert np.corrcoef(moving, wave(28))[0, 1] > 0.97
    assert np.ptp(still) == 0


@pytest.mark.parametrize("averaged", [True, False])
@pytest.mark.parametrize("level", [-0.3, 2])
def test_the_three_frame_average_is_recognised(level, averaged):
    values = filmed(np.random.default_rng(1), 30, 60, level, averaged=averaged)
    assert is_averaged(np.split(values, 12, axis=1)) == averaged


def test_bridging_keeps_the_spectrum_where_straight_lines_do_not():
    rng = np.random.default_rng(2)
    true = filmed(rng, 30, 800, n_channels=17)
    known = ~binary_dilation(rng.random(true.shape[1]) < 0.02)
    filled = bridge(true * known, known, ~known), bridge(true * known, known, known & False)
    clean, drawn, lines = (log_bands(np.split(x, 160, axis=1)) for x in (true, *filled))
    assert np.array_equal(filled[0][:, known], true[:, known])
    assert largest_effect(clean, drawn) < 0.3
    assert largest_effect(clean, lines) > 1


def track(times_s, rate_hz):
    return Track(times_s, np.sin(times_s)[None], ("A",), np.ones(len(times_s), bool), rate_hz)


def test_rounded_timestamps_and_missing_rows_leave_frames_untouched():
    kept = np.delete(np.arange(3000), np.r_[100:102, 900:1500])
    source = track((kept / 29.97).round(2), 30)
    frames, uneven = on_grid(source, 1, "face.csv")
    assert not uneven
    assert np.array_equal(np.flatnonzero(frames.known), kept)
    assert np.array_equal(frames.values[:, kept], source.values)


def test_a_variable_rate_is_resampled_by_its_timestamps():
    times_s = np.r_[np.arange(0, 10, 1 / 24), np.arange(10, 20, 1 / 32)]
    frames, uneven = on_grid(track(times_s, 28), 1, "face.csv")
    assert uneven
    assert frames.values[0] == pytest.approx(np.sin(frames.seconds(np.arange(560))), abs=1e-4)
