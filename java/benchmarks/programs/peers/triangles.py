import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, network


def peer(large: bool) -> Run:
    n = 250_000 if large else 300
    rows, _, targets = network(n, 16)
    start, target = device(rows, np.int32), device(targets, np.int32)
    twice, counts, clustering = cp.empty(n, np.int32), cp.empty(n, np.int32), cp.empty(n, np.float32)
    k = Kernels(
        r"""
    // Sixteen lanes share a vertex. Each edge is intersected once, from its higher end.
    KERNEL k_intersect(const int* __restrict__ start, const int* __restrict__ target, int* twice) {
        int u = TID / 16, total = 0;
        if (u >= N) return;
        int first = start[u], last = start[u + 1];
        for (int e = first + TID % 16; e < last; e += 16) {
            int v = target[e], count = 0;
            if (v > u) break;
            for (int i = first, j = start[v], end = start[v + 1]; i < last && j < end;) {
                int a = target[i], b = target[j];
                count += a == b; i += a <= b; j += b <= a;
            }
            if (count) atomicAdd(twice + v, count);
            total += count;
        }
        if (total) atomicAdd(twice + u, total);
    }
    KERNEL k_cluster(const int* start, const int* twice, int* counts, float* clustering) {
        if (TID >= N) return;
        int d = start[TID + 1] - start[TID];
        counts[TID] = twice[TID] / 2;
        clustering[TID] = d < 2 ? 0.0f : (float) twice[TID] / (d * (d - 1));
    }""",
        N=n,
    )

    def run() -> cp.ndarray:
        twice.fill(0)
        k("k_intersect", 16 * n, start, target, twice)
        k("k_cluster", n, start, twice, counts, clustering)
        _ = counts.sum() // 3
        return counts

    return run
