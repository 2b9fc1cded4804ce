"""A network's tracks for recordings of any length, in overlapping chunks that leave no seams."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from planum.functional.threads import on_threads
from planum.inversion.front_ends import BLOCK_FRAMES, CARD_FRAMES
from planum.inversion.networks import Kernel


class _Chunk(NamedTuple):
    """Which frames of a recording the network hears, and which of them are kept."""

    recording: int
    heard: slice
    kept: slice

    @property
    def length(self) -> int:
        return self.heard.stop - self.heard.start

    @property
    def inner(self) -> slice:
        """The kept frames, among those heard."""
        return slice(self.kept.start - self.heard.start, self.kept.stop - self.heard.start)


@torch.no_grad()
def tracks_in_chunks(network: Any, scale: Tensor, recordings: Sequence[Tensor]) -> list[Tensor]:
    """(channel, frame) for each (feature, frame), times ``scale`` and on its device."""
    recordings = [each.detach().to(scale) for each in recordings]
    tracks = [scale.new_empty(len(scale), each.shape[1]) for each in recordings]
    if kernel := network.kernel(scale):
        arrays = [[each.numpy() for each in tensors] for tensors in (recordings, tracks)]
        # Long chunks waste less on their margins, and short ones give every thread some work.
        eighth = sum(each.shape[1] for each in recordings) // 8
        most_frames = min(max(eighth, BLOCK_FRAMES), 4 * BLOCK_FRAMES)
        chunks = _chunks(recordings, most_frames, network.reach)
        _on_threads(kernel, scale.numpy(), chunks, arrays[0], arrays[1])
        return tracks
    batch_frames = 2 * BLOCK_FRAMES if scale.is_cpu else CARD_FRAMES
    for batch in _batches(_chunks(recordings, batch_frames, network.reach), batch_frames):
        rows = [recordings[chunk.recording][:, chunk.heard].T for chunk in batch]
        lengths = None
        if batch[-1].length < batch[0].length:
            lengths = torch.tensor([chunk.length for chunk in batch], device=scale.device)
        found = network(pad_sequence(rows, batch_first=True).mT, lengths) * scale
        for chunk, row in zip(batch, found, strict=True):
            tracks[chunk.recording][:, chunk.kept] = row[:, chunk.inner]
    return tracks


def _on_threads(
    kernel: Kernel,
    scale: np.ndarray,
    chunks: Sequence[_Chunk],
    recordings: Sequence[np.ndarray],
    tracks: Sequence[np.ndarray],
) -> None:
    def fill(chunk: _Chunk) -> None:
        found = kernel(recordings[chunk.recording][:, chunk.heard])
        np.multiply(found[:, chunk.inner], scale, out=tracks[chunk.recording][:, chunk.kept])

    on_threads(fill, chunks)


def _chunks(recordings: Sequence[Tensor], most_frames: int, reach: int) -> list[_Chunk]:
    """Equal parts of each recording. They start on even frames, to stay on the 50 Hz grid."""
    chunks, margin = [], reach + reach % 2
    for index, recording in enumerate(recordings):
        if n_frames := recording.shape[1]:
            n_parts = -(-n_frames // most_frames)
            size = 2 * -(-n_frames // (2 * n_parts))
            for start in range(0, n_frames, size):
                heard = slice(max(start - margin, 0), min(start + size + margin, n_frames))
                chunks.append(_Chunk(index, heard, slice(start, min(start + size, n_frames))))
    return chunks


def _batches(chunks: Sequence[_Chunk], most_frames: int) -> Iterator[list[_Chunk]]:
    """Chunks of like length, the longest first, as many as fit once they are padded."""
    ordered, start = sorted(chunks, key=lambda chunk: -chunk.length), 0
    while start < len(ordered):
        size = max(most_frames // ordered[start].length, 1)
        yield ordered[start : start + size]
        start += size
