"""What was used, and what was left out."""

import pandas as pd

from planum.core.flow import flow_table, unequal_losses
from planum.core.result import Result
from planum.report.page import Block, Points, Section, Table
from planum.report.wording import count, joined

_MOST_ROWS = 500


def flow_section(result: Result) -> Section:
    flow = flow_table(result.study, result.inputs.values())
    kinds = ("people", "recordings", "seconds")
    rows = [
        [str(group), *(f"{row[f'{kind}_kept']:,} of {row[kind]:,}" for kind in kinds)]
        for group, row in flow.iterrows()
    ]
    blocks: list[Block] = [
        Points("Losses differ between the groups", unequal_losses(flow), "warning"),
        Table("What each group kept", ["Group", "People", "Recordings", "Seconds"], rows),
    ]
    return Section(
        "Participants", blocks if rows else [], {"flow": flow.reset_index(names="group")}
    )


def exclusions_section(qc: pd.DataFrame) -> Section:
    if qc.empty:
        return Section("Exclusions", [])
    counts = joined([f"{n:,} {status}" for status, n in qc["status"].value_counts().items()])
    if (qc["status"] == "used").all():
        counts = "all used"
    blocks: list[Block] = [f"{count(len(qc), 'recording')}: {counts}. qc.csv lists each one."]
    for status in ("left out", "partly used"):
        chosen = qc.loc[qc["status"] == status, ["id", "subject", "reason"]]
        rows = chosen.head(_MOST_ROWS).fillna("").astype(str).to_numpy().tolist()
        title = f"{status.capitalize()}: {count(len(chosen), 'recording')}"
        title += f", the first {len(rows)} shown" * (len(rows) < len(chosen))
        folded = len(rows) > 10 or status != "left out"
        blocks.append(Table(title, ["Recording", "Subject", "Why"], rows, 3, folded=folded))
    return Section("Exclusions", blocks)
