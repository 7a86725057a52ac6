import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit64


def peer(large: bool) -> Run:
    n, span = (40_000 if large else 500), 1024
    i = iota(n + 63)
    series = device(np.abs(i % 90 - 45) / 20.0 + unit64(1, i), np.float64)
    mean, scale, df, dg, closest = (cp.zeros(n, np.float64) for _ in range(5))
    lags = (n + 255) // 256 * 256
    kernels = Kernels(
        r"""
KERNEL describe(const double* x, double* mean, double* scale, double* df, double* dg, double* closest) {
    int i = TID;
    if (i >= N) return;
    double sum = 0, squares = 0;
    for (int k = 0; k < 64; k++) sum += x[i + k];
    double m = sum / 64;
    for (int k = 0; k < 64; k++) squares += (x[i + k] - m) * (x[i + k] - m);
    mean[i] = m; scale[i] = rsqrt(squares); closest[i] = 0;
    if (i == 0) return;
    df[i] = (x[i + 63] - x[i - 1]) / 2;
    dg[i] = (x[i + 63] - m) + (x[i - 1] - (sum - x[i + 63] + x[i - 1]) / 64);
}
KERNEL correlate(const double* __restrict__ x, const double* __restrict__ mean, const double* __restrict__ scale,
                 const double* __restrict__ df, const double* __restrict__ dg, double* closest) {
    int lag = 64 + TID % LAGS, start = TID / LAGS * SPAN, end = min(start + SPAN, N - lag);
    if (start >= end) return;
    double c = 0;
    for (int k = 0; k < 64; k++) c += (x[start + k] - mean[start]) * (x[start + lag + k] - mean[start + lag]);
    for (int i = start; i < end; i++) {
        int j = i + lag;
        if (i > start) c += df[i] * dg[j] + df[j] * dg[i];
        double r = c * scale[i] * scale[j];
        if (r > closest[i]) atomicMax((i64*) closest + i, __double_as_longlong(r));
        if (r > closest[j]) atomicMax((i64*) closest + j, __double_as_longlong(r));
    }
}""",
        N=n,
        LAGS=lags,
        SPAN=span,
    )

    def run() -> cp.ndarray:
        kernels("describe", n, series, mean, scale, df, dg, closest)
        kernels("correlate", lags * ((n + span - 1) // span), series, mean, scale, df, dg, closest)
        distance = cp.sqrt(128 * cp.maximum(0, 1 - closest))
        distance.argmax()
        return distance

    return run
