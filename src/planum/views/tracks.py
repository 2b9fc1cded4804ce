"""What all views of multichannel tracks share: from windows to cached TDEC features."""

import logging
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice

import numpy as np
import torch

from planum.core import limits
from planum.core.errors import NoFiles, PlanumError
from planum.core.inputs import CachedArray, Inputs, Layout, TrackLayout
from planum.core.study import Study
from planum.encoders.base import EncoderFactory
from planum.encoders.spectrum import FLOOR
from planum.functional.bands import check_bands
from planum.functional.lags import lag_correlations
from planum.functional.tdec import Delays, correlation, eigenspectra
from planum.io.cells import listing
from planum.io.workspace import Workspace
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechSample, SpeechStudy
from planum.views.features import TrackFeatures
from planum.views.signals import Request, Signal
from planum.views.speech import SpeechView, speech_of

#: The copies must overlap in this many frames of a window.
LEAST_OVERLAP = 5
#: Groups of windows that are solved at once. A card is idle with few.
BATCH, CARD_BATCH = 16, 256

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrackView(SpeechView):
    """Time-delay embedded correlation of a `Signal`.

    Parameters
    ----------
    channels
        None is the view's usual set.
    delay_s
        The time between copies, rounded to whole frames.
    delay_frames
        Replaces ``delay_s``, whatever the frame rate.
    n_delays
        Copies of each channel. None takes the features'.
    bands
        Ranges of normalised rank, for `planum.encoders.spectrum.Bands`.
    features
        What the head gets of the correlations, such as the log spectrum or its bands.
    """

    channels: Sequence[str] | None = None
    delay_s: float = 0.07
    delay_frames: int | None = None
    n_delays: int | None = None
    bands: Sequence[tuple[float, float]] = ((0, 0.03), (0.95, 1))
    features: TrackFeatures = field(default_factory=TrackFeatures)

    def __post_init__(self) -> None:
        check_bands(self.bands)
        Delays(1 if self.delay_frames is None else self.delay_frames, self.copies)
        if not (isinstance(self.delay_s, int | float) and 0 < self.delay_s < 3600):
            raise PlanumError(f"delay_s is {self.delay_s!r}. Give seconds, such as 0.07.")
        if isinstance(self.channels, str) or (self.channels is not None and not self.channels):
            raise PlanumError(f"channels is {self.channels!r}. List some, as [LA,LP], or use null.")

    @property
    def copies(self) -> int:
        return self.features.n_delays if self.n_delays is None else self.n_delays

    @abstractmethod
    def signal(self, name: str, study: SpeechStudy, workspace: Workspace) -> Signal:
        """The view's channels. Raises `NoFiles` if the study has no files for it."""

    def encoders(self) -> Sequence[EncoderFactory]:
        return self.features.encoders

    def in_words(self) -> str:
        return self.phrase or type(self).__name__  # The layout has the settings, as they were used.

    def for_tables(self) -> "TrackView":
        if self.features.form == "spectra":
            return self
        return replace(self, features=TrackFeatures())

    def inputs(
        self, name: str, study: Study, workspace: Workspace, trained: Layout | None = None
    ) -> Inputs:
        speech = speech_of(study)
        view = replace(self, channels=trained.channels) if trained else self
        signal = view.signal(name, speech, workspace)
        layout = self._layout(name, signal, speech)

        # One job per subject, whose files are analysed together.
        jobs: dict[str, tuple[list, dict]] = defaultdict(lambda: ([], {}))
        for recording in speech.recordings:
            jobs[recording.subject][0].append(recording)
        for sample in speech.distinct_samples:
            if (windows := signal.windows(sample)) is not None:
                jobs[sample.subject][1][sample] = windows
        covered = [job for job in jobs.values() if job[1]]
        if not covered:
            raise NoFiles(f"its files fill no sample's windows of {speech.window_s:g} s.")
        window_s = None if speech.whole_turns else speech.window_s
        blank = Request((), np.empty((0, 3)), window_s, speech.alone)
        extract = partial(_extract, signal, layout, blank, workspace)
        found: dict[SpeechSample | None, np.ndarray | CachedArray] = {}
        constant: dict[str, int] = {}
        shares = workspace.workers.map(extract, covered, f"Extracting {name}")
        for (_, samples), (items, counts) in zip(covered, shares, strict=True):
            found.update(zip(samples, items, strict=True))
            constant |= counts
        qc = {} if study.has_listeners else {f"{name}_windows_with_constant_channel": constant}
        return Inputs([found.get(each) for each in speech.samples], layout, study.has_listeners, qc)

    def _layout(self, name: str, signal: Signal, study: SpeechStudy) -> TrackLayout:
        form = self.features.form
        n_frames = round(study.window_s * signal.rate_hz)
        own = self.delay_frames or max(round(self.delay_s * signal.rate_hz), 1)
        shares = self.features.delay_shares
        wanted = self.features.scales or sorted({max(round(share * own), 1) for share in shares})
        longest = n_frames - LEAST_OVERLAP
        delays = tuple(delay for delay in wanted if delay * (self.copies - 1) <= longest)
        if not delays and study.fitted and longest >= self.copies - 1:
            delays = (longest // (self.copies - 1),)
        if not delays:
            need_s = (min(wanted) * (self.copies - 1) + LEAST_OVERLAP) / signal.rate_hz
            raise NoFiles(
                f"data.window_s is {study.window_s:g}, but the {name} view's {self.copies} "
                f"copies need {need_s:.2f} s. Use longer windows, or lower views.{name}.n_delays."
            )
        if delays != tuple(wanted):
            log.info(
                f"Only delays of {listing(map(str, delays))} frames fit into {name}'s windows."
            )
        n_channels = len(signal.channels)
        n_rows = Delays(1, self.copies).rows(n_channels)
        windows = (1, -1) if study.whole_turns else (study.windows_per_group, n_frames)
        shape = {
            "spectra": (len(delays), n_rows),
            "matrices": (len(delays), n_rows, n_rows),
            "lags": (n_channels, n_channels, max(delays) * (self.copies - 1) + 1),
            "movement": (2, n_channels),
            "windows": (windows[0], signal.width, windows[1]),
        }[form]
        limits.SAMPLE_MB.check(abs(np.prod(shape)) * 4e-6, f"One sample of the {name} view")
        return TrackLayout(
            shape=shape,
            channels=signal.channels,
            form=form,
            rate_hz=signal.rate_hz,
            delays_frames=delays,
            n_delays=self.copies,
            bands=check_bands(self.bands),
            dither=self.features.dither,
            origins=signal.origins,
        )


def _extract(
    signal: Signal,
    layout: TrackLayout,
    blank: Request,
    workspace: Workspace,
    job: tuple[list[Recording], dict[SpeechSample, np.ndarray]],
) -> tuple[list, dict[str, int]]:
    """One subject's item per sample, and each recording's windows with a constant channel."""
    recordings, windows = job[0], list(job[1].values())
    path = workspace.cache.entry(
        _coordination, signal, layout, blank, workspace, recordings, windows
    )
    with np.load(path) as entry:
        items = entry.get("all", [CachedArray(path, str(n)) for n in range(len(windows))])
        counts = Counter(entry["constant"].tolist())
    return list(items), {recording.id: counts[recording.row] for recording in recordings}


def _coordination(
    signal: Signal,
    layout: TrackLayout,
    blank: Request,
    workspace: Workspace,
    recordings: Sequence[Recording],
    windows: Sequence[np.ndarray],
) -> Iterator[tuple[str, np.ndarray]]:
    """``windows`` has each sample's ``(group, window, 3)``."""
    every, size = np.concatenate(windows).reshape(-1, 3), windows[0].shape[1]
    cuts = signal.cut(blank._replace(recordings=recordings, windows=every), workspace.cache)
    yield "constant", every[[(np.ptp(cut, axis=1) == 0).any() for cut in cuts], 0].astype(int)
    if layout.dither:
        cuts = [_dithered(cut, layout.dither) for cut in cuts]
    groups = [cuts[start : start + size] for start in range(0, len(cuts), size)]
    try:
        arrays = _arrays(groups, layout, workspace.device)
        means = (_mean(list(islice(arrays, len(own))), layout.form) for own in windows)
        if layout.form in ("spectra", "movement"):  # Small enough to be read whole.
            yield "all", np.stack(list(means))
        else:
            yield from ((str(n), array.astype(np.float32)) for n, array in enumerate(means))
    except PlanumError as error:
        raise PlanumError(f"{recordings[0].place}: {error}") from error


def _dithered(window: np.ndarray, share: float) -> np.ndarray:
    """Every window gets the same noise, so that its spectrum follows from it alone."""
    noise = np.random.default_rng(0).standard_normal(window.shape)
    return window + share * window.std(1, keepdims=True) * noise


def _mean(arrays: Sequence[np.ndarray], form: str) -> np.ndarray:
    """Over a sample's groups: of logarithms for spectra. Raw windows take the middle group."""
    if form == "spectra" and len(arrays) > 1:
        mean = np.exp(np.log(np.maximum(arrays, FLOOR)).mean(0))
        return np.where(mean > 2 * FLOOR, mean, 0)  # Else empty ranks would count the groups.
    return arrays[len(arrays) // 2] if form == "windows" else np.mean(arrays, axis=0)


def _arrays(groups: list, layout: TrackLayout, device: str) -> Iterator[np.ndarray]:
    delays, n_delays = layout.delays_frames, layout.n_delays
    size = BATCH if device == "cpu" else CARD_BATCH
    for n_frames, run in groupby(groups, lambda windows: min(w.shape[1] for w in windows)):
        alike = [[window[:, :n_frames] for window in windows] for windows in run]
        for start in range(0, len(alike), size):
            x = torch.from_numpy(np.array(alike[start : start + size], float)).to(device)
            if layout.form == "lags":
                x = lag_correlations(x, layout.shape[-1])
            elif layout.form == "movement":
                x = _movement(x, layout.rate_hz)
            elif layout.form == "spectra":
                x = eigenspectra(x, delays, n_delays)
            elif layout.form == "matrices":
                x = torch.stack([correlation(x, Delays(delay, n_delays)) for delay in delays], 1)
            yield from x.cpu().numpy()


def _movement(x: torch.Tensor, rate_hz: float) -> torch.Tensor:
    """``(batch, 2, channel)``: the mean speed, and the range from the 5th to the 95th centile."""
    speed = x.diff(dim=-1).abs().mean((1, 3)) * rate_hz
    low, high = x.quantile(x.new_tensor([0.05, 0.95]), dim=-1).mean(2)
    return torch.stack([speed, high - low], 1)
