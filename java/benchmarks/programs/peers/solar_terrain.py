"""A day's sunshine on a terrain, with a thread for each cell."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit

SOURCE = r"""
KERNEL sunshine(const float* __restrict__ height, const int2* __restrict__ offsets, const float* __restrict__ perMetre,
                const int* __restrict__ sector, const float* __restrict__ day, float* energy) {
    if (TID >= N * N) return;
    int x = TID % N, y = TID / N, t = 0;
    float here = height[TID], sky = 0, direct = 0;
    float east = (height[y * N + min(x + 1, N - 1)] - height[y * N + max(x - 1, 0)]) / 60;
    float north = (height[min(y + 1, N - 1) * N + x] - height[max(y - 1, 0) * N + x]) / 60;
    for (int s = 0; s < 16; s++) {
        float steepest = 0;
        UNROLL for (int k = 0; k < 28; k++) {
            int2 step = offsets[s * 28 + k];
            unsigned u = x + step.x, v = y + step.y;
            if (u < N && v < N) steepest = fmaxf(steepest, (height[v * N + u] - here) * perMetre[s * 28 + k]);
        }
        sky += 1 / (1 + steepest * steepest);
        for (; t < 48 && sector[t] == s; t++) {
            const float* sun = day + 5 * t;
            if (sun[3] > steepest) direct += sun[4] * fmaxf(0.0f, sun[2] - east * sun[0] - north * sun[1]);
        }
    }
    energy[TID] = direct / sqrtf(1 + east * east + north * north) + 900 * sky / 16;
}
KERNEL choose(const float* energy, float* sites, int* best) {
    int x = TID % N, y = TID / N;
    float worst = 0;
    if (x > 0 && y > 0 && x < N - 1 && y < N - 1) {
        worst = 3e38f;
        UNROLL for (int k = 0; k < 9; k++) worst = fminf(worst, energy[TID + (k / 3 - 1) * N + k % 3 - 1]);
    }
    sites[TID] = worst;
    UNROLL for (int d = 16; d > 0; d /= 2) worst = fmaxf(worst, __shfl_xor_sync(ALL, worst, d));
    if (LANE == 0) atomicMax(best + y / 32 * (N / 32) + x / 32, __float_as_int(worst));
}
"""


def peer(large: bool) -> Run:
    n = 1024 if large else 64
    x, y = iota(1, n), iota(n, 1)
    hills = 900 * np.sin(0.011 * x) * np.cos(0.013 * y) + 200 * np.sin(0.05 * x + 1) * np.sin(0.043 * y)
    height = device(hills + 3 * unit(1, iota(n, n)), np.float32)
    k = iota(1, 28)
    reach, ray = 1 + k + k * k // 6, 2 * np.pi * iota(16, 1) / 16
    dx, dy = np.rint(reach * np.sin(ray)), np.rint(reach * np.cos(ray))
    offsets, per_metre = device(np.stack([dx, dy], -1), np.int32), device(1 / (30 * np.hypot(dx, dy)), np.float32)
    phase = np.pi * (iota(48) + 0.5) / 48
    bearing, rise = np.pi / 2 + phase, 0.7 * np.sin(phase)
    sector = device(np.rint(bearing * 16 / (2 * np.pi)), np.int32)
    east, north, up = np.sin(bearing) * np.cos(rise), np.cos(bearing) * np.cos(rise), np.sin(rise)
    day = device(np.stack([east, north, up, np.tan(rise), 300 * 0.75 ** (1 / up)], -1), np.float32)
    energy, sites = cp.empty(n * n, np.float32), cp.empty(n * n, np.float32)
    best = cp.empty((n // 32) ** 2, np.float32)
    kernels = Kernels(SOURCE, N=n)

    def run() -> cp.ndarray:
        best.fill(0)
        kernels("sunshine", n * n, height, offsets, per_metre, sector, day, energy)
        kernels("choose", n * n, energy, sites, best)
        return sites

    return run
