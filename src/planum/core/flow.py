"""Participant flow: how many people, recordings and seconds each group keeps."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from planum.core.inputs import Inputs
from planum.core.study import Study

#: Groups lose unequally if their kept shares of people, or of seconds, differ by this much.
_UNEQUAL = {"people": 0.15, "seconds": 0.25}
_MOST_REASONS = 8


def flow_table(study: Study, views: Collection[Inputs]) -> pd.DataFrame:
    """A row per group, with ``people``, ``recordings`` and ``seconds``, each also as ``*_kept``.

    A person is kept if some view has a sample of theirs. Ratings are split at their median. The
    table is empty unless ``study.qc`` has each recording's ``label``.
    """
    qc = study.qc_table(views)
    if "label" not in qc:
        return pd.DataFrame()
    qc = qc[qc["label"].notna() & (qc["label"] != "")]
    seen = study.column("subject")[np.any([inputs.present for inputs in views], axis=0)]
    kept = qc["subject"].isin(seen) & (qc["status"] != "left out")
    groups = qc["label"]
    if not study.target.classes:
        middle = middle_rating(qc)
        groups = np.where(groups <= middle, f"rating up to {middle:g}", f"rating over {middle:g}")
    seconds = qc.get("speech_s", qc.get("duration_s"))
    columns = {
        "people": qc["subject"],
        "people_kept": qc["subject"].where(kept),
        "recordings": 1,
        "recordings_kept": kept,
        "seconds": seconds,
        "seconds_kept": qc.get("used_s", seconds) * kept,
    }
    how = {name: "nunique" if name.startswith("people") else "sum" for name in columns}
    return pd.DataFrame(columns).groupby(np.asarray(groups)).agg(how).round().astype(int)


def middle_rating(table: pd.DataFrame) -> float:
    """The highest rating of the lower half. A person counts once for each rating that they have."""
    ratings = table.drop_duplicates(["subject", "label"])["label"]
    return ratings[ratings < ratings.max()].clip(upper=ratings.median()).max()


def flow_sentences(flow: pd.DataFrame) -> list[str]:
    return [
        f"{row.Index}: kept {row.people_kept:,} of {row.people:,} people, {row.recordings_kept:,} "
        f"of {row.recordings:,} recordings and {row.seconds_kept:,} of {row.seconds:,} s."
        for row in flow.itertuples()
    ]


def unequal_losses(flow: pd.DataFrame) -> list[str]:
    """A warning for people, or else for seconds, where one group keeps far less than another."""
    for what, limit in _UNEQUAL.items() if len(flow) > 1 else ():
        shares = flow[f"{what}_kept"] / flow[what].clip(lower=1)
        if shares.max() - shares.min() >= limit:
            return [
                f"The groups lose unequally: {shares.idxmin()} keeps {shares.min():.0%} of its "
                f"{what}, and {shares.idxmax()} {shares.max():.0%}. What is left may no longer be "
                "comparable. qc.csv says why each recording was lost."
            ]
    return []


def losses(qc: pd.DataFrame) -> list[str]:
    """A line for each of the commonest kinds of reason why recordings are not fully used."""
    troubled = qc[qc["status"] != "used"]
    kinds = troubled["reason"].map(lambda reason: re.sub(r"\S*[\d/\\]\S*", "#", reason))
    groups = [rows for _, rows in troubled.groupby([troubled["status"], kinds], sort=False)]
    lines = []
    for rows in sorted(groups, key=len, reverse=True)[:_MOST_REASONS]:
        first = rows.iloc[0]
        who = first["id"] if len(rows) == 1 else f"{first['id']} (and {len(rows) - 1:,} more)"
        lines.append(f"{who} is {first['status']}: {first['reason']}")
    if len(groups) > _MOST_REASONS:
        lines.append(f"There are {len(groups) - _MOST_REASONS} rarer reasons. qc.csv lists all.")
    return lines
