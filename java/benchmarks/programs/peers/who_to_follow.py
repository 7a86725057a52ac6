"""Follow suggestions: a warp adds up each user's paths in a hash table in shared memory."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, bits, device, iota

SOURCE = r"""
KERNEL count(const int* targets, int* followers) {
    if (TID < EDGES) atomicAdd(followers + targets[TID], 1);
}
__device__ void add(int* keys, int* totals, int key, int amount) {
    unsigned slot = (unsigned) key * 2654435761u >> 23;
    for (;; slot = (slot + 1) & 511) {
        int old = atomicCAS(keys + slot, -1, key);
        if (old == -1 || old == key) break;
    }
    atomicAdd(totals + slot, amount);
}
KERNEL suggest(const int* start, const int* targets, const int* followers, int* suggested, int* strength,
               int* exposure) {
    __shared__ int tables[8][1024];
    int *keys = tables[threadIdx.x / 32], *totals = keys + 512;
    int user = TID / 32, first = start[user], degree = start[user + 1] - first;
    for (int s = LANE; s < 512; s += 32) keys[s] = -1, totals[s] = 0;
    __syncwarp();
    if (LANE <= degree) add(keys, totals, LANE < degree ? targets[first + LANE] : user, -(1 << 24));
    for (int k = LANE / 4; k < degree; k += 8) {
        int via = targets[first + k], weight = 4096 / (2 + followers[via]) + 1, end = start[via + 1];
        for (int e = start[via] + LANE % 4; e < end; e += 4) add(keys, totals, targets[e], weight);
    }
    __syncwarp();
    i64 a = 0, b = 0, c = 0;
    for (int s = LANE; s < 512; s += 32) {
        i64 v = totals[s] > 0 ? (i64) totals[s] << 32 | (0x7fffffff - keys[s]) : 0;
        if (v > a) c = b, b = a, a = v;
        else if (v > b) c = b, b = v;
        else if (v > c) c = v;
    }
    for (int pick = 0; pick < 3; pick++) {
        i64 best = a;
        UNROLL for (int d = 16; d > 0; d /= 2) {
            i64 other = __shfl_xor_sync(ALL, best, d);
            if (other > best) best = other;
        }
        if (a == best) a = b, b = c, c = 0;
        if (LANE == 0) {
            int account = best ? 0x7fffffff - (int) (best & 0x7fffffff) : -1;
            suggested[3 * user + pick] = account;
            strength[3 * user + pick] = (int) (best >> 32);
            if (best) atomicAdd(exposure + account, 1);
        }
    }
}
"""


def peer(large: bool) -> Run:
    users = 200_000 if large else 1000
    degree, edge, k = 4 + below(1, iota(users), 17), iota(users, 20), iota(1, 20)
    famous = (bits(2, edge) >> np.uint64(33)).astype(np.int64) % (1 + below(3, edge, users))
    near = (iota(users, 1) + 1 + 5 * k + below(4, edge, 5)) % users
    targets = device(np.where(k % 4 == 3, famous, near)[k < degree[:, None]], np.int32)
    start = device(np.concatenate([[0], np.cumsum(degree)]), np.int32)
    followers, exposure = cp.empty(users, np.int32), cp.empty(users, np.int32)
    suggested, strength = cp.empty(3 * users, np.int32), cp.empty(3 * users, np.int32)
    kernels = Kernels(SOURCE, EDGES=targets.size)

    def run() -> cp.ndarray:
        followers.fill(0)
        exposure.fill(0)
        kernels("count", targets.size, targets, followers)
        kernels("suggest", users * 32, start, targets, followers, suggested, strength, exposure)
        return suggested

    return run
