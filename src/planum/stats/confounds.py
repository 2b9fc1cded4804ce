"""What else could predict the label: confounds, rivals, and the manifest's other columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from planum.core.covariates import (
    Regressors,
    is_category,
    is_usual_covariate,
    levels_of,
    name_room_and_microphone,
)
from planum.core.study import Study
from planum.core.targets import Rating
from planum.io.cells import NO_NUMBER, listing
from planum.io.manifest import FILE_COLUMNS, TEXT_COLUMNS
from planum.report.wording import MISSING
from planum.studies.speech.conditions import CONDITIONS

#: Measured quantities that an illness may well change. They are rivals, and not confounds.
BEHAVIOUR = ("speech_s", "turn_s", "duration_s")

_DIAGNOSES = ("original_label", "diagnosis", "dx", "group")
_BOOKKEEPING = {*FILE_COLUMNS, *TEXT_COLUMNS, "observer", "item", "video", "confounds"}
_TIMING = {"onset", "onset_s", "offset_s", "trial_type", "stim_file"}
_MOST_LEVELS, _PEOPLE_PER_LEVEL = 100, 4

Kind = Literal["confound", "rival", "column"]


@dataclass(frozen=True, eq=False)
class Alternative:
    """Something other than the model that may predict the label.

    Attributes
    ----------
    kind
        An effect must hold given each "confound". A "rival" is behaviour, to which the model may
        add. Any other "column" of the manifest is only named if it tracks the label.
    values
        ``(row, 1)`` for a quantity, or an indicator per level; NaN where it is unknown.
    levels
        Their names. A quantity has none.
    measured
        Whether planum measured it. Such a value only hints at its cause, such as the room.
    hints_at_room
        Whether it is a recording condition, in a study that names no room and microphone.
    """

    name: str
    kind: Kind
    values: np.ndarray
    levels: tuple[str, ...] = ()
    measured: bool = False
    hints_at_room: bool = False

    @property
    def marks_gaps(self) -> bool:
        """Whether it is 1 where another confound has no value, and else 0."""
        return self.name.startswith(MISSING)


def alternatives(
    study: Study,
    covariates: Sequence[str] | None = None,
    target: str = "label",
    regressed_out: Sequence[str] = (),
) -> list[Alternative]:
    """All that vary in a study. Without ``covariates``, those with usual names are confounds.

    Behaviour that is named in ``covariates`` is a confound too.
    """
    manifest = study.covariates
    if covariates is None:
        covariates = usual_covariates(study, target)
    rivals = set(BEHAVIOUR) - set(covariates)
    covariates = [name for name in covariates if name in manifest or name not in study.confounds]
    Regressors.of(manifest, covariates)  # Refuses a column that the manifest lacks.

    found: dict[str, Alternative] = {}

    def add(name: str, kind: Kind, column: pd.Series, *, measured: bool = False) -> None:
        if name in found:
            return
        if read := _read(column):
            found[name] = Alternative(name, kind, *read, measured)
        if kind == "confound" and not measured:
            add_gaps(name, np.isnan(read[0][:, 0]) if read else _is_blank(column))

    def add_gaps(name: str, gaps: np.ndarray | pd.Series, *, measured: bool = False) -> None:
        if pd.Series(gaps).nunique() > 1:
            values = np.asarray(gaps, dtype=float)[:, None]
            found[MISSING + name] = Alternative(MISSING + name, "confound", values, (), measured)

    for name, column in study.confounds.items():
        add(str(name), "rival" if name in rivals else "confound", column, measured=True)
    if "visit" in study.table and target != "visit":
        add("visit", "confound", study.table["visit"])
    diagnosis = _diagnosis(study, target)
    if diagnosis is not None:
        add("label", "confound", diagnosis)
    for name in [*covariates, *manifest.columns.intersection(list(regressed_out))]:
        add(name, "confound", manifest[name])
    skipped = _BOOKKEEPING | _TIMING | {target, getattr(diagnosis, "name", "")}
    for name in manifest.columns.difference(list(skipped), sort=False):
        add(name, "column", manifest[name])
    conditions = study.confounds.filter(list(CONDITIONS))
    for name in conditions:  # A row without audio has no gap: the fusion hides who lacks a file.
        add_gaps(name, conditions[name].isna().where(conditions.notna().any(axis=1)), measured=True)
    if "head_motion" in study.confounds:
        add_gaps("head_motion", study.confounds["head_motion"].isna(), measured=True)
    is_named = _set_up_is_known(study, [*covariates, *regressed_out])
    for name in set(conditions) & set(found):
        found[name] = replace(found[name], hints_at_room=not is_named)
    return list(found.values())


def usual_covariates(study: Study, target: str) -> list[str]:
    """The manifest's columns that are confounds by their names."""
    return [name for name in study.covariates if is_usual_covariate(name) and name != target]


def one_sided_covariates(study: Study, covariates: Sequence[str] | None, target: str) -> list[str]:
    """A sentence on each covariate that some classes have, and others lack altogether."""
    if not study.target.classes:
        return []
    names = usual_covariates(study, target) if covariates is None else covariates
    sentences = []
    for name in study.covariates.columns.intersection(list(names)):
        is_known = (~_is_blank(study.covariates[name])).groupby(study.labels).any()
        lacking = [study.target.classes[label] for label in is_known.index[~is_known]]
        if lacking and is_known.any():
            sentences.append(
                f"The {name} column is empty for everyone in {listing(lacking)}, so the verdict "
                "cannot allow for a difference in it, and may be confounded. Fill it in if you can."
            )
    return sentences


def _is_blank(column: pd.Series) -> pd.Series:
    return levels_of(column) == ""


def _set_up_is_known(study: Study, confounds: Sequence[str]) -> bool:
    """Whether every row has a room and a microphone, which are confounds or else do not vary.

    Where nearly everyone has their own, as at home, the column cannot be checked.
    """
    manifest, n_people = study.covariates, study.table["subject"].nunique()
    most_levels = np.clip(n_people / _PEOPLE_PER_LEVEL, 2, _MOST_LEVELS)
    known = []
    for name in filter(is_category, manifest):
        levels = set(levels_of(manifest[name]))
        if len(levels) <= (most_levels if name in confounds else 1) and not levels & NO_NUMBER:
            known.append(name)
    return name_room_and_microphone(known)


def _diagnosis(study: Study, target: str) -> pd.Series | None:
    """Each row's group as a category, where the target is a rating and the manifest has groups."""
    names = [name for name in _DIAGNOSES if name in study.covariates and name != target]
    if not names or not isinstance(study.target, Rating):
        return None
    column = study.covariates[names[0]].map(_spelled, na_action="ignore")
    return column.where(column != "").astype("category")


def _spelled(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).strip()


def _read(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]] | None:
    """Its values and levels; None for a column that does not vary, or that only names its rows."""
    name = str(column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    elif not is_category(name) and not pd.api.types.is_numeric_dtype(column):
        column = _as_quantity(column)
    table = column.to_frame(name)
    regressors = Regressors.of(table, [name])
    if len(regressors.levels[name]) > _MOST_LEVELS:
        return None
    values = regressors.matrix(table)
    known = values[np.isfinite(values).all(axis=1)]
    if not len(known) or np.allclose(known, known[0], rtol=1e-4, atol=0):
        return None
    # A level is named as it was first written.
    firsts = np.nan_to_num(values).argmax(axis=0) if regressors.levels[name] else []
    return values, tuple(_spelled(column.iloc[row]) for row in firsts)


def _as_quantity(column: pd.Series) -> pd.Series:
    """Text that is nearly all numbers, such as ages with one "unknown", or else dates."""
    text = column.astype(object).fillna("").astype(str).str.strip()
    numbers = pd.to_numeric(text, errors="coerce")
    if numbers.count() < 0.8 * (text != "").sum():
        dated = text.where(text.str.match(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}"))
        dates = pd.to_datetime(dated, errors="coerce", format="mixed", utc=True)
        numbers = (dates - dates.min()).dt.days
    return numbers if numbers.count() >= 0.8 * (text != "").sum() else column
