"""Label-free features as tidy tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from planum.core.spec import to_spec
from planum.core.study import Study
from planum.training.system import ViewSystem


def feature_tables(
    study: Study, name: str, system: ViewSystem
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A system's named tables, each with a row per sample and a column per feature.

    One has the view's own values, averaged over any axis of varying length. Each encoder that
    fits nothing adds another, unless it repeats the first.
    """
    inputs, stem = system.inputs, name.replace("/", "_")
    rows = np.flatnonzero(inputs.present)
    ragged = tuple(axis for axis, size in enumerate(inputs.layout.shape) if size < 0)
    own = np.stack([array.mean(axis=ragged).ravel() for array in inputs.read(rows)])
    tables = {stem: own}
    for make, fixed in zip(system.encoders, system.fixed, strict=False):
        if not (fixed.shape[1] == own.shape[1] and np.allclose(fixed[rows], own)):
            tables.setdefault(f"{stem}_{to_spec(make)['$partial'].lower()}", fixed[rows])
    about = study.table[["id", "subject", "observer"]].assign(label=study.given("label"))
    others = study.covariates.drop(columns=[*about.columns, "original_label"], errors="ignore")
    about = about.join(others).iloc[rows]
    if study.simulated:
        about = about.assign(study="simulated")
    for title, values in tables.items():
        channels = inputs.layout.channels
        named = values is own and len(channels) == values.shape[1]
        columns = channels if named else [f"{title}_{k + 1}" for k in range(values.shape[1])]
        yield title, pd.concat([about, pd.DataFrame(values, about.index, columns)], axis=1)
