"""LdpcDecoder: a block decodes a frame, with its beliefs and messages in shared memory."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, below, device, iota, unit

SOURCE = r"""
KERNEL decode(const float* __restrict__ received, const int* __restrict__ column, const int* __restrict__ shift,
              int* confidence, int* failed) {
    __shared__ short belief[BITS];
    __shared__ signed char message[LAYERS * DEGREE * Z];
    int frame = blockIdx.x, z = threadIdx.x;
    for (int i = z; i < BITS; i += Z) belief[i] = (short) rintf(8 * received[frame * BITS + i]);
    __syncthreads();
    for (int round = 0; round < ROUNDS; round++) {
        for (int layer = 0; layer < LAYERS; layer++) {
            int in[DEGREE], at[DEGREE], least = 127, second = 127, sign = 0;
            UNROLL for (int e = 0; e < DEGREE; e++) {
                int edge = layer * DEGREE + e;
                at[e] = column[edge] * Z + ((z + shift[edge]) & (Z - 1));
                in[e] = belief[at[e]] - (round ? message[edge * Z + z] : 0);
                second = min(second, max(least, abs(in[e])));
                least = min(least, abs(in[e]));
                sign ^= in[e];
            }
            UNROLL for (int e = 0; e < DEGREE; e++) {
                int size = (abs(in[e]) == least ? second : least) * 3 >> 2;
                int out = (sign ^ in[e]) < 0 ? -size : size;
                message[(layer * DEGREE + e) * Z + z] = out;
                belief[at[e]] = in[e] + out;
            }
            __syncthreads();
        }
    }
    int total = 0, bad = 0;
    for (int i = z; i < BITS; i += Z) total += belief[i];
    for (int layer = 0; layer < LAYERS; layer++) {
        int sign = 0;
        for (int e = layer * DEGREE; e < (layer + 1) * DEGREE; e++) {
            sign ^= belief[column[e] * Z + ((z + shift[e]) & (Z - 1))];
        }
        bad += sign < 0;
    }
    total = warp_total(total);
    bad = warp_total(bad);
    if (LANE == 0) {
        atomicAdd(confidence + frame, total);
        atomicAdd(failed + frame, bad);
    }
}
"""


def peer(large: bool) -> Run:
    frames = 3072 if large else 6
    kernels = Kernels(WARP_TOTAL + SOURCE, Z=128, LAYERS=12, DEGREE=7, BITS=3072, ROUNDS=8)
    column = device((2 * iota(12, 1) + 5 * iota(1, 7)) % 24, np.int32)
    shift = device(below(1, iota(12, 7), 128), np.int32)
    i = iota(frames * 3072)
    received = device(1 + 2 * (unit(2, i) - unit(3, i)), np.float32)

    def run() -> cp.ndarray:
        out = cp.zeros((2, frames), np.int32)
        kernels("decode", frames * 128, received, column, shift, out[0], out[1], block=128)
        return out[0]

    return run
