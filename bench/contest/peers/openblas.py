"""OpenBLAS, for GEMMs and pointwise convolutions. It has no epilogue, so none is timed."""

import ctypes
import os
from functools import partial
from typing import Any

import numpy as np

from contest.problem import Array, Problem, aligned
from contest.serve import Way, serve

BLAS = ctypes.CDLL(os.environ["HONE_PEERS"] + "/lib/libopenblas.so.0")
ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112
ONE, ZERO = ctypes.c_float(1), ctypes.c_float(0)


def operand(matrix: Array) -> tuple[int, Any, int]:
    """How it lies, where, and its leading dimension."""
    place = matrix.ctypes.data_as(ctypes.c_void_p)
    if matrix.flags.c_contiguous:
        return PLAIN, place, matrix.shape[1]
    return TRANSPOSED, place, matrix.shape[0]


def call_for(a: Array, b: Array, c: Array, as_vector: bool) -> partial[Any]:
    (a_is, a_at, a_step), (b_is, b_at, b_step), (_, c_at, n) = operand(a), operand(b), operand(c)
    m, k = a.shape
    if as_vector:
        shape = (TRANSPOSED, k, n) if b_is == PLAIN else (PLAIN, n, k)
        rest = (ONE, b_at, b_step, a_at, 1, ZERO, c_at, 1)
        return partial(BLAS.cblas_sgemv, ROW_MAJOR, *shape, *rest)
    rest = (ONE, a_at, a_step, b_at, b_step, ZERO, c_at, n)
    return partial(BLAS.cblas_sgemm, ROW_MAJOR, a_is, b_is, m, n, k, *rest)


def stored(matrices: Array, transposed: bool) -> Array:
    matrices = matrices.reshape(-1, *matrices.shape[-2:])
    return aligned(matrices.swapaxes(1, 2)).swapaxes(1, 2) if transposed else aligned(matrices)


def way_of(problem: Problem, gemm: Problem, b_transposed: bool, as_vector: bool) -> Way:
    a, b = (
        stored(gemm.x, not gemm.x.flags.c_contiguous and not problem.is_conv),
        stored(gemm.w, b_transposed),
    )
    c = aligned(np.zeros((len(a), a.shape[1], b.shape[2]), np.float32))
    calls = [call_for(*each, as_vector) for each in zip(a, b, c, strict=True)]
    return Way(
        ("sgemv" if as_vector else "sgemm") + (" nk" if b_transposed else " kn"),
        lambda: [call() for call in calls],
        lambda: problem.finish(problem.from_gemm(c) if problem.is_conv else c),
    )


def ways_of(problem: Problem, _threads: int) -> list[Way]:
    if not problem.is_float or (problem.is_conv and not problem.is_pointwise):
        return []
    gemm = problem.as_gemm() if problem.is_conv else problem
    return [
        way_of(problem, gemm, transposed, as_vector)
        for as_vector in ([False, True] if gemm.x.shape[-2] == 1 else [False])
        for transposed in ([False, True] if gemm.constant else [not gemm.w.flags.c_contiguous])
    ]


if __name__ == "__main__":
    BLAS.openblas_get_config.restype = ctypes.c_char_p
    serve(BLAS.openblas_get_config().split()[1].decode(), ways_of)
