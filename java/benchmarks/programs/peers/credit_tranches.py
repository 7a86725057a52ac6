import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, device, iota, unit64


def peer(large: bool) -> Run:
    pools, states = (384, 64) if large else (2, 4)
    hazard = device(0.002 + 0.03 * unit64(1, iota(pools, 100)), np.float64)
    loading = device(0.5 + unit64(2, iota(pools, 100)), np.float64)
    points = np.array([0, 0.03, 0.07, 0.1, 0.15, 0.3])
    widths = np.diff(points)[:, None]
    payoff = device(np.clip(0.6 * iota(101) / 100 - points[:-1, None], 0, widths) / widths, np.float64)
    density = np.exp(-0.5 * (8 * (iota(states) + 0.5) / states - 4) ** 2)
    weight = device(density / density.sum(), np.float64)
    loss, spread = cp.empty((pools, 20, states, 5), np.float64), cp.empty((pools, 5), np.float64)
    kernels = Kernels(
        WARP_TOTAL
        + r"""
KERNEL condition(const double* hazard, const double* loading, const double* payoff, double* loss) {
    if (TID >= P * 20 * S) return;
    int p = TID / (20 * S);
    double years = 0.25 * (TID / S % 20 + 1), economy = 8 * (TID % S + 0.5) / S - 4, chance[101];
    UNROLL for (int k = 0; k <= 100; k++) chance[k] = k == 0;
    UNROLL for (int group = 0; group < 10; group++) {
        _Pragma("unroll 1") for (int n = 10 * group; n < 10 * group + 10; n++) {
            double odds = hazard[p * 100 + n] * years * exp(-loading[p * 100 + n] * economy), q = odds / (1 + odds);
            UNROLL for (int k = 100; k > 0; k--)
                if (k <= 10 * group + 10) chance[k] = chance[k] * (1 - q) + chance[k - 1] * q;
            chance[0] *= 1 - q;
        }
    }
    _Pragma("unroll 1") for (int t = 0; t < 5; t++) {
        double sum = 0;
        UNROLL for (int k = 0; k <= 100; k++) sum += chance[k] * payoff[t * 101 + k];
        loss[TID * 5 + t] = sum;
    }
}
KERNEL price(const double* loss, const double* weight, double* spread) {
    int id = TID / 32;
    if (id >= P * 5) return;
    double now = 0, discount = LANE < 20 ? exp(-0.01 * (LANE + 1)) : 0.0;
    if (LANE < 20) for (int s = 0; s < S; s++) now += weight[s] * loss[((id / 5 * 20 + LANE) * S + s) * 5 + id % 5];
    double before = __shfl_up_sync(ALL, now, 1);
    double protection = warp_total(discount * (LANE ? now - before : now));
    double annuity = warp_total(0.25 * discount * (1 - now));
    if (LANE == 0) spread[id] = protection / annuity;
}""",
        P=pools,
        S=states,
    )

    def run() -> cp.ndarray:
        kernels("condition", pools * 20 * states, hazard, loading, payoff, loss, block=128)
        kernels("price", pools * 5 * 32, loss, weight, spread)
        return spread

    return run
