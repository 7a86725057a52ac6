"""Smoothed particles, with a counting sort into cells at each step."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit

SOURCE = r"""
__device__ int cell(float4 p) { return (int) p.y * SIDE + (int) p.x; }
__device__ float apart(float4 p, float4 q) { return (p.x - q.x) * (p.x - q.x) + (p.y - q.y) * (p.y - q.y); }
KERNEL tally(const float4* all, int* counts, int* ranks) {
    if (TID < N) ranks[TID] = atomicAdd(counts + cell(all[TID]) + 1, 1);
}
KERNEL arrange(const float4* all, const int* starts, const int* ranks, float4* sorted) {
    if (TID < N) sorted[starts[cell(all[TID])] + ranks[TID]] = all[TID];
}
KERNEL weigh(const float4* sorted, const int* starts, float* density) {
    if (TID >= N) return;
    float4 p = sorted[TID];
    float sum = 0;
    for (int row = cell(p) - SIDE; row <= cell(p) + SIDE; row += SIDE) {
        for (int j = starts[row - 1]; j < starts[row + 2]; j++) {
            float w = fmaxf(0.f, 1 - apart(p, sorted[j]));
            sum += w * w * w;
        }
    }
    density[TID] = sum;
}
KERNEL advance(const float4* sorted, const int* starts, const float* density, float4* all, float* speeds) {
    int i = TID;
    if (i >= N) return;
    float4 p = sorted[i];
    float ax = 0.3f, ay = -1, own = density[i];
    for (int row = cell(p) - SIDE; row <= cell(p) + SIDE; row += SIDE) {
        for (int j = starts[row - 1]; j < starts[row + 2]; j++) {
            float4 q = sorted[j];
            float squared = apart(p, q);
            if (j == i || squared >= 1) continue;
            float r = sqrtf(squared + 1e-4f), w = (1 - r) / density[j];
            float push = 10 * (own + density[j] - 6) * w * (1 - r) / r;
            ax += push * (p.x - q.x) + w * (q.z - p.z);
            ay += push * (p.y - q.y) + w * (q.w - p.w);
        }
    }
    float vx = p.z + 0.02f * ax, vy = p.w + 0.02f * ay, x = p.x + 0.02f * vx, y = p.y + 0.02f * vy, edge = SIDE - 1.5f;
    if (x < 1 || x > edge) vx *= -0.5f;
    if (y < 1 || y > edge) vy *= -0.5f;
    all[i] = make_float4(fminf(fmaxf(x, 1.f), edge), fminf(fmaxf(y, 1.f), edge), vx, vy);
    speeds[i] = sqrtf(vx * vx + vy * vy);
}
"""


def peer(large: bool) -> Run:
    across = 640 if large else 32
    n, side = across * across, across // 2 + 4
    i = iota(n)
    host = np.zeros((n, 4), np.float32)
    host[:, 0] = 1 + ((i % across).astype(np.float32) + unit(1, i) / 2) / 2
    host[:, 1] = 1 + ((i // across).astype(np.float32) + unit(2, i) / 2) / 2
    initial = device(host, np.float32)
    particles, ordered = cp.empty_like(initial), cp.empty_like(initial)
    counts, ranks = cp.empty(side * side + 1, np.int32), cp.empty(n, np.int32)
    density, speeds = cp.empty(n, np.float32), cp.empty(n, np.float32)
    launch = Kernels(SOURCE, N=n, SIDE=side)

    def run() -> cp.ndarray:
        for step in range(8):
            now = particles if step else initial
            counts.fill(0)
            launch("tally", n, now, counts, ranks)
            starts = cp.cumsum(counts, dtype=np.int32)
            launch("arrange", n, now, starts, ranks, ordered)
            launch("weigh", n, ordered, starts, density)
            launch("advance", n, ordered, starts, density, particles, speeds)
        return speeds

    return run
