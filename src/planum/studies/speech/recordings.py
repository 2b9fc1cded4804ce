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
        Why a file is not used at all, by manifest column. The empty name stands for the whole row.
    latencies_s, long_pauses_s
        The silences before spans of speech: after someone else spoke, and after the subject did.
    heard_s
        Where no turns say when the subject speaks: the start and the end of the sound.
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
    latencies_s: np.ndarray = field(default_factory=lambda: np.empty(0), compare=False)
    long_pauses_s: np.ndarray = field(default_factory=lambda: np.empty(0), compare=False)
    heard_s: np.ndarray | None = field(default=None, compare=False)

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

    def trimmed(self) -> "Recording":
        """Without the silence at its ends, which would be much of a short clip."""
        kept = spans.NONE if self.heard_s is None else spans.intersect(self.speech, self.heard_s)
        return replace(self, speech=kept) if len(kept) else self

    def without(self, column: str, reason: str) -> "Recording":
        return replace(self, left_out={column: reason, **self.left_out})
