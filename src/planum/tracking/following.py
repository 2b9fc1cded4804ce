"""Following the faces through a part of a video.

One face, the lead, is measured in every picture. The others are measured at each look, twice a
second, which is enough to tell afterwards who is who, and who speaks.
"""

import io
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from planum.io.cache import Arrays
from planum.tracking.appearance import ALIKE_IN_PLACE, appearance, unlikeness
from planum.tracking.landmarker import CHANNELS, Landmarker, Mesh
from planum.tracking.pictures import Picture, Square, pictures

LOOK_EVERY_S = 0.5
#: ``frame`` counts the part's pictures, and ``look`` and ``lead`` are 0 or 1.
SIGHTING = ("frame", "shot", "look", "lead", "x", "y", "side", *CHANNELS)
_THUMBNAIL_EVERY_S, _THUMBNAIL_PX = 4, 112
#: A cut changes the pixels around a face by more than this from one picture to the next.
_CUT = 0.12


@dataclass(frozen=True, eq=False)
class Focus:
    """Whom to lead with: for each of some times, a square and an appearance."""

    times_s: np.ndarray
    squares: np.ndarray
    appearances: np.ndarray

    def holds(self, time_s: float, shot: "_Shot") -> bool:
        return any(
            shot.square.overlaps(Square(*self.squares[near]))
            and unlikeness(shot.appearances[-1], self.appearances[near]) < ALIKE_IN_PLACE
            for near in np.flatnonzero(np.abs(self.times_s - time_s) <= 2 * LOOK_EVERY_S)
        )


def follow(
    detector: Path, bundle: Path, video: Path, first_s: float, stop_s: float, focus: Focus | None
) -> Arrays:
    """Every picture's time, every `SIGHTING`, and each shot's appearance and thumbnails.

    Without a ``focus``, the lead is the largest face, for as long as it stays in view.
    """
    follower = _Follower(Landmarker(detector, bundle), focus)
    for picture in pictures(video, first_s, stop_s):
        follower.see(picture)
    shots = follower.shots
    return {
        "times_s": np.array(follower.times_s),
        "picture_px": np.array(follower.sizes_px),
        "sightings": np.array(follower.sightings, np.float32).reshape(-1, len(SIGHTING)),
        "appearances": np.array([np.mean(shot.appearances, 0) for shot in shots], np.float32),
        "thumbnails": np.array([jpeg for shot in shots for jpeg in shot.thumbnails], bytes),
        "thumbnail_shots": np.array([s.number for s in shots for _ in s.thumbnails], int),
    }


@dataclass(eq=False)
class _Shot:
    """One face, for as long as it is seen without a break."""

    number: int
    square: Square
    appearances: list[np.ndarray] = field(default_factory=list)
    thumbnails: list[bytes] = field(default_factory=list)
    pictured_s: float = -math.inf


class _Follower:
    def __init__(self, landmarker: Landmarker, focus: Focus | None) -> None:
        self.landmarker, self.focus = landmarker, focus
        self.times_s: list[float] = []
        self.sizes_px: list[float] = []
        self.sightings: list[np.ndarray] = []
        self.shots: list[_Shot] = []
        self.in_view: list[_Shot] = []
        self.lead: _Shot | None = None
        self.led_s = -math.inf
        self.surroundings = np.empty(0)

    def see(self, picture: Picture) -> None:
        before_s = self.times_s[-1] if self.times_s else -LOOK_EVERY_S - 1
        is_look = picture.time_s // LOOK_EVERY_S != before_s // LOOK_EVERY_S
        self.times_s.append(picture.time_s)
        self.sizes_px.append(min(picture.width, picture.height))

        meshes = {}
        if self.lead and (mesh := self._lead_again(picture, self.lead.square)):
            meshes[self.lead] = mesh
        elif self.lead:
            self.in_view.remove(self.lead)
            self.lead = None
        just_lost = not self.lead and picture.time_s - self.led_s < LOOK_EVERY_S
        if is_look or just_lost:
            meshes = self._look(picture, list(meshes.values()))
        for shot, mesh in meshes.items():
            shot.square = mesh.square
            about = [len(self.times_s) - 1, shot.number, is_look, shot is self.lead]
            values = self.landmarker.measure(mesh)
            self.sightings.append(np.concatenate([about, mesh.square[:3], values]))
        if self.lead:
            self.led_s = picture.time_s
            self.surroundings = picture.crop(self.lead.square, 8)

    def _lead_again(self, picture: Picture, square: Square) -> Mesh | None:
        """After a cut, the mesh would go on fitting whoever is now in that place."""
        if np.abs(picture.crop(square, 8) - self.surroundings).mean() > _CUT:
            return None
        return self.landmarker.fit(picture, square)

    def _look(self, picture: Picture, meshes: list[Mesh]) -> dict[_Shot, Mesh]:
        """Add the other faces to ``meshes``, and give each a shot: its own so far, or a new one."""
        for square in self.landmarker.detect(picture):
            if any(square.overlaps(mesh.square) for mesh in meshes):
                continue
            mesh = self.landmarker.fit(picture, square)
            if mesh and not any(mesh.square.overlaps(other.square) for other in meshes):
                meshes.append(mesh)
        found: dict[_Shot, Mesh] = {}
        for mesh in meshes:
            found[self._shot_of(picture, mesh)] = mesh
        self.in_view = list(found)
        if self.lead not in found:
            wanted = [s for s in found if not self.focus or self.focus.holds(picture.time_s, s)]
            self.lead = max(wanted, key=lambda shot: shot.square.side, default=None)
            if self.lead:  # Fitted in a mesh's square, as the pictures after it will be.
                refitted = self.landmarker.fit(picture, self.lead.square)
                found[self.lead] = refitted or found[self.lead]
        return found

    def _shot_of(self, picture: Picture, mesh: Mesh) -> _Shot:
        looks = appearance(picture, mesh.square)
        for shot in self.in_view:
            in_place = shot.square.overlaps(mesh.square)
            if in_place and unlikeness(looks, shot.appearances[-1]) < ALIKE_IN_PLACE:
                self.in_view.remove(shot)
                break
        else:
            shot = _Shot(len(self.shots), mesh.square)
            self.shots.append(shot)
        shot.square = mesh.square
        shot.appearances.append(looks)
        if picture.time_s - shot.pictured_s >= _THUMBNAIL_EVERY_S:
            shot.pictured_s = picture.time_s
            shot.thumbnails.append(_thumbnail(picture, mesh.square))
        return shot


def _thumbnail(picture: Picture, square: Square) -> bytes:
    pixels = picture.crop(Square(square.x, square.y, 1.3 * square.side), _THUMBNAIL_PX)
    jpeg = io.BytesIO()
    Image.fromarray((255 * pixels).astype(np.uint8)).save(jpeg, "JPEG")
    return jpeg.getvalue()
