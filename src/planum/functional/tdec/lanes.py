"""Several floats as one Numba type, which LLVM maps to the processor's vector registers.

The compiler vectorises long loops by itself, but not the short rows of a triangle, nor a
recurrence run on eight matrices at once. Offsets count values from the start of a C-contiguous
array, and are not checked. There are `WIDTH` lanes of float64, or `SINGLE_WIDTH` of float32.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
SINGLE_WIDTH = 16 if binding.get_host_cpu_features().get("avx512f") else 8
_SINGLE_VECTOR = ir.VectorType(ir.FloatType(), SINGLE_WIDTH)
_INDEX = ir.IntType(32)

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
_SINGLE_LANES = _Lanes("single lanes")
_VECTORS = {_LANES: _VECTOR, _SINGLE_LANES: _SINGLE_VECTOR}
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTORS[kind]))


def _lanes_of(number: Any) -> Any:
    return _SINGLE_LANES if number == types.float32 else _LANES


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    vector = _VECTORS[_lanes_of(signature.args[0].dtype)]
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes_of(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _lanes_of(array.dtype)), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """One number in every lane."""
    number = types.float32 if value == types.float32 else types.float64
    vector = _VECTORS[_lanes_of(number)]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(vector(None), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.count)(None))

    return _lanes_of(number)(number), emit


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of lanes of float64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        kind = ir.FunctionType(double, [double, _VECTOR])
        add = builder.module.declare_intrinsic(f"llvm.vector.reduce.fadd.v{WIDTH}f64", fnty=kind)
        return builder.call(add, [double(-0.0), *arguments], fastmath=["reassoc"])

    return types.float64(_LANES), emit


@intrinsic
def if_greater(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """``then if left > right else otherwise``, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return left(left, left, left, left), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return left(left, left), emit

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]
        suits = left == right and left in _VECTORS
        return (lambda left, right: apply(left, right)) if suits else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@kernel
def padded_zeros(rows: int, columns: int) -> np.ndarray:
    """Zeros with spare rows, and each row on a cache line and a whole number of tiles wide."""
    rows, columns = rows + WIDTH, columns + -columns % (2 * WIDTH)
    memory = np.zeros(rows * columns + WIDTH)
    start = -np.intp(memory.ctypes.data) // 8 % WIDTH
    return memory[start : start + rows * columns].reshape(rows, columns)


@kernel
def add_product(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, starts: np.ndarray, width: int
) -> None:
    """Add ``left`` times the matrix whose row ``k`` is ``right.flat[starts[k] :][:width]``.

    The rows may overlap, as delayed copies do. ``out`` and ``right`` come from `padded_zeros`,
    because tiles of 3 rows by 16 columns run past their ends.
    """
    stride, last = out.shape[1], len(left) - 1
    for column in range(0, width, 2 * WIDTH):
        for row in range(0, len(left), 3):
            first, second, third = left[row], left[min(row + 1, last)], left[min(row + 2, last)]
            a0 = a1 = b0 = b1 = c0 = c1 = splat(0.0)
            for k in range(len(starts)):
                low, high = load(right, starts[k] + column), load(right, starts[k] + column + WIDTH)
                a, b, c = splat(first[k]), splat(second[k]), splat(third[k])
                a0, a1 = a0 + a * low, a1 + a * high
                b0, b1 = b0 + b * low, b1 + b * high
                c0, c1 = c0 + c * low, c1 + c * high
            at = row * stride + column
            for low, high in ((a0, a1), (b0, b1), (c0, c1)):
                store(out, at, load(out, at) + low)
                store(out, at + WIDTH, load(out, at + WIDTH) + high)
                at += stride
