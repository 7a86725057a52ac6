"""Pylon reliability: a block assembles, factors and checks each sample in shared memory."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit64

SOURCE = r"""
constexpr int F = 48, BARS = 60;
// Thread t owns row t. Row F holds the loads, so the factorisation also does the forward solve.
KERNEL assess(const int* freedoms, const double* directions, const double* lengths, const double* areas,
              const double* corrosion, const double* gusts, double* utilisation, int* failures) {
    __shared__ double a[F + 1][F + 1], inverse[F], motion[F], usage[BARS];
    int s = blockIdx.x, t = threadIdx.x;
    if (t < F) {
        for (int i = 0; i < F; i++) a[i][t] = 0;
        a[F][t] = t % 2 == 0 ? gusts[s] * gusts[s] * (3 + 0.25 * (t / 4)) : -4000.0;
    }
    __syncthreads();
    double area = 0;
    if (t < BARS) {
        area = areas[t] * (1 - corrosion[s * BARS + t]);
        double spring = 2.1e11 * area / lengths[t];
        UNROLL for (int k = 0; k < 16; k++) {
            int i = 4 * t + k / 4, j = 4 * t + k % 4;
            if (freedoms[j] >= 0 && freedoms[i] >= freedoms[j]) {
                atomicAdd(&a[freedoms[i]][freedoms[j]], spring * directions[i] * directions[j]);
            }
        }
    }
    __syncthreads();
    for (int j = 0; j < F; j++) {
        bool mine = t >= j && t <= F;
        double sum = 0;
        if (mine) {
            sum = a[t][j];
            for (int k = 0; k < j; k++) sum -= a[t][k] * a[j][k];
            if (t == j) inverse[j] = rsqrt(sum);
        }
        __syncthreads();
        if (mine) a[t][j] = sum * inverse[j];
        __syncthreads();
    }
    double rest = t < F ? a[F][t] : 0.0;
    for (int j = F - 1; j >= 0; j--) {
        if (t == j) motion[j] = rest * inverse[j];
        __syncthreads();
        if (t < j) rest -= a[j][t] * motion[j];
    }
    if (t < BARS) {
        double stretch = 0, length = lengths[t];
        for (int k = 4 * t; k < 4 * t + 4; k++) if (freedoms[k] >= 0) stretch += directions[k] * motion[freedoms[k]];
        double stress = 2.1e11 * stretch / length;
        double buckling = 9.869604401089358 * 2.1e11 * 0.4 * area / (length * length);
        usage[t] = stress >= 0 ? stress / 3.55e8 : -stress / fmin(3.55e8, buckling);
    }
    __syncthreads();
    if (t == 0) {
        double worst = 0;
        int weakest = 0;
        for (int b = 0; b < BARS; b++) if (usage[b] > worst) worst = usage[b], weakest = b;
        utilisation[s] = worst;
        if (worst > 1) atomicAdd(failures + weakest, 1);
    }
}
"""


def peer(large: bool) -> Run:
    samples = 12288 if large else 64
    left = 2 * iota(12, 1)
    start, end = (left + np.array([-2, -1, -2, -1, 0])).ravel(), (left + np.array([0, 1, 1, 0, 1])).ravel()
    joints = np.stack([start, end])
    x, y = (2 * (joints & 1) - 1) * (3 - 0.2 * (joints >> 1)), 3.0 * (joints >> 1)
    dx, dy = x[1] - x[0], y[1] - y[0]
    length = np.sqrt(dx * dx + dy * dy)
    freedoms = device(np.stack([2 * start, 2 * start + 1, 2 * end, 2 * end + 1], -1), np.int32)
    directions = device(np.stack([-dx, -dy, dx, dy], -1) / length[:, None], np.float64)
    lengths, areas = device(length, np.float64), device(np.tile([4e-3, 4e-3, 2e-3, 2e-3, 1e-3], 12), np.float64)
    corrosion = device(0.3 * unit64(1, iota(samples * 60)), np.float64)
    gusts = device(20 + 25 * unit64(2, iota(samples)), np.float64)
    utilisation, failures = cp.empty(samples), cp.empty(60, np.int32)
    kernels = Kernels(SOURCE)

    def run() -> cp.ndarray:
        failures.fill(0)
        frame = (freedoms, directions, lengths, areas)
        kernels("assess", samples * 64, *frame, corrosion, gusts, utilisation, failures, block=64)
        return utilisation

    return run
