"""ScanAlignment: a counting sort builds the grid, and one kernel matches points and adds up their moments."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, device, iota, unit

SOURCE = r"""
__device__ int slot(float v) { return min(max((int) floorf(v) + SIDE / 2, 0), SIDE - 1); }

KERNEL count(const float4* map, int* counts, int* rank) {
    float4 p = map[TID];
    rank[TID] = atomicAdd(counts + slot(p.y) * SIDE + slot(p.x) + 1, 1);
}

KERNEL place(const float4* map, const int* start, const int* rank, float4* sorted) {
    float4 p = map[TID];
    sorted[start[slot(p.y) * SIDE + slot(p.x)] + rank[TID]] = p;
}

KERNEL pair_up(const float4* __restrict__ scan, const float4* __restrict__ sorted, const int* __restrict__ start,
               const double* __restrict__ pose, float* gap, double* sums) {
    __shared__ double part[8][8];
    float4 p = scan[TID], q = p;
    float x = pose[0] * p.x - pose[1] * p.y + pose[2], y = pose[1] * p.x + pose[0] * p.y + pose[3];
    float z = p.z + pose[4], least = 1;
    int cx = slot(x), cy = slot(y);
    for (int row = max(cy - 1, 0); row <= min(cy + 1, SIDE - 1); row++) {
        int end = start[row * SIDE + min(cx + 2, SIDE)];
        for (int j = start[row * SIDE + max(cx - 1, 0)]; j < end; j++) {
            float4 c = sorted[j];
            float d = (x - c.x) * (x - c.x) + (y - c.y) * (y - c.y) + (z - c.z) * (z - c.z);
            if (d < least) { least = d; q = c; }
        }
    }
    gap[TID] = sqrtf(least);
    double px = p.x, py = p.y;
    double terms[8] = {1, px, py, q.x, q.y, q.z - p.z, px * q.x + py * q.y, px * q.y - py * q.x};
    UNROLL for (int k = 0; k < 8; k++) {
        double total = warp_total(least < 1 ? terms[k] : 0.0);
        if (LANE == 0) part[threadIdx.x / 32][k] = total;
    }
    __syncthreads();
    if (threadIdx.x < 8) {
        double total = 0;
        for (int w = 0; w < 8; w++) total += part[w][threadIdx.x];
        atomicAdd(sums + threadIdx.x, total);
    }
}

KERNEL fit(double* s, double* pose) {
    double n = s[0], px = s[1], py = s[2], qx = s[3], qy = s[4];
    double yaw = atan2(s[7] - (px * qy - py * qx) / n, s[6] - (px * qx + py * qy) / n);
    pose[0] = cos(yaw);
    pose[1] = sin(yaw);
    pose[2] = (qx - pose[0] * px + pose[1] * py) / n;
    pose[3] = (qy - pose[1] * px - pose[0] * py) / n;
    pose[4] = s[5] / n;
    for (int k = 0; k < 8; k++) s[k] = 0;
}
"""


def peer(large: bool) -> Run:
    side = 512 if large else 32
    n = side * side
    kernels = Kernels(WARP_TOTAL + SOURCE, SIDE=side)
    i = iota(4 * n)
    f = np.float32
    x, y, z = (unit(1, i) - f(0.5)) * f(side), (unit(2, i) - f(0.5)) * f(side), f(2) * unit(3, i)
    points = device(np.stack([x, y, z, z], axis=1), f)
    x, y, z, turn = x[::4], y[::4], z[::4], f(0.5 / side)
    z = z + f(0.1) + f(0.1) * (unit(4, iota(n)) - f(0.5))
    scan = device(np.stack([x - turn * y + f(0.2), y + turn * x - f(0.15), z, z], axis=1), f)
    ordered, rank, gap = cp.empty_like(points), cp.empty(4 * n, np.int32), cp.empty(n, f)
    identity, sums = device(np.array([1, 0, 0, 0, 0]), np.float64), cp.zeros(8, np.float64)

    def run() -> cp.ndarray:
        counts = cp.zeros(n + 1, np.int32)
        kernels("count", 4 * n, points, counts, rank)
        start = cp.cumsum(counts, dtype=np.int32)
        kernels("place", 4 * n, points, start, rank, ordered)
        pose = identity.copy()
        for _ in range(10):
            kernels("pair_up", n, scan, ordered, start, pose, gap, sums)
            kernels("fit", 1, sums, pose, block=1)
        return gap

    return run
