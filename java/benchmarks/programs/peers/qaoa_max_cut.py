"""QaoaMaxCut: each pass over the state applies several gates in registers."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
__device__ float2 mixed(float2 a, float2 b, float c, float s) {
    return make_float2(c * a.x + s * b.y, c * a.y - s * b.x);
}

template <int K> __device__ void rotate(float2 (&v)[1 << K], float c, float s) {
    UNROLL for (int q = 0; q < K; q++) {
        UNROLL for (int j = 0; j < 1 << K; j++) {
            if (j >> q & 1) continue;
            float2 a = v[j], b = v[j | 1 << q];
            v[j] = mixed(a, b, c, s);
            v[j | 1 << q] = mixed(b, a, c, s);
        }
    }
}

template <int K> __device__ void pass(float2* state, float beta, int low) {
    int base = (TID >> low << (low + K)) + (TID & ((1 << low) - 1));
    float2 v[1 << K];
    UNROLL for (int j = 0; j < 1 << K; j++) v[j] = state[base + (j << low)];
    rotate<K>(v, cosf(beta), sinf(beta));
    UNROLL for (int j = 0; j < 1 << K; j++) state[base + (j << low)] = v[j];
}

KERNEL cuts(const int* __restrict__ masks, u8* cut) {
    int size = 0;
    UNROLL for (int e = 0; e < EDGES; e++) size += __popc(TID & masks[e]) & 1;
    cut[TID] = size;
}

KERNEL first_nine(float2* state, const u8* cut, const float* gamma, const float* beta, int layer) {
    __shared__ float2 phase[EDGES + 1];
    int t = threadIdx.x, base = TID / 32 * 512 + LANE;
    if (t <= EDGES) phase[t] = make_float2(cosf(-gamma[layer] * t), sinf(-gamma[layer] * t));
    __syncthreads();
    float c = cosf(beta[layer]), s = sinf(beta[layer]);
    float2 v[16];
    UNROLL for (int j = 0; j < 16; j++) {
        float2 a = layer ? state[base + 32 * j] : make_float2(1 / sqrtf((float) SIZE), 0);
        float2 p = phase[cut[base + 32 * j]];
        v[j] = make_float2(a.x * p.x - a.y * p.y, a.x * p.y + a.y * p.x);
    }
    rotate<4>(v, c, s);
    UNROLL for (int j = 0; j < 16; j++) {
        UNROLL for (int d = 1; d < 32; d *= 2) {
            float re = __shfl_xor_sync(ALL, v[j].x, d), im = __shfl_xor_sync(ALL, v[j].y, d);
            v[j] = mixed(v[j], make_float2(re, im), c, s);
        }
        state[base + 32 * j] = v[j];
    }
}

KERNEL mix4(float2* state, const float* beta, int layer, int low) { pass<4>(state, beta[layer], low); }

KERNEL mix5(float2* state, const float* beta, int layer, int low) { pass<5>(state, beta[layer], low); }

KERNEL measure(const float2* __restrict__ state, const u8* __restrict__ cut, double* chance) {
    __shared__ double sums[EDGES + 1][65];
    int t = threadIdx.x;
    for (int k = 0; k <= EDGES; k++) sums[k][t] = 0;
    _Pragma("unroll 16") for (int j = 0; j < 64; j++) {
        int i = blockIdx.x * 4096 + j * 64 + t;
        float2 a = state[i];
        sums[cut[i]][t] += a.x * a.x + a.y * a.y;
    }
    __syncthreads();
    if (t > EDGES) return;
    double total = 0;
    for (int j = 0; j < 64; j++) total += sums[t][j];
    atomicAdd(chance + t, total);
}
"""


def peer(large: bool) -> Run:
    qubits, passes = (23, [(9, 5), (14, 5), (19, 4)]) if large else (14, [(9, 5)])
    size, e = 1 << qubits, iota(2 * qubits)
    kernels = Kernels(SOURCE, SIZE=size, EDGES=2 * qubits)
    masks = device(2 ** (e // 2) + 2 ** ((e // 2 + 1 + below(1, e, qubits - 1)) % qubits), np.int32)
    gamma = device(np.array([0.2, 0.4, 0.5, 0.6]), np.float32)
    beta = device(np.array([0.55, 0.4, 0.3, 0.15]), np.float32)
    state, cut = cp.empty(size, np.complex64), cp.empty(size, np.uint8)

    def run() -> cp.ndarray:
        kernels("cuts", size, masks, cut)
        for layer in range(4):
            kernels("first_nine", size // 16, state, cut, gamma, beta, np.int32(layer))
            for low, count in passes:
                kernels(f"mix{count}", size >> count, state, beta, np.int32(layer), np.int32(low), block=128)
        chance = cp.zeros(2 * qubits + 1, np.float64)
        kernels("measure", size // 64, state, cut, chance, block=64)
        return chance

    return run
