"""One row of the manifest: its files, and when its subject speaks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from planum.studies.speech import spans
from planum.studies.speech.files import File, Sound, TableFile


@dataclass(frozen=True, kw_only=True, eq=False)
class Recording:
    """A surveyed row.

    Attributes
    ----------
    speech
        The spans in which the subject speaks alone.
    files
        By manifest column.
    left_out
        Why a file is not used at all, by manifest column.
    notes
        What was left out or assumed, beyond the notes of its files.
    """

    row: int
    place: str = field(compare=False)
    id: str = field(compare=False)
    subject: str
    visit: str
    speech: np.ndarray
    files: Mapping[str, File]
    left_out: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def sound(self) -> Sound:
        return self.files["audio"]  # type: ignore[return-value]

    def table(self, column: str) -> TableFile:
        return self.files[column]  # type: ignore[return-value]

    def has(self, column: str) -> bool:
        return column in self.files and column not in self.left_out

    def usable(self, column: str) -> np.ndarray:
        """The subject's speech, less this file's long gaps."""
        if not self.has(column):
            return spans.NONE
        return spans.intersect(self.speech, self.files[column].usable)

    def without(self, column: str, reason: str) -> "Recording":
        return replace(self, left_out={column: reason, **self.left_out})
