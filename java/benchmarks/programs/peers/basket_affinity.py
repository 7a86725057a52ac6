"""Basket affinity: a thread for each basket, with totals by category and by store in shared memory."""

import cupy as cp
import numpy as np

from peers.common import Host, Kernels, Run, below, bits, device, iota

SOURCE = r"""
constexpr int C = 1000, STORES = 400;
// A block's share of any total fits in 32 bits.
KERNEL count(const int* start, const int* product, const u8* quantity, const int* category, const int* cents,
             int* support, int* together, u64* revenue) {
    __shared__ int baskets[C], takings[C];
    for (int c = threadIdx.x; c < C; c += blockDim.x) baskets[c] = 0, takings[c] = 0;
    __syncthreads();
    for (int b = TID; b < N; b += gridDim.x * blockDim.x) {
        int distinct[20], found = 0, end = start[b + 1];
        for (int i = start[b]; i < end; i++) {
            if (!quantity[i]) continue;
            int c = category[product[i]];
            atomicAdd(takings + c, quantity[i] * cents[product[i]]);
            bool seen = false;
            for (int j = 0; j < found; j++) seen |= distinct[j] == c;
            if (seen) continue;
            atomicAdd(baskets + c, 1);
            for (int j = 0; j < found; j++) atomicAdd(together + min(c, distinct[j]) * C + max(c, distinct[j]), 1);
            distinct[found++] = c;
        }
    }
    __syncthreads();
    for (int c = threadIdx.x; c < C; c += blockDim.x) {
        atomicAdd(support + c, baskets[c]);
        atomicAdd(revenue + c, (u64) takings[c]);
    }
}
KERNEL pick(const int* support, const int* together, const u64* revenue, float* bestLift, int* partners, int* worth) {
    int a = TID / 32;
    i64 keys[32], last = 0x7fffffffffffffffll;
    UNROLL for (int k = 0; k < 32; k++) {
        int b = 32 * k + LANE, both = b < C ? together[min(a, b) * C + max(a, b)] : 0;
        float lift = both < 3 ? 0.0f : (float) both * N / ((float) support[a] * support[b]);
        keys[k] = (i64) __float_as_int(lift) << 32 | (1023 - b);
    }
    for (int p = 0; p < 5; p++) {
        i64 best = 0;
        UNROLL for (int k = 0; k < 32; k++) if (keys[k] < last && keys[k] > best) best = keys[k];
        UNROLL for (int d = 16; d > 0; d /= 2) {
            i64 other = __shfl_xor_sync(ALL, best, d);
            if (other > best) best = other;
        }
        last = best;
        if (LANE > 0) continue;
        int b = 1023 - (int) (best & 1023);
        float lift = __int_as_float((int) (best >> 32));
        bestLift[5 * a + p] = lift, partners[5 * a + p] = b;
        if (p == 0) worth[a] = lift > 1 ? (int) (revenue[b] / support[b]) : 0;
    }
}
KERNEL miss(const int* start, const int* product, const u8* quantity, const int* category, const short* store,
            const int* partners, const int* worth, u64* missed) {
    __shared__ int totals[STORES];
    for (int s = threadIdx.x; s < STORES; s += blockDim.x) totals[s] = 0;
    __syncthreads();
    for (int b = TID; b < N; b += gridDim.x * blockDim.x) {
        int sold[20], found = 0, total = 0, end = start[b + 1];
        for (int i = start[b]; i < end; i++) if (quantity[i]) sold[found++] = category[product[i]];
        for (int i = 0; i < found; i++) {
            int partner = partners[5 * sold[i]];
            bool seen = false;
            for (int j = 0; j < found; j++) seen |= sold[j] == partner;
            if (!seen) total += worth[sold[i]];
        }
        atomicAdd(totals + store[b], total);
    }
    __syncthreads();
    for (int s = threadIdx.x; s < STORES; s += blockDim.x) atomicAdd(missed + s, (u64) totals[s]);
}
"""


def skewed(seed: int, index: Host, bound: int) -> Host:
    drawn: Host = (bits(seed, index) >> np.uint64(33)).astype(np.int64) % (1 + below(seed + 1, index, bound))
    return drawn


def peer(large: bool) -> Run:
    n = 2_000_000 if large else 10_000
    offsets = np.concatenate([[0], np.cumsum(1 + skewed(1, iota(n), 20))])
    line, p = iota(int(offsets[-1])), iota(50_000)
    start, store = device(offsets, np.int32), device(below(3, iota(n), 400), np.int16)
    product, quantity = device(skewed(4, line, 50_000), np.int32), device(below(6, line, 8), np.uint8)
    category, cents = device((p // 50 + below(7, p, 4)) % 1000, np.int32), device(49 + below(8, p, 2000), np.int32)
    support, together, worth = cp.empty(1000, np.int32), cp.empty(1000 * 1000, np.int32), cp.empty(1000, np.int32)
    revenue, missed = cp.empty(1000, np.int64), cp.empty(400, np.int64)
    best_lift, partners = cp.empty(5000, np.float32), cp.empty(5000, np.int32)
    threads = min(n, 132 * 2048)
    kernels = Kernels(SOURCE, N=n)

    def run() -> cp.ndarray:
        for totals in (support, together, revenue, missed):
            totals.fill(0)
        kernels("count", threads, start, product, quantity, category, cents, support, together, revenue, block=512)
        kernels("pick", 1000 * 32, support, together, revenue, best_lift, partners, worth)
        kernels("miss", threads, start, product, quantity, category, store, partners, worth, missed, block=512)
        return missed

    return run
