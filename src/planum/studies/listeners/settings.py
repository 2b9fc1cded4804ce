"""The ``data`` settings of a study of brain images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from planum.core.errors import PlanumError
from planum.studies.simulated.emotion import Simulation
from planum.studies.source import Source

_RANGES = {
    "hrf_delay_s": (0, 30),
    "frame_s": (0.1, 30),
    "tr_s": (0.05, 30),
    "slice_time": (0, 1),
    "removed_scans": (0, 1000),
    "skip_scans": (0, 1000),
    "high_pass_s": (10, 100_000),
}
_OPTIONAL = ("tr_s", "slice_time", "high_pass_s")


@dataclass(frozen=True, kw_only=True)
class BrainSettings(Source):
    """Where to look in the brain, and when.

    Parameters
    ----------
    regions
        Each is a lobe, a name in the atlas such as "amygdala", "all" (the atlas's cerebrum),
        "brain" (every voxel that varies) or a mask file.
    atlas, atlas_names, lobes
        See `planum.io.atlas.read_atlas`.
    hrf_delay_s
        How long the BOLD signal lags behind an event.
    frame_s
        Scans are interpolated to this step. A shorter event takes one frame.
    tr_s, slice_time, removed_scans
        See `planum.io.bids.read_timing`.
    skip_scans
        Scans at the start of each file to ignore, as are those that fMRIPrep marks as unsteady.
    high_pass_s
        Drifts of a longer period are removed. None removes only the linear trend.
    confounds
        Columns to regress out. By default: head motion, CSF and white matter, where known.
    clean_by_fold
        Where a fold divides a run, clean and scale its training scans among themselves. Only a
        replication turns this off.
    across_listeners
        For runs: fit one model to all listeners and hold people out, in place of a model for each.
    space, bids_dir
        For an fMRIPrep folder: which output space to read, and where the events are.
    window_s
        The length of the windows that views of tracks cut from the stimuli. None fits it to them.
    simulation
        The size of the study that is simulated when there is no manifest.
    """

    regions: Sequence[str] | str = ("temporal", "frontal", "parietal", "occipital")
    atlas: str | Path | None = None
    atlas_names: str | Path | None = None
    lobes: str | Path | None = None
    hrf_delay_s: float = 5.0
    frame_s: float = 1.0
    tr_s: float | None = None
    slice_time: float | None = None
    removed_scans: int = 0
    skip_scans: int = 0
    high_pass_s: float | None = 128.0
    confounds: Sequence[str] | None = None
    clean_by_fold: bool = True
    across_listeners: bool = False
    space: str | None = None
    bids_dir: str | Path | None = None
    window_s: float | None = None
    simulation: Simulation = field(default_factory=Simulation)

    def __post_init__(self) -> None:
        for name in ("regions", "confounds"):
            if (value := getattr(self, name)) is not None:
                several = [value] if isinstance(value, str | Path) else value
                object.__setattr__(self, name, tuple(map(str, several)))
        if not self.regions:
            raise PlanumError("data.regions is empty. Name a region, or give a mask file.")
        for name, (least, most) in _RANGES.items():
            value, whole = getattr(self, name), name.endswith("_scans")
            valid = isinstance(value, int if whole else int | float) and least <= value <= most
            if not valid and not (value is None and name in _OPTIONAL):
                kind = "a whole number" if whole else "a number"
                raise PlanumError(f"data.{name} is {value}. Use {kind} from {least} to {most}.")

    def portable(self) -> Self:
        """A model's layouts hold its regions' masks, so it needs no atlas."""
        regions = [Path(region).name for region in self.regions]
        no_paths = dict.fromkeys(("atlas", "atlas_names", "lobes", "bids_dir"))
        return replace(super().portable(), regions=regions, **no_paths)  # type: ignore[arg-type]
