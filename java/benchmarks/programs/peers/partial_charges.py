"""Charges by electronegativity equalisation, then generalised Born solvation energies."""

from __future__ import annotations

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit64

SOURCE = r"""
__device__ double warp_sum(double v) {
    UNROLL for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(ALL, v, d);
    return v;
}

// A warp has a molecule, and each lane keeps one row of its matrix in registers.
KERNEL solvate(const double* xs, const double* ys, const double* zs, const int* element, const double* table,
               const int* net_charge, double* charges, double* solvation) {
    __shared__ double sx[128], sy[128], sz[128], width[128], volume[128], born[128], charge[128];
    int me = threadIdx.x, first = me - LANE;
    const double* kind = table + 3 * element[TID];
    double x = xs[TID], y = ys[TID], z = zs[TID], w = 0.5 / kind[1], radius = kind[2];
    sx[me] = x; sy[me] = y; sz[me] = z; width[me] = w; volume[me] = 0.05 * radius * radius * radius;
    __syncwarp();
    double row[32], inverse = 1 / radius;
    UNROLL for (int j = 0; j < 32; j++) {
        double dx = x - sx[first + j], dy = y - sy[first + j], dz = z - sz[first + j], both = w + width[first + j];
        double r2 = dx * dx + dy * dy + dz * dz;
        row[j] = rsqrt(r2 + both * both);
        if (j != LANE) inverse -= volume[first + j] / (r2 * r2);
    }
    double u = -kind[0], v = 1, scale = 0;
    UNROLL for (int k = 0; k < 32; k++) {
        double pivot = 1 / __shfl_sync(ALL, row[k], k), factor = LANE == k ? 0.0 : row[k] * pivot;
        if (LANE == k) scale = pivot;
        UNROLL for (int j = 0; j < 32; j++) {
            if (j > k) row[j] -= factor * __shfl_sync(ALL, row[j], k);
        }
        u -= factor * __shfl_sync(ALL, u, k);
        v -= factor * __shfl_sync(ALL, v, k);
    }
    u *= scale;
    v *= scale;
    double sum_u = warp_sum(u), sum_v = warp_sum(v);
    double q = u + (net_charge[TID / 32] - sum_u) / sum_v * v, b = 1 / fmax(inverse, 1.0 / 30);
    charges[TID] = q; charge[me] = q; born[me] = b;
    __syncwarp();
    double energy = q * q / b;
    for (int step = 1; step <= 16; step++) {
        int j = first + ((LANE + step) & 31);
        double dx = x - sx[j], dy = y - sy[j], dz = z - sz[j], r2 = dx * dx + dy * dy + dz * dz, b2 = b * born[j];
        energy += (step < 16 ? 2 : 1) * q * charge[j] * rsqrt(r2 + b2 * exp(-r2 / (4 * b2)));
    }
    energy = warp_sum(energy);
    if (LANE == 0) solvation[TID / 32] = -0.5 * (1 - 1 / 78.4) * energy;
}
"""

# Electronegativity, hardness and radius of H, C, N and O.
ELEMENTS = [[0.264, 0.472, 2.27], [0.230, 0.367, 3.21], [0.268, 0.531, 2.93], [0.277, 0.447, 2.87]]


def peer(large: bool) -> Run:
    molecules = 32768 if large else 64
    i = iota(molecules * 32)
    x = device(3.0 * (i % 4) + 0.5 * unit64(2, i), np.float64)
    y = device(3.0 * (i // 4 % 4) + 0.5 * unit64(3, i), np.float64)
    z = device(3.0 * (i // 16 % 2) + 0.5 * unit64(4, i), np.float64)
    element, table = device(below(1, i, 4), np.int32), device(np.array(ELEMENTS), np.float64)
    net_charge = device(below(5, iota(molecules), 3) - 1, np.int32)
    charges, solvation = cp.empty(molecules * 32, np.float64), cp.empty(molecules, np.float64)
    kernels = Kernels(SOURCE)

    def run() -> cp.ndarray:
        kernels("solvate", molecules * 32, x, y, z, element, table, net_charge, charges, solvation, block=128)
        solvation.mean()
        return solvation

    return run
