"""The chain ladder's bootstrap with a thread for each trial, whose triangle stays in registers."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit64

SOURCE = r"""
constexpr int Y = 12, CELLS = Y * (Y + 1) / 2;
__device__ int pick(int index) {
    u64 z = ((2ull << 40) + index + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return (unsigned) ((z ^ (z >> 31)) >> 33) % CELLS;
}
KERNEL fit(const double* paid, double* fitted, double* roots, double* residuals) {
    __shared__ double growth[Y];
    int me = threadIdx.x;
    double before = 0, after = 0;
    for (int year = 0; year < Y - 1 - me; year++) {
        before += paid[year * Y + me];
        after += paid[year * Y + me + 1];
    }
    growth[me] = me < Y - 1 ? after / before : 1.0;
    __syncthreads();
    int cell = me * Y - me * (me - 1) / 2;
    double total = paid[me * Y + Y - 1 - me], adjustment = sqrt(CELLS / (CELLS - 2.0 * Y + 1));
    for (int lag = Y - 1 - me; lag >= 0; lag--) {
        int at = me * Y + lag;
        double earlier = lag == 0 ? 0.0 : total / growth[lag - 1], actual = paid[at] - (lag == 0 ? 0.0 : paid[at - 1]);
        fitted[at] = total - earlier;
        roots[at] = sqrt(fitted[at]);
        residuals[cell++] = adjustment * (actual - fitted[at]) / roots[at];
        total = earlier;
    }
}
KERNEL simulate(const double* fitted, const double* roots, const double* residuals, double* reserves) {
    if (TID >= TRIALS) return;
    double total[Y], reserve = 0;
    UNROLL for (int year = 0; year < Y; year++) total[year] = 0;
    UNROLL for (int lag = 0; lag < Y; lag++) {
        double before = 0, after = 0;
        UNROLL for (int year = 0; year < Y - lag; year++) {
            before += total[year];
            total[year] += fitted[year * Y + lag] + roots[year * Y + lag] * residuals[pick((TID * Y + year) * Y + lag)];
            after += total[year];
        }
        UNROLL for (int year = Y - lag; year < Y; year++) {
            double due = total[year] * (after / before - 1);
            reserve += due + sqrt(fabs(due)) * residuals[pick((TID * Y + year) * Y + lag)];
            total[year] += due;
        }
    }
    reserves[TID] = reserve;
}
"""


def peer(large: bool) -> Run:
    trials = 1_000_000 if large else 2000
    payments = (9000.0 + 300 * iota(12, 1)) / (1 + iota(1, 12)) * (0.75 + 0.5 * unit64(1, iota(12, 12)))
    paid = device(np.cumsum(payments, axis=1), np.float64)
    ranks = device(np.array([int(level * trials) for level in (0.5, 0.75, 0.95, 0.995)]), np.int64)
    fitted, roots, residuals = cp.empty(144, np.float64), cp.empty(144, np.float64), cp.empty(78, np.float64)
    reserves, report = cp.empty(trials, np.float64), cp.empty(5, np.float64)
    kernels = Kernels(SOURCE, TRIALS=trials)

    def run() -> cp.ndarray:
        kernels("fit", 12, paid, fitted, roots, residuals, block=12)
        kernels("simulate", trials, fitted, roots, residuals, reserves, block=128)
        reserves.sort()
        report[:4] = reserves[ranks]
        report[4] = reserves[-(trials // 100) :].mean()
        return reserves

    return run
