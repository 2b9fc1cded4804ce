"""The validated table of a study's samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from planum.core.balance import divides, evened
from planum.core.inputs import Inputs, VolumeLayout
from planum.core.spec import Storable
from planum.core.targets import Target, target_of


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """One row per sample and observer. It points at signals, and never loads one.

    Attributes
    ----------
    table
        Rows numbered from 0, with these text columns:

        ``id``
            The sample. Listeners who heard one utterance share its id.
        ``subject``
            The person recorded or scanned.
        ``observer``
            The listener, where each has a model of their own; else empty.
        ``item``
            What the label was given to: a recording, a pool, a map or a stimulus.
            Rows of one item are never permuted apart.
        ``label``
            The class; a float for regression; empty or NaN only when scoring new data.

        Repeated visits add ``visit``. Time series add ``run``, and ``onset_s`` and ``offset_s``
        for the span of scans that the row reads. A source adds what its views need, such as
        the paths ``audio``, ``image`` and ``bold``.
    covariates
        The manifest's own columns, row for row.
    confounds
        Measured quantities that should not predict the label, such as the amount of speech,
        row for row. Each gets a baseline.
    qc
        One row per recording. It starts with ``id``, ``subject``, ``status`` ("used",
        "partly used" or "left out"), ``samples`` and ``reason``.
    source
        What made this study, with every automatic choice filled in, so that new recordings
        are prepared alike.
    notes
        Sentences on what was chosen for this study, for the log and the report.
    regions
        Of brain images, if the source has already placed them.
    """

    table: pd.DataFrame
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    confounds: pd.DataFrame = field(default_factory=pd.DataFrame)
    qc: pd.DataFrame = field(default_factory=pd.DataFrame)
    source: Storable | None = None
    notes: tuple[str, ...] = ()
    regions: Mapping[str, VolumeLayout] = field(default_factory=dict)
    simulated: bool = False

    def __len__(self) -> int:
        return len(self.table)

    def column(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            self._arrays[name] = self.table[name].to_numpy()
        return self._arrays[name]

    def codes(self, *columns: str) -> np.ndarray:
        """Number the distinct values of some columns, in sorted order."""
        if columns not in self._arrays:
            self._arrays[columns] = (
                self.table.groupby(list(columns), dropna=False).ngroup().to_numpy()
            )
        return self._arrays[columns]

    @cached_property
    def _arrays(self) -> dict[str | tuple[str, ...], np.ndarray]:
        """Columns and codes are kept, because the fold loop asks for them thousands of times."""
        return {}

    @cached_property
    def target(self) -> Target:
        return target_of(self.table["label"])

    @cached_property
    def labels(self) -> np.ndarray:
        """Each row's label as a number."""
        return self.target.encode(self.column("label"))

    @cached_property
    def observers(self) -> tuple[str, ...]:
        return tuple(sorted(self.table["observer"].unique()))

    @property
    def has_listeners(self) -> bool:
        return self.observers != ("",)

    @property
    def is_time_series(self) -> bool:
        return "onset_s" in self.table

    def weights(
        self, rows: np.ndarray, labels: np.ndarray, counts: np.ndarray, balanced: bool
    ) -> np.ndarray:
        """``(replicate, row)`` training weights, from those rows' labels and bootstrap counts."""
        if not balanced:
            return counts.astype(float)
        if self._has_blocks and divides(self.codes("observer", "run"), rows):
            counts = counts * evened(labels, self.labels[rows])
        # A listener's rows all have one subject, and a stimulus has none.
        subjects = np.zeros_like(rows) if self.has_listeners else self.codes("subject")[rows]
        return self.target.weights(labels, counts, subjects)

    @cached_property
    def _has_blocks(self) -> bool:
        """Whether a fold may be a stretch of a run, whose classes nothing has stratified."""
        unique = self.is_time_series and self.table["item"].is_unique
        return unique and bool(self.target.classes)

    def given(self, target: str) -> pd.Series:
        """A manifest column as it was written, for a study loaded with no target; else blank."""
        names = ["original_label", "trial_type"] if target == "label" else [target]
        found = [self.covariates[name] for name in names if name in self.covariates]
        return found[0] if found else pd.Series("", self.table.index)

    def qc_table(self, views: Iterable[Inputs]) -> pd.DataFrame:
        """``qc.csv``: the study's account of each recording, with what its views add."""
        if self.qc.empty:
            return self.qc
        columns: dict[str, dict[str, object]] = {}
        seen = np.zeros(len(self), dtype=bool)
        for inputs in views:
            seen |= inputs.present
            for column, values in inputs.qc.items():
                columns.setdefault(column, {}).update(values)
        table = self.qc.copy()
        unseen = table["id"].isin(set(self.column("item")) - set(self.column("item")[seen]))
        if unseen.any():
            table.loc[unseen, ["status", "samples"]] = "left out", 0
            reasons = table["reason"][unseen].replace("", "it is too short for every view in use")
            table.loc[unseen, "reason"] = reasons
        for column, values in columns.items():
            table[column] = table["id"].map(values).astype(object).fillna("")
        return table.assign(study="simulated") if self.simulated else table

    def one_label_per(self, *columns: str) -> bool:
        return bool(self.table["label"].groupby(self.codes(*columns)).nunique().max() == 1)
