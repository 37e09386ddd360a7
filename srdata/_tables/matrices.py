"""Small linear algebra, written out so that it is compiled and the same on every machine."""

import math

import numpy as np

from srdata._base.arrays import Doubles1, Doubles2
from srdata._jit.linking import linked

Rows = tuple[tuple[float, ...], ...]
_SWEEPS = 6  # Jacobi's method doubles its digits with each


def inverse(rows: Rows) -> Rows:
    cofactors = tuple(tuple(_cofactor(rows, x, y) for x in range(3)) for y in range(3))
    determinant = sum(rows[0][x] * cofactors[x][0] for x in range(3))
    return tuple(tuple(value / determinant for value in row) for row in cofactors)


def _cofactor(rows: Rows, y: int, x: int) -> float:
    first, second = rows[(y + 1) % 3], rows[(y + 2) % 3]
    return first[(x + 1) % 3] * second[(x + 2) % 3] - first[(x + 2) % 3] * second[(x + 1) % 3]


def weighted_gram(rows: Rows, weights: tuple[float, ...]) -> Rows:
    """rows · diag(weights) · rowsᵀ."""
    return tuple(tuple(sum(rows[y][n] * weights[n] * rows[x][n] for n in range(3)) for x in range(3)) for y in range(3))


def eigen(symmetric: Rows) -> tuple[tuple[float, ...], Rows]:
    """The eigenvalues from the largest down, and their vectors as columns."""
    values = np.array(symmetric, np.float64)
    vectors = np.zeros((3, 3))
    _diagonalise(values, vectors)
    a, b, c = (values[n, n] for n in range(3))
    first = 0 if a >= max(b, c) else 1 if b >= c else 2
    last = 2 if c <= min(a, b) else 1 if b <= a else 0
    order = first, 3 - first - last, last
    return tuple(float(values[n, n]) for n in order), tuple(
        tuple(float(vectors[y, n]) for n in order) for y in range(3)
    )


@linked()
def _diagonalise(matrix: Doubles2, vectors: Doubles2) -> None:
    for n in range(3):
        vectors[n, n] = 1
    for turn in range(3 * _SWEEPS):
        p = turn % 3
        q = (turn + 1) % 3
        if abs(matrix[p, q]) > 1e-18:
            cotangent = (matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])
            tangent = (1 if cotangent >= 0 else -1) / (abs(cotangent) + math.sqrt(cotangent**2 + 1))
            cos = 1 / math.sqrt(tangent**2 + 1)
            sin = tangent * cos
            for n in range(3):
                matrix[n, p], matrix[n, q] = _turned(matrix[n, p], matrix[n, q], cos, sin)
                vectors[n, p], vectors[n, q] = _turned(vectors[n, p], vectors[n, q], cos, sin)
            for n in range(3):
                matrix[p, n], matrix[q, n] = _turned(matrix[p, n], matrix[q, n], cos, sin)


def _turned(first: float, second: float, cos: float, sin: float) -> tuple[float, float]:
    return cos * first - sin * second, sin * first + cos * second


def dot(first: Doubles1, second: Doubles1) -> float:
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total
