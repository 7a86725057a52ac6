import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    assets, days = (250, 2520) if large else (1, 400)
    cents = device(100_000 + np.cumsum(below(1, iota(assets, days), 801) - 400, axis=1), np.int32)
    sharpe, drawdown = cp.empty((assets, 1024), np.float64), cp.empty((assets, 1024), np.float64)
    k = Kernels(
        r"""
    KERNEL k_trade(const int* __restrict__ cents, double* sharpe, double* drawdown) {
        __shared__ int p[DAYS];
        __shared__ double returns[DAYS];
        const int* mine = cents + TID / 1024 * DAYS;
        for (int t = threadIdx.x; t < DAYS; t += 256) { p[t] = mine[t]; returns[t] = (double) mine[t] / mine[max(t - 1, 0)] - 1; }
        __syncthreads();
        int fast = 2 + TID % 32, slow = 40 + 5 * (TID % 1024 / 32), quick = 0, steady = 0, position = 0;
        for (int j = 1; j <= fast; j++) quick += p[200 - j];
        for (int j = 1; j <= slow; j++) steady += p[200 - j];
        double equity = 1, peak = 1, worst = 0, sum = 0, squares = 0;
        for (int t = 200; t < DAYS; t++) {
            int wanted = (i64) quick * slow > (i64) steady * fast ? 1 : -1;
            double gain = (wanted > 0 ? returns[t] : -returns[t]) - 0.0005 * abs(wanted - position);
            position = wanted;
            equity *= 1 + gain;
            peak = fmax(peak, equity);
            worst = fmax(worst, 1 - equity / peak);
            sum += gain; squares += gain * gain;
            quick += p[t] - p[t - fast]; steady += p[t] - p[t - slow];
        }
        double mean = sum / (DAYS - 200);
        sharpe[TID] = sqrt(252.0) * mean / sqrt(squares / (DAYS - 200) - mean * mean);
        drawdown[TID] = worst;
    }""",
        DAYS=days,
    )

    def run() -> cp.ndarray:
        k("k_trade", assets * 1024, cents, sharpe, drawdown)
        allowed = drawdown <= 0.1
        cp.where(allowed.any(axis=1), cp.where(allowed, sharpe, -1e300).argmax(axis=1), -1)
        return sharpe

    return run
