"""The citations are inverted with atomics, and a warp shares the citers that each paper has to visit."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, below, device, iota

SOURCE = r"""
KERNEL tally(const int* targets, int* cited) {
    if (TID < EDGES) atomicAdd(cited + targets[TID] + 1, 1);
}
KERNEL invert(const int* sources, const int* targets, int* cursor, int* citers) {
    if (TID < EDGES) citers[atomicAdd(cursor + targets[TID], 1)] = sources[TID];
}
__device__ int first_shared(const int* offsets, const int* targets, int a, int b) {
    int i = offsets[a], j = offsets[b], a_end = offsets[a + 1], b_end = offsets[b + 1];
    while (i < a_end && j < b_end) {
        int x = targets[i], y = targets[j];
        if (x == y) return x;
        i += x > y;
        j += x < y;
    }
    return -1;
}
KERNEL measure(const int* offsets, const int* targets, const int* start, const int* citers, double* index) {
    int paper = TID / 32, both = 0, overlapping = 0;
    for (int c = start[paper] + LANE; c < start[paper + 1]; c += 32) {
        both += first_shared(offsets, targets, paper, citers[c]) >= 0;
    }
    // The lanes stride through the references' lists of citers as if they were one list.
    int e = offsets[paper], end = offsets[paper + 1];
    for (int k = LANE;; k += 32) {
        int source = 0;
        for (; e < end; e++) {
            source = targets[e];
            int size = start[source + 1] - start[source];
            if (k < size) break;
            k -= size;
        }
        if (e == end) break;
        int other = citers[start[source] + k];
        overlapping += other > paper && first_shared(offsets, targets, paper, other) == source;
    }
    both = warp_total(both);
    int alone = start[paper + 1] - start[paper] - both, all = alone + warp_total(overlapping);
    if (LANE == 0) index[paper] = all == 0 ? 0.0 : (alone - both) / (double) all;
}
"""


def peer(large: bool) -> Run:
    papers = 512 * (300 if large else 6)
    sizes = np.minimum(iota(papers) // 512, 4 + below(1, iota(papers), 9))
    p, k = np.nonzero(iota(1, 12) < sizes[:, None])
    rank = below(2, p * 16 + k, 512) * below(3, p * 16 + k, 512) // 512
    sources, targets = device(p, np.int32), device((p // 512 - 1 - k) * 512 + rank, np.int32)
    offsets = device(np.concatenate([[0], np.cumsum(sizes)]), np.int32)
    edges = len(p)
    citers, index, trend = cp.empty(edges, np.int32), cp.empty(papers, np.float64), cp.empty(papers // 512, np.float64)
    kernels = Kernels(WARP_TOTAL + SOURCE, EDGES=edges)

    def run() -> cp.ndarray:
        cited = cp.zeros(papers + 1, np.int32)
        kernels("tally", edges, targets, cited)
        start = cp.cumsum(cited, dtype=np.int32)
        kernels("invert", edges, sources, targets, start.copy(), citers)
        kernels("measure", papers * 32, offsets, targets, start, citers, index)
        index.reshape(-1, 512).mean(axis=1, out=trend)
        return index

    return run
