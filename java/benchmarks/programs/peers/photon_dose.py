"""PhotonDose: a thread follows each photon, and tallies with atomics."""

import cupy as cp
import numpy as np

from peers.common import DRAW, Kernels, Run, device, iota, unit

SOURCE = r"""
#define NEXT draw(2, position++)

KERNEL follow(const float* __restrict__ density, int* tally) {
    if (TID >= PHOTONS) return;
    i64 position = (i64) TID << 12;
    float px = 24 + 16 * NEXT;
    float py = 24 + 16 * NEXT;
    float pz = 0, x = 0, y = 0, z = 1, energy = 0.5f + 2 * NEXT;
    while (energy > 0) {
        float scatter = 0.035f / sqrtf(energy), total = scatter + 2e-6f / (energy * energy * energy);
        int voxel;
        do {
            float step = -logf(1 - NEXT) / (2 * total);
            px += step * x;
            py += step * y;
            pz += step * z;
            if (!(px >= 0 && px < 64 && py >= 0 && py < 64 && pz >= 0 && pz < 64)) return;
            voxel = ((int) pz * 64 + (int) py) * 64 + (int) px;
        } while (NEXT * 2 >= density[voxel]);
        float left = 0;
        if (NEXT * total < scatter) {
            float c, ratio;
            do {
                c = 2 * NEXT - 1;
                ratio = 1 / (1 + energy / 0.511f * (1 - c));
            } while (2 * NEXT > ratio * (ratio * ratio + 1 - ratio * (1 - c * c)));
            float s = sqrtf(1 - c * c), u, v;
            sincosf(6.2831855f * NEXT, &v, &u);
            u *= s;
            v *= s;
            float sign = z < 0 ? -1.0f : 1.0f, a = -1 / (sign + z), b = x * y * a;
            float nx = u * (1 + sign * x * x * a) + v * b + c * x, ny = u * sign * b + v * (sign + y * y * a) + c * y;
            z = -u * sign * x - v * y + c * z;
            x = nx;
            y = ny;
            if (energy * ratio > 0.03f) left = energy * ratio;
        }
        atomicAdd(tally + voxel, (int) (1000 * (energy - left)));
        energy = left;
    }
}

KERNEL convert(const float* density, const int* tally, float* dose) { dose[TID] = tally[TID] / density[TID] / PHOTONS; }
"""


def peer(large: bool) -> Run:
    photons = 4_000_000 if large else 40_000
    kernels = Kernels(DRAW + SOURCE, PHOTONS=photons)
    density = device(0.25 + 1.5 * unit(1, iota(64**3) // 8), np.float32)
    dose = cp.empty((64, 64 * 64), np.float32)

    def run() -> cp.ndarray:
        tally = cp.zeros(64**3, np.int32)
        kernels("follow", photons, density, tally, block=128)
        kernels("convert", 64**3, density, tally, dose)
        dose.sum(axis=1)
        return dose

    return run
