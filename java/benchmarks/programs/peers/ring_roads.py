import cupy as cp
import numpy as np

from peers.common import DRAW, WARP_TOTAL, Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    roads, steps = (4096, 400) if large else (8, 30)
    lengths = device(512 + below(1, iota(roads), 2560), np.int32)
    flow, stopped = cp.empty(roads, np.float64), cp.empty(roads, np.int32)
    kernels = Kernels(
        DRAW
        + WARP_TOTAL
        + r"""
KERNEL drive(const int* lengths, double* flow, int* stopped) {
    int road = TID / 32, length = lengths[road], x[8], v[8], travelled = 0, still = 0;
    UNROLL for (int k = 0; k < 8; k++) { x[k] = 2 * (8 * LANE + k); v[k] = 0; }
    for (int t = 0; t < STEPS; t++) {
        int beyond = __shfl_sync(ALL, x[0], (LANE + 1) & 31) + (LANE == 31 ? length : 0);
        UNROLL for (int k = 0; k < 8; k++) {
            int wanted = min(min(v[k] + 1, 5), (k < 7 ? x[(k + 1) & 7] : beyond) - x[k] - 1);
            v[k] = max(0, wanted - (int) (draw(2, ((i64) t * R + road) * 256 + 8 * LANE + k) < 0.25f));
            x[k] += v[k];
        }
    }
    UNROLL for (int k = 0; k < 8; k++) { travelled += x[k] - 2 * (8 * LANE + k); still += v[k] == 0; }
    travelled = warp_total(travelled); still = warp_total(still);
    if (LANE == 0) { flow[road] = (double) travelled / STEPS / length; stopped[road] = still; }
}""",
        R=roads,
        STEPS=steps,
    )

    def run() -> cp.ndarray:
        kernels("drive", 32 * roads, lengths, flow, stopped, block=128)
        return flow

    return run
