"""What all views of multichannel tracks share: from windows to cached TDEC features."""

import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import numpy as np
import torch

from planum.core import limits
from planum.core.errors import PlanumError
from planum.core.inputs import Inputs, Layout, Stored, TrackLayout
from planum.core.study import Study
from planum.functional.bands import check_bands
from planum.functional.lags import lag_correlations
from planum.functional.tdec import Delays
from planum.io.cells import listing
from planum.io.workspace import Workspace
from planum.nn.tdec import TDECCorrelation, TDECEigenspectrum
from planum.studies.interviews import InterviewStudy
from planum.studies.interviews.sampling import Item
from planum.views.base import Branch, View
from planum.views.features import TrackFeatures
from planum.views.signals import Signal

#: The copies must overlap in this many frames of a window.
LEAST_OVERLAP = 5
#: Samples that are solved at once.
BATCH = 16

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class MeasuredLayout(TrackLayout):
    """A layout that also says what measured the tracks, such as an inverter's fingerprint."""

    origins: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class TrackView(View):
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
        Copies of each channel.
    bands
        Ranges of normalised rank, for `planum.encoders.spectrum.Bands`.
    """

    channels: Sequence[str] | None = None
    delay_s: float = 0.07
    delay_frames: int | None = None
    n_delays: int = 15
    bands: Sequence[tuple[float, float]] = ((0, 0.03), (0.95, 1))
    features: TrackFeatures = field(default_factory=TrackFeatures)

    def __post_init__(self) -> None:
        check_bands(self.bands)
        Delays(1 if self.delay_frames is None else self.delay_frames, self.n_delays)
        if not (isinstance(self.delay_s, int | float) and 0 < self.delay_s < 3600):
            raise PlanumError(f"delay_s is {self.delay_s!r}. Give seconds, such as 0.07.")
        if isinstance(self.channels, str) or (self.channels is not None and not self.channels):
            raise PlanumError(f"channels is {self.channels!r}. List some, as [LA,LP], or use null.")

    @abstractmethod
    def signal(self, name: str, study: InterviewStudy, workspace: Workspace) -> Signal | None:
        """The view's channels, or None if the study has no files for it."""

    def for_tables(self) -> "TrackView":
        if self.features.form == "spectra":
            return self
        return replace(self, features=TrackFeatures())

    def branches(
        self,
        name: str,
        study: Study,
        workspace: Workspace,
        trained: Mapping[str, Layout] | None = None,
    ) -> dict[str, Branch]:
        if not isinstance(study, InterviewStudy):
            raise PlanumError(f"The {name} view reads interviews. Use it with data=interviews.")
        if trained is not None and name not in trained:
            return {}
        known = trained[name] if trained else None
        view = replace(self, channels=known.channels) if known else self
        signal = view.signal(name, study, workspace)
        if signal is None:
            return {}
        layout = self._layout(name, signal, study)
        if isinstance(known, MeasuredLayout):
            layout = _as_trained(name, layout, known)

        window_s = None if study.source.whole_turns else study.source.window_s
        subjects = defaultdict(list)  # One job per subject, whose files are analysed together.
        for item in study.items:
            subjects[item.recordings[0].subject].append(item)
        job = partial(_extract, _Recipe(signal, layout, window_s, workspace))
        found = {}
        for share in workspace.workers.map(job, list(subjects.values()), f"Extracting {name}"):
            found.update(share)
        inputs = Inputs([each for item in study.items for each in found[item.name][0]], layout)
        if not inputs.present.any():
            return {}
        constant = {id_: n for _, counts in found.values() for id_, n in counts.items()}
        qc = {f"{name}_windows_with_constant_channel": constant}
        return {name: Branch(inputs, self.features.encoders, qc=qc)}

    def _layout(self, name: str, signal: Signal, study: InterviewStudy) -> MeasuredLayout:
        source, form = study.source, self.features.form
        n_frames = round(source.window_s * signal.rate_hz)
        own = self.delay_frames or max(round(self.delay_s * signal.rate_hz), 1)
        wanted = self.features.scales or [own]
        longest = n_frames - LEAST_OVERLAP
        delays = tuple(delay for delay in wanted if delay * (self.n_delays - 1) <= longest)
        if not delays:
            need_s = (min(wanted) * (self.n_delays - 1) + LEAST_OVERLAP) / signal.rate_hz
            raise PlanumError(
                f"data.window_s is {source.window_s:g}, but the {name} view's {self.n_delays} "
                f"copies need {need_s:.2f} s. Use longer windows, or lower views.{name}.n_delays."
            )
        if len(delays) < len(wanted):
            log.info(
                f"Only delays of {listing(map(str, delays))} frames fit into {name}'s windows."
            )
        n_channels = len(signal.channels)
        n_rows = Delays(1, self.n_delays).rows(n_channels)
        windows = (1, -1) if source.whole_turns else (source.windows_per_sample, n_frames)
        shape = {
            "spectra": (len(delays), n_rows),
            "matrices": (len(delays), n_rows, n_rows),
            "lags": (n_channels, n_channels, max(delays) * (self.n_delays - 1) + 1),
            "windows": (windows[0], signal.width, windows[1]),
        }[form]
        limits.SAMPLE_MB.check(abs(np.prod(shape)) * 4e-6, f"One sample of the {name} view")
        return MeasuredLayout(
            shape=shape,
            channels=signal.channels,
            form=form,
            rate_hz=signal.rate_hz,
            delays_frames=delays,
            n_delays=self.n_delays,
            bands=check_bands(self.bands),
            origins=signal.origins,
        )


@dataclass(frozen=True)
class _Recipe:
    signal: Signal
    layout: TrackLayout
    window_s: float | None
    workspace: Workspace


def _as_trained(name: str, layout: MeasuredLayout, trained: MeasuredLayout) -> MeasuredLayout:
    if not set(layout.origins) <= set(trained.origins):
        raise PlanumError(
            f"The model's {name} view learned from {listing(trained.origins)}, and these "
            f"recordings would come from {listing(layout.origins)}. Their spectra cannot be "
            "compared. Use the same kind of file and the same inverter, or train again."
        )
    return trained


def _extract(recipe: _Recipe, items: Sequence[Item]) -> dict[str, tuple[list, dict[str, int]]]:
    """For each item: an input per sample, and how many windows have a constant channel."""
    signal, layout, found = recipe.signal, recipe.layout, {}
    for item in items:
        windows = {n: signal.windows(item, sample) for n, sample in enumerate(item.samples)}
        covered = {n: each for n, each in windows.items() if each is not None}
        inputs: dict[int, np.ndarray | Stored] = {}
        counts = {}
        if covered:
            every = np.stack(list(covered.values()))
            settings = (layout.form, layout.shape, layout.delays_frames, layout.n_delays)
            key = (signal.key(item), every, recipe.window_s, settings)
            compute = partial(_features, recipe, item, every)
            path = recipe.workspace.cache.entry("coordination", key, compute)
            with np.load(path) as entry:
                stored = [Stored(path, str(number)) for number in range(len(covered))]
                inputs = dict(zip(covered, entry.get("spectra", stored), strict=True))
                owners = every[..., 0][entry["constant"]]
            counts = {r.id: int((owners == i).sum()) for i, r in enumerate(item.recordings)}
        found[item.name] = [inputs.get(number) for number in windows], counts
    return found


def _features(recipe: _Recipe, item: Item, windows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """``windows`` is ``(sample, window, 3)``."""
    size = windows.shape[1]
    cuts = recipe.signal.cut(item, windows.reshape(-1, 3), recipe.window_s, recipe.workspace.cache)
    constant = [(np.ptp(cut, axis=1) == 0).any() for cut in cuts]
    yield "constant", np.reshape(constant, (-1, size))
    samples = [cuts[start : start + size] for start in range(0, len(cuts), size)]
    try:
        arrays = _arrays(samples, recipe.layout, recipe.workspace.device)
        if recipe.layout.form == "spectra":  # Small enough to be read whole.
            yield "spectra", np.stack(list(arrays))
        else:
            yield from ((str(n), array.astype(np.float32)) for n, array in enumerate(arrays))
    except PlanumError as error:
        raise PlanumError(f"{item.recordings[0].place}: {error}") from error


def _arrays(samples: list, layout: TrackLayout, device: str) -> Iterator[np.ndarray]:
    layer = TDECEigenspectrum if layout.form == "spectra" else TDECCorrelation
    for n_frames, run in groupby(samples, lambda windows: min(w.shape[1] for w in windows)):
        alike = [[window[:, :n_frames] for window in windows] for windows in run]
        for start in range(0, len(alike), BATCH):
            x = torch.from_numpy(np.array(alike[start : start + BATCH], float)).to(device)
            if layout.form == "lags":
                x = lag_correlations(x, layout.shape[-1])
            elif layout.form != "windows":
                x = torch.stack([layer(d, layout.n_delays)(x) for d in layout.delays_frames], 1)
            yield from x.cpu().numpy()
