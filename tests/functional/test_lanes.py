"""`lanes` emits LLVM code through Numba. Run these before raising Numba's upper bound.

They compile afresh, because the kernels that Numba keeps on disk would hide a break.
"""

import numpy as np
from numba import njit

from planum.functional.tdec.lanes import WIDTH, if_greater, load, splat, store, total


def test_every_operation_matches_numpy_and_compiles_to_vector_instructions():
    @njit
    def combine(values, out):
        a, b = load(values, 1), load(values, 1 + WIDTH)
        store(out, 1, if_greater(a, b, a * b + splat(2.0), (a - b) / b))
        return total(a) - total(b)

    values, out = np.random.default_rng(0).normal(size=1 + 2 * WIDTH), np.zeros(WIDTH + 2)
    a, b = values[1:].reshape(2, WIDTH)
    np.testing.assert_allclose(combine(values, out), a.sum() - b.sum())
    np.testing.assert_allclose(out, np.pad(np.where(a > b, a * b + 2, (a - b) / b), 1))
    (code,) = combine.inspect_llvm().values()
    assert f"fmul contract <{WIDTH} x double>" in code
    assert f"llvm.vector.reduce.fadd.v{WIDTH}f64" in code
