"""HyperLogLog counters that spread along a graph's links."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
KERNEL begin(u8* counters, float* ball, float* centrality) {
    int v = TID;
    if (v >= N) return;
    counters[v * 32 + (hash31(3, v) & 31)] = __ffs((hash31(4, v) & 0xffffff) | 1 << 24);
    ball[v] = 1;
    centrality[v] = 0;
}
KERNEL spread(const int* starts, const int* links, const unsigned* __restrict__ from, unsigned* to, float* ball,
              float* centrality, int distance) {
    int v = TID / 8, part = TID % 8, empty = 0;
    unsigned ranks = 0;
    if (v < N) {
        ranks = from[TID];
        for (int e = starts[v], end = starts[v + 1]; e < end; e++) ranks = __vmaxu4(ranks, from[links[e] * 8 + part]);
        to[TID] = ranks;
    }
    float sum = 0;
    UNROLL for (int k = 0; k < 32; k += 8) {
        int rank = ranks >> k & 255;
        sum += __int_as_float((127 - rank) << 23);
        empty += rank == 0;
    }
    for (int d = 4; d > 0; d /= 2) { sum += __shfl_xor_sync(ALL, sum, d); empty += __shfl_xor_sync(ALL, empty, d); }
    if (v >= N || part) return;
    float raw = 0.697f * 1024 / sum, size = raw <= 80 && empty > 0 ? 32 * logf(32.f / empty) : raw;
    centrality[v] += fmaxf(0.f, size - ball[(distance - 1) * N + v]) / distance;
    ball[distance * N + v] = size;
}
"""

HASH = r"""
__device__ int hash31(int seed, i64 index) {
    u64 z = (((u64) seed << 40) + index + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return (int) ((z ^ (z >> 31)) >> 33);
}
"""


def peer(large: bool) -> Run:
    n = 500_000 if large else 1000
    degrees = 1 + 64 // (1 + below(1, iota(n), 32))
    offsets = np.concatenate([[0], np.cumsum(degrees)])
    v = np.repeat(iota(n), degrees)
    k = iota(len(v)) - offsets[v]
    e = 128 * v + k
    links = device(np.where(k % 4 == 3, below(2, e, n), (v + 1 + below(2, e, 100)) % n), np.int32)
    starts = device(offsets, np.int32)
    counters = [cp.empty(n * 32, np.uint8) for _ in range(2)]
    ball, centrality, reached = cp.empty((9, n), np.float32), cp.empty(n, np.float32), cp.empty((8, 100), np.float64)
    launch = Kernels(HASH + SOURCE, N=n)
    totals = cp.empty(8, np.float64)

    def run() -> cp.ndarray:
        counters[0].fill(0)
        launch("begin", n, counters[0], ball, centrality)
        for d in range(1, 9):
            launch("spread", n * 8, starts, links, counters[1 - d % 2], counters[d % 2], ball, centrality, np.int32(d))
        ball[1:].reshape(8, 100, -1).sum(axis=2, dtype=np.float64, out=reached)
        reached.sum(axis=1, out=totals)
        return centrality

    return run
