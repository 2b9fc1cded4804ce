"""Limits on size, set well above real use and checked before anything is allocated."""

from dataclasses import dataclass

from planum.core.errors import PlanumError


@dataclass(frozen=True)
class Limit:
    """The most of something that planum accepts, and what to do beyond it."""

    most: float
    unit: str
    remedy: str

    def check(self, amount: float, what: object) -> None:
        """Refuse ``amount``, which ``what`` (a file or a setting) holds, claims or implies."""
        if not amount <= self.most:
            raise PlanumError(
                f"{what} comes to {amount:,.6g} {self.unit}, and the limit is {self.most:,.10g}. "
                f"{self.remedy}"
            )


TEXT_MB = Limit(64, "MB", "Check that it is the file you meant.")
TRACK_MB = Limit(4_000, "MB", "Split the recording, or save only the columns that are used.")
RESAVED_TRACK_MB = Limit(500, "MB", "Use the file as the tracker wrote it, with no row cut short.")
EMA_MB = Limit(200, "MB", "Give each utterance a file of its own.")
TABLE_ROWS = Limit(5_000_000, "rows", "Split the table.")
TABLE_CELLS = Limit(50_000_000, "cells", "Split the table, or remove columns that are not used.")
TURNS = Limit(200_000, "turns", "Give each recording a file of its own.")
TASKS = Limit(20, "tasks", "Give like tasks one name, or set data.by_task=false.")
RECORDING_HOURS = Limit(12, "hours", "Check its header and the unit of its times, or split it.")
AUDIO_RATE_HZ = Limit(384_000, "Hz", "Its header is probably damaged.")
AUDIO_CHANNELS = Limit(64, "channels", "Its header is probably damaged.")
VOXELS = Limit(100_000_000, "voxels", "Its header is probably damaged.")
SCANS = Limit(100_000, "scans", "Its header is probably damaged.")
RUN_GB = Limit(8, "GB", "Use smaller regions or larger voxels, or split the run.")
INVERTER_WEIGHTS = Limit(100_000_000, "weights", "Use a smaller width, or fewer layers.")
INVERTER_REACH = Limit(2_000, "frames", "Use smaller dilations.")
SAMPLE_MB = Limit(500, "MB", "Use fewer channels, delays, scales or windows.")
