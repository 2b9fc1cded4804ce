"""Cutting a part of a recording into pieces of one voice, each with its voiceprint."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchaudio.compliance.kaldi import fbank

from planum.core.errors import require
from planum.core.rates import RATE_HZ
from planum.io.audio import read_spans
from planum.nn.campplus import CAMPlusPlus
from planum.studies.speech import spans

PIECE_S = 1.5
#: A shorter piece has no voiceprint to speak of.
SHORTEST_PIECE_S = 0.25
_WINDOW_S, _HOP_S = 10, 5
#: The segmentation's frames: their step, and the start of the first one's share of time.
_STEP_S, _OFFSET_S = 270 / RATE_HZ, 360 / RATE_HZ
#: Its classes are silence, each of three voices alone, and each pair.
_FIRST_PAIR = 4
_OVERLAP_PROBABILITY = 0.3
_BREATH_S = 0.3
_BATCH = 8


def hear(
    segmentation: Path,
    voiceprints: Path | None,
    audio: Path,
    channel: str,
    first_s: float,
    stop_s: float,
) -> dict[str, np.ndarray]:
    """What is heard from ``first_s`` to ``stop_s``.

    Returns
    -------
    speech, overlaps
        The spans of any speech, and of two voices at once.
    pieces, prints
        The rest of the speech in spans of about `PIECE_S`, and a unit vector for each.
        Without ``voiceprints``, there are no vectors.
    groups
        ``(window, piece)``: which of a window's voices the piece is, from 1, or 0 if outside it.
    """
    start_s = max(first_s - _HOP_S / 2, 0)
    sound = next(read_spans(audio, [(start_s, stop_s + _HOP_S / 2)], RATE_HZ, channel=channel))
    sound = sound * np.float32(0.5 / max(np.abs(sound).max(), 1e-3))
    is_speech, is_overlap, voices = _segment(segmentation, sound)

    part = np.array([[first_s - start_s, min(stop_s - start_s, len(sound) / RATE_HZ)]])
    speech, overlaps = (
        spans.intersect(spans.runs(mask) * _STEP_S + _OFFSET_S, part)
        for mask in (is_speech, is_overlap)
    )
    pieces = _pieces(spans.intersect(_stretches(is_speech, is_overlap, voices), part))
    groups = np.zeros((len(voices), len(pieces)), np.int8)
    for piece, (first, stop) in enumerate(np.round((pieces - _OFFSET_S) / _STEP_S).astype(int)):
        counts = (voices[:, max(first, 0) : stop, None] == [1, 2, 3]).sum(1)
        groups[:, piece] = np.where(counts.max(1) > 0.4 * (stop - first), counts.argmax(1) + 1, 0)
    return {
        "speech": speech + start_s,
        "overlaps": overlaps + start_s,
        "pieces": pieces + start_s,
        "prints": _prints(voiceprints, sound, pieces) if voiceprints else np.empty(0),
        "groups": groups,
    }


def _segment(path: Path, sound: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each frame: whether it is speech, whether overlap, and each window's voice there or 0."""
    size, hop = _WINDOW_S * RATE_HZ, _HOP_S * RATE_HZ
    sound = np.pad(sound, (0, max(RATE_HZ - len(sound), 0)))
    starts = [*range(0, len(sound) - size, hop), max(len(sound) - size, 0)]
    n_frames = round(len(sound) / RATE_HZ / _STEP_S) + 1
    weight, speech, overlap = np.zeros((3, n_frames))
    voices = np.zeros((len(starts), n_frames), np.int8)
    for window, start in enumerate(starts):
        inputs = {"input_values": sound[None, None, start : start + size]}
        classes = np.exp(_segmenter(path).run(None, inputs)[0][0])
        first = round(start / RATE_HZ / _STEP_S)
        frames, taper = slice(first, first + len(classes)), np.hamming(len(classes))
        weight[frames] += taper
        speech[frames] += taper * (1 - classes[:, 0])
        overlap[frames] += taper * classes[:, _FIRST_PAIR:].sum(1)
        likeliest = classes.argmax(1)
        voices[window, frames] = np.where(likeliest < _FIRST_PAIR, likeliest, 0)
    return speech > 0.5 * weight, overlap > _OVERLAP_PROBABILITY * weight, voices


def _stretches(is_speech: np.ndarray, is_overlap: np.ndarray, voices: np.ndarray) -> np.ndarray:
    """The spans of speech in which no window hears a second voice, or a change of voice."""
    alone = np.zeros(len(is_speech), bool)
    for first, stop in spans.join(spans.runs(is_speech), _BREATH_S / _STEP_S):
        alone[first:stop] = True
    for window in voices:
        heard = np.flatnonzero(window)
        for change in np.flatnonzero(np.diff(window[heard])):
            alone[heard[change] : heard[change + 1] + 1] = False
    return spans.runs(alone & ~is_overlap) * _STEP_S + _OFFSET_S


def _pieces(stretches: np.ndarray) -> np.ndarray:
    pieces = [spans.NONE]
    for start_s, stop_s in stretches[spans.lengths(stretches) >= SHORTEST_PIECE_S]:
        edges = np.linspace(start_s, stop_s, int(np.ceil((stop_s - start_s) / PIECE_S)) + 1)
        pieces.append(np.c_[edges[:-1], edges[1:]])
    return np.concatenate(pieces)


def _prints(path: Path, sound: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    prints = [np.empty((0, 192), np.float32)]
    for first in range(0, len(pieces), _BATCH):
        batch = []
        for start, stop in np.round(pieces[first : first + _BATCH] * RATE_HZ).astype(int):
            repeated = np.resize(sound[start:stop], round(PIECE_S * RATE_HZ))
            bands = fbank(torch.from_numpy(repeated)[None], num_mel_bins=80)
            batch.append(bands - bands.mean(0))
        prints.append(_printer(path)(torch.stack(batch)).numpy())
    return np.concatenate(prints)


def onnx_runtime() -> Any:
    """ONNX Runtime, which reports its use unless it is told not to before the import."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = require("onnxruntime", "prepare")
    runtime.disable_telemetry_events()
    return runtime


@cache
def _segmenter(path: Path) -> Any:
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


@cache
def _printer(path: Path) -> CAMPlusPlus:
    return CAMPlusPlus(torch.load(path, map_location="cpu", weights_only=True))
