"""However a program writes who speaks, the turns are the same."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from planum.core.errors import PlanumError
from planum.io.notes import noting, summary
from planum.io.turns import Turn, names_nobody, read_turns, subject_spans
from tests.io.test_turns import textgrid

WORDS = [
    "so then",
    "Well, yes.",
    "at 10:30 or so",
    "the next item [pause] was hard",
    "no, not that",
]


def conversation(seed):
    rng = np.random.default_rng(seed)
    names = [("Speaker 1", "Speaker 2"), ("Dr Wu", "Zoë"), ("I", "P"), ("医生", "患者")][seed % 4]
    edges = np.cumsum(rng.integers(1200, 9000, 15)) / 1000
    who = np.array([0, 1, 1, *rng.integers(0, 2, 11)])
    spans = pairwise(edges.tolist())
    return [(*span, names[n], str(rng.choice(WORDS))) for span, n in zip(spans, who, strict=True)]


def clock(time_s):
    return f"00:{int(time_s // 60):02d}:{time_s % 60:06.3f}"


def rows(template, header=""):
    def write(talk):
        lines = [header]
        for n, (a, b, who, text) in enumerate(talk):
            changed = n == 0 or talk[n - 1][2] != who
            ms = [round(1000 * time_s) for time_s in (a, b)]
            fields = {"a": a, "b": b, "d": round(b - a, 3), "ms": ms, "n": n + 1, "text": text}
            fields |= {"A": clock(a), "B": clock(b), "who": who, "new": f"{who}: " * changed}
            fields["bare"] = [f"0:{t // 60000}:{t // 1000 % 60}.{t % 1000}" for t in ms]
            lines.append(template.format(**fields) + "\n")
        return "".join(lines)

    return write


def cues(text):
    return rows("{n}\n{A} --> {B}\n" + text + "\n")


def aws(talk):
    segments = [
        {"start_time": str(a), "end_time": str(b), "speaker_label": who} for a, b, who, _ in talk
    ]
    return json.dumps({"results": {"items": [], "speaker_labels": {"segments": segments}}})


def tiers(talk):
    names = dict.fromkeys(turn[2] for turn in talk)
    return textgrid({n: [(a, b, text) for a, b, who, text in talk if who == n] for n in names})


ELAN_HEADER = "Tier\tBegin Time - msec\tEnd Time - msec\tAnnotation\n"
FORMS = {
    "colon.srt": cues("{who}: {text}"),
    "wide_colon.srt": cues("{who}\uff1a{text}"),
    "brackets.srt": cues("[{who}] {text}"),
    "parentheses.srt": cues("({who}) {text}"),
    "line.srt": cues("{who}\n{text}"),
    "dash.srt": cues("{who} - {text}"),
    "bold.srt": cues(">> <b>{who}:</b> {text}"),
    "markdown.srt": cues("**{who}:** {text}"),
    "stamp_first.srt": cues("[{A}] {who}: {text}"),
    "stamp_after.srt": cues("{who} ({A}): {text}"),
    "stamped_line.srt": cues("{who} {A}\n{text}"),
    "other_key.json": lambda talk: json.dumps(
        [{"start": a, "end": b, "speakerTag": who, "text": text} for a, b, who, text in talk]
    ),
    "tab.srt": cues("{who}\t{text}"),
    "line_on_change.srt": lambda talk: cues("{new}{text}")(talk).replace(": ", "\n"),
    "audacity_words.txt": rows("{a:.6f}\t{b:.6f}\t{who}: {text}"),
    "labels.json": lambda talk: json.dumps(
        {"diarization": [{"start": a, "end": b, "label": who} for a, b, who, _ in talk]}
    ),
    "on_change.srt": cues("{new}{text}"),
    "identifiers.vtt": rows("{who}\n{A} --> {B}\n{text}\n", "WEBVTT\n\n"),
    "webex.vtt": rows('{n} "{who}" (123)\n{A} --> {B}\n{text}\n', "WEBVTT\n\n"),
    "teams.vtt": rows("{bare[0]} --> {bare[1]}\n<v {who}>{text}</v>\n", "WEBVTT\n\n"),
    "spaces.rttm": rows("SPEAKER visit 2 am 1 {a} {d} <NA> <NA> {who} <NA> <NA>"),
    "nine_fields.rttm": rows("SPEAKER first visit 1 {a} {d} <NA> <NA> {who} <NA>"),
    "confident.rttm": rows("SPEAKER a 1 {a} {d} <NA> <NA> {who} 1 <NA>"),
    "audacity.txt": rows("{a:.6f}\t{b:.6f}\t{who}\n\\\t100.0\t900.0"),
    "elan.txt": rows("{who}\t{ms[0]}\t{ms[1]}\t{text}", ELAN_HEADER),
    "elan_bare.txt": rows("{who}\t007\t{A}\t{a}\t{B}\t{b}\t{d}\t{text}"),
    "elan_seconds.txt": rows("{who}\t\t{a}\t{b}\t{d}\t{text}"),
    "elan_ms.txt": rows("{who}\t\t{ms[0]}\t{ms[1]}\t{text}"),
    "elan_one_tier.txt": rows("default\t\t{a}\t{b}\t{who}"),
    "quoted.csv": rows('"{who}","{a}","{b}"\n,,'),
    "bare.csv": rows("{who},{a},{b}"),
    "whisper.tsv": rows("{ms[0]}\t{ms[1]}\t[{who}]: {text}", "start\tend\ttext\n"),
    "aws.json": aws,
    "tiers.TextGrid": tiers,
    "prefixes.TextGrid": lambda talk: textgrid(
        {"text": [(a, b, f"{who}: {text} {a}") for a, b, who, text in talk]}
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        with noting() as notes:
            return read_turns(tmp_path / name), notes

    return read


@pytest.mark.parametrize("name", FORMS)
def test_one_conversation_gives_the_same_turns_in_every_form(read, name):
    for seed in range(8):
        talk = conversation(seed)
        turns, _ = read(name, FORMS[name](talk))
        assert turns == [turn[:3] for turn in talk]
        with pytest.raises(PlanumError, match="several speakers"):
            subject_spans(turns, "", name)


def captions(*texts):
    return "".join(f"{clock(n)} --> {clock(n + 1)}\n{text}\n\n" for n, text in enumerate(texts))


@pytest.mark.parametrize(
    ("texts", "seconds"),
    [
        (["P: a", "b", "P: c", "d"], [0, 2]),
        (["I: a", "P: b", "P: c", "d", "I: e"], [1, 2]),
        (["I: a", "P: b", "[laughs] c", ">> d", "e"], [1, 2]),
        (["I: a", "P: b", "P: Yes. I: And then?", "P: c\nI: d", "P: it was\nthis: e"], [1, 4]),
        (["<c.red>I: a", "<c.lime>P: b", "<c.lime>c", "<c.red>d"], [1, 2]),
        (["<v I>a", "<v P>b", "c", "<v I>d"], [1, 2]),
        (["I: a", "P: b", *["c"] * 7], list(range(1, 9))),
    ],
)
def test_a_cue_is_the_subject_s_only_if_it_cannot_be_another_s(read, texts, seconds):
    spans = subject_spans(read("a.srt", captions(*texts))[0], "P", "a.srt")
    assert [n for a, b in spans for n in range(int(a), int(b))] == seconds


@pytest.mark.parametrize(
    "form",
    [
        "{times}\n{text} [{who}]",
        "{times}\n{text}\n{who}",
        "{times}\n{text} -{who}",
        "{times}\n{who} {text}",
        "{times}\n@{who}; {text}",
        "{times}\n<c.{who}>{text}</c>",
        '{times}\n<font color="#FFFF0{n}">{text}</font>',
        "{times}\n{{\\an{n}}}{text}",
        "{times}\n{italics}{text}",
        "{times} position:{n}0%\n{text}",
        "{times} line:{n} align:start\n{text}",
        "{who}-{at}\n{times}\n{text}",
        "NOTE {who}\n\n{times}\n{text}",
        "NOTE\n{who}\n\n{times}\n{text}",
    ],
)
def test_speakers_who_are_set_apart_in_any_other_way_are_refused(read, form):
    def written(speakers):
        return "WEBVTT\n\n" + "".join(
            form.format(
                times=f"{clock(at)} --> {clock(at + 1)}",
                text=WORDS[at],
                who=("Lee", "Zoë")[n],
                n=n,
                at=at,
                italics="<i>" * n,
            )
            + "\n\n"
            for at, n in enumerate(speakers)
        )

    with pytest.raises(PlanumError, match="suggests a second speaker"):
        read("a.vtt", written([0, 1, 1, 0, 1]))
    if not form.endswith(("[{who}]", "-{who}")):  # A label after the words is always refused.
        assert names_nobody(read("a.vtt", written([1] * 5))[0])


def test_a_transcriber_s_notes_of_confidence_are_no_second_speaker(read):
    text = "".join(f"NOTE Confidence: 0.{n}\n\n{clock(n)} --> {clock(9)}\na\n\n" for n in (1, 2))
    assert names_nobody(read("a.vtt", f"WEBVTT\n\nNOTE language:en-us\n\n{text}")[0])


def test_one_colour_or_a_stressed_word_is_no_second_speaker(read):
    assert names_nobody(read("a.srt", captions("<c.white>a</c>", "<c.white>b\nc</c>"))[0])
    assert names_nobody(read("a.srt", captions(">> a", "<i>b</i> c", "d (I think) e"))[0])


@pytest.mark.parametrize("text", [">> b", "- b", "b\n- c", "b, says Speaker 2", "Interviewer b"])
def test_a_second_speaker_without_a_name_is_refused(read, text):
    with pytest.raises(PlanumError, match=r"line 4: .* suggests a second speaker"):
        read("a.srt", captions("a", text, "d"))


def test_the_unnamed_cues_may_be_chosen(read):
    turns, _ = read("a.srt", captions("Interviewer: a", "b", "c"))
    assert subject_spans(turns, "unnamed", "a.srt").tolist() == [[1, 3]]


def test_a_reversed_cue_and_one_before_zero_are_noted(read):
    times = ["-00:00:01.200 --> 00:00:02.000", "00:04.600 --> 00:04.000", "00:05.000 --> 00:09.000"]
    turns, notes = read("a.vtt", "".join(f"{each}\n<v P>a\n\n" for each in times))
    assert turns == [(0, 2, "P"), (5, 9, "P")]
    assert notes == [
        "1 of 3 turns stop before they start (line 4), and are left out",
        "1 of 3 turns start before 0 s (line 1), and are cut there",
    ]


def test_utterances_without_a_time_are_noted(read):
    _, notes = read("a.cha", "@Begin\n*PAR:\ta . \x150_900\x15\n*INV:\tb .\n*PAR:\tc .\n@End\n")
    assert notes == ["2 of 3 utterances have no time, and are left out"]


def test_milliseconds_under_a_plain_header_are_refused(read):
    with pytest.raises(PlanumError, match=r"milliseconds.*start_ms"):
        read("a.csv", "start,stop,speaker\n200,4000,I\n4100,9000,P\n")


def test_points_between_thousands_of_milliseconds_are_refused(read):
    with pytest.raises(PlanumError, match="points between thousands"):
        read("a.csv", "start_ms;stop_ms;who\n1.200;4.000;I\n4.100;9.000;P\n9.500;20.000;I\n")


def test_a_textgrid_may_hold_exponents(read):
    turns, _ = read("a.TextGrid", textgrid({"P": [(0, 2.5e-05, ""), (2.5e-05, 4, "a")]}))
    assert turns == [(pytest.approx(2.5e-05), 4, "P")]


def test_a_tier_of_silences_or_plain_subtitles_name_nobody(read):
    assert names_nobody(read("a.srt", captions("a", "b"))[0])
    assert names_nobody(read("a.TextGrid", textgrid({"silences": [(0, 4, "sounding")]}))[0])
    assert not names_nobody(read("a.srt", captions("P: a", "P: b"))[0])


def test_spaces_between_cells_do_not_make_two_speakers_one(read):
    turns, _ = read("a.txt", "0 4 Speaker 1\n4 16 Speaker 2\n")
    assert turns == [(0, 4, "Speaker 1"), (4, 16, "Speaker 2")]


def test_a_lone_name_is_the_subject_s_only_with_a_note_and_never_an_interviewer_s():
    assert names_nobody([Turn(0, 4, "Speech segment")]) and not names_nobody([Turn(0, 4, "S")])
    with noting() as notes:
        assert subject_spans([Turn(0, 4, "Anna")], None, "a").tolist() == [[0, 4]]
    assert "all count as the subject's" in notes[0]
    for role in ("Interviewer", "Clinician 2"):
        with pytest.raises(PlanumError, match=f"only {role}"):
            subject_spans([Turn(0, 4, role)], None, "a")


def test_like_notes_of_many_recordings_make_one_sentence():
    notes = ["2 of 4 cues (line 3)", "1 of 90 cues (line 8); other", "", None]
    assert summary(pd.DataFrame({"id": ["p1", "p2", "p3", "p4"], "notes": notes})) == [
        "In p1, 2 of 4 cues (line 3). Likewise in 1 more: see qc.csv.",
        "In p2, other.",
    ]
