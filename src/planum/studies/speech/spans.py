"""Sets of time, as sorted ``(span, 2)`` arrays of starts and stops that do not overlap."""

import numpy as np

#: A window may overrun its span by this much, so that a rounded timestamp does not cost it.
SLACK_S = 0.05
NONE = np.empty((0, 2))


def runs(mask: np.ndarray) -> np.ndarray:
    """The index ranges in which ``mask`` is true."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def lengths(spans: np.ndarray) -> np.ndarray:
    return spans[:, 1] - spans[:, 0]


def intersect(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The time that is in both. Spans that touch stay apart."""
    low = np.searchsorted(second[:, 1], first[:, 0], "right")
    high = np.searchsorted(second[:, 0], first[:, 1], "left")
    counts = (high - low).clip(0)
    shared = second[np.repeat(low, counts) + _count_up(counts)]
    bounds = np.repeat(first, counts, axis=0)
    shared = shared.clip(bounds[:, :1], bounds[:, 1:])
    return shared[lengths(shared) > 1e-9]


def shared_s(first: np.ndarray, second: np.ndarray) -> float:
    return float(lengths(intersect(first, second)).sum())


def subtract(spans: np.ndarray, taken: np.ndarray) -> np.ndarray:
    return intersect(spans, np.r_[-np.inf, taken.ravel(), np.inf].reshape(-1, 2))


def join(spans: np.ndarray, gap_s: float) -> np.ndarray:
    """Close every gap shorter than ``gap_s``."""
    if not len(spans):
        return spans
    apart = spans[1:, 0] - spans[:-1, 1] >= gap_s
    return np.c_[spans[np.r_[True, apart], 0], spans[np.r_[apart, True], 1]]


def cut(spans: np.ndarray, window_s: float) -> np.ndarray:
    """As many whole windows as fit into each span, from its start."""
    counts = ((lengths(spans) + SLACK_S) // window_s).astype(int)
    starts = np.repeat(spans[:, 0], counts) + _count_up(counts) * window_s
    return np.c_[starts, np.minimum(starts + window_s, np.repeat(spans[:, 1], counts))]


def centred(spans: np.ndarray, window_s: float) -> np.ndarray:
    """As many whole windows as fit around the middle of each span, clear of its very ends."""
    counts = ((lengths(spans) - 2 * SLACK_S) // window_s).astype(int).clip(0)
    firsts = spans.mean(axis=1) - counts * window_s / 2
    return (np.repeat(firsts, counts) + _count_up(counts) * window_s)[:, None] + [0, window_s]


def cover(spans: np.ndarray, window_s: float) -> np.ndarray:
    """Windows that reach both ends of each span that fits one, and overlap by about half."""
    starts = [
        np.linspace(start, stop - window_s, 1 + round(2 * (stop - start - window_s) / window_s))
        for start, stop in spans[lengths(spans) >= window_s]
    ]
    return np.concatenate([[], *starts])[:, None] + [0, window_s]


def holder(spans: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """The index of the span that each time lies in, or -1."""
    index = np.searchsorted(spans[:, 0], times_s, "right") - 1
    return np.where(times_s < np.r_[spans[:, 1], -np.inf][index], index, -1)


def holds(spans: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Whether each window lies within one span."""
    first, last = holder(spans, windows[:, 0] + SLACK_S), holder(spans, windows[:, 1] - SLACK_S)
    return (first == last) & (first >= 0)


def _count_up(counts: np.ndarray) -> np.ndarray:
    """0, 1, ..., count - 1 for each count in turn."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
