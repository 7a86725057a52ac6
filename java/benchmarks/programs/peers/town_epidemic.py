"""An epidemic in homes and workplaces."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, below, device, iota

SOURCE = r"""
__device__ int below(int seed, i64 index, int bound) {
    u64 z = (((u64) seed << 40) + index + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return (int) ((z ^ (z >> 31)) >> 33) % bound;
}
// A state is the stage plus four times the days left.
KERNEL begin(u8* state) { if (TID < N) state[TID] = TID % 499 == 0 ? 22 : 20; }
KERNEL census(const u8* state, const int* home, const int* work, int* sick, int* curve, int day) {
    __shared__ int totals[4];
    if (threadIdx.x < 4) totals[threadIdx.x] = 0;
    __syncthreads();
    int seen[4] = {0, 0, 0, 0};
    for (int i = TID; i < N; i += gridDim.x * blockDim.x) {
        int stage = state[i] & 3;
        UNROLL for (int s = 0; s < 4; s++) seen[s] += stage == s;
        if (stage == 2) { atomicAdd(sick + home[i], 1); atomicAdd(sick + N / 4 + work[i], 1); }
    }
    UNROLL for (int s = 0; s < 4; s++) { int sum = warp_total(seen[s]); if (LANE == 0) atomicAdd(totals + s, sum); }
    __syncthreads();
    if (threadIdx.x < 4) atomicAdd(curve + day * 4 + threadIdx.x, totals[threadIdx.x]);
}
KERNEL live(u8* state, const int* home, const int* work, const int* sick, const int* curve, int day) {
    int i = TID;
    if (i >= N) return;
    int s = state[i], stage = s & 3;
    if (stage == 0) {
        int risk = 80 * sick[home[i]] + (curve[day * 4 + 2] > N / 20 ? 4 : 20) * sick[N / 4 + work[i]];
        if (risk > 0 && below(2, (i64) day * N + i, 1000) < risk) state[i] = 1 + 4 * (2 + below(3, i, 3));
    } else if (stage < 3) {
        state[i] = s >= 8 ? s - 4 : stage == 1 ? 2 + 4 * (4 + below(4, i, 5)) : 3;
    }
}
"""


def peer(large: bool) -> Run:
    n = 2_000_000 if large else 4000
    home, work = device(iota(n) // 4, np.int32), device(below(1, iota(n), n // 20), np.int32)
    state, sick, curve = cp.empty(n, np.uint8), cp.empty(n // 4 + n // 20, np.int32), cp.empty(240, np.int32)
    launch = Kernels(WARP_TOTAL + SOURCE, N=n)

    def run() -> cp.ndarray:
        curve.fill(0)
        launch("begin", n, state)
        for day in range(60):
            sick.fill(0)
            launch("census", 1024 * 256, state, home, work, sick, curve, np.int32(day))
            launch("live", n, state, home, work, sick, curve, np.int32(day))
        return curve

    return run
