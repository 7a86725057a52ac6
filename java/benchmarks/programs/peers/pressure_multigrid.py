"""PressureMultigrid: a kernel for each step of the cycle, replayed as a CUDA graph."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit64

SOURCE = r"""
#define AROUND(p, i, w) (p[(i) - (w)] + p[(i) + (w)] + p[(i) - 1] + p[(i) + 1])
// One thread for each inner point of a grid of 2^k cells a side.
#define POINT(k) int n = 1 << (k), w = n + 1, y = TID >> (k), x = TID & (n - 1), i = y * w + x; \
    if (x == 0 || y == 0 || y >= n) return

KERNEL divergence(const double* u, const double* v, double* p, double* f) {
    POINT(K);
    f[i] = u[TID - 1] - u[TID] + v[TID - n] - v[TID];
    p[i] = 0;
}

KERNEL smooth(double* p, const double* __restrict__ f, int k, int pass) {
    int n = 1 << k, y = 1 + (TID >> (k - 1)), x = 1 + ((y + pass) & 1) + 2 * (TID & (n / 2 - 1)), i = y * (n + 1) + x;
    if (y < n && x < n) p[i] = 0.25 * (AROUND(p, i, n + 1) + f[i]);
}

KERNEL coarsen(const double* __restrict__ p, const double* __restrict__ f, double* cp, double* cf, int k) {
    POINT(k - 1);
    int fine = 2 * n + 1;
    double sum = 0;
    UNROLL for (int dy = -1; dy <= 1; dy++) {
        UNROLL for (int dx = -1; dx <= 1; dx++) {
            int j = (2 * y + dy) * fine + 2 * x + dx;
            sum += (dy ? 1 : 2) * (dx ? 1 : 2) * (f[j] + AROUND(p, j, fine) - 4 * p[j]);
        }
    }
    cf[i] = sum / 4;
    cp[i] = 0;
}

KERNEL correct(double* p, const double* __restrict__ c, int k) {
    POINT(k);
    const double *above = c + y / 2 * (n / 2 + 1), *below = c + (y + 1) / 2 * (n / 2 + 1);
    p[i] += 0.25 * (above[x / 2] + above[(x + 1) / 2] + below[x / 2] + below[(x + 1) / 2]);
}

KERNEL subtract(const double* u, const double* v, const double* __restrict__ p, double* calmX, double* calmY) {
    int w = (1 << K) + 1, i = TID + (TID >> K);
    calmX[TID] = u[TID] - (p[i + 1] - p[i]);
    calmY[TID] = v[TID] - (p[i + w] - p[i]);
}
"""


def peer(large: bool) -> Run:
    top = 11 if large else 5
    n = 1 << top
    kernels = Kernels(SOURCE, K=top)
    i = iota(n * n)
    u, v = device(unit64(1, i) + i % n / n, np.float64), device(unit64(2, i), np.float64)
    p, f = ([cp.zeros((2**k + 1) ** 2, np.float64) for k in range(top + 1)] for _ in range(2))
    calm_x, calm_y = cp.empty_like(u), cp.empty_like(v)

    def smooth(k: int) -> None:
        for colour in range(4):
            kernels("smooth", 4**k // 2, p[k], f[k], np.int32(k), np.int32(colour))

    def project() -> None:
        kernels("divergence", n * n, u, v, p[top], f[top])
        for _ in range(4):
            for k in range(top, 1, -1):
                smooth(k)
                kernels("coarsen", 4 ** (k - 1), p[k], f[k], p[k - 1], f[k - 1], np.int32(k))
            smooth(1)
            for k in range(2, top + 1):
                kernels("correct", 4**k, p[k], p[k - 1], np.int32(k))
                smooth(k)
        kernels("subtract", n * n, u, v, p[top], calm_x, calm_y)

    project()  # loads the kernels before the capture
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        project()
        graph = stream.end_capture()

    # The default argument keeps alive the arrays and kernels that the graph uses.
    def run(_: object = project) -> cp.ndarray:
        graph.launch()
        return calm_x

    return run
