import json

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from planum.core.errors import PlanumError
from planum.io.turns import Turn, read_turns, subject_spans

TALK = [(0.5, 2.0, "Q"), (1.5, 61.25, "Zoë"), (62.0, 63.0, "Q")]
CLOCKS = ["00:00:00.500 --> 00:00:02.000", "00:01.500 --> 01:01.250", "0:01:02.0 --> 0:01:03.0"]


def lines(template):
    return "".join(
        template.format(a=a, b=b, d=b - a, who=who, ms=f"{a * 1000:.0f}_{b * 1000:.0f}", cue=cue)
        + "\n"
        for (a, b, who), cue in zip(TALK, CLOCKS, strict=True)
    )


def textgrid(tiers):
    text = f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n63\n<exists>\n{len(tiers)}\n'
    for name, intervals in tiers.items():
        text += f'"IntervalTier"\n"{name}"\n0\n63\n{len(intervals)}\n'
        text += "".join(f'{a}\n{b}\n"{label}"\n' for a, b, label in intervals)
    return text


def elan(origin_ms):
    slots, tiers = "", ""
    for n, (a, b, who) in enumerate(TALK):
        for slot, time_s in ((f"a{n}", a), (f"b{n}", b)):
            slots += f'<TIME_SLOT TIME_SLOT_ID="{slot}" TIME_VALUE="{time_s * 1000 - origin_ms}"/>'
        note = f'<ALIGNABLE_ANNOTATION TIME_SLOT_REF1="a{n}" TIME_SLOT_REF2="b{n}"/>'
        tiers += f'<TIER TIER_ID="{who}">{note}</TIER>'
        tiers += f'<TIER TIER_ID="words" PARENT_REF="{who}">{note}</TIER>'
    return f'<DOC><MEDIA_DESCRIPTOR TIME_ORIGIN="{origin_ms}"/>{slots}{tiers}</DOC>'


SEGMENTS = [{"start": a, "end": b, "speaker": who} for a, b, who in TALK]
FILES = {
    "a.rttm": ";; made up\n" + lines("SPEAKER talk 1 {a} {d} <NA> <NA> {who} <NA> <NA>"),
    "a.csv": "start,stop,speaker\n" + lines("{a},{b},{who}"),
    "german.csv": "Turns\nWho;Begin (s);Duration\n" + lines("{who};{a};{d}").replace(".", ","),
    "300_TRANSCRIPT.csv": "start_time\tstop_time\tspeaker\tvalue\n"
    + lines("{a}\t{b}\t{who}\tso, um")
    + "70\t75\tZoë\tscrubbed_entry\n",
    "zoom.vtt": "WEBVTT\n\n" + lines("1\n{cue}\n{who}: at 10:30 then\n"),
    "teams.vtt": "WEBVTT\n\nNOTE x: y\n\n" + lines("{cue} align:start\n<v {who}>one: two</v>\n"),
    "a.srt": lines("1\n{cue}\n[{who}]: yes\n").replace(".", ","),
    "a.cha": "@Begin\n"
    + lines("*{who}:\tone\n\ttwo . \x15{ms}\x15\n%wor:\tone \x151_2\x15")
    + "@End",
    "a.json": json.dumps({"segments": SEGMENTS}),
    "words.json": json.dumps({"segments": [{**SEGMENTS[0], "words": [*SEGMENTS, {"word": "1"}]}]}),
    "tiers.TextGrid": textgrid({"Q": [TALK[0], (2, 62, ""), TALK[2]], "Zoë": [TALK[1]]}),
    "labels.TextGrid": textgrid({"text": [(0, 63, "all of it")], "Speaker": TALK}),
    "a.eaf": elan(origin_ms=250),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_turns(tmp_path, name):
    (path := tmp_path / name).write_text(FILES[name], encoding="utf-8", newline="\r\n")
    assert read_turns(path) == TALK
    assert subject_spans(read_turns(path), " ZOË", path).tolist() == [[2.0, 61.25]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "start,stop,speaker\n1,2,A\n5,3,B\n", "row 3: the turn runs from 5 s to 3 s"),
        ("a.csv", "start,stop,speaker\n1,,A\n", "row 2: the turn lacks"),
        ("a.csv", "start,stop,speaker\n1,2,A\n2,3,\n", "row 3: the speaker is empty"),
        ("a.csv", "start,stop,person\n1,2,A\n", "no speaker column.*person"),
        ("a.csv", "start,stop,speaker\n1000,90000,A\n", "row 2: .* 25 hours"),
        ("a.rttm", FILES["a.rttm"][:-14], "line 4: found 'SPEAKER talk"),
        ("a.vtt", FILES["zoom.vtt"].replace("01.500 -->", "01.500 ->"), "line 8: found"),
        ("a.TextGrid", FILES["labels.TextGrid"][:-6], "Early end of text"),
        ("a.cha", FILES["a.cha"][:-4], "cut short"),
        ("a.cha", "@Begin\n*PAR:\thello .\n@End\n", "no timed speech"),
        ("a.json", '{"text": "hello"}', "segments"),
        ("a.docx", "x", "no known format"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place_and_cause(tmp_path, name, content, cause):
    (path := tmp_path / name).write_text(content, encoding="utf-8")
    with pytest.raises(PlanumError, match=f"{name}.*{cause}"):
        read_turns(path)


def test_a_stray_colon_in_subtitles_names_no_speaker(tmp_path):
    (path := tmp_path / "a.srt").write_text(lines("{cue}\nyes\n").replace("yes", "Look: yes", 1))
    assert subject_spans(read_turns(path), "", path).tolist() == [[0.5, 61.25], [62, 63]]


@pytest.mark.parametrize(("speaker", "cause"), [("", "several speakers"), ("P", "no speaker P")])
def test_the_names_are_listed_when_the_subject_is_not_among_them(speaker, cause):
    with pytest.raises(PlanumError, match=rf"{cause}.* Zoë \(60 s\), Q \(2 s\)"):
        subject_spans([Turn(*turn) for turn in TALK], speaker, "a.csv")


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9), st.sampled_from("AABC"))))
def test_spans_are_the_seconds_in_which_only_the_subject_speaks(talk):
    speaking = {name: np.zeros(50, bool) for name in "ABC"}
    for start, length, name in talk:
        speaking[name][start : start + length] = True
    alone = speaking["A"] & ~speaking["B"] & ~speaking["C"]
    assume(alone.any())
    turns = [Turn(start, start + length, name) for start, length, name in talk]
    edges = np.flatnonzero(np.diff(alone, prepend=False))
    assert subject_spans(turns, "A", "a.csv").ravel().tolist() == edges.tolist()


@pytest.mark.parametrize(
    ("name", "count", "speakers", "one_turn"),
    [
        ("rttm/sample.rttm", 10, 2, (27.85, 30.0, "speaker90")),
        ("textgrid/long_speaker_tiers.TextGrid", 12, 2, (2.5, 6.48, "PAR0")),
        ("textgrid/short.TextGrid", 18, 2, (0.9839070294779999, 1.063725623583, "word")),
        ("textgrid/long_utf16be.TextGrid", 18, 2, (0.9839070294779999, 1.063725623583, "word")),
        (
            "textgrid/long_elan_newlines.TextGrid",
            5,
            2,
            (0.06469123242311078, 1.1171482864527198, "phrase"),
        ),
        ("eaf/exploface_video.eaf", 105, 16, (36.51, 37.58, "AU15")),
        ("vtt/zoom.vtt", 300, 6, (9.54, 12.99, "Andrew Knight")),
        ("vtt/teams_handwritten.vtt", 4, 2, (12.0, 15.8, "Bob Ferreira")),
        ("srt/ascii.srt", 3, 1, (31.5, 34.1, "")),
        ("chat/test.cha", 13, 1, (7.095, 12.755, "PAR0")),
        ("chat/unlinked.cha", 1, 1, (20.78, 24.3, "PAR0")),
        ("whisper/whisperx_handwritten.json", 3, 2, (9.1, 12.6, "SPEAKER_01")),
    ],
)
def test_real_files_give_the_turns_written_in_them(data, name, count, speakers, one_turn):
    turns = read_turns(data / "formats" / name)
    assert (len(turns), len({turn.speaker for turn in turns})) == (count, speakers)
    assert one_turn in turns


def test_tiers_of_words_and_phones_are_not_taken_for_a_conversation(data):
    path = data / "formats/textgrid/short.TextGrid"
    with pytest.raises(PlanumError, match="word never speaks alone"):
        subject_spans(read_turns(path), "word", path)


def test_a_recording_is_picked_from_an_rttm_that_covers_several(data):
    path = data / "formats/rttm/debug.development.rttm"
    assert len(read_turns(path, recording="dev00")) == 9
    assert read_turns(path, recording=["row7", "DEV01"])[0] == (4.304, 6.752, "MEE012")
    with pytest.raises(
        PlanumError, match=r"several recordings: dev00, dev01\. None is called dev0\."
    ):
        read_turns(path, recording="dev0")
