"""Voices and subjects, from simulated voiceprints."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from planum.studies.speech import spans
from planum.tracking.speakers import by_clip, by_recurrence
from planum.tracking.voices import tell_apart

PEOPLE = np.eye(192)


def heard(speakers, people=PEOPLE, overlaps=spans.NONE, seed=0):
    """A piece of 1.5 s every 1.6 s. One person's pieces have a cosine of about 0.5."""
    noise = np.random.default_rng(seed).normal(0, 192**-0.5, (len(speakers), 192))
    pieces = 1.6 * np.arange(len(speakers))[:, None] + [0, 1.5]
    return {
        "speech": pieces,
        "overlaps": overlaps,
        "pieces": pieces,
        "prints": normalize(people[speakers] + noise),
        "groups": np.array([speakers]) % 3 + 1,
    }


@given(st.lists(st.integers(1, 8), min_size=8, max_size=12), st.integers(0, 99))
def test_each_turn_is_kept_whole_and_holds_no_other_voice(lengths, seed):
    speakers = np.repeat(np.arange(len(lengths)) % 2, lengths)
    part = heard(speakers, seed=seed)
    voices = tell_apart([part])
    assert not voices.doubt
    for number, turns in enumerate(voices.turns):
        assert len(turns) == len(lengths[number::2])
        assert spans.shared_s(turns, part["pieces"][speakers != number]) == 0
        assert spans.shared_s(turns, part["pieces"]) > 0.9 * 1.5 * (speakers == number).sum()


def test_an_overlap_breaks_a_turn_and_is_nobodys():
    overlap = np.array([[4.0, 4.5]])
    voices = tell_apart([heard([0] * 10 + [1] * 10, overlaps=overlap)])
    assert len(voices.turns[0]) == 2
    assert spans.shared_s(voices.turns[0], overlap) == 0
    assert spans.shared_s(voices.unsure, overlap) == 0.5


def test_one_voice_is_not_split_and_a_strangers_word_is_dropped():
    voices = tell_apart([heard([0] * 15 + [1] + [0] * 15)])
    assert (len(voices.turns), voices.doubt) == (1, "")
    assert spans.shared_s(voices.turns[0], np.array([[24, 25.5]])) == 0


@pytest.mark.parametrize(
    ("speakers", "cosine", "doubt"),
    [([0, 1], 0.68, "too alike"), ([0, 1], 0.95, "second voice"), ([0, 1, 2], 0, "more than two")],
)
def test_voices_that_cannot_be_told_apart_are_in_doubt(speakers, cosine, doubt):
    people = PEOPLE.copy()
    people[1, :2] = cosine, np.sqrt(1 - cosine**2)
    assert doubt in tell_apart([heard(np.repeat(speakers, 30), people)]).doubt


def test_the_subject_is_whoever_is_not_in_the_clip():
    assert by_clip(PEOPLE[[0, 1]], PEOPLE[0]).voice == 1
    assert by_clip(PEOPLE[[0, 1]], PEOPLE[2]).voice is None
    assert by_clip(PEOPLE[[0]], PEOPLE[0]).voice is None
    assert by_clip(PEOPLE[[0]], PEOPLE[1]).voice == 0


def test_the_interviewer_recurs_across_people_and_not_across_visits():
    recordings = {"a": [0, 9], "b": [9, 1], "c": [2, 9], "d": [3, 8], "e": [9]}
    prints = [PEOPLE[each] for each in (*recordings.values(), [3, 7], [6, 3])]
    choices = by_recurrence(prints, [*recordings, "d", "d"])
    assert [choice.voice for choice in choices] == [0, 1, 0, None, None, None, None]
