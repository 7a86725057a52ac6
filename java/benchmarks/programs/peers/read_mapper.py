"""A sorted index of 12-mers, seed and verify, and coverage."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
KERNEL encode(const u8* genome, u64* keys) {
    int i = TID, code = 0;
    if (i >= N - 11) return;
    UNROLL for (int j = 0; j < 12; j++) code = code << 2 | genome[i + j];
    keys[i] = (u64) code << 32 | i;
}
__device__ int base(const u8* read, int j, bool reverse) { return reverse ? 3 - read[99 - j] : read[j]; }
KERNEL place(const u8* genome, const u8* reads, const u64* keys, int* places, int* edges) {
    int r = TID / 8, seed = TID % 8, offset = seed % 4 * 25, code = 0, low = 0, high = N - 11, fewest = 9, best = -1;
    const u8* read = reads + min(r, READS - 1) * 100;
    UNROLL for (int j = 0; j < 12; j++) code = code << 2 | base(read, offset + j, seed >= 4);
    while (low < high) {
        int middle = (low + high) / 2;
        if ((int) (keys[middle] >> 32) < code) low = middle + 1; else high = middle;
    }
    for (; low < N - 11 && (int) (keys[low] >> 32) == code; low++) {
        int start = (int) keys[low] - offset, errors = 0;
        if (start < 0 || start + 100 >= N) continue;
        for (int j = 0; j < 100 && errors < fewest; j += 10) {
            UNROLL for (int k = 0; k < 10; k++) errors += genome[start + j + k] != base(read, j + k, seed >= 4);
        }
        if (errors < fewest) { fewest = errors; best = start; }
    }
    int rank = fewest * 8 + seed;
    for (int d = 4; d > 0; d /= 2) rank = min(rank, __shfl_xor_sync(ALL, rank, d));
    if (r >= READS || rank % 8 != seed) return;
    places[r] = best;
    if (best >= 0) { atomicAdd(edges + best, 1); atomicAdd(edges + best + 100, -1); }
}
"""


def peer(large: bool) -> Run:
    n, count = (4_000_000, 400_000) if large else (20_000, 1000)
    bases = below(1, iota(n), 4).astype(np.uint8)
    copies = bases[below(2, iota(count, 1), n - 100) + iota(100)]
    copies[1::2] = 3 - copies[1::2, ::-1]
    genome, reads = device(bases, np.uint8), device(copies ^ (below(3, iota(count, 100), 40) == 0), np.uint8)
    keys, places, edges = cp.empty(n - 11, np.uint64), cp.empty(count, np.int32), cp.empty(n, np.int32)
    launch = Kernels(SOURCE, N=n, READS=count)

    def run() -> cp.ndarray:
        launch("encode", n - 11, genome, keys)
        keys.sort()
        edges.fill(0)
        launch("place", count * 8, genome, reads, keys, places, edges)
        return cp.cumsum(edges, dtype=np.int32)

    return run
