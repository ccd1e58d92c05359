"""Linear algebra on stacks of small matrices, laid out as (row, column, ...) so that each step is one long vector."""

import numpy as np

from blindsep.dsp.arrays import TINY, Complex, power


def transform(matrices: Complex, vectors: Complex) -> Complex:
    """(row, column, ...) times (column, ...)."""
    total: Complex = matrices[:, 0] * vectors[0]
    for column in range(1, len(vectors)):
        total += matrices[:, column] * vectors[column]
    return total


def multiply(left: Complex, right: Complex) -> Complex:
    return transform(left[:, :, None], right)


def invert(matrices: Complex) -> Complex:
    """The inverses. A singular matrix gives finite numbers that mean nothing, and no error."""
    if len(matrices) == 2:  # ten times as fast as LAPACK
        (a, b), (c, d) = matrices
        determinant = a * d - b * c
        inverse: Complex = np.array([[d, -b], [-c, a]])
        inverse *= determinant.conj() * (1 / (power(determinant) + np.finfo(matrices.dtype).tiny ** 0.75))
        return inverse
    stack = np.moveaxis(matrices, (0, 1), (-2, -1)).astype(np.result_type(matrices, float))
    stack += np.eye(len(matrices)) * (1e-12 * np.abs(stack).max() + TINY)
    return np.ascontiguousarray(np.moveaxis(np.linalg.inv(stack), (-2, -1), (0, 1)), matrices.dtype)


def solve_positive(matrices: Complex, vectors: Complex) -> Complex:
    """A⁻¹ b for positive definite A, which needs no pivoting."""
    rows = np.concatenate([matrices, vectors[:, None]], axis=1)
    for step, pivot in enumerate(rows):
        pivot[step + 1 :] *= 1 / pivot[step].real
        for other in range(len(rows)):
            if other != step:
                rows[other, step + 1 :] -= rows[other, step] * pivot[step + 1 :]
    return rows[:, -1]
