"""Engle and Granger's test for all pairs, from three products of matrices."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit64

SOURCE = r"""
KERNEL test(const double* c, const double* ll, const double* ld, const double* dd, double* hedges, double* out) {
    int i = TID, a = i / S, b = i % S;
    if (a >= S) return;
    int aa = a * S + a, bb = b * S + b;
    double y = c[a * T + T - 1], x = c[b * T + T - 1], h = (ll[i] + x * y) / (ll[bb] + x * x);
    double levels = ll[aa] - 2 * h * ll[i] + h * h * ll[bb], changes = dd[aa] - 2 * h * dd[i] + h * h * dd[bb];
    double cross = ld[aa] - h * (ld[i] + ld[b * S + a]) + h * h * ld[bb];
    double pull = cross / levels, noise = (changes - pull * cross) / (T - 2);
    hedges[i] = h;
    out[i] = a == b ? -1e9 : -pull / sqrt(noise / levels);
}
KERNEL top(double* strength, const double* c, const double* hedges, double* scores, int* partners, double* spreads) {
    int a = TID / 32;
    if (a >= S) return;
    for (int k = a * 5; k < a * 5 + 5; k++) {
        double best = -1e300;
        int at = 0;
        for (int b = LANE; b < S; b += 32) if (strength[a * S + b] > best) { best = strength[a * S + b]; at = b; }
        for (int d = 16; d > 0; d /= 2) {
            double other = __shfl_xor_sync(ALL, best, d);
            int where = __shfl_xor_sync(ALL, at, d);
            if (other > best || (other == best && where < at)) { best = other; at = where; }
        }
        if (LANE != at % 32) continue;
        strength[a * S + at] = -1e300;
        scores[k] = best;
        partners[k] = at;
        spreads[k] = c[a * T + T - 1] - hedges[a * S + at] * c[at * T + T - 1];
    }
}
"""


def peer(large: bool) -> Run:
    s, t = (1000, 750) if large else (24, 100)
    moves = unit64(1, iota(s, 1) % 20 * t + iota(t)) - 0.5 + 0.25 * (unit64(2, iota(s, t)) - 0.5)
    prices = device(100 + np.cumsum(moves, axis=1) + unit64(3, iota(s, t)), np.float64)
    hedges, strength = cp.empty(s * s, np.float64), cp.empty(s * s, np.float64)
    scores, partners, spreads = cp.empty(s * 5, np.float64), cp.empty(s * 5, np.int32), cp.empty(s * 5, np.float64)
    launch = Kernels(SOURCE, S=s, T=t)

    def run() -> cp.ndarray:
        c = prices - prices.mean(axis=1, keepdims=True)
        lag = cp.ascontiguousarray(c[:, :-1])
        change = c[:, 1:] - lag
        launch("test", s * s, c, lag @ lag.T, lag @ change.T, change @ change.T, hedges, strength)
        launch("top", s * 32, strength, c, hedges, scores, partners, spreads)
        return scores

    return run
