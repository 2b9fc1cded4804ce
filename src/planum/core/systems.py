"""Which single-view systems are fused, and which system is the headline."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from planum.core.errors import PlanumError


@dataclass(frozen=True)
class Systems:
    """Names may hold ``*``, which stands for any text.

    Parameters
    ----------
    fuse
        Each fusion's members. A ``*`` in the fusion's name makes one fusion per match, so
        ``{"fused/*": ["fisher", "cnn/*"]}`` gives one per region. A fusion that is left with
        fewer than two members is not made. By default all views are fused, as "fused".
    main
        The first of these that exists is the main system; failing that, the first fusion or view.
    """

    fuse: Mapping[str, Sequence[str]] | None = None
    main: Sequence[str] | str = ()

    def check(self, views: Collection[str]) -> None:
        """Refuse a plain name that is no view's and no fusion's. A region may well be absent."""
        fuse = self.fuse or {"fused": ()}
        for name in [*self._main, *(member for members in fuse.values() for member in members)]:
            if not set("*/") & set(name) and name not in (*views, *fuse):
                known = ", ".join(dict.fromkeys([*views, *fuse]))
                raise PlanumError(
                    f"The setting systems names {name}, which is no view or fusion of this "
                    f"experiment. Choose from {known}."
                )

    def fusions(
        self, views: Collection[str], tasks: Collection[str] = ()
    ) -> dict[str, tuple[str, ...]]:
        """With ``tasks``, each view is also fused over them, and each task over the views."""
        fusions, wanted = {}, dict({"fused": ["*"]} if self.fuse is None else self.fuse)
        if tasks:
            names = dict.fromkeys(view.partition("/")[0] for view in views)
            wanted |= {name: [name] for name in names if name not in wanted}
            wanted |= {f"task/{task}": [f"*/{task}"] for task in tasks}
        for name, patterns in wanted.items():
            fills = ["*"]
            if "*" in name:
                prefixes = [pattern.partition("*")[0] for pattern in patterns if "*" in pattern]
                fills = [v.removeprefix(p) for p in prefixes for v in views if v.startswith(p)]
            for fill in fills:
                members = _matching([pattern.replace("*", fill) for pattern in patterns], views)
                if len(members) > 1:
                    fusions[name.replace("*", fill)] = members
        return fusions

    def headline(self, systems: Collection[str]) -> str:
        return _matching([*self._main, "*"], systems)[0]

    @property
    def _main(self) -> Sequence[str]:
        return [self.main] if isinstance(self.main, str) else self.main


def _matching(patterns: Sequence[str], names: Collection[str]) -> tuple[str, ...]:
    """A name that no system has stands for those that start with it and a slash."""
    patterns = [p if p in names or "*" in p else f"{p}/*" for p in patterns]
    hits = (n for pattern in patterns for n in names if n == pattern or fnmatchcase(n, pattern))
    return tuple(dict.fromkeys(hits))
