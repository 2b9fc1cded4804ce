import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planum.core.errors import PlanumError
from planum.core.flow import flow_table, losses, unequal_losses
from planum.studies.interviews.sampling import shares
from planum.studies.interviews.sizes import USUAL, Size, fit_size
from planum.studies.speech import spans
from planum.studies.speech.files import File
from planum.studies.speech.recordings import Recording
from planum.views.voice import Mfcc


def clips(subject, *lengths_s):
    """Recordings that need no files."""
    found = []
    for row, length_s in enumerate(lengths_s):
        whole = np.array([[0.0, length_s]])
        files = {"audio": File(path=None, duration_s=length_s, usable=whole)}
        about = {"place": "", "id": str(row), "visit": ""}
        found.append(Recording(row=row, subject=subject, speech=whole, files=files, **about))
    return found


def vowel(seconds, rate_hz=16000):
    phase = 2 * np.pi * 120 * np.arange(round(seconds * rate_hz)) / rate_hz
    return 0.1 * sum(np.sin(k * phase) / k for k in range(1, 12))


def in_quiet(sound, before_s, after_s, rate_hz=16000):
    padded = np.pad(sound, (round(before_s * rate_hz), round(after_s * rate_hz)))
    return padded + 5e-4 * np.random.default_rng(0).standard_normal(len(padded))


@pytest.mark.parametrize(
    ("lengths_s", "expected"),
    [
        ([60], USUAL),
        ([12], Size(2.5, 4)),
        ([3], Size(1.3, 2)),
        ([1], Size(0.8, 1)),
        ([0.6] * 30, Size(0.4, 4)),
    ],
)
def test_the_size_is_the_largest_that_the_recordings_fill(lengths_s, expected):
    assert fit_size([clips(str(person), *lengths_s) for person in range(10)], 4) == expected


def test_one_short_speaker_in_forty_changes_nothing_and_one_in_ten_does():
    def size(n_people):
        return fit_size([clips("short", 3), *(clips(str(p), 60) for p in range(n_people - 1))], 4)

    assert (size(40), size(10)) == (USUAL, Size(1.3, 2))


@given(st.lists(st.floats(0.1, 30), min_size=1, max_size=12), st.integers(1, 4))
def test_shares_use_every_instant_once_and_equal_windows_within_clips(lengths_s, n_windows):
    recordings, size = clips("s", *lengths_s), Size(1.3, n_windows)
    samples = shares(recordings, size)
    every = np.concatenate([sample.spans["audio"] for sample in samples])
    for row, length_s in enumerate(lengths_s):
        own = every[every[:, 0] == row, 1:]
        np.testing.assert_allclose(spans.lengths(own).sum(), length_s, atol=1e-6)
        assert (own[1:, 0] >= own[:-1, 1] - 1e-9).all()
    fits = sum(max(length_s - 2 * spans.SLACK_S, 0) // 1.3 for length_s in lengths_s) >= n_windows
    for sample in samples:
        assert ("audio" in sample.windows) == fits
        for row, start_s, stop_s in sample.windows["audio"][:, 0] if fits else ():
            assert 0 <= start_s < stop_s <= lengths_s[int(row)]
            assert stop_s - start_s == pytest.approx(1.3)
        assert not fits or len(sample.windows["audio"]) == n_windows


def test_a_sustained_vowel_is_kept_and_trimmed(lab):
    study = lab.load({"audio": lab.audio(waveform=in_quiet(vowel(3), 1, 2.5), rate_hz=16000)})
    np.testing.assert_allclose(study.samples[0].spans["audio"][:, 1:], [[1, 4]], atol=0.06)


def test_a_vowel_beside_speech_is_kept(lab):
    sound = np.r_[lab.speech(3), np.zeros(4000), vowel(5, 8000)]
    study = lab.load({"audio": lab.audio(waveform=in_quiet(sound, 0, 0))})
    assert study.qc["speech_s"][0] > 8.3


def test_a_given_size_is_not_fitted(lab):
    rows = [{"audio": lab.audio(3)}, {"audio": lab.audio(5)}]
    assert list(lab.load(*rows, window_s=1).qc["status"]) == ["left out", "used"]
    assert list(lab.load(*rows).qc["status"]) == ["used", "used"]


def test_a_stored_source_keeps_its_fitted_size(lab):
    trained = lab.load({"audio": lab.audio(3)}).source.portable()
    later = lab.load({"audio": lab.audio(25)}, sizes=trained.sizes)
    assert {sample.windows["audio"].shape for sample in later.samples} == {(2, 1, 3)}


def test_latencies_and_long_pauses_come_from_the_turns(lab):
    turns = lab.turns((0, 2, "you"), (2.7, 8), (9.5, 14), (14.2, 15, "you"), (15.3, 20))
    (recording,) = lab.load({"tract": lab.table(), **turns}).recordings
    np.testing.assert_allclose(recording.latencies_s, [0.7, 0.3])
    np.testing.assert_allclose(recording.long_pauses_s, [1.5])


def test_the_flow_counts_people_whom_no_view_can_use_and_warns(lab):
    lengths_s = {"A": [2, 2, 2, 2], "B": [2, 2, 0.5, 0.5]}
    rows = [{"label": k, "audio": lab.audio(s)} for k, own in lengths_s.items() for s in own]
    study = lab.load(*rows, target="label", window_s=1.5, windows_per_sample=1, cut_silences=False)
    flow = flow_table(study, [Mfcc().inputs("mfcc", study, lab.workspace)])
    assert flow.loc["A"].tolist() == [4, 4, 4, 4, 8, 6]
    assert flow.loc["B"].tolist() == [4, 2, 4, 2, 5, 3]
    assert "B keeps 50% of its people, and A 100%" in unequal_losses(flow)[0]
    assert not unequal_losses(flow.loc[["A", "A"]])


def test_a_thousand_like_losses_take_one_line():
    reasons = [f"{n / 100:.1f} s of speech is too little" for n in range(1000)]
    qc = pd.DataFrame({"id": range(1000), "status": "left out", "reason": reasons})
    assert losses(qc) == ["0 (and 999 more) is left out: 0.0 s of speech is too little"]


def test_a_few_unreadable_files_can_be_left_out_and_are_listed(lab):
    (lab.folder / "broken.wav").write_bytes(b"not sound")
    rows = [{"audio": lab.audio(2)}, {"audio": "broken.wav"}, {"audio": "absent.wav"}]
    with pytest.raises(PlanumError, match="2 problems"):
        lab.load(*rows, max_unreadable=1)
    study = lab.load(*rows, max_unreadable=2)
    assert list(study.qc["status"]) == ["used", "left out", "left out"]
    assert "does not exist" in study.qc["reason"][2]
    assert "Left out as unusable: r1, r2" in study.notes[-1]
