"""The contract between a view and the fold loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from planum.core.inputs import Inputs, Layout
from planum.core.spec import Storable
from planum.core.study import Study
from planum.encoders.base import EncoderFactory
from planum.heads.base import Head
from planum.io.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Branch:
    """One single-view system: arrays, and the way from them to scores.

    Attributes
    ----------
    encoders, heads
        Candidates. Where there are several pairs, inner folds choose one. Without heads, the
        experiment's are used.
    shared
        Whether the arrays belong to the sample rather than the observer, as an utterance's do.
        Such a branch learns from every listener's training samples, each once.
    qc
        Columns for ``qc.csv``, each mapping a recording's id to a value.
    """

    inputs: Inputs
    encoders: Sequence[EncoderFactory]
    heads: Sequence[Head] = ()
    shared: bool = False
    qc: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class View(Storable, ABC):
    """A reader and its fixed preparation. It sees no label and fits nothing, so it is cached."""

    def for_tables(self) -> "View":
        """The view as ``planum extract`` uses it: without what only a network could read."""
        return self

    @abstractmethod
    def branches(
        self,
        name: str,
        study: Study,
        workspace: Workspace,
        trained: Mapping[str, Layout] | None = None,
    ) -> dict[str, Branch]:
        """The view's systems by name: usually ``{name: branch}``, and none if its files are absent.

        When a model scores new data, ``trained`` has the layout of each of the model's
        branches. Build only those, prepare the data alike, and refuse what cannot be.
        """
