"""Linear SVMs for inner folds to choose among."""

from collections.abc import Sequence

from planum.heads.base import Head
from planum.heads.kernel import SVM


def linear_grid(C: Sequence[float] | float = (0.001, 0.01, 0.1)) -> list[Head]:
    """One SVM for each ``C``. On hundreds of standardised features, 0.1 is near a hard margin."""
    return [SVM(kernel="linear", C=c) for c in (C if isinstance(C, Sequence) else [C])]
