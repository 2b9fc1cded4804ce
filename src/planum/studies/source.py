"""What every kind of study shares: a manifest, a target, and a simulation to fall back on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from planum.core.errors import Problems
from planum.core.spec import Storable
from planum.core.study import Study
from planum.io.manifest import Manifest, read_manifest
from planum.io.workspace import Workspace
from planum.studies.speech.conditions import with_conditions


@dataclass(frozen=True, kw_only=True)
class Source(Storable, ABC):
    """The ``data`` settings, and how they become a `Study`.

    Parameters
    ----------
    manifest
        The study's table. Without one, a simulated study is written to the cache and read.
    target
        The column to predict. None reads new recordings, whose labels may be absent.
    regression
        Whether the target is a number rather than a class.
    query
        A pandas query that selects rows of the manifest.
    columns
        Our column names, mapped to the manifest's.
    centre
        Subtract each person's own mean, where labels vary within every person.
    """

    manifest: str | Path | None = None
    target: str | None = "label"
    regression: bool = False
    query: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    centre: bool = False

    @abstractmethod
    def load(self, workspace: Workspace, *, thorough: bool = False) -> Study:
        """Read the study, or raise one `PlanumError` that lists every problem found.

        ``thorough`` also decodes every signal to its end, as ``planum check`` does.
        """

    def study(self, workspace: Workspace, *, thorough: bool = False) -> Study:
        """What `load` reads, with the recording conditions of any audio among its confounds."""
        return with_conditions(self.load(workspace, thorough=thorough), workspace)

    def read_manifest(self, path: str | Path, problems: Problems) -> Manifest:
        """The rows that these settings select."""
        return read_manifest(
            path,
            target=self.target,
            regression=self.regression,
            query=self.query,
            columns=self.columns,
            problems=problems,
        )

    def portable(self) -> Self:
        return replace(self, manifest=None, target=None, query=None, columns={})
