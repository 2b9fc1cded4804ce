"""What every stage of a run works with."""

from dataclasses import dataclass, field

from planum.core.workers import Workers
from planum.io.cache import Cache


@dataclass(frozen=True)
class Workspace:
    """The cache, the workers, and the torch device on which features are computed."""

    cache: Cache
    workers: Workers = field(default_factory=Workers)
    device: str = "cpu"
