"""Dictionary learning with cuBLAS products, and a kernel for each step between them."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, below, device, iota, unit

SOURCE = r"""
__device__ float shrink(float value) { return copysignf(fmaxf(fabsf(value) - 0.02f, 0.0f), value); }
KERNEL begin(const float* drive, float* codes) { codes[TID] = shrink(0.125f * drive[TID]); }
KERNEL advance(const float* drive, const float* mixed, float* codes) {
    codes[TID] = shrink(codes[TID] + 0.125f * (drive[TID] - mixed[TID]));
}
KERNEL move_atoms(const float* old, const float* pull, float* atoms) {
    int at = blockIdx.x * 64 + LANE;
    float a = old[at] + 8.0f / COUNT * pull[at], b = old[at + 32] + 8.0f / COUNT * pull[at + 32];
    float length = sqrtf(warp_total(a * a + b * b));
    atoms[at] = a / length;
    atoms[at + 32] = b / length;
}
"""


def peer(large: bool) -> Run:
    count = 8192 if large else 64
    initial = device(unit(1, iota(128, 64)) - 0.5, np.float32)
    parts = unit(2, below(3, iota(count, 3, 1), 128) * 64 + iota(1, 1, 64)) - 0.5
    patches = device(parts.sum(axis=1), np.float32)
    codes, atoms, still = cp.empty((count, 128), np.float32), cp.empty_like(initial), cp.zeros_like(initial)
    kernels = Kernels(WARP_TOTAL + SOURCE, COUNT=count)

    def run() -> cp.ndarray:
        kernels("move_atoms", 128 * 32, initial, still, atoms, block=32)
        for _ in range(2):
            gram, drive = cp.ascontiguousarray(atoms.dot(atoms.T)), cp.ascontiguousarray(patches.dot(atoms.T))
            kernels("begin", count * 128, drive, codes)
            for _ in range(6):
                kernels("advance", count * 128, drive, cp.ascontiguousarray(codes.dot(gram)), codes)
            pull = cp.ascontiguousarray(codes.T.dot(patches - codes.dot(atoms)))
            kernels("move_atoms", 128 * 32, atoms, pull, atoms, block=32)
        return codes

    return run
