"""Everything that a run found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from planum.core.inputs import Inputs
from planum.core.predictions import Predictions
from planum.core.study import Study


@dataclass(frozen=True, kw_only=True, eq=False)
class Method:
    """What a single-view system turned out to be, for the report. ``[@name]`` cites a reference.

    Attributes
    ----------
    view
        What its arrays are, in words.
    choices
        Each encoder and head that was fitted, in words, and in how many folds. Most first.
    standardised
        Whether its heads scaled the features.
    names
        Of the columns of its `Result.features`, where they have any.
    bands
        The ranges of normalised rank that it read, if the same ones in every fold.
    """

    view: str
    choices: Mapping[tuple[str, str], int]
    standardised: bool = True
    names: Sequence[str] = ()
    bands: Sequence[Sequence[float]] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """What `planum.Experiment.run` returns, and what a report is made from.

    A stored model's result on new people has nothing beyond ``qc``.

    Attributes
    ----------
    metrics
        ``metrics.json``, as docs/reference/outputs.md describes it.
    qc
        ``qc.csv``: the study's table, with the views' columns.
    settings
        The experiment, as `planum.core.spec.to_spec` describes it.
    inputs
        Each single-view system's arrays, row for row with the study.
    methods
        How each of those systems was built.
    fusion
        How they were fused, in words.
    features
        ``(row, feature)`` for the systems whose encoder fits nothing; NaN in a missing row.
    explanations
        For each system that can explain itself, `Encoder.explain`'s arrays, as means over
        held-out rows.
    """

    study: Study
    predictions: Predictions
    metrics: dict[str, Any]
    qc: pd.DataFrame
    settings: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, Inputs] = field(default_factory=dict)
    methods: Mapping[str, Method] = field(default_factory=dict)
    fusion: str = ""
    features: Mapping[str, np.ndarray] = field(default_factory=dict)
    explanations: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
