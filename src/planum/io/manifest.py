"""The manifest: one row per recording, checked against the files that it names."""

import hashlib
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.io.cells import column_name, listing, name_key, numbers
from planum.io.files import FETCH
from planum.io.missing import check_codes, check_na, type_covariates, without_marks
from planum.io.notes import note, noting
from planum.io.query import select
from planum.io.tables import read_table

# Each kind of recording, and the columns that can tell two people apart within one file.
_RECORDINGS = {
    "audio": ("speaker", "channel"),
    "tract": ("speaker",),
    "face": ("face_id",),
    "image": (),
    "bold": (),
    "ema": (),
}
FILE_COLUMNS = (*_RECORDINGS, "turns", "events")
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
            _check_one_class_each(manifest, problems)
    _locate_files(manifest, problems)
    _check_repeats(manifest, problems)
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
    labels = _labels(table, path, target, regression)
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
            note(f"two headers read as {plain}: {header!r} is {name}, and the other is {other}")
    return table.rename(columns=names)


def locate(name: str, folder: Path) -> Path:
    """The file that a table in ``folder`` means by ``name``.

    Where no file has the exact name, case and the encoding of accents are ignored, as on Windows
    and macOS.
    """
    name = name.strip('"').replace("\\", "/")
    exact = Path(os.path.normpath(folder / os.path.expanduser(name)))  # noqa: PTH111
    with suppress(OSError):
        if (written := folder / name).exists():
            # Only the folder is resolved: the file may be a link into an annex, far from its kin.
            up = ".." in written.parts
            return Path(os.path.normpath(written.parent.resolve() / written.name)) if up else exact
        if written.is_symlink():
            raise PlanumError(f"file {name} is a link to nothing. {FETCH}")
        found = Path(exact.anchor)
        for part in exact.parts[1:]:
            alike = [found / part]
            if not alike[0].exists():
                alike = [each for each in found.iterdir() if _plain(each.name) == _plain(part)]
            if len(alike) != 1:
                raise FileNotFoundError
            found = alike[0]
        return found
    elsewhere = PureWindowsPath(name).drive and os.name != "nt"
    remedy = "Write its path relative to" if elsewhere else "Paths are relative to"
    raise PlanumError(f"file {name} does not exist. {remedy} {folder}.")


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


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
    for column in (name for name in (*_RECORDINGS, "video") if name in table):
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


def _labels(table: pd.DataFrame, path: Path, target: str | None, regression: bool) -> pd.Series:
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


def _check_names(manifest: Manifest, problems: Problems) -> None:
    table = manifest.table
    for column in {"visit", "pool"} & set(table):
        table[column] = table.groupby("subject")[column].transform(commonest_spelling)
    for row in table.index[table["subject"] == ""]:
        problems.add(f"{manifest.place(row)}: the subject is empty. Name the person in every row.")
    subjects = table["subject"].drop_duplicates()
    for first, *others in _alike(subjects.index, lambda row: name_key(subjects[row])):
        problems.add(
            f"{manifest.place(others[0])}: subject {subjects[others[0]]} looks like "
            f"{subjects[first]} in row {first}. Spell one person one way, and two people apart."
        )
    for first, *others in _alike(table.index, table["id"].get):
        problems.add(
            f"{manifest.place(others[0])}: id {table['id'][first]} is also that of row {first}. "
            "Give each row its own id, or remove the column."
        )


def _check_one_class_each(manifest: Manifest, problems: Problems) -> None:
    """A code that a patient and a control share would make theirs a study within subjects."""
    table = manifest.table[manifest.table["subject"] != ""]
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
                f"{manifest.path.name}: subject {subject} is {found}, as if two people shared "
                "the code. Give each their own. If one person changed class, tell the rows apart "
                "in a visit column."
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


def _check_repeats(manifest: Manifest, problems: Problems) -> None:
    """One recording in two rows would sit on both sides of a split, or count twice."""
    rows = manifest.table.to_dict("index")
    for column in (name for name in _RECORDINGS if name in manifest.table):
        selectors = _RECORDINGS[column]
        files = {row: Path(cells[column]) for row, cells in rows.items() if cells[column]}
        for group in _same_content(files):
            for first, second in combinations(group[:100], 2):
                a, b = rows[first], rows[second]
                one_person = a["subject"] == b["subject"]
                parts = (*selectors, "turns", "events") if one_person else selectors
                copied = a[column] != b[column]
                if (copied and one_person) or any(_differ(a, b, part) for part in parts):
                    continue
                found = f"is a copy of {files[first].name}" if copied else "is also"
                telling = " or ".join(selectors)
                problems.add(
                    f"{manifest.place(second)}: the {column} file {files[second].name} of subject "
                    f"{b['subject']} {found} in row {first}, under subject {a['subject']}. "
                    "List each recording once"
                    + (f", or give each person in it their own {telling}." if telling else ".")
                )
                break


def _differ(a: Mapping[Any, Any], b: Mapping[Any, Any], column: str) -> bool:
    """Whether two rows use different parts of a file. Without turns, a speaker selects nothing."""
    needed = (column, "turns") if column == "speaker" else (column,)
    given = all(row.get(name) for row in (a, b) for name in needed)
    return given and name_key(a[column]) != name_key(b[column])


def _same_content(files: Mapping[Any, Path]) -> Iterator[list[Any]]:
    """Groups of rows whose files are equal. A file is read in full only if all else matches."""
    # The headers of an Analyze study are all alike; the voxels are in the other file of the pair.
    data = dict(files)
    for row, file in files.items():
        if file.suffix == ".hdr" and file.with_suffix(".img").exists():
            data[row] = file.with_suffix(".img")
    for sized in _alike(data, lambda row: data[row].stat().st_size):
        for sampled in _alike(sized, lambda row: _digest(data[row], whole=False)):
            yield from _alike(sampled, lambda row: _digest(data[row], whole=True))


def _digest(file: Path, *, whole: bool) -> Hashable:
    try:
        with file.open("rb") as content:
            if whole:
                return hashlib.file_digest(content, "sha256").digest()
            content.seek(file.stat().st_size // 2)
            return content.read(4096)
    except OSError:  # A folder of scans, or a file whose own reader will say what is wrong.
        return file.resolve()


def _alike(rows: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    """The groups of two or more rows that share a key."""
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return [group for group in groups.values() if len(group) > 1]
