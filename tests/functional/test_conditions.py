import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from planum.core.rates import RATE_HZ
from planum.evaluation.familiar import Familiar
from planum.functional import rooms
from planum.functional.conditions import measure_conditions
from planum.studies.interviews import Interviews
from planum.studies.simulated import voice
from planum.studies.speech.conditions import CONDITIONS
from planum.studies.speech.excerpts import Excerpt
from planum.studies.utterances import Utterances


def syllables(level_db=-20, noise_db=-60, rate_hz=2.5, seconds=8, seed=0):
    """Bursts of white noise over a steady one."""
    rng, times_s = np.random.default_rng(seed), np.arange(seconds * RATE_HZ) / RATE_HZ
    bursts, noise = rng.normal(size=(2, len(times_s)))
    sound = bursts * (times_s * rate_hz % 1 < 0.5) * 10 ** (level_db / 20)
    return (sound + noise * 10 ** (noise_db / 20)).astype(np.float32)


@given(level_db=st.integers(-35, -15), noise_db=st.integers(-80, -50), rate_hz=st.floats(1.5, 4))
def test_level_and_noise_are_found_whatever_the_other_and_the_pace(level_db, noise_db, rate_hz):
    padded = np.pad(syllables(level_db, noise_db, rate_hz, seconds=3), RATE_HZ)
    found = measure_conditions([padded])
    assert found.level_db == pytest.approx(level_db, abs=1)
    assert found.noise_db == pytest.approx(noise_db, abs=1)


def test_the_brief_dips_of_a_short_clip_are_not_taken_for_its_noise():
    times_s = np.arange(RATE_HZ) / RATE_HZ
    closures = np.where(times_s % 0.25 > 0.2, 0.01, 0.1)
    found = measure_conditions([np.random.default_rng(0).normal(size=RATE_HZ) * closures])
    assert (found.sound, np.isnan(found.noise_db)) == ("running speech", True)


def test_a_telephones_bandwidth_is_found():
    assert measure_conditions([syllables()]).bandwidth_hz == 8000
    telephone = rooms.band_limit(syllables(), 300, 3400)
    assert measure_conditions([telephone]).bandwidth_hz == pytest.approx(3400, abs=200)


@pytest.mark.parametrize("decay_s", [0.3, 0.6])
def test_reverberation_follows_the_room_and_not_the_pace(decay_s):
    fast, slow = (
        measure_conditions(
            [rooms.reverberate(syllables(rate_hz=rate_hz), np.random.default_rng(0), decay_s, -20)]
        ).reverberation_s
        for rate_hz in (2.5, 1.8)
    )
    assert 0.6 * decay_s < fast < 1.1 * decay_s
    assert slow == pytest.approx(fast, rel=0.12)


def test_the_pace_of_a_voice_with_no_room_is_not_taken_for_reverberation():
    rng, found = np.random.default_rng(0), set()
    for scale_frames in (3, 4.5, 6):
        speech = voice.speak(voice.wander(rng, len(voice.GESTURES), 2000, scale_frames), rng)
        found.add(measure_conditions([speech]).reverberation_s)
    assert len(found) == 1


def test_a_fading_vowel_shows_only_its_level_and_silence_nothing():
    times_s = np.arange(4 * RATE_HZ) / RATE_HZ
    vowel = sum(np.sin(2 * np.pi * 130 * k * times_s) / k for k in range(1, 20))
    level_db, *rest, sound = measure_conditions([0.1 * vowel * 10 ** (-0.2 * times_s)])
    assert (-35 < level_db < -20, sound) == (True, "held sound")
    assert np.isnan(rest).all()
    for nothing in ([np.zeros(RATE_HZ)], [np.ones(10)], []):
        assert np.isnan(measure_conditions(nothing)[:4]).all()


@pytest.mark.parametrize("source", [Utterances, Interviews])
def test_conditions_are_confounds_and_a_long_file_is_only_sampled(
    source, tmp_path, workspace, monkeypatch
):
    for name, noise_db, seconds in (("a", -50, 30), ("b", -70, 150)):
        sound = syllables(noise_db=noise_db, seconds=seconds)
        soundfile.write(tmp_path / f"{name}.wav", sound, RATE_HZ)
    rows = {"subject": ["a", "b"], "label": ["x", "y"], "audio": ["a.wav", "b.wav"]}
    pd.DataFrame(rows).to_csv(tmp_path / "study.csv", index=False)
    read, read_s = Excerpt.read, []
    monkeypatch.setattr(
        Excerpt, "read", lambda own, hz: read_s.append(np.diff(own.spans_s).sum()) or read(own, hz)
    )
    settings = {"cut_silences": False} if source is Interviews else {}
    for _ in range(2):
        study = source(manifest=tmp_path / "study.csv", **settings).study(workspace)
    assert read_s == [30, 60]
    assert set(CONDITIONS) <= set(study.confounds) & set(study.qc)
    expected = study.table["subject"].map({"a": -50, "b": -70})
    np.testing.assert_allclose(study.confounds["noise_db"], expected, atol=1)
    np.testing.assert_allclose(study.qc["noise_db"], [-50, -70], atol=1)


def test_a_model_of_sentences_flags_other_sounds_and_other_conditions(tmp_path, workspace):
    def study(name, sounds):
        names = [f"{name}{number}" for number in range(len(sounds))]
        for own, sound in zip(names, sounds, strict=True):
            soundfile.write(tmp_path / f"{own}.wav", sound, RATE_HZ)
        rows = pd.DataFrame({"subject": names, "audio": [f"{own}.wav" for own in names]})
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
        return Utterances(manifest=tmp_path / f"{name}.csv", target=None).study(workspace)

    old = study("old", [syllables(noise_db=-62 + n / 2, seconds=3, seed=n) for n in range(8)])
    new = {
        "": syllables(-24, -56),
        "much more noise": syllables(noise_db=-40),
        "a narrower band": rooms.band_limit(syllables(), 100, 3400),
        "another kind of sound: held sound": syllables(rate_hz=0.01),
    }
    reasons = Familiar.of(old, [], []).reasons(study("new", list(new.values())), {})
    assert reasons.tolist() == list(new)
