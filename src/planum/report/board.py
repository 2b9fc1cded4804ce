"""A run's scores, figures and settings, for TensorBoard."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from planum.core.spec import flatten
from planum.io.atomic import atomic
from planum.report.wording import METRICS


def write_board(
    output_dir: Path,
    metrics: Mapping[str, Any],
    settings: Mapping[str, Any],
    pictures: Mapping[str, bytes],
) -> None:
    """Write one event file, which a rerun replaces. ``main/*`` compares the runs of a sweep."""
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in _scalars(metrics)]
    for name, png in pictures.items():
        values.append(Summary.Value(tag=name, image=Summary.Image(encoded_image_string=png)))
    known = {key: metrics[key] for key in ("experiment", "simulated", "main") if key in metrics}
    folder = output_dir.resolve()
    hparams = hparams_pb(dict(flatten({**settings, **known})), f"{folder.name} in {folder.parent}")
    now = time.time()
    events = [
        Event(wall_time=now, file_version="brain.Event:2"),
        Event(wall_time=now, summary=hparams),
        Event(wall_time=now, summary=Summary(value=values)),
    ]
    path = output_dir / "tensorboard" / "events.out.tfevents.summary"
    with atomic(path) as draft, draft.open("wb") as file:
        for event in events:
            RecordWriter(file).write(event.SerializeToString())


def _scalars(metrics: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    systems = metrics["systems"]
    main, metric = systems[metrics["main"]], metrics.get("metric") or "r"
    low, high = main.get("interval") or (None, None)
    scalars = {
        **{f"main/{name}": main["sample"].get(name) for name in METRICS},
        f"main/{metric}_subject": (main.get("subject") or {}).get(metric),
        f"main/{metric}_low": low,
        f"main/{metric}_high": high,
        "main/p_value": main.get("p_value"),
        **{f"{metric}/{name}": system["sample"].get(metric) for name, system in systems.items()},
    }
    return ((tag, value) for tag, value in scalars.items() if value is not None)
