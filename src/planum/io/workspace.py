"""What every stage of a run works with."""

from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path

from planum.core.errors import PlanumError
from planum.core.workers import Workers
from planum.io.cache import Cache


@dataclass(frozen=True)
class Workspace:
    """The cache, the workers, and the torch device on which features are computed."""

    cache: Cache
    workers: Workers = field(default_factory=Workers, compare=False)
    device: str = "cpu"

    @classmethod
    def at(
        cls,
        cache_dir: str | Path | None = None,
        workers: Workers | None = None,
        device: str = "cpu",
    ) -> "Workspace":
        """A workspace whose cache is in a folder, which is made if need be.

        Parameters
        ----------
        cache_dir
            The default is the user's own: ``~/.cache/planum`` on Linux.
        workers
            The default is one job per core.
        device
            Where networks run: "cpu" or "cuda".
        """
        folder = Path(cache_dir or user_cache_path("planum")).expanduser().resolve()
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)  # It holds participants' features.
        except OSError as error:
            raise PlanumError(
                f"The cache {folder} cannot be made: {error.strerror}. Set cache_dir to a folder "
                "that you can write to."
            ) from error
        return cls(Cache(folder), workers or Workers(), device)
