"""A block takes each plate through all its steps in shared memory."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit

SOURCE = r"""
constexpr int ROWS = 64, COLUMNS = 80, CELLS = ROWS * COLUMNS, PITCH = COLUMNS + 1, EACH = CELLS / 256;
template <int STRIDE, int LENGTH> __device__ void conduct(float* __restrict__ line, float* __restrict__ upper) {
    float behind = 0, up = 0, right = 0, here = line[0];
    _Pragma("unroll 8") for (int i = 0; i < LENGTH; i++) {
        float next = i + 1 < LENGTH ? line[(i + 1) * STRIDE] : 0.0f;
        float ahead = i + 1 < LENGTH ? fmaxf(0.6f, 1.2f - 0.0004f * (here + next)) : 0.0f;
        float scale = 1 / (1 + behind + ahead - behind * up);
        upper[i * STRIDE] = up = ahead * scale;
        line[i * STRIDE] = right = (here + behind * right) * scale;
        behind = ahead;
        here = next;
    }
    _Pragma("unroll 8") for (int i = LENGTH - 1; i >= 0; i--) {
        line[i * STRIDE] = here = line[i * STRIDE] + upper[i * STRIDE] * here;
    }
}
KERNEL weld(const float* torches, float* peaks, int* zones) {
    __shared__ float heat[ROWS * PITCH], upper[ROWS * PITCH];
    int plate = blockIdx.x, me = threadIdx.x;
    float power = torches[3 * plate], speed = torches[3 * plate + 1], radius = torches[3 * plate + 2];
    float peak[EACH], narrow = 1 / (radius * radius);
    UNROLL for (int k = 0; k < EACH; k++) {
        int cell = me + 256 * k;
        peak[k] = heat[cell + cell / COLUMNS] = 20;
    }
    for (int step = 0; step < STEPS; step++) {
        UNROLL for (int k = 0; k < EACH; k++) {
            int cell = me + 256 * k, row = cell / COLUMNS;
            float dx = cell % COLUMNS - 4 - speed * step, dy = row - ROWS / 2, now = heat[cell + row];
            float inside = fmaxf(0.0f, 1 - (dx * dx + dy * dy) * narrow);
            heat[cell + row] = now + power * inside * inside - 0.01f * (now - 20);
        }
        __syncthreads();
        if (me < ROWS) conduct<1, COLUMNS>(heat + me * PITCH, upper + me * PITCH);
        __syncthreads();
        if (me < COLUMNS) conduct<PITCH, ROWS>(heat + me, upper + me);
        __syncthreads();
        UNROLL for (int k = 0; k < EACH; k++) {
            int cell = me + 256 * k;
            peak[k] = fmaxf(peak[k], heat[cell + cell / COLUMNS]);
        }
    }
    int molten = 0, hardened = 0;
    UNROLL for (int k = 0; k < EACH; k++) {
        peaks[plate * CELLS + me + 256 * k] = peak[k];
        molten += peak[k] >= 1500;
        hardened += peak[k] >= 727 && peak[k] < 1500;
    }
    if (molten) atomicAdd(zones + 2 * plate, molten);
    if (hardened) atomicAdd(zones + 2 * plate + 1, hardened);
}
"""


def peer(large: bool) -> Run:
    plates, steps = (256, 60) if large else (3, 8)
    i = iota(plates)
    torches = device(np.stack([500 + 500 * unit(1, i), 1 + unit(2, i), 4 + unit(3, i)], axis=1), np.float32)
    peaks = cp.empty(plates * 64 * 80, np.float32)
    kernels = Kernels(SOURCE, STEPS=steps)

    def run() -> cp.ndarray:
        kernels("weld", plates * 256, torches, peaks, cp.zeros(plates * 2, np.int32))
        return peaks

    return run
