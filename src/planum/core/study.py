"""The validated table of a study's samples."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from planum.core.spec import Storable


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
    nuisances
        Measured quantities that should not predict the label, such as the amount of speech,
        row for row. Each becomes a confound baseline.
    qc
        One row per recording. It starts with ``id``, ``subject``, ``status`` ("used",
        "partly used" or "left out"), ``samples`` and ``reason``.
    source
        What made this study, with every automatic choice filled in, so that new recordings
        are prepared alike.
    notes
        Sentences on what was chosen for this study, for the log and the report.
    """

    table: pd.DataFrame
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    nuisances: pd.DataFrame = field(default_factory=pd.DataFrame)
    qc: pd.DataFrame = field(default_factory=pd.DataFrame)
    source: Storable | None = None
    notes: tuple[str, ...] = ()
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
    def classes(self) -> tuple[str, ...]:
        """The class names in sorted order; none for regression."""
        labels = self.table["label"]
        return () if pd.api.types.is_float_dtype(labels) else tuple(sorted(set(labels)))

    @cached_property
    def targets(self) -> np.ndarray:
        """Each row's index into `classes`, or its value for regression."""
        labels = self.column("label")
        return np.searchsorted(self.classes, labels.astype(str)) if self.classes else labels

    @cached_property
    def observers(self) -> tuple[str, ...]:
        return tuple(sorted(self.table["observer"].unique()))

    @property
    def is_time_series(self) -> bool:
        return "onset_s" in self.table

    def given(self, target: str) -> pd.Series:
        """A manifest column as it was written, for a study loaded with no target; else blank."""
        names = ["original_label", "trial_type"] if target == "label" else [target]
        found = [self.covariates[name] for name in names if name in self.covariates]
        return found[0] if found else pd.Series("", self.table.index)

    def one_label_per(self, *columns: str) -> bool:
        return bool(self.table["label"].groupby(self.codes(*columns)).nunique().max() == 1)
