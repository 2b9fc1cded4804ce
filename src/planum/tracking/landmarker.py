"""Google's face networks on LiteRT: finding faces, fitting a mesh, and reading its expression.

The sizes, scales and landmark numbers are those of MediaPipe's Face Landmarker graph.
"""

import math
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planum.core.errors import require
from planum.io.faces import HEAD_POSE, MOVEMENTS
from planum.tracking.pictures import Picture, Square

CHANNELS = (*MOVEMENTS, *HEAD_POSE)
#: A face is 1.5 times smaller than the square that the mesh is fitted in.
MARGIN = 1.5

_DETECTOR_SIZE, _DETECTOR_GRID, _MESH_SIZE = 192, 48, 256
_MOST_FACES = 6
# fmt: off
_EXPRESSIVE_POINTS = np.array([
    0, 1, 4, 5, 6, 7, 8, 10, 13, 14, 17, 21, 33, 37, 39, 40, 46, 52, 53, 54, 55, 58, 61, 63, 65, 66,
    67, 70, 78, 80, 81, 82, 84, 87, 88, 91, 93, 95, 103, 105, 107, 109, 127, 132, 133, 136, 144,
    145, 146, 148, 149, 150, 152, 153, 154, 155, 157, 158, 159, 160, 161, 162, 163, 168, 172, 173,
    176, 178, 181, 185, 191, 195, 197, 234, 246, 249, 251, 263, 267, 269, 270, 276, 282, 283, 284,
    285, 288, 291, 293, 295, 296, 297, 300, 308, 310, 311, 312, 314, 317, 318, 321, 323, 324, 332,
    334, 336, 338, 356, 361, 362, 365, 373, 374, 375, 377, 378, 379, 380, 381, 382, 384, 385, 386,
    387, 388, 389, 390, 397, 398, 400, 402, 405, 409, 415, 454, 466, *range(468, 478),
])
# fmt: on
#: Each movement's blendshapes, by their places in the network's output: left and right, or one.
_BLENDSHAPES = {
    "brow_lower": (1, 2),
    "inner_brow_raise": (3, 3),
    "outer_brow_raise": (4, 5),
    "blink": (9, 10),
    "squint": (19, 20),
    "eyes_wide": (21, 22),
    "jaw_open": (25, 25),
    "dimple": (28, 29),
    "lip_funnel": (32, 32),
    "lower_lip_down": (34, 35),
    "lip_press": (36, 37),
    "lip_pucker": (38, 38),
    "chin_raise": (42, 42),
    "smile": (44, 45),
    "lip_stretch": (46, 47),
    "upper_lip_up": (48, 49),
}
_PAIRS = np.array([_BLENDSHAPES[name] for name in MOVEMENTS[1:]])
_RIGHT_EYE, _LEFT_EYE, _RIGHT_EAR, _LEFT_EAR, _NOSE = 33, 263, 234, 454, 195
_INNER_LIPS, _OUTER_LIPS = [13, 14], [0, 17]


@dataclass(frozen=True, eq=False)
class Mesh:
    """``points`` is ``(478, 3)`` in pixels: right, down, away. ``square`` fits the next frame."""

    points: np.ndarray
    square: Square

    def lips_apart(self) -> float:
        """The distance between the lips' middles, as a share of that across both eyes."""
        points = self.points
        # The seam alone is hard to see from the side, or in a small picture.
        gap = math.dist(*(points[_INNER_LIPS] + points[_OUTER_LIPS]) / 2)
        return gap / math.dist(points[_RIGHT_EYE], points[_LEFT_EYE])

    def pose(self) -> tuple[float, float, float]:
        """Degrees of turn to the picture's right, of nod upwards, and of clockwise tilt."""
        points = self.points
        ahead = points[_NOSE] - (points[_RIGHT_EAR] + points[_LEFT_EAR]) / 2
        yaw = math.atan2(ahead[0], -ahead[2])
        pitch = math.atan2(-ahead[1], math.hypot(ahead[0], ahead[2]))
        return math.degrees(yaw), math.degrees(pitch), math.degrees(self.square.angle)


class Landmarker:
    """The three networks. It keeps nothing from picture to picture, and serves one thread."""

    def __init__(self, detector: Path, bundle: Path) -> None:
        self._detector = _Network(detector.read_bytes())
        with zipfile.ZipFile(bundle) as networks:
            self._mesh = _Network(networks.read("face_landmarks_detector.tflite"))
            self._expression = _Network(networks.read("face_blendshapes.tflite"))

    def detect(self, picture: Picture) -> list[Square]:
        """Roughly where the faces are, the largest first."""
        whole = Square(picture.width / 2, picture.height / 2, max(picture.width, picture.height))
        boxes, logits = self._detector(2 * picture.crop(whole, _DETECTOR_SIZE) - 1)
        boxes, logits = boxes.reshape(-1, 16) / _DETECTOR_SIZE, logits.ravel()
        found: list[Square] = []
        for cell in sorted(np.flatnonzero(logits > 0), key=lambda cell: -logits[cell]):
            x, y, width, height, right_x, right_y, left_x, left_y = boxes[cell, :8]
            down, across = (np.array(divmod(cell, _DETECTOR_GRID)) + 0.5) / _DETECTOR_GRID
            x, y = whole.matrix() @ [across + x, down + y, 1]
            square = Square(
                x,
                y,
                MARGIN * whole.side * max(width, height),
                math.atan2(left_y - right_y, left_x - right_x),
            )
            if not any(map(square.overlaps, found)):
                found.append(square)
        return sorted(found, key=lambda square: -square.side)[:_MOST_FACES]

    def fit(self, picture: Picture, square: Square) -> Mesh | None:
        """The mesh of the face in ``square``, if one is there."""
        points, presence, *_ = self._mesh(picture.crop(square, _MESH_SIZE))
        if presence.item() < 0:
            return None
        points, matrix = points.reshape(-1, 3) / _MESH_SIZE, square.matrix()
        points[:, :2] = points[:, :2] @ matrix[:, :2].T + matrix[:, 2]
        points[:, 2] *= square.side
        xs, ys = points[:, 0], points[:, 1]
        left, right, top, bottom = map(float, (xs.min(), xs.max(), ys.min(), ys.max()))
        side = MARGIN * max(right - left, bottom - top)
        angle = math.atan2(ys[_LEFT_EYE] - ys[_RIGHT_EYE], xs[_LEFT_EYE] - xs[_RIGHT_EYE])
        return Mesh(points, Square((left + right) / 2, (top + bottom) / 2, side, angle))

    def measure(self, mesh: Mesh) -> np.ndarray:
        """A value for each of `CHANNELS`."""
        blendshapes = self._expression(mesh.points[_EXPRESSIVE_POINTS, :2])[0].ravel()
        return np.concatenate([[mesh.lips_apart()], blendshapes[_PAIRS].mean(1), mesh.pose()])


class _Network:
    def __init__(self, content: bytes) -> None:
        runtime = require("ai_edge_litert.interpreter", "prepare")
        self._interpreter = runtime.Interpreter(model_content=content, num_threads=1)
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = [each["index"] for each in self._interpreter.get_output_details()]

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        self._interpreter.set_tensor(self._input, x[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]
