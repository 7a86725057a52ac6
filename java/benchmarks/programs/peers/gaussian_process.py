"""Gaussian process regression: a kernel for the covariances, then cuSOLVER and cuBLAS."""

import cupy as cp
import numpy as np
from cupyx.scipy.linalg import solve_triangular

from peers.common import WARP_TOTAL, Kernels, Run, device, iota, unit64

SOURCE = r"""
// Row r holds the covariances of point r with the N training points, which come first.
KERNEL matern(const double* __restrict__ points, double* out) {
    if (TID >= (N + M) * N) return;
    int r = TID / N, i = TID % N;
    double squares = 0;
    UNROLL for (int f = 0; f < 8; f++) {
        double d = points[f * (N + M) + r] - points[f * (N + M) + i];
        squares += d * d;
    }
    double s = sqrt(5 * squares);
    out[TID] = (1 + s + s * s / 3) * exp(-s) + (r == i ? 0.05 : 0.0);
}
// Row M of solved holds the weights.
KERNEL predict(const double* solved, const double* level, double* bound) {
    int c = TID / 32;
    if (c >= M) return;
    double mean = 0, explained = 0;
    for (int i = LANE; i < N; i += 32) {
        double v = solved[c * N + i];
        mean += v * solved[M * N + i], explained += v * v;
    }
    mean = warp_total(mean), explained = warp_total(explained);
    if (LANE == 0) bound[c] = level[0] + mean + 2 * sqrt(1 - explained);
}
"""


def peer(large: bool) -> Run:
    n, m = (1000, 2000) if large else (80, 100)
    train = unit64(1, iota(n, 8))
    points = device(np.concatenate([train, unit64(2, iota(m, 8))]).T, np.float64)
    observed = device(np.sin(4 * train[:, 0]) + train[:, 1] * train[:, 2] + 0.2 * unit64(3, iota(n)), np.float64)
    length_scale = device(0.5 + 0.25 * iota(8, 1), np.float64)
    rows, bound, summary = cp.empty((n + m + 1, n)), cp.empty(m), cp.empty(2)
    kernels = Kernels(WARP_TOTAL + SOURCE, N=n, M=m)

    def run() -> cp.ndarray:
        level = observed.mean(keepdims=True)
        cp.subtract(observed, level, out=rows[n + m])
        kernels("matern", (n + m) * n, points / length_scale, rows)
        lower = cp.linalg.cholesky(rows[:n])
        solved = cp.ascontiguousarray(solve_triangular(lower, rows[n:].T, lower=True, overwrite_b=True).T)
        kernels("predict", m * 32, solved, level, bound)
        summary[0] = -(solved[m] * solved[m] / 2 + cp.log(lower.diagonal())).sum()
        summary[1] = bound.max()
        return bound

    return run
