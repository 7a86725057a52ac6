import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, network


def peer(large: bool) -> Run:
    n = 1_000_000 if large else 2000
    rows, u, v = network(n, 4)
    start, target = device(rows, np.int32), device(v, np.int32)
    weight = device(1 + below(4, np.minimum(u, v) * n + np.maximum(u, v), 100), np.int32)
    distance, other, parent = (cp.empty(n, np.int32) for _ in range(3))
    changed = cp.empty(1, np.int32)
    k = Kernels(
        r"""
    KERNEL k_start(int* distance) { if (TID < N) distance[TID] = TID ? 1000000000 : 0; }
    KERNEL k_relax(const int* __restrict__ start, const int* __restrict__ target, const int* __restrict__ weight,
                   const int* __restrict__ from, int* to, int* changed, int pass) {
        int v = min(TID / 4, N - 1), old = from[v], best = old;
        for (int e = start[v] + TID % 4, end = start[v + 1]; e < end; e += 4) best = min(best, from[target[e]] + weight[e]);
        best = min(best, __shfl_xor_sync(ALL, best, 1));
        best = min(best, __shfl_xor_sync(ALL, best, 2));
        if (TID % 4) return;
        to[v] = best;
        if (best < old && *changed != pass) *changed = pass;
    }
    KERNEL k_parent(const int* __restrict__ start, const int* __restrict__ target, const int* __restrict__ weight,
                    const int* __restrict__ distance, int* parent) {
        int v = TID, found = -1;
        if (v >= N) return;
        for (int e = start[v]; e < start[v + 1] && found < 0; e++) if (distance[target[e]] + weight[e] == distance[v]) found = target[e];
        parent[v] = found;
    }""",
        N=n,
    )

    def run() -> cp.ndarray:
        changed.fill(0)
        k("k_start", n, distance)
        rounds = 0
        while rounds == 0 or changed.item() == rounds:
            for a, b in ((distance, other), (other, distance)) * 2:
                rounds += 1
                k("k_relax", 4 * n, start, target, weight, a, b, changed, np.int32(rounds))
        k("k_parent", n, start, target, weight, distance, parent)
        return distance

    return run
