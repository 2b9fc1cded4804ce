"""The acoustic measures, against Praat and against simulated speech whose values are known."""

import tracemalloc

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call
from pytest import approx
from scipy.signal import lfilter
from scipy.signal.windows import tukey

from planum.functional.measures import MEASURES, speech_measures

RATE = 16_000
CORNERS = np.array([(730, 1090), (300, 2290), (330, 870), (660, 1720)])  # F1 and F2, in Hz.


def measure(*spans):
    return dict(zip(MEASURES, speech_measures([s.astype(np.float32) for s in spans]), strict=True))


def silence(seconds):
    return np.zeros(round(seconds * RATE))


def ringing(periods_s, amplitudes=1.0, formants_hz=CORNERS[0]):
    """A voice: each pulse, at its exact time between samples, rings the formants."""
    onsets_s = np.cumsum(periods_s) - periods_s
    sound = silence(np.sum(periods_s) + 0.03)
    hertz = np.array([*formants_hz, 2900, 3700, 4500])[:, None]
    for onset_s, amplitude in np.broadcast(onsets_s, amplitudes):
        where = int(np.ceil(onset_s * RATE)) + np.arange(400)
        t = where / RATE - onset_s
        modes = np.sin(2 * np.pi * hertz * t) * np.exp(-np.pi * 150 * t)
        sound[where] += amplitude * np.array([1, 0.5, 0.15, 0.08, 0.04]) @ modes
    return sound[: -len(silence(0.03))]


def vowel(seconds, pitch_hz=120.0, formants_hz=CORNERS[0]):
    periods_s = np.full(int(seconds * pitch_hz) + 2, 1 / pitch_hz)
    sound = ringing(periods_s, 1.0, formants_hz)[: round(seconds * RATE)]
    return sound / sound.std()


def with_noise(sound, snr_db, seed=0):
    noise = np.random.default_rng(seed).standard_normal(len(sound))
    return sound + noise * sound.std() * 10 ** (-snr_db / 20)


def syllables(lengths_s, pitch_hz=120.0, vowels=CORNERS):
    sounds = [vowel(s, pitch_hz, vowels[i % len(vowels)]) for i, s in enumerate(lengths_s)]
    return np.concatenate([sound * tukey(len(sound), 0.5) for sound in sounds])


def talk(seed, phrases=4):
    """Phrases of eight syllables, each on a pitch of its own, and the samples between them."""
    rng = np.random.default_rng(seed)
    parts = []
    for _ in range(phrases):
        parts += [syllables(rng.uniform(0.15, 0.3, 8), rng.uniform(105, 130)), silence(0.6)]
    middles = np.cumsum([len(part) for part in parts])[1:-1:2] - len(silence(0.3))
    return with_noise(np.concatenate(parts), 35, seed), middles


def rough_vowel(pitch_hz, snr_db):
    rng = np.random.default_rng(0)
    count = round(1.5 * pitch_hz)
    periods_s = rng.normal(1, 0.006, count) / pitch_hz
    sound = with_noise(ringing(periods_s, rng.normal(1, 0.04, count)), snr_db)
    return sound - sound.mean()  # Praat's shimmer would count an offset as amplitude.


@pytest.mark.parametrize(("pitch_hz", "snr_db"), [(110, 30), (210, 15)])
@pytest.mark.parametrize(
    ("floor_hz", "step_s", "cepstrum_step_s", "share", "decibels"),
    [(60, 0.02, 0.02, 0.001, 0.1), (75, 0.01, 0.002, 0.1, 1)],
    ids=["our settings", "standard settings"],
)
def test_a_vowel_measures_as_in_praat(
    pitch_hz, snr_db, floor_hz, step_s, cepstrum_step_s, share, decibels
):
    samples = rough_vowel(pitch_hz, snr_db)
    sound, found = parselmouth.Sound(samples, RATE), measure(samples)
    periods = (0, 0, 0.0001, 0.02, 1.3)
    pulses = call([sound, call(sound, "To Pitch", 0.01, floor_hz, 600)], "To PointProcess (cc)")
    jitter = call(pulses, "Get jitter (local)", *periods)
    shimmer = call([sound, pulses], "Get shimmer (local)", *periods, 1.6)
    hnr = call(call(sound, "To Harmonicity (cc)", step_s, 75, 0.1, 1.0), "Get mean", 0, 0)
    cepstrogram = call(sound, "To PowerCepstrogram", 60, cepstrum_step_s, 5000, 50)
    cpps = call(
        cepstrogram,
        "Get CPPS",
        *(False, 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust"),
    )
    median_st = call(
        call(sound, "To Pitch", 0, 75, 600), "Get quantile", 0, 0, 0.5, "semitones re 100 Hz"
    )
    spectrum = call(sound, "To Spectrum", True)
    tilt = call(spectrum, "Get band energy difference", 50, 1000, 1000, 4000)
    assert found["jitter_pct"] == approx(100 * jitter, rel=share)
    assert found["shimmer_pct"] == approx(100 * shimmer, rel=share)
    assert found["hnr_db"] == approx(hnr, abs=decibels)
    assert found["cpps_db"] == approx(cpps, abs=0.5)  # The frames fall at other times.
    assert found["pitch_level_st"] == approx(median_st, abs=0.05)
    assert found["spectral_tilt_db"] == approx(tilt, abs=0.1)


def test_pauses_are_praats_silences():
    samples, _ = talk(0)
    settings = (100, 0, -25, 0.25, 0.1, "silent", "sounding")
    grid = call(parselmouth.Sound(samples, RATE), "To TextGrid (silences)", *settings)
    lengths_s = [
        call(grid, "Get end time of interval", 1, i) - call(grid, "Get start point", 1, i)
        for i in range(2, call(grid, "Get number of intervals", 1))
        if call(grid, "Get label of interval", 1, i) == "silent"
    ]
    assert len(lengths_s) == 3
    assert measure(samples)["pause_length_s"] == approx(np.mean(lengths_s), abs=0.015)


@pytest.mark.parametrize(
    ("rate", "pause_s", "pitch_hz", "snr_db"),
    [(2, 1.2, 90, 40), (4, 0.4, 210, 40), (6.5, 0.7, 300, 40), (4, 0.7, 120, 12)],
)
def test_rates_and_pauses_are_those_simulated(rate, pause_s, pitch_hz, snr_db):
    phrase, pause = syllables([1 / rate] * 7, pitch_hz), silence(pause_s)
    parts = [silence(1), phrase, pause, phrase, pause, phrase, silence(2)]
    found = measure(with_noise(np.concatenate(parts), snr_db))
    total_s = 21 / rate + 2 * pause_s
    assert found["speech_rate_per_s"] == approx(21 / total_s, rel=0.02)
    assert found["articulation_rate_per_s"] == approx(rate, rel=0.04)
    assert found["pause_rate_per_min"] == approx(120 / total_s, rel=0.02)
    assert found["pause_length_s"] == approx(pause_s, abs=0.06)
    assert found["pause_share_pct"] == approx(200 * pause_s / total_s, abs=2)


@pytest.mark.parametrize(("rate", "unevenness"), [(6, 0), (6, 0.1), (3, 0.25)])
def test_repeated_syllables_have_the_simulated_rate_and_irregularity(rate, unevenness):
    intervals_s = np.random.default_rng(0).normal(1, unevenness, 20) / rate
    syllable = syllables([0.1])
    parts = [part for s in intervals_s for part in (syllable, silence(s - 0.1))]
    found = measure(with_noise(np.concatenate([*parts, syllable]), 35))
    assert found["repetition_rate_per_s"] == approx(1 / intervals_s.mean(), rel=0.01)
    expected = 100 * intervals_s.std(ddof=1) / intervals_s.mean()
    assert found["repetition_irregularity_pct"] == approx(expected, abs=1)


@pytest.mark.parametrize("middle_hz", [80, 120, 220, 400])
def test_pitch_is_right_for_men_women_and_children(middle_hz):
    periods_s = [2 ** (3 / 12) / middle_hz]
    while sum(periods_s) < 1.5:  # A glide over six semitones.
        periods_s.append(2 ** ((3 - 4 * sum(periods_s)) / 12) / middle_hz)
    found = measure(ringing(np.array(periods_s)))
    assert found["pitch_level_st"] == approx(12 * np.log2(middle_hz / 100), abs=0.1)
    assert found["pitch_range_st"] == approx(0.8 * 6, abs=0.25)


def test_creak_an_octave_down_is_not_pitch_range():
    assert measure(np.concatenate([vowel(1.6, 200), vowel(0.3, 100)]))["pitch_range_st"] < 0.1


@pytest.mark.parametrize("spread", [0, 0.005, 0.015])
def test_jitter_is_that_simulated(spread):
    periods_s = np.random.default_rng(0).normal(1, spread, 180) / 120
    expected = 100 * np.abs(np.diff(periods_s)).mean() / periods_s.mean()
    assert measure(ringing(periods_s))["jitter_pct"] == approx(expected, rel=0.1, abs=0.03)


@pytest.mark.parametrize("spread", [0, 0.03, 0.08])
def test_shimmer_is_that_simulated(spread):
    amplitudes = np.random.default_rng(0).normal(1, spread, 150)
    expected = 100 * np.abs(np.diff(amplitudes)).mean() / amplitudes.mean()
    found = measure(ringing(np.full(150, 0.01), amplitudes))
    assert found["shimmer_pct"] == approx(expected, rel=0.1, abs=0.1)


def test_noise_sets_hnr_and_lowers_cpps():
    found = [measure(with_noise(vowel(1.5), snr_db)) for snr_db in (25, 15, 5)]
    assert [each["hnr_db"] for each in found] == approx([25, 15, 5], abs=1)
    assert np.diff([each["cpps_db"] for each in found]).max() < -1


def test_tilt_is_the_ratio_of_two_tones():
    t = np.arange(RATE) / RATE
    tones = np.sin(2 * np.pi * 200 * t) + 0.1 * np.sin(2 * np.pi * 2000 * t)
    assert measure(tones)["spectral_tilt_db"] == approx(-20, abs=0.1)


def test_loudness_variation_is_that_of_a_fade():
    fading = vowel(2) * 10 ** (np.linspace(0, -12, 2 * RATE) / 20)
    assert measure(fading)["loudness_variation_db"] == approx(12 / np.sqrt(12), abs=0.1)


def test_a_hiss_is_speech_but_not_voice():
    hiss = lfilter([1, -1], 1, np.random.default_rng(0).standard_normal(RATE // 2)) / 2
    found = measure(np.concatenate([vowel(0.5), hiss, vowel(0.5)]))
    assert found["voiced_share_pct"] == approx(200 / 3, abs=3)
    assert found["pause_share_pct"] == 0


def test_halving_the_vowels_distances_quarters_their_space():
    centre = np.exp(np.log(CORNERS).mean(axis=0))
    wide, narrow = (
        measure(with_noise(syllables([0.25] * 12, 100, vowels), 50))["vowel_space_st2"]
        for vowels in (CORNERS, np.sqrt(CORNERS * centre))
    )
    assert narrow / wide == approx(0.25, abs=0.05)


def test_a_held_vowel_has_a_voice_but_no_rate_even_with_tremor():
    tremor = 10 ** (2 * np.sin(2 * np.pi * 5 * np.arange(2 * RATE) / RATE) / 20)
    undefined = {name for name, value in measure(vowel(2) * tremor).items() if np.isnan(value)}
    assert undefined == {name for name in MEASURES if "rate" in name or "pause" in name} | {
        "repetition_irregularity_pct",
        "vowel_space_st2",
    }


def test_joins_between_words_are_no_pauses_intervals_or_periods():
    words = [np.pad(syllables([0.3], pitch_hz), RATE // 2) for pitch_hz in [100, 125] * 5]
    found = measure(*words)
    assert found["pause_share_pct"] == 0
    assert 1 / found["speech_rate_per_s"] == approx(0.3, abs=0.03)  # The fades end in silence.
    assert np.isnan(found["repetition_rate_per_s"])
    assert measure(vowel(0.5, 100), vowel(0.5, 125))["jitter_pct"] < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_gain_and_offset_change_nothing(seed):
    samples, _ = talk(seed, 2)
    gain = 10 ** np.random.default_rng(seed).uniform(-5, 4)
    assert measure(gain * (samples + 0.5)) == approx(measure(samples), rel=1e-3)


def test_clips_may_differ_in_gain():
    first, second = talk(0, 2)[0], talk(1, 2)[0]
    assert measure(first, second / 8) == approx(measure(first, second))


def test_more_of_the_same_speech_changes_nothing():
    samples, _ = talk(0, 2)
    assert measure(samples, samples, samples) == approx(measure(samples), rel=0.03)


def test_a_stretch_of_background_changes_nothing():
    samples, _ = talk(0, 2)
    assert measure(samples, vowel(2, 100) / 200, silence(1)) == measure(samples)


@pytest.mark.parametrize("seed", range(3))
def test_cutting_within_phrases_changes_little(seed):
    samples, middles = talk(seed)
    cuts = middles[1:] - np.random.default_rng(seed).integers(0.7 * RATE, 1.3 * RATE, 2)
    whole, parts = measure(samples), measure(*np.split(samples, cuts))
    assert parts["pause_rate_per_min"] == approx(whole["pause_rate_per_min"], rel=0.01)
    # This voice's only jitter lies in the few periods where one vowel gives way to the next.
    assert parts.pop("jitter_pct") == approx(whole.pop("jitter_pct"), abs=0.3)
    assert parts == approx(whole, rel=0.1)


def test_a_long_span_keeps_its_pauses_and_needs_no_more_memory():
    unit = np.concatenate([syllables([0.25] * 4), silence(9)]).astype(np.float32)
    peaks = []
    for count in (4, 10):
        samples = np.tile(unit, count)
        tracemalloc.start()
        found = dict(zip(MEASURES, speech_measures([samples]), strict=True))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found["pause_length_s"] == approx(9, abs=0.05)
        assert found["pause_rate_per_min"] == approx(60 * (count - 1) / (10 * count - 9), rel=0.01)
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("spans", [[], [silence(0)], [silence(1)], [np.ones(RATE)], [vowel(0.02)]])
def test_nothing_is_defined_without_sound(spans):
    assert np.isnan(list(measure(*spans).values())).all()


def test_noise_has_no_voice():
    found = measure(np.random.default_rng(0).standard_normal(RATE))
    assert found["voiced_share_pct"] == 0
    assert {name for name in found if not np.isnan(found[name])} == {"voiced_share_pct", "cpps_db"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(10))
def test_odd_sounds_give_numbers_or_nan(seed):
    rng = np.random.default_rng(seed)
    for length in rng.integers(1500, 5000, 3):
        t = np.arange(length) / RATE
        click = np.eye(1, length, rng.integers(length))[0]
        tone = np.sin(2 * np.pi * 10 ** rng.uniform(1, 3.9) * t)
        clipped = np.clip(100 * vowel(length / RATE, rng.uniform(50, 700)), -1, 1)
        burst = clipped * (np.abs(t - rng.uniform(0, t[-1])) < 0.02)
        for sound in (click, tone, clipped, burst, t, rng.standard_normal(length) * 1e-30):
            assert not np.isinf(list(measure(sound).values())).any()
