"""Views of tables with a time column: facial action units, or any others."""

from collections.abc import Sequence
from dataclasses import dataclass

from planum.core.errors import PlanumError
from planum.io.cells import column_name
from planum.io.workspace import Workspace
from planum.studies.interviews import InterviewStudy
from planum.views.signals import Signal, TableSignal
from planum.views.tracks import TrackView


@dataclass(frozen=True, kw_only=True)
class ActionUnits(TrackView):
    """The intensities in the ``face`` files, such as AU04. The delay is 3 frames at 28 a second."""

    delay_s: float = 0.107
    bands: Sequence[tuple[float, float]] = ((0, 0.02), (0.96, 1))

    def signal(self, name: str, study: InterviewStudy, workspace: Workspace) -> Signal | None:
        channels = [each.upper().removesuffix("_R") for each in self.channels or ()]
        remedy = f"Run OpenFace 2 with -aus, or train on other units with views.{name}.channels."
        return TableSignal.of(study, "face", channels, remedy)


@dataclass(frozen=True, kw_only=True)
class Table(TrackView):
    """The tables that the manifest's ``column`` names. ``data.tables`` must list it."""

    column: str

    def signal(self, name: str, study: InterviewStudy, workspace: Workspace) -> Signal | None:
        column = column_name(self.column)
        if column not in study.source.signals[1:]:
            raise PlanumError(f"The {name} view reads {column}. Set data.tables=[{column}].")
        remedy = f"Add the columns, or train on others with views.{name}.channels."
        return TableSignal.of(study, column, self.channels, remedy)
