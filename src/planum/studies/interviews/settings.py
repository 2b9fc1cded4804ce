"""The ``data`` settings of an interview study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cells import column_name
from planum.studies.source import Source
from planum.studies.speech.clocks import Clock


@dataclass(frozen=True, kw_only=True)
class InterviewSettings(Source):
    """How recordings become samples.

    Parameters
    ----------
    window_s, windows_per_sample
        A sample pools this many windows of one recording or ``pool``.
    whole_turns
        Make a sample of each turn longer than ``window_s`` instead. Its spectrum then measures
        the turn's length too.
    single_speaker
        Whether long recordings with no turns hold the subject alone.
    cut_silences
        Whether to find the speech in audio that has no turns.
    max_pause_s
        A shorter pause in which nobody speaks does not end a turn.
    max_gap_s
        Lost tracking is bridged up to this length, and splits the turn beyond it.
    max_mismatch_s
        How far the lengths of a recording's files may differ.
    channel
        Of the audio, from 1, for rows that name none. None mixes them.
    face_rate_hz
        The video's frame rate, for face files whose timestamps are absent or absurd.
    equalise
        Whether to hide each table's frame rate. None does so where rates differ.
    tables
        Further manifest columns that name tables with a ``time`` column.
    simulated_query
        Stands in for ``query`` on the simulated study.
    clocks
        By manifest column. Loading fills them in, and a model keeps them.
    """

    window_s: float = 5.0
    windows_per_sample: int = 4
    whole_turns: bool = False
    single_speaker: bool = False
    cut_silences: bool = True
    max_pause_s: float = 0.4
    max_gap_s: float = 0.3
    max_mismatch_s: float = 2.0
    channel: int | str | None = None
    face_rate_hz: float | None = None
    equalise: bool | None = None
    tables: Sequence[str] = ()
    simulated_query: str | None = None
    clocks: Mapping[str, Clock] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, (low, high) in {
            "window_s": (0.5, 3600),
            "windows_per_sample": (1, 1000),
            "max_pause_s": (0, 60),
            "max_gap_s": (0, 2),
            "max_mismatch_s": (0, limits.RECORDING_HOURS.most * 3600),
        }.items():
            value, whole = getattr(self, name), name == "windows_per_sample"
            if not (isinstance(value, int if whole else int | float) and low <= value <= high):
                kind = "whole number" if whole else "number of seconds"
                raise PlanumError(f"data.{name} is {value!r}. Use a {kind} from {low} to {high}.")
        if isinstance(self.tables, str) or len(self.tables) > 6:
            raise PlanumError(f"data.tables is {self.tables!r}. List up to 6 columns, as [gaze].")

    @property
    def signals(self) -> tuple[str, ...]:
        """The manifest columns that are cut into windows."""
        return tuple(dict.fromkeys(["audio", "tract", "face", *map(column_name, self.tables)]))
