"""The manifest: one row per recording, checked against the files that it names."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.io.cells import column_name, listing, name_key
from planum.io.files import locate
from planum.io.labels import check_one_class_each, commonest_spelling, read_labels
from planum.io.missing import check_codes, check_na, type_covariates
from planum.io.notes import note, noting
from planum.io.query import select
from planum.io.repeats import RECORDINGS, alike, check_repeats
from planum.io.tables import read_table

FILE_COLUMNS = (*RECORDINGS, "turns", "events")
TEXT_COLUMNS = ("subject", "id", "label", "visit", "pool", "run", "speaker", "channel", "face_id")
_SUBJECT_ALIASES = ("subject_id", "participant_id", "participant")


@dataclass(frozen=True, eq=False)
class Manifest:
    """The selected rows of a manifest.

    Attributes
    ----------
    table
        Indexed by the row number that a spreadsheet shows. ``subject``, ``id`` and ``label`` are
        always there, and ``label`` holds the target. Where that is another column or none, the
        manifest's own labels are kept as ``original_label``. `FILE_COLUMNS` hold absolute paths
        or "", `TEXT_COLUMNS` hold text, and the others are floats where all values are numbers.
    left_out
        ``id``, ``subject`` and ``reason`` for the rows that have no target.
    cells
        The same rows and their ``id``, as the text that was typed.
    notes
        Sentences on what was left out or assumed.
    """

    path: Path
    table: pd.DataFrame
    left_out: pd.DataFrame
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()

    def place(self, row: Hashable) -> str:
        """A row's address for a message: "study.csv, row 14"."""
        return f"{self.path.name}, row {row}"


def read_manifest(
    path: str | Path,
    *,
    target: str | None,
    regression: bool = False,
    query: str | None = None,
    columns: Mapping[str, str] | None = None,
    problems: Problems,
) -> Manifest:
    """Read and check a manifest. The settings are those of `planum.studies.source.Source`.

    A fault that leaves no table to go on with is raised. The rest are added to ``problems``,
    and a file that is missing becomes "", so that later checks pass over it.
    """
    path = Path(path).expanduser().absolute()
    with noting() as notes:
        manifest = _read(path, target, regression, query, columns or {})
        _check_names(manifest, problems)
        if target and not regression:
            check_one_class_each(manifest.table, path, problems)
    _locate_files(manifest, problems)
    check_repeats(manifest.table, path, problems)
    if target and manifest.table["label"].nunique() < 2:
        found = listing(manifest.table["label"].unique())
        problems.add(
            f"{path.name}: {column_name(target)} is {found or 'empty'} in every row"
            f"{' that data.query selects' if query else ''}. "
            f"Two or more {'values' if regression else 'classes'} are needed."
            + "".join(f" Besides, {remark}." for remark in notes if "left out" in remark)
        )
    return replace(manifest, notes=tuple(f"{path.name}: {remark}." for remark in notes))


def _read(
    path: Path, target: str | None, regression: bool, query: str | None, columns: Mapping[str, str]
) -> Manifest:
    renamed = {column_name(ours): column_name(theirs) for ours, theirs in columns.items()}
    table = _read_columns(path, renamed, [*columns.values(), *filter(None, [target])])
    target = column_name(target) if target else None
    for column in set(FILE_COLUMNS) & set(table):
        table[column] = table[column].str.replace("\\", "/", regex=False)
    table["id"] = _ids(table)
    if query:
        chosen = select(table, query, path)
        if not chosen.any():
            raise PlanumError(f"data.query {query!r} selects none of the rows of {path}.")
        table = table[chosen].copy()
    cells = table.copy()
    labels = read_labels(table, path, target, regression)
    if target:
        check_codes(labels, path, target, query)
    if target and not regression:
        check_na(labels, table.attrs["marks"], path, renamed.get(target, target))
    if target not in ("label", renamed.get("label", "label")) and "label" in table:
        table["original_label"] = table["label"]
    table = table.drop(columns=list(set(renamed.values()) - {*renamed, target}))
    table["label"] = labels

    absent = (labels.isna() | (labels == "")) & (target is not None)
    left_out = table.loc[absent, ["id", "subject"]].assign(reason=f"it has no {target}")
    if absent.any():
        marks = table.attrs["marks"].get(renamed.get(str(target), target), [])
        marks = [*marks, *filter(None, cells[target][absent].unique())]
        wordy = any(mark.isalpha() for mark in marks)
        note(
            f"{absent.sum()} of {len(absent)} rows have no {target} and are left out "
            f"({listing(left_out['id'], 3)})"
            + (f". {' or '.join(map(repr, marks))} counts as missing" if marks else "")
            + (": if it is a class, rename it" if wordy and not regression else "")
        )
    table = table[~absent].copy()
    covariates = table.columns.difference([*FILE_COLUMNS, *TEXT_COLUMNS], sort=False)
    type_covariates(table, covariates, path, target)
    table = _without_twins(table)
    table.attrs.clear()
    return Manifest(path, table, left_out, cells[~absent])


def _without_twins(table: pd.DataFrame) -> pd.DataFrame:
    """Number both of two covariates whose headers make one name, so that neither is mistaken."""
    names = {}
    for header, name in table.attrs["headers"].items():
        plain = column_name(header)
        if name != plain and name.startswith(f"{plain}_") and name[len(plain) + 1 :].isdecimal():
            if plain in table and plain not in (*FILE_COLUMNS, *TEXT_COLUMNS):
                names[plain] = f"{plain}_first"
            other = names.get(plain, plain)
            note(
                f"two headers read as {plain}, so {header!r} is now called {name}, and the other "
                f"one {other}"
            )
    return table.rename(columns=names)


def _read_columns(path: Path, renamed: Mapping[str, str], named: Iterable[str]) -> pd.DataFrame:
    """The table, with the mapped columns under both our names and the user's."""
    aliases: dict[str, tuple[str, ...]] = dict.fromkeys([*FILE_COLUMNS, *TEXT_COLUMNS], ())
    aliases |= {column_name(header): (header,) for header in named}
    required = list(renamed.values())
    if "subject" not in renamed:
        aliases["subject"] = tuple(name for name in _SUBJECT_ALIASES if name not in required)
        required.append("subject")
    try:
        table = read_table(path, required, aliases)
    except PlanumError as error:
        hint = " Map yours with data.columns, as in +data.columns.subject=patient."
        raise PlanumError(f"{error}{hint if 'header has no' in str(error) else ''}") from error
    if table.empty:
        raise PlanumError(f"{path} has a header and no rows.")
    return table.assign(**{ours: table[theirs] for ours, theirs in renamed.items()})


def _ids(table: pd.DataFrame) -> pd.Series:
    """The given ids, else file names, with as much added as it takes to tell the rows apart."""
    files = pd.Series("", table.index, dtype=str)
    for column in (name for name in (*RECORDINGS, "video") if name in table):
        files = files.where(files != "", table[column])
    paths = files.map(lambda name: re.sub(r"(\.\w+)?(\.gz)?$", "", name.strip('"/'), count=1))
    stems = paths.map(lambda name: name.rpartition("/")[2])
    subjects = table["subject"]
    candidates = [stems.where(stems != "", subjects), subjects + "_" + stems]
    candidates += [subjects + "_" + table[c] + "_" + stems for c in ("visit", "run") if c in table]
    candidates += [paths.str.strip("./").str.replace("/", "_")]
    by_row = subjects + "_row" + table.index.astype(str)
    made = next((ids for ids in candidates if ids.is_unique and all(ids)), by_row)
    return table["id"].where(table["id"] != "", made) if "id" in table else made


def _check_names(manifest: Manifest, problems: Problems) -> None:
    table = manifest.table
    for column in {"visit", "pool"} & set(table):
        table[column] = table.groupby("subject")[column].transform(commonest_spelling)
    for row in table.index[table["subject"] == ""]:
        problems.add(f"{manifest.place(row)}: the subject is empty. Name the person in every row.")
    subjects = table["subject"].drop_duplicates()
    for first, *others in alike(subjects.index, lambda row: name_key(subjects[row])):
        problems.add(
            f"{manifest.place(others[0])}: subject {subjects[others[0]]} looks like "
            f"{subjects[first]} in row {first}. Spell one person one way, and two people apart."
        )
    for first, *others in alike(table.index, table["id"].get):
        problems.add(
            f"{manifest.place(others[0])}: id {table['id'][first]} is also that of row {first}. "
            "Give each row its own id, or remove the column."
        )


def _locate_files(manifest: Manifest, problems: Problems) -> None:
    table = manifest.table
    for column in (name for name in FILE_COLUMNS if name in table):
        located = dict.fromkeys(table.index, "")
        for row, name in table[column].items():
            try:
                located[row] = str(locate(name, manifest.path.parent)) if name else ""
            except PlanumError as error:
                problems.add(f"{manifest.place(row)}: {column} {error}")
        table[column] = pd.Series(located, dtype=str)
