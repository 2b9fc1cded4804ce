"""Other people's networks: where they come from, and the checksums that pin them."""

import hashlib
import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from planum.core.errors import PlanumError, require

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Weights:
    """A published file. Only one with this checksum is ever loaded."""

    url: str = field(compare=False)
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def fetch(self, folder: Path) -> Path:
        """The file in or below ``PLANUM_MODELS``, or else in ``folder``, downloaded if need be."""
        own = os.environ.get("PLANUM_MODELS")
        namesakes = sorted(Path(own).expanduser().rglob(self.name)) if own else []
        for path in (*namesakes, folder / self.name):
            if self._is(path):
                return path
        pooch = require("pooch", "prepare")
        pooch.get_logger().setLevel(logging.WARNING)
        log.info(f"Downloading {self.url}")
        try:
            return Path(pooch.retrieve(self.url, f"sha256:{self.sha256}", self.name, folder))
        except (OSError, ValueError) as error:
            cause = "it has another checksum" if isinstance(error, ValueError) else "no answer"
            if (response := getattr(error, "response", None)) is not None:
                cause = f"HTTP {response.status_code}"
            unlike = f"{namesakes[0]} is damaged or another version, and " if namesakes else ""
            raise PlanumError(
                f"{unlike}{self.url} could not be downloaded ({cause}). Fetch it on another "
                "machine, put it in a folder, and name that folder in the environment variable "
                f"PLANUM_MODELS. Its SHA-256 is {self.sha256}."
            ) from error

    def _is(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


FACE_DETECTOR = Weights(
    "https://storage.googleapis.com/mediapipe-assets/face_detection_full_range_sparse.tflite",
    "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
)
FACE_LANDMARKER = Weights(
    "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/float16/1/"
    "face_landmarker.task",
    "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff",
)
SEGMENTATION = Weights(
    "https://huggingface.co/onnx-community/pyannote-segmentation-3.0/resolve/"
    "733a93b6473d019a773298e08cefa686894b1854/onnx/model.onnx",
    "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
)
VOICEPRINTS = Weights(
    "https://modelscope.cn/models/iic/speech_campplus_sv_zh_en_16k-common_advanced/resolve/"
    "v1.0.0/campplus_cn_en_common.pt",
    "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199",
)
