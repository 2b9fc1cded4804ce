"""Eigenvalues of many small symmetric matrices whose norm is 1 or more.

These are LAPACK's algorithms (Householder reduction, then the root-free QL iteration of Pal,
Walker and Kahan), arranged for matrices that fit in the cache.
"""

import numpy as np

from planum.functional.tdec.lanes import (
    WIDTH,
    if_greater,
    kernel,
    load,
    padded_zeros,
    splat,
    store,
    total,
)

_EPSILON = 2.0**-52
#: A squared off-diagonal this small moves no eigenvalue, and keeps every quotient finite.
_NEGLIGIBLE = 1e-40


@kernel
def tridiagonalise(matrix: np.ndarray, diagonal: np.ndarray, squares: np.ndarray) -> None:
    """Reduce the lower triangle of a `padded_zeros` matrix, destroying it.

    ``squares[i]`` receives the squared entry that joins ``diagonal[i]`` to the next.
    """
    size, stride = len(diagonal), matrix.shape[1]
    for row in range(size):
        for column in range(row - row % WIDTH, row):
            matrix[column, row] = matrix[row, column]
    work = padded_zeros(0, stride)
    u, v, w, p, q = work[0], work[1], work[2], work[3], work[4]
    for last in range(size - 1, -1, -1):
        # The previous reflection, matrix -= v w' + w v', is still to be applied.
        v_last, w_last = splat(v[last]), splat(w[last])
        for j in range(0, last + 1, WIDTH):
            store(u, j, load(matrix, last * stride + j) - v_last * load(w, j) - w_last * load(v, j))
            store(p, j, splat(0.0))
        diagonal[last] = u[last]
        if last == 0:
            break
        end = last - last % WIDTH + WIDTH
        u[last:end] = 0.0
        square = squares[last - 1] = _dot(u, u, end)
        scale = 0.0
        if square > _NEGLIGIBLE:
            norm = np.sqrt(square)
            scale = 1 / (square + abs(u[last - 1]) * norm)
            u[last - 1] += np.copysign(norm, u[last - 1])
        _update_and_multiply(matrix, last, u, v, w, p, q)
        along = splat((_dot(u, p, end) + _dot(u, q, end)) * scale / 2)
        for j in range(0, end, WIDTH):
            store(w, j, (load(p, j) + load(q, j) - along * load(u, j)) * splat(scale))
            store(v, j, load(u, j))
        w[last:end] = 0.0


@kernel
def _dot(left: np.ndarray, right: np.ndarray, size: int) -> float:
    products = splat(0.0)
    for j in range(0, size, WIDTH):
        products = products + load(left, j) * load(right, j)
    return total(products)


@kernel
def _update_and_multiply(
    matrix: np.ndarray,
    size: int,
    u: np.ndarray,
    v: np.ndarray,
    w: np.ndarray,
    p: np.ndarray,
    q: np.ndarray,
) -> None:
    """In one pass, four rows at a time: ``matrix -= v w' + w v'``, and ``p + q = matrix @ u``."""
    stride = matrix.shape[1]
    for i in range(0, size, 4):
        u0, u1, u2, u3 = splat(u[i]), splat(u[i + 1]), splat(u[i + 2]), splat(u[i + 3])
        v0, v1, v2, v3 = splat(v[i]), splat(v[i + 1]), splat(v[i + 2]), splat(v[i + 3])
        w0, w1, w2, w3 = splat(w[i]), splat(w[i + 1]), splat(w[i + 2]), splat(w[i + 3])
        q0 = q1 = q2 = q3 = splat(0.0)
        for j in range(0, i + 1, WIDTH):
            at, uj, vj, wj = i * stride + j, load(u, j), load(v, j), load(w, j)
            a0 = load(matrix, at) - v0 * wj - w0 * vj
            a1 = load(matrix, at + stride) - v1 * wj - w1 * vj
            a2 = load(matrix, at + 2 * stride) - v2 * wj - w2 * vj
            a3 = load(matrix, at + 3 * stride) - v3 * wj - w3 * vj
            store(matrix, at, a0)
            store(matrix, at + stride, a1)
            store(matrix, at + 2 * stride, a2)
            store(matrix, at + 3 * stride, a3)
            q0, q1, q2, q3 = q0 + a0 * uj, q1 + a1 * uj, q2 + a2 * uj, q3 + a3 * uj
            if j + WIDTH <= i:  # Blocks on the diagonal are stored whole, so have no mirror image.
                store(p, j, load(p, j) + a0 * u0 + a1 * u1 + a2 * u2 + a3 * u3)
        q[i], q[i + 1], q[i + 2], q[i + 3] = total(q0), total(q1), total(q2), total(q3)


@kernel
def diagonalise(diagonals: np.ndarray, squares: np.ndarray) -> None:
    """Turn ``(row, lane)`` tridiagonal matrices into their eigenvalues, unsorted, in place.

    One sweep is a chain of divisions, each waiting for the last, so eight cost as much as one.
    A lane that has converged stands still: no matrix's result depends on its neighbours.
    """
    shifts, moving = np.zeros(WIDTH), np.zeros(WIDTH)
    for top in range(len(diagonals) - 1):
        for _ in range(200):
            n_moving = 0
            for lane in range(WIDTH):
                a, b, square = diagonals[top, lane], diagonals[top + 1, lane], squares[top, lane]
                moving[lane] = square > (_EPSILON * (abs(a) + abs(b) + 0.01)) ** 2
                if moving[lane]:
                    n_moving += 1
                    half = (b - a) / 2
                    root = np.copysign(np.sqrt(half * half + square), half)
                    shifts[lane] = a - square / (half + root)
            if n_moving == 0:
                break
            _sweep(diagonals, squares, top, shifts, moving)
        else:
            raise ArithmeticError("The QL iteration did not converge.")


@kernel
def _sweep(
    diagonals: np.ndarray, squares: np.ndarray, top: int, shifts: np.ndarray, moving: np.ndarray
) -> None:
    zero, floor, shift, moves = splat(0.0), splat(_NEGLIGIBLE), load(shifts, 0), load(moving, 0)
    cosine, sine = splat(1.0), zero  # Both squared.
    below = (len(diagonals) - 1) * WIDTH
    gamma = load(diagonals, below) - shift
    p = gamma * gamma
    for at in range(below - WIDTH, (top - 1) * WIDTH, -WIDTH):
        alpha, square = load(diagonals, at), load(squares, at)
        square = if_greater(square, floor, square, floor)
        r = p + square
        store(squares, below, if_greater(moves, zero, sine * r, load(squares, below)))
        limit, previous = cosine * square, gamma
        cosine, sine = p / r, square / r
        gamma = cosine * (alpha - shift) - sine * previous
        value = previous + (alpha - gamma)
        store(diagonals, below, if_greater(moves, zero, value, load(diagonals, below)))
        p = if_greater(p, splat(1e-200), gamma * gamma * (r / p), limit)
        below = at
    store(squares, below, if_greater(moves, zero, sine * p, load(squares, below)))
    store(diagonals, below, if_greater(moves, zero, shift + gamma, load(diagonals, below)))
