"""What every kind of experiment has, whatever it trains."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from planum.core.errors import PlanumError
from planum.core.spec import to_spec
from planum.core.workers import Workers
from planum.evaluation.protocols import Protocol
from planum.io.workspace import Workspace
from planum.training.trainers import Trainers


@dataclass(frozen=True, kw_only=True, eq=False)
class BaseExperiment:
    name: str = "experiment"
    protocol: Protocol = field(default_factory=Protocol)
    seed: int = 0
    trainers: Trainers = field(default_factory=Trainers)
    workers: Workers = field(default_factory=Workers)
    cache_dir: str | Path | None = None

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise PlanumError(f"seed is {self.seed}, and must not be negative.")
        self.trainers.local_device(self.workers)

    @property
    def settings(self) -> dict[str, Any]:
        """All that shapes the result, in JSON types."""
        names = [f.name for f in fields(self) if f.name not in ("workers", "cache_dir")]
        return to_spec({name: getattr(self, name) for name in names})

    @property
    def workspace(self) -> Workspace:
        return Workspace.at(self.cache_dir, self.workers, self.trainers.local_device(self.workers))
