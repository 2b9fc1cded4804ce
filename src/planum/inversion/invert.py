"""An inverter at work on new recordings: a table of tracks for each."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.core.rates import RATE_HZ
from planum.core.workers import Workers
from planum.inversion.inverter import SpeechInverter
from planum.io.atomic import atomic
from planum.io.audio import audio_info, read_audio
from planum.io.manifest import read_manifest
from planum.io.tables import write_table
from planum.io.workspace import Workspace
from planum.storage.outputs import claim

_Job = tuple[Path, str | None, Path]


def invert_files(
    inverter: SpeechInverter,
    files: Sequence[Path],
    output_dir: Path,
    *,
    channel: str | None = None,
    plot: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Write ``NAME.tract.csv`` for each file, and with ``plot`` also a PNG and a PDF."""
    jobs = [(file, channel, output_dir / f"{file.stem}.tract.csv") for file in files]
    problems = Problems()
    for _, _, table in jobs:
        for suffix in (".csv", ".png", ".pdf") if plot else (".csv",):
            if (path := table.with_suffix(suffix)).exists() and not overwrite:
                problems.add(f"{path} exists. Pass --overwrite, or choose another --output-dir.")
    _invert_all(inverter, jobs, Workers(), problems)
    if plot:
        from planum.inversion.report import PLOTTED_S, spectrogram_figure
        from planum.io.audio import read_spans
        from planum.report.drawing import save

        for file, _, table in jobs:
            speech = next(read_spans(file, [(0, PLOTTED_S)], RATE_HZ, channel=channel))
            tracks = pd.read_csv(table, index_col="time", nrows=100 * PLOTTED_S).to_numpy().T
            draw = partial(
                spectrogram_figure, file.name, speech, RATE_HZ, tracks, inverter.channels
            )
            save(draw, table, simulated=inverter.notes.get("simulated", False))
    return [table for _, _, table in jobs]


def invert_manifest(
    model: str | Path,
    manifest: str | Path,
    output_dir: str | Path,
    *,
    workspace: Workspace,
    query: str | None = None,
    columns: dict[str, str] | None = None,
) -> Path:
    """Invert each row's whole ``audio`` into ``features/``, and list them in ``tracts.csv``."""
    inverter, problems = SpeechInverter.load(model).to(workspace.device), Problems()
    table = read_manifest(
        manifest, target=None, query=query, columns=columns, problems=problems
    ).table
    if "audio" not in table:
        problems.add(f"{manifest} has no audio column, so there is nothing to invert.")
    problems.raise_any()
    table = table.reindex(columns=["id", "subject", "audio", "channel"], fill_value="")
    names = table["id"].map(lambda name: re.sub(r"[^\w.-]", "_", name))
    table["tract"] = ("features/" + names + ".tract.csv").where(table["audio"] != "", "")
    heard = table[table["audio"] != ""]
    data = [[row.id, workspace.cache.digest(row.audio), row.channel] for row in heard.itertuples()]
    with claim(output_dir, model=inverter.fingerprint, data=data) as folder:
        jobs = [(Path(row.audio), row.channel, folder / row.tract) for row in heard.itertuples()]
        _invert_all(inverter, jobs, workspace.workers, problems)
        write_table(table[["id", "subject", "tract"]], folder / "tracts.csv")
    return folder / "tracts.csv"


def _invert_all(
    inverter: SpeechInverter, jobs: Sequence[_Job], workers: Workers, problems: Problems
) -> None:
    sources: dict[str, Path] = {}
    for file, channel, table in jobs:
        if (other := sources.setdefault(table.name.casefold(), file)) != file:
            problems.add(f"{other} and {file} would both be written to {table}. Invert them apart.")
        try:
            if audio_info(file, channel=channel).duration_s < 0.1:
                problems.add(f"{file} lasts under 0.1 s, too short to invert.")
        except PlanumError as error:
            problems.add(str(error))
    problems.raise_any()
    workers.map(partial(_invert, inverter), jobs, "Inverting")


def _invert(inverter: SpeechInverter, job: _Job) -> None:
    import pyarrow.csv

    file, channel, table = job
    rate_hz = inverter.sample_rate
    tracks = inverter.invert(read_audio(file, rate_hz, channel=channel), rate_hz).numpy(force=True)
    # Arrow writes every digit, which the smallest eigenvalues need, ten times as fast as pandas.
    columns = pyarrow.table(
        [np.arange(tracks.shape[1]) / 100, *tracks], ["time", *inverter.channels]
    )
    with atomic(table) as draft:
        pyarrow.csv.write_csv(columns, draft)
