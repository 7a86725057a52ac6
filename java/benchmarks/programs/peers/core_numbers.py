import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    n = 1_000_000 if large else 1000
    e = iota(16 * n)
    ends = np.minimum(below(1, e, n), below(2, e, n))
    first = device(np.concatenate([[0], np.cumsum(np.bincount(ends, minlength=n))]), np.int32)
    neighbours = device(ends[np.argsort(ends, kind="stable") ^ 1], np.int32)
    shells = cp.empty(64, np.int32)
    kernels = Kernels(
        r"""
KERNEL refine(const int* first, const int* neighbours, const u8* core, u8* next) {
    __shared__ u8 count[64][256];
    if (TID >= N) return;
    int h = core[TID], t = threadIdx.x, at_least = 0;
    for (int k = 0; k <= h; k++) count[k][t] = 0;
    for (int e = first[TID], end = first[TID + 1]; e < end; e++) count[min(h, (int) core[neighbours[e]])][t]++;
    for (; h > 0; h--) {
        at_least += count[h][t];
        if (at_least >= h) break;
    }
    next[TID] = h;
}
KERNEL tally(const u8* core, int* shells) {
    __shared__ int count[64];
    if (threadIdx.x < 64) count[threadIdx.x] = 0;
    __syncthreads();
    if (TID < N) atomicAdd(count + core[TID], 1);
    __syncthreads();
    if (threadIdx.x < 64 && count[threadIdx.x]) atomicAdd(shells + threadIdx.x, count[threadIdx.x]);
}""",
        N=n,
    )

    def run() -> cp.ndarray:
        core = cp.minimum(first[1:] - first[:-1], 63).astype(np.uint8)
        following = cp.empty_like(core)
        for _ in range(12):
            kernels("refine", n, first, neighbours, core, following)
            core, following = following, core
        shells.fill(0)
        kernels("tally", n, core, shells, block=1024)
        return core.astype(np.int32)

    return run
