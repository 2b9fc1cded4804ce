"""`data.query`: a pandas query, in the user's own spelling of columns and values."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd

from planum.core.errors import PlanumError
from planum.io.cells import find_column, is_number, listing, name_key, numbers

_TOKEN = re.compile(r"""('[^']*'|"[^"]*")|`([^`]*)`|([&|])""")
_METHODS = frozenset(
    {"str", "startswith", "endswith", "contains", "match", "fullmatch", "lower", "upper", "len"}
    | {"isin", "between", "isna", "notna", "isnull", "notnull", "abs", "mean", "median"}
)
_UNKNOWN_METHOD = f"it may only call these methods: {listing(sorted(_METHODS), 20)}."


def select(table: pd.DataFrame, query: str, path: Path) -> np.ndarray:
    """Which rows of a table of text satisfy ``query``.

    A column is read as numbers where it is compared with numbers, and as text where it is compared
    with text. So ``visit == 1`` and ``subject != '007'`` both mean what they say.
    """
    binder = _Binder(table, path)
    try:
        tree = binder.visit(ast.parse(_TOKEN.sub(binder.token, query).strip(), mode="eval"))
        chosen = pd.DataFrame(binder.columns).eval(ast.unparse(tree), engine="python")
    except PlanumError as error:
        raise PlanumError(f"data.query {query!r}: {error}") from error
    except Exception as error:  # pandas passes on whatever an operator raises.
        raise PlanumError(
            f"data.query {query!r} cannot be evaluated ({error}). "
            "Write it like: bprs_total >= 45 or label == 'HC'"
        ) from error
    if not (isinstance(chosen, pd.Series) and pd.api.types.is_bool_dtype(chosen)):
        raise PlanumError(f"data.query {query!r} must be true or false for each row, as age > 17.")
    return chosen.to_numpy(bool)


class _Binder(ast.NodeTransformer):
    """Replaces each column's name by a variable that holds it as text or as numbers."""

    def __init__(self, table: pd.DataFrame, path: Path) -> None:
        self.table, self.path = table, path
        self.columns: dict[str, pd.Series] = {}

    def token(self, match: re.Match[str]) -> str:
        text, quoted_name, operator = match.groups()
        if operator:  # In a pandas query these bind as loosely as the words do.
            return " and " if operator == "&" else " or "
        return text or f"_{find_column(self.table, quoted_name)}"

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        sides = [node.left, *node.comparators]
        return self._bind_beside(node, sides, sides)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not isinstance(node.func, ast.Attribute):
            raise PlanumError(_UNKNOWN_METHOD)
        return self._bind_beside(node, [node.func.value], node.args)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr not in _METHODS:
            raise PlanumError(_UNKNOWN_METHOD)
        if node.attr == "str" and isinstance(node.value, ast.Name):
            self._bind(node.value, numeric=False)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self.columns:
            self._bind(node, numeric=all(is_number(cell) for cell in self._text(node) if cell))
        return node

    def _bind_beside(self, node: ast.AST, sides: list[ast.expr], given: list[ast.expr]) -> ast.AST:
        """Read the columns among ``sides`` as the kind of value that ``given`` holds."""
        literals = [literal for side in given for literal in _literals(side)]
        for name in (side for side in sides if isinstance(side, ast.Name) and literals):
            text = self._text(name)
            cells = text.unique()
            for literal in literals:
                if isinstance(literal.value, bool) and not any(map(is_number, cells)):
                    literal.value = str(literal.value)
            words = [literal for literal in literals if isinstance(literal.value, str)]
            self._bind(name, numeric=not words)
            spelling = {name_key(str(word.value)): str(word.value) for word in words}
            same = {cell: spelling[key] for cell in cells if (key := name_key(cell)) in spelling}
            if same:
                self.columns[name.id] = text.map(same).fillna(self.columns[name.id])
        return self.generic_visit(node)

    def _text(self, node: ast.Name) -> pd.Series:
        if (name := find_column(self.table, node.id)) not in self.table:
            raise PlanumError(
                f"{self.path} has no {node.id.lstrip('_')} column. It has: "
                f"{listing(self.table.columns, 30)}. Put quotation marks around a value."
            )
        return self.table[name]

    def _bind(self, node: ast.Name, *, numeric: bool) -> None:
        text = self._text(node)
        values = (
            numbers(self.table, str(text.name), self.path) if numeric else text.mask(text == "")
        )
        node.id = f"_column{len(self.columns)}"
        self.columns[node.id] = pd.Series(values, self.table.index)


def _literals(node: ast.expr) -> list[ast.Constant]:
    """The values in ``3``, ``-3`` or ``['a', 'b']``; none where a column takes part."""
    parts = list(ast.walk(node))
    if any(isinstance(part, ast.Name) for part in parts):
        return []
    return [part for part in parts if isinstance(part, ast.Constant)]
