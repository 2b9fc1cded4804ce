"""The contract between a view and the fold loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from planum.core.inputs import Inputs, Layout
from planum.core.spec import Storable, in_words
from planum.core.study import Study
from planum.encoders.base import EncoderFactory, Flatten
from planum.heads.estimator import as_heads
from planum.io.workspace import Workspace
from planum.training.system import ViewSystem


@dataclass(frozen=True, kw_only=True)
class View(Storable, ABC):
    """Turns a study's rows into arrays. It sees no label and fits nothing, so it is cached.

    Every setting is in the key of what a view's methods cache. Declare one that only fitting
    reads with ``compare=False``, so that changing it recomputes nothing.

    Parameters
    ----------
    head
        For this view's features, in place of the experiment's.
    """

    head: Any = field(default=None, compare=False)

    @abstractmethod
    def inputs(
        self, name: str, study: Study, workspace: Workspace, trained: Layout | None = None
    ) -> Inputs:
        """An array for each row. Raises `Unavailable` if the view cannot run on this study.

        When a model scores new data, ``trained`` is the layout that it learned from. Prepare the
        data alike; the model refuses any other shape, channels or origins.
        """

    def encoders(self) -> Sequence[EncoderFactory]:
        """The candidates for turning its arrays into features."""
        return [Flatten]

    def systems(
        self,
        name: str,
        study: Study,
        workspace: Workspace,
        trained: Mapping[str, Layout] | None = None,
    ) -> dict[str, ViewSystem]:
        """Its systems by name. Only a view that has several overrides this."""
        inputs = self.inputs(name, study, workspace, trained[name] if trained else None)
        return {name: ViewSystem(inputs, self.encoders(), as_heads(self.head), name)}

    def in_words(self) -> str:
        """What its arrays are, for the methods paragraph."""
        return in_words(self)

    def for_tables(self) -> "View":
        """The view as ``planum extract`` uses it: without what only a network could read."""
        return self
