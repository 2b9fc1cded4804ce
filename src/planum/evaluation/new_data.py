"""A model's source, pointed at new recordings."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from planum.core.errors import PlanumError
from planum.core.spec import to_spec
from planum.studies.source import Source

#: These describe the new files. Every other setting shapes the samples, and stays as in training.
READING = (
    "bids_dir",
    "channel",
    "columns",
    "confounds",
    "cut_silences",
    "face_rate_hz",
    "manifest",
    "max_mismatch_s",
    "max_unreadable",
    "min_duration_s",
    "query",
    "removed_scans",
    "single_speaker",
    "skip_scans",
    "slice_time",
    "space",
    "tr_s",
)


def source_for(trained: Source, manifest: str | Path, data: Mapping[str, Any]) -> Source:
    """Refuses a setting in ``data`` that would give the model samples of another kind."""
    known = {setting.name for setting in fields(trained)}
    for name, value in data.items():
        if name not in known:
            raise PlanumError(f"data.{name} does not apply to this model's kind of study.")
        if name not in READING and to_spec(value) != to_spec(getattr(trained, name)):
            allowed = ", ".join(name for name in READING if name in known)
            raise PlanumError(
                f"data.{name} cannot change after training, as a model scores only samples like "
                f"those that it learned from. Leave it out. These may be set: {allowed}."
            )
    return replace(trained, **{"manifest": manifest, **data})
