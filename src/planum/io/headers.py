"""Finding a table's header, and the columns that its names mean."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

from planum.core.errors import PlanumError
from planum.io.cells import clean, column_name, listing

Aliases = Mapping[str, str | Sequence[str]]

_HEADER_WITHIN_ROWS = 30


class Header:
    """Finds the header among a table's first rows, and names the ``wanted`` columns."""

    def __init__(
        self,
        required: Sequence[str],
        aliases: Aliases | None,
        wanted: Callable[[str], object] = lambda name: True,
    ) -> None:
        self.required, self.wanted = required, wanted
        others = {**dict.fromkeys(required, ()), **(aliases or {})}
        self.others = {n: [each] if isinstance(each, str) else each for n, each in others.items()}
        self.spellings = {n: list(map(_bare, [n, *each])) for n, each in self.others.items()}

    def likeness(self, row: Sequence[str]) -> tuple[int, int]:
        """How many required columns a row names, then how many words it holds."""
        words = {_bare(cell) for cell in row if any(map(str.isalpha, cell))}
        return sum(not words.isdisjoint(self.spellings[n]) for n in self.required), len(words)

    def find(self, rows: Iterable[Sequence[str]]) -> tuple[tuple[int, int], int]:
        """The likeness and position of the first row that is most like a header."""
        scores = [self.likeness(row) for row in islice(rows, _HEADER_WITHIN_ROWS)] or [(0, 0)]
        return max(scores), scores.index(max(scores))

    def columns(self, row: Sequence[str], place: str) -> dict[str, int]:
        """Each wanted column's position. Of alike names, all but the one meant get a number."""
        row = list(map(clean, row))
        names, bare = [column_name(cell) for cell in row], [_bare(cell) for cell in row]
        for name, spellings in self.spellings.items():
            found = next((spelling for spelling in spellings if spelling in bare), None)
            if not (alike := [at for at, each in enumerate(bare) if each == found]):
                continue
            twins = [row[at] for at in alike]
            exact = next((each for each in (*self.others[name], name) if each in twins), None)
            meant = [at for at in alike if row[at] == exact] or [
                at for at in alike if names[at] == name
            ]
            if len(meant := meant or alike) > 1:
                raise PlanumError(f"{place}: two columns are called {name}. Rename one.")
            for at in alike:
                names[at] = f"{name}_{at + 1}" if names[at] == name else names[at]
            names[meant[0]] = name
        if absent := [name for name in self.required if name not in names]:
            raise PlanumError(
                f"{place}: the header has no {' or '.join(absent)} column. "
                f"It has: {listing(filter(None, names)) or 'no names'}."
            )
        columns: dict[str, int] = {}
        for position, name in enumerate(names):
            if name:
                columns[f"{name}_{position + 1}" if name in columns else name] = position
        return {name: position for name, position in columns.items() if self.wanted(name)}


def _bare(header: str) -> str:
    return column_name(header).replace("_", "")
