"""Linear algebra on the few-by-few matrices of a latent space, where LAPACK's overhead rules."""

import math

from modgirt.kernel.compiling import Floats, inline, kernel


@inline
def quadratic(matrix: Floats, vector: Floats) -> float:
    """vector' matrix vector."""
    value = 0.0
    for i in range(len(vector)):
        for j in range(len(vector)):
            value += vector[i] * matrix[i, j] * vector[j]
    return value


@kernel
def invert(matrix: Floats, n: int, out: Floats) -> float:
    """Invert the leading n by n block, which is near positive definite. Returns its log det."""
    for i in range(n):
        for j in range(n):
            out[i, j] = matrix[i, j]
    log_det = 0.0
    for k in range(n):
        log_det += math.log(out[k, k])
        pivot, out[k, k] = 1 / out[k, k], 1.0
        for j in range(n):
            out[k, j] *= pivot
        for i in range(n):
            if i != k:
                factor, out[i, k] = out[i, k], 0.0
                for j in range(n):
                    out[i, j] -= factor * out[k, j]
    return log_det


@kernel
def add_sandwich(
    bread: Floats, filling: Floats, transposed: bool, scale: float, out: Floats
) -> None:
    """out += scale * B F B', or B' F B if transposed, using the symmetric part of F."""
    n = len(bread)
    for i in range(n):
        for b in range(n):
            half = 0.0
            for a in range(n):
                half += (bread[a, i] if transposed else bread[i, a]) * (
                    filling[a, b] + filling[b, a]
                )
            for j in range(n):
                out[i, j] += 0.5 * scale * half * (bread[b, j] if transposed else bread[j, b])


@kernel
def fill_diagonal(matrix: Floats, value: float) -> None:
    """Set a matrix to value * I."""
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            matrix[i, j] = value if i == j else 0.0


@kernel
def diagonalise(matrix: Floats, vectors: Floats) -> None:
    """Turn a symmetric matrix into its eigenvalues by Jacobi rotations, which also multiply
    ``vectors`` from the right."""
    n = len(matrix)
    for _ in range(30):
        turned = False
        for p in range(n):
            for q in range(p):
                off = matrix[p, q]
                if not off * off > 1e-30 * abs(matrix[p, p] * matrix[q, q]):
                    continue
                turned = True
                ratio = (matrix[q, q] - matrix[p, p]) / (2 * off)
                tangent = math.copysign(1 / (abs(ratio) + math.sqrt(1 + ratio * ratio)), ratio)
                cosine = 1 / math.sqrt(1 + tangent * tangent)
                sine = tangent * cosine
                matrix[p, p] -= tangent * off
                matrix[q, q] += tangent * off
                matrix[p, q] = matrix[q, p] = 0.0
                for k in range(n):
                    a, b = vectors[k, p], vectors[k, q]
                    vectors[k, p], vectors[k, q] = cosine * a - sine * b, sine * a + cosine * b
                    if k != p and k != q:
                        a, b = matrix[k, p], matrix[k, q]
                        matrix[k, p] = matrix[p, k] = cosine * a - sine * b
                        matrix[k, q] = matrix[q, k] = sine * a + cosine * b
        if not turned:
            return
