"""How pure and how whole the turns of ``planum prepare`` are.

    python -m benchmarks.turns [--seed N] [--folder DIR]

The thresholds were set on seed 0, and the documented figures are from the default seed.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import DATA
from benchmarks.spliced import Conversation, splice
from planum.io.turns import read_turns, subject_spans
from planum.io.workspace import Workspace
from planum.report.page import slug
from planum.studies.speech import spans
from planum.tracking.prepare import Preparation

WINDOW_S = 5


def scores(kept, truth, subject):
    """Seconds kept, of them with someone else, and seconds and windows of true solo speech."""
    solo = subject_spans(truth, subject, "truth")
    others = [turn._replace(speaker="") for turn in truth if turn.speaker != subject]
    others = subject_spans(others, "", "truth")
    # As training would join the true turns: across pauses under 0.4 s in which nobody speaks.
    whole = spans.subtract(spans.join(solo, 0.4), others)
    return {
        "kept_s": spans.lengths(kept).sum(),
        "other_s": spans.shared_s(kept, others),
        "solo_kept_s": spans.shared_s(kept, solo),
        "solo_s": spans.lengths(solo).sum(),
        "windows": len(spans.cut(kept, WINDOW_S)),
        "true_windows": len(spans.cut(whole, WINDOW_S)),
    }


def prepared(conversations, folder, name):
    rows = [
        {"subject": f"p{number}", "audio": each.audio, "interviewer": each.interviewer}
        for number, each in enumerate(conversations)
    ]
    pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    Preparation(manifest=folder / f"{name}.csv").run(folder / name, Workspace.at(folder / "cache"))
    table = pd.read_csv(folder / name / "manifest.csv", dtype=str).fillna("")
    return [(read_turns(folder / name / row.turns), row.speaker) for row in table.itertuples()]


def report(name, rows):
    table = pd.DataFrame(rows)
    total, shares = table.sum(), table["other_s"] / table["kept_s"]
    print(
        f"{name}: {len(rows)} scored. Someone else in "
        f"{total.other_s / total.kept_s:.1%} (median {shares.median():.1%}, worst "
        f"{shares.max():.1%}); solo speech kept {total.solo_kept_s / total.solo_s:.0%}; "
        f"windows {total.windows:.0f} of {total.true_windows:.0f}, "
        f"{total.windows / total.true_windows:.0%}"
    )


def spliced(name, conversations, folder):
    found = prepared(conversations, folder, slug(name))
    rows = [
        scores(subject_spans(turns, speaker, "found"), truth.turns, "patient")
        for (turns, speaker), truth in zip(found, conversations, strict=True)
        if speaker
    ]
    print(f"{name}: {len(found) - len(rows)} of {len(found)} doubtful")
    if rows:
        report(name, rows)


def without_clips(conversations):
    return [replace(each, interviewer="") for each in conversations]


def real(folder):
    """These have no interviewer's clip, so each person is scored against their nearest voice."""
    paths = sorted((DATA / "conversations").glob("*.flac"))
    conversations = [
        Conversation(path, "", read_turns(path.with_suffix(".rttm"))) for path in paths
    ]
    rows = []
    for (turns, _), truth in zip(
        prepared(conversations, folder, "real"), conversations, strict=True
    ):
        voices = {turn.speaker for turn in turns} - {"unsure"}
        for person in {turn.speaker for turn in truth.turns}:
            each = [scores(subject_spans(turns, v, "found"), truth.turns, person) for v in voices]
            rows.append(each[np.argmax([own["solo_kept_s"] for own in each])])
    report("Real recordings, each person", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="keeps the conversations and the cache")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        readers = list(splice("librispeech", folder, 24, 90, options.seed))
        spliced("LibriSpeech", readers, folder)
        apart = [a for a in readers if sum(bool(a.people & b.people) for b in readers) == 1]
        spliced("No clip, and nobody recurs", without_clips(apart), folder)
        recurring = splice("librispeech", folder / "recurring", 6, 60, options.seed, 2)
        spliced("No clip, and two interviewers recur", without_clips(recurring), folder)
        spliced("EmoDB", list(splice("emodb", folder, 16, 90, options.seed)), folder)
        real(folder)
    print(f"{time.process_time():.0f} CPU seconds")
