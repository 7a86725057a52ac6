"""An autocallable note under Heston's model, in four bumped markets."""

import cupy as cp
import numpy as np

from peers.common import DRAW, Kernels, Run

SOURCE = r"""
__device__ float payoff(float spot, float variance, int path) {
    const float DT = 0.25f / 6;
    float paid = 0, discount = 1;
    int owed = 0;
    bool knocked = false;
    for (int quarter = 0; quarter < 12; quarter++) {
        for (int step = 0; step < 6; step++) {
            i64 k = ((i64) path * 12 + quarter) * 6 + step;
            float radius = sqrtf(-2 * logf(1 - draw(1, k))), s, c;
            sincosf(6.2831855f * draw(2, k), &s, &c);
            float first = radius * c, second = radius * s, v = fmaxf(variance, 0.f), deviation = sqrtf(v * DT);
            spot *= expf((0.03f - v / 2) * DT + deviation * first);
            variance = variance + 1.5f * (0.05f - v) * DT + 0.4f * deviation * (0.8f * second - 0.6f * first);
            knocked |= spot < 0.65f;
        }
        discount *= 1 - 0.03f / 4;
        owed++;
        if (spot >= 0.8f) { paid += discount * 2 * owed; owed = 0; }
        if (quarter >= 3 && spot >= 1.05f) return paid + discount * 100;
    }
    return paid + discount * 100 * (knocked ? fminf(spot, 1.f) : 1.f);
}
KERNEL simulate(double* prices) {
    int m = TID % 4;
    double sum = payoff(m == 1 ? 1.01f : m == 2 ? 0.99f : 1.f, m == 3 ? 0.0441f : 0.04f, TID / 4);
    for (int d = 16; d >= 4; d /= 2) sum += __shfl_xor_sync(ALL, sum, d);
    if (LANE < 4) atomicAdd(prices + m, sum / PATHS);
}
KERNEL differences(const double* p, double* greeks) {
    greeks[0] = (p[1] - p[2]) / 2;
    greeks[1] = p[1] - 2 * p[0] + p[2];
    greeks[2] = p[3] - p[0];
}
"""


def peer(large: bool) -> Run:
    paths = 1 << 18 if large else 1 << 10
    prices, greeks = cp.empty(4, np.float64), cp.empty(3, np.float64)
    launch = Kernels(DRAW + SOURCE, PATHS=paths)

    def run() -> cp.ndarray:
        prices.fill(0)
        launch("simulate", 4 * paths, prices)
        launch("differences", 1, prices, greeks, block=1)
        return prices

    return run
