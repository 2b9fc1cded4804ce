"""The ``data`` settings of an interview study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cells import column_name
from planum.studies.interviews.sizes import USUAL, Size
from planum.studies.source import Source
from planum.studies.speech.clocks import Clock


@dataclass(frozen=True, kw_only=True)
class InterviewSettings(Source):
    """How recordings become samples.

    Parameters
    ----------
    window_s, windows_per_sample
        A sample pools this many windows of one recording or ``pool``; one that is None is 5 s, or
        4. If both are, and that would lose people, the size is fitted to the study.
    by_task
        Whether to score the tasks of a ``task`` column apart, and fuse them per visit. None does
        so where there are several, and a visit has one label.
    max_unreadable
        Up to this many rows with a missing or unreadable file are left out, and listed.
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
    clocks, sizes
        By manifest column; and by task, where they were fitted. Loading fills them in, and a
        model keeps them.
    """

    window_s: float | None = None
    windows_per_sample: int | None = None
    by_task: bool | None = None
    max_unreadable: int = 0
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
    sizes: Mapping[str, Size] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, (low, high) in {
            "window_s": (0.5, 3600),
            "windows_per_sample": (1, 1000),
            "max_unreadable": (0, limits.TABLE_ROWS.most),
            "max_pause_s": (0, 60),
            "max_gap_s": (0, 2),
            "max_mismatch_s": (0, limits.RECORDING_HOURS.most * 3600),
        }.items():
            value, whole = getattr(self, name), name in ("windows_per_sample", "max_unreadable")
            if value is None and name in ("window_s", "windows_per_sample"):
                continue
            if not (isinstance(value, int if whole else int | float) and low <= value <= high):
                kind = "whole number" if whole else "number of seconds"
                raise PlanumError(f"data.{name} is {value!r}. Use a {kind} from {low} to {high}.")
        if isinstance(self.tables, str) or len(self.tables) > 6:
            raise PlanumError(f"data.tables is {self.tables!r}. List up to 6 columns, as [gaze].")

    @property
    def given_size(self) -> Size | None:
        """The size of a sample, unless it is left to be fitted."""
        if not (self.window_s or self.windows_per_sample or self.whole_turns):
            return None
        return Size(self.window_s or USUAL.window_s, self.windows_per_sample or USUAL.n_windows)

    @property
    def sampling(self) -> list[str]:
        """How samples were cut, for the methods paragraph."""
        size = self.given_size or USUAL
        if self.whole_turns:
            return [f"Each of the subject's turns longer than {size.window_s:g} s was one sample."]
        if not self.sizes:
            return [f"The subject's speech was cut into samples that each pooled {size}."]
        sizes = [f"{size} for {task}" if task else str(size) for task, size in self.sizes.items()]
        unit = "one visit, task by task" if self.by_task else "a short recording, or joined clips"
        return [
            f"A sample was {unit}, trimmed of silence at each clip's ends.",
            f"Views of tracks averaged over a sample's windows: {', '.join(sizes)}.",
        ]

    @property
    def signals(self) -> tuple[str, ...]:
        """The manifest columns that are cut into windows."""
        return tuple(dict.fromkeys(["audio", "tract", "face", *map(column_name, self.tables)]))
