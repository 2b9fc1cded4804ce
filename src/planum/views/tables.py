"""Views of tables with a time column: the face's, or any others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from planum.core.errors import NoFiles, PlanumError
from planum.io.cells import column_name
from planum.io.faces import HEAD_POSE, LANDMARKER, is_landmarked
from planum.io.workspace import Workspace
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechStudy
from planum.views.signals import Signal, TableSignal
from planum.views.tracks import TrackView


@dataclass(frozen=True, kw_only=True)
class ActionUnits(TrackView):
    """The ``face`` files: action units such as AU04, or the movements of ``planum prepare``.

    Head pose is used only where ``channels`` names it. The delay is 3 frames at 28 a second.
    """

    phrase = "the movements of the face"

    delay_s: float = 0.107
    bands: Sequence[tuple[float, float]] = ((0, 0.02), (0.96, 1))

    def signal(self, name: str, study: SpeechStudy, workspace: Workspace) -> Signal:
        faces = [each for each in study.recordings if each.has("face")]
        if not faces:
            raise NoFiles(
                "no recording has a usable face file. For faces, give a study of interviews a "
                "face column."
            )
        asked = [column_name(each) for each in self.channels or ()]
        _require_one_tracker(name, faces, asked)
        held = faces[0].table("face").channels
        if not is_landmarked(held):
            units = [each.upper().removesuffix("_R") for each in asked]
            remedy = (
                f"Run OpenFace 2 with -aus, or train on other units with views.{name}.channels."
            )
            return cast(Signal, TableSignal.of(study, "face", units, remedy))
        channels = asked or [each for each in held if each not in HEAD_POSE]
        signal = TableSignal.of(study, "face", channels, f"Correct views.{name}.channels.")
        return replace(cast(Signal, signal), origins=(LANDMARKER,))


def _require_one_tracker(name: str, faces: Sequence[Recording], asked: Sequence[str]) -> None:
    """Two trackers' channels do not mean the same, so a model would score the tracker."""
    holds = {True: "the movements of planum prepare", False: "action units"}
    firsts = {is_landmarked(each.table("face").channels): each for each in reversed(faces)}
    if len(firsts) > 1:
        raise PlanumError(
            f"{firsts[True].place}: its face file holds {holds[True]}, and that of row "
            f"{firsts[False].row} holds {holds[False]}. A study cannot mix face trackers. Use one "
            "for every row: planum prepare tracks each row whose face cell is empty."
        )
    ((landmarked, first),) = firsts.items()
    of_other = (each.startswith("au") if landmarked else is_landmarked([each]) for each in asked)
    if any(of_other):
        raise PlanumError(
            f"{first.place}: its face file holds {holds[landmarked]}, but the {name} view reads "
            f"{holds[not landmarked]}. Face trackers cannot be mixed. For a stored model, use its "
            f"tracker or empty the face column. For training, set views.{name}.channels=null."
        )


@dataclass(frozen=True, kw_only=True)
class Table(TrackView):
    """Any table with ``time`` in seconds and a column per channel.

    Parameters
    ----------
    column
        The manifest's column that names each row's table. ``data.tables`` must list it.
    """

    phrase = "a table of tracks"

    column: str

    def signal(self, name: str, study: SpeechStudy, workspace: Workspace) -> Signal:
        column = column_name(self.column)
        remedy = f"Add the columns, or train on others with views.{name}.channels."
        if signal := TableSignal.of(study, column, self.channels, remedy):
            return signal
        raise NoFiles(f"no recording has a usable {column} table. Set data.tables=[{column}].")
