"""Where there is speech in a recording of one person."""

import math
import threading
import warnings
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from planum.core.rates import RATE_HZ

_FRAME, _CONTEXT = 512, 64
_BLOCK_S, _LEAD_IN_S = 32, 4
_LOADING = threading.Lock()


def blocks_s(duration_s: float) -> list[tuple[float, float]]:
    """How to divide a recording for a `Detector`, so that it need not be held whole."""
    edges_s = np.arange(_LEAD_IN_S + _BLOCK_S, duration_s - 1 / RATE_HZ, _BLOCK_S)
    return list(pairwise([0, *edges_s, duration_s]))


class Detector:
    """Silero VAD. It starts each block afresh, a little before it."""

    def __init__(self) -> None:
        with _LOADING:
            self._silero, self._network, self._memory = _silero()
        self.probabilities: list[float] = []
        self._lead_in, self._n_samples = np.zeros(0, np.float32), 0

    def hear(self, block: np.ndarray) -> None:
        """Take the next of a recording's `blocks_s`, at 16 kHz."""
        found = _probabilities(self._network, self._memory, np.concatenate([self._lead_in, block]))
        self.probabilities += found[len(self._lead_in) // _FRAME :]
        self._lead_in = block[-_LEAD_IN_S * RATE_HZ :]
        self._n_samples += len(block)

    def speech_spans(self) -> np.ndarray:
        """``(span, 2)`` seconds. Pauses under 1 s stay within a span."""
        spans = self._silero.get_speech_timestamps_from_probs(
            self.probabilities,
            min_silence_duration_ms=1000,
            speech_pad_ms=100,
            audio_length_samples=self._n_samples,
        )
        return np.array([(span["start"], span["end"]) for span in spans]).reshape(-1, 2) / RATE_HZ


def _probabilities(network: Any, memory: Any, waveform: np.ndarray) -> list[float]:
    """Of speech in each frame. Silero's own loop takes one frame at a time, and is far slower."""
    import torch

    padded = np.pad(waveform.astype(np.float32), (_CONTEXT, _FRAME - len(waveform) % _FRAME))
    frames = torch.from_numpy(padded).unfold(0, _CONTEXT + _FRAME, _FRAME)
    with torch.no_grad(), torch.jit.optimized_execution(False):  # Optimising takes a second.
        states, _ = memory(network.encoder(network.stft(frames))[..., 0])
        found = network.decoder.decoder(states[..., None]).flatten()
    return found[: math.ceil(len(waveform) / _FRAME)].tolist()


@cache
def _silero() -> tuple[Any, Any, Any]:
    """The package, its TorchScript network, and that network's LSTM cell as a whole LSTM.

    The ONNX model would bring in a runtime that sends telemetry.
    """
    import torch

    threads = torch.get_num_threads()
    with warnings.catch_warnings(action="ignore"):  # About TorchScript's future.
        import silero_vad

        torch.set_num_threads(threads)  # The import sets it to one, for the whole process.
        network = silero_vad.load_silero_vad()._model
    cell = network.decoder.rnn
    memory = torch.nn.LSTM(cell.weight_ih.shape[1], cell.weight_hh.shape[1], device="meta")
    memory.load_state_dict({f"{k}_l0": v for k, v in cell.state_dict().items()}, assign=True)
    return silero_vad, network, memory
