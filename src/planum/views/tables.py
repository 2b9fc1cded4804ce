"""Views of tables with a time column: facial action units, or any others."""

from collections.abc import Sequence
from dataclasses import dataclass

from planum.core.errors import NoFiles
from planum.io.cells import column_name
from planum.io.workspace import Workspace
from planum.studies.speech.samples import SpeechStudy
from planum.views.signals import Signal, TableSignal
from planum.views.tracks import TrackView


@dataclass(frozen=True, kw_only=True)
class ActionUnits(TrackView):
    """The intensities in the ``face`` files, such as AU04. The delay is 3 frames at 28 a second."""

    phrase = "facial action units from OpenFace [@openface]"

    delay_s: float = 0.107
    bands: Sequence[tuple[float, float]] = ((0, 0.02), (0.96, 1))

    def signal(self, name: str, study: SpeechStudy, workspace: Workspace) -> Signal:
        channels = [each.upper().removesuffix("_R") for each in self.channels or ()]
        remedy = f"Run OpenFace 2 with -aus, or train on other units with views.{name}.channels."
        if signal := TableSignal.of(study, "face", channels, remedy):
            return signal
        raise NoFiles("no recording has a usable face file. data=interviews reads a face column.")


@dataclass(frozen=True, kw_only=True)
class Table(TrackView):
    """The tables that the manifest's ``column`` names. ``data.tables`` must list it."""

    phrase = "a table of tracks"

    column: str

    def signal(self, name: str, study: SpeechStudy, workspace: Workspace) -> Signal:
        column = column_name(self.column)
        remedy = f"Add the columns, or train on others with views.{name}.channels."
        if signal := TableSignal.of(study, column, self.channels, remedy):
            return signal
        raise NoFiles(f"no recording has a usable {column} table. Set data.tables=[{column}].")
