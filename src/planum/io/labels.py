"""A manifest's labels: one spelling for each class, and one class for each person."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.io.cells import listing, name_key, numbers
from planum.io.missing import without_marks
from planum.io.notes import note


def read_labels(table: pd.DataFrame, path: Path, target: str | None, regression: bool) -> pd.Series:
    """The target's column as ratings or classes; NaN or "" where it has none."""
    if target is None:
        return pd.Series(np.nan if regression else "", table.index)
    if target not in table:
        raise PlanumError(
            f"{path} has no {target} column. It has: {listing(table.columns, 30)}. "
            "Name the one to predict with data.target."
        )
    if regression:
        return pd.Series(numbers(table, target, path), table.index)
    classes = without_marks(table[target])
    labels = commonest_spelling(classes)
    if len(merged := classes[labels != classes].drop_duplicates()):
        pairs = (f"{written!r} as {labels[row]}" for row, written in merged.items())
        note(f"some labels were read as their commonest spelling: {listing(pairs, 4)}")
    return labels


def commonest_spelling(names: pd.Series) -> pd.Series:
    """Give names that share a `name_key` their commonest spelling."""
    spelling: dict[str, str] = {}
    for name, _ in Counter(sorted(names)).most_common():
        spelling.setdefault(name_key(name), re.sub(r"^(\d+)[.,]0+$", r"\1", " ".join(name.split())))
    return names.map(lambda name: spelling[name_key(name)])


def check_one_class_each(table: pd.DataFrame, path: Path, problems: Problems) -> None:
    """A code that a patient and a control share would make theirs a study within subjects."""
    table = table[table["subject"] != ""]
    by_subject = table.groupby("subject", sort=False)
    mixed = by_subject["label"].nunique() > 1
    # In a study of clips, whose subjects differ in their numbers of rows, a few are truly mixed.
    of_clips = by_subject.size()[~mixed].nunique() > 1
    sizes = table[table["subject"].isin(mixed.index[mixed])].groupby(["subject", "label"]).size()
    rare = mixed.mean() <= (0.05 if of_clips else 0.25) or (
        mixed.sum() == 1 and len(mixed) > 4 and sizes.min() > 2
    )
    for column in {"sex", "gender"} & set(table):
        sexes = table[column].replace("", np.nan).map(lambda s: str(s)[0].lower(), "ignore")
        own = sexes.groupby([table["subject"], table["label"]]).nunique().groupby("subject").max()
        rare |= (mixed & (own == 1) & (sexes.groupby(table["subject"]).nunique() > 1)).any()
    if not rare:
        if 0 < mixed.mean() <= 0.25:
            note(
                f"only {mixed.sum()} of {len(mixed)} subjects have several labels "
                f"({listing(mixed.index[mixed], 4)}). Check that no two people share a code"
            )
        return
    for subject in mixed.index[mixed]:
        rows = by_subject.get_group(subject)
        found = " and ".join(f"{a} in row {n}" for n, a in rows["label"].drop_duplicates().items())
        if "visit" in rows and rows.groupby("visit")["label"].nunique().max() == 1:
            note(f"subject {subject} is {found}, and counts as one person who changed class")
        else:
            problems.add(
                f"{path.name}: subject {subject} is {found}, as if two people shared "
                "the code. Give each their own. If one person changed class, tell the rows apart "
                "in a visit column."
            )
