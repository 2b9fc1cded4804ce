"""Long tables of numbers, such as a face tracker writes."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from planum.core import limits
from planum.core.errors import PlanumError
from planum.io.cells import MISSING, is_number, numbers, seconds
from planum.io.files import decode, reading, suffix
from planum.io.headers import Aliases, Header
from planum.io.tables import SEPARATORS, read_under


def read_numbers(
    path: str | Path,
    wanted: Callable[[str], object],
    required: Sequence[str] = (),
    aliases: Aliases | None = None,
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read the ``wanted`` columns of a long table as floats; otherwise like `read_table`.

    Plain files are parsed by Arrow, which releases the GIL. Any other is parsed as in
    `read_table`, which is slower but names the row of a fault. A column called ``time`` may hold
    ``hh:mm:ss``, and columns of text are skipped, unless ``text`` names them.
    """
    path, header = Path(path), Header(required, aliases, wanted)
    with reading(path, "a table"):
        frame = _read_with_arrow(path, header, text)
    if frame is None:
        table = read_under(path, header, limits.RESAVED_TRACK_MB)
        columns = {
            name: (seconds if name == "time" else numbers)(table, name, path)
            for name in table
            if name not in text and (name in header.spellings or not _is_text(table[name]))
        }
        frame = pd.DataFrame(columns, index=table.index).join(table.filter(text).replace("", None))
    return frame.dropna(how="all")


def _is_text(column: pd.Series) -> bool:
    return any(column) and not any(map(is_number, column.unique()))


def _read_with_arrow(path: Path, header: Header, text: Sequence[str]) -> pd.DataFrame | None:
    """The table if its header comes first and its wanted cells are plain numbers, else None."""
    limits.TRACK_MB.check(path.stat().st_size / 1e6, path)
    if suffix(path) not in (".csv", ".tsv", ".txt"):
        return None
    with pa.input_stream(path) as stream:
        first_line = decode(stream.read(1 << 16)).partition("\n")[0]
    separator = max(SEPARATORS, key=first_line.count)
    titles = next(csv.reader([first_line], delimiter=separator, skipinitialspace=True), [])
    try:
        columns = header.columns(titles, str(path))
    except PlanumError:
        return None
    keys = {f"f{position}": name for name, position in columns.items()}
    numeric = [key for key, name in keys.items() if name not in text]
    if len(numeric) < 2:
        return None
    names = [f"f{position}" for position in range(len(titles))]
    read = pyarrow.csv.ReadOptions(use_threads=False, skip_rows=1, column_names=names)
    parse = pyarrow.csv.ParseOptions(
        delimiter=separator, quote_char=False, ignore_empty_lines=False
    )
    convert = pyarrow.csv.ConvertOptions(
        include_columns=list(keys),
        column_types={key: pa.float64() if key in numeric else pa.string() for key in keys},
        null_values=list(MISSING),
        strings_can_be_null=True,
    )
    batches, n_rows = [], 0
    try:
        with pa.input_stream(path) as stream:
            for batch in pyarrow.csv.open_csv(stream, read, parse, convert):
                n_rows += batch.num_rows
                limits.TABLE_ROWS.check(n_rows, path)
                limits.TABLE_CELLS.check(n_rows * len(keys), path)
                batches.append(batch)
    except pa.ArrowInvalid:
        return None
    if not batches:
        return None
    table, rows = pa.Table.from_batches(batches), range(2, n_rows + 2)
    values = np.stack([table[key].to_numpy() for key in numeric]).T
    frame = pd.DataFrame(values, rows, [keys[key] for key in numeric], copy=False)
    return frame.assign(**{keys[key]: table[key].to_numpy() for key in keys if key not in numeric})
