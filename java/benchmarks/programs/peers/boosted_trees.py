"""Gradient-boosted trees: histograms in shared memory, and a block for each split."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit

FEATURES, BINS, TREES, DEPTH = 16, 32, 10, 4
LEAVES = 1 << DEPTH
FORKS = LEAVES - 1

SOURCE = r"""
constexpr int CELLS = FEATURES * BINS, FORKS = LEAVES - 1;

__device__ int descend(const u8* bins, const int* splits, int row, int n) {
    int split = splits[n];
    return 2 * n + (bins[row * FEATURES + split / BINS] > split % BINS);
}

// Moves each row past the last split, and adds it to its node's histogram.
KERNEL histogram(const u8* bins, const float* target, float* prediction, int* gradient, u8* node,
                 const int* splits, const float* leaves, int* sums, int* counts, int tree, int width) {
    __shared__ int localSums[LEAVES / 2 * CELLS], localCounts[LEAVES / 2 * CELLS];
    for (int i = threadIdx.x; i < width * CELLS; i += blockDim.x) localSums[i] = localCounts[i] = 0;
    __syncthreads();
    for (int row = TID; row < ROWS; row += gridDim.x * blockDim.x) {
        uint4 packed = ((const uint4*) bins)[row];
        int n = 0, g;
        if (width == 1) {
            float p = 0;
            if (tree > 0) {
                int leaf = descend(bins, splits + (tree - 1) * FORKS + LEAVES / 2 - 1, row, node[row]);
                p = prediction[row] + leaves[(tree - 1) * LEAVES + leaf];
            }
            prediction[row] = p;
            gradient[row] = g = __float2int_rn(fmaxf(-1.f, fminf(1.f, target[row] - p)) * 1024.f);
        } else {
            n = descend(bins, splits + tree * FORKS + width / 2 - 1, row, node[row]);
            g = gradient[row];
        }
        node[row] = n;
        unsigned words[4] = {packed.x, packed.y, packed.z, packed.w};
        UNROLL for (int f = 0; f < FEATURES; f++) {
            int cell = n * CELLS + f * BINS + ((words[f / 4] >> (8 * (f % 4))) & 255);
            atomicAdd(localSums + cell, g);
            atomicAdd(localCounts + cell, 1);
        }
    }
    __syncthreads();
    int base = (tree * FORKS + width - 1) * CELLS;
    for (int i = threadIdx.x; i < width * CELLS; i += blockDim.x) {
        if (localCounts[i]) {
            atomicAdd(sums + base + i, localSums[i]);
            atomicAdd(counts + base + i, localCounts[i]);
        }
    }
}

__device__ double score(int g, int n) { return (double) g * g / (n + 1.0); }
__device__ float value(int g, int n) { return (float) (0.5 * g / (1024 * (n + 1.0))); }

// A block for each node, and a warp for each feature.
KERNEL choose(const int* sums, const int* counts, int* splits, float* leaves, int tree, int width) {
    __shared__ double tops[FEATURES];
    __shared__ int winner;
    int t = threadIdx.x, fork = tree * FORKS + width - 1 + blockIdx.x;
    int g = sums[fork * CELLS + t], n = counts[fork * CELLS + t];
    for (int d = 1; d < 32; d *= 2) {
        int og = __shfl_up_sync(ALL, g, d), on = __shfl_up_sync(ALL, n, d);
        if (LANE >= d) { g += og; n += on; }
    }
    int rg = __shfl_sync(ALL, g, 31) - g, rn = __shfl_sync(ALL, n, 31) - n;
    double gain = score(g, n) + score(rg, rn), top = gain;
    for (int d = 16; d; d /= 2) top = fmax(top, __shfl_xor_sync(ALL, top, d));
    if (LANE == 0) tops[t / 32] = top;
    if (t == 0) winner = CELLS;
    __syncthreads();
    for (int f = 0; f < FEATURES; f++) top = fmax(top, tops[f]);
    if (gain == top) atomicMin(&winner, t);
    __syncthreads();
    if (t != winner) return;
    splits[fork] = t;
    if (2 * width == LEAVES) {
        leaves[tree * LEAVES + 2 * blockIdx.x] = value(g, n);
        leaves[tree * LEAVES + 2 * blockIdx.x + 1] = value(rg, rn);
    }
}

KERNEL finish(const u8* bins, float* prediction, const u8* node, const int* splits, const float* leaves) {
    int row = TID;
    if (row >= ROWS) return;
    int leaf = descend(bins, splits + (TREES - 1) * FORKS + LEAVES / 2 - 1, row, node[row]);
    prediction[row] += leaves[(TREES - 1) * LEAVES + leaf];
}
"""


def peer(large: bool) -> Run:
    rows = 1 << 20 if large else 3000
    x = below(1, iota(rows, FEATURES), BINS)
    signal = x[:, 0] * x[:, 3] - 20 * np.abs(x[:, 7] - 12) + np.where(x[:, 10] > 20, 9 * x[:, 13], 0)
    target = device(signal.astype(np.float32) / np.float32(256) + (unit(2, iota(rows)) - np.float32(0.5)), np.float32)
    bins = device(x, np.uint8)
    prediction = cp.empty(rows, cp.float32)
    gradient = cp.empty(rows, cp.int32)
    node = cp.empty(rows, cp.uint8)
    splits = cp.empty(TREES * FORKS, cp.int32)
    leaves = cp.empty(TREES * LEAVES, cp.float32)
    histograms = cp.empty((2, TREES * FORKS * FEATURES * BINS), cp.int32)
    sums, counts = histograms[0], histograms[1]
    state = (bins, target, prediction, gradient, node, splits, leaves, sums, counts)
    kernels = Kernels(SOURCE, ROWS=rows, FEATURES=FEATURES, BINS=BINS, TREES=TREES, LEAVES=LEAVES)

    def run() -> cp.ndarray:
        histograms.fill(0)
        for tree in range(TREES):
            for level in range(DEPTH):
                place = (np.int32(tree), np.int32(1 << level))
                kernels("histogram", min(rows, 264 * 512), *state, *place, block=512)
                kernels("choose", FEATURES * BINS << level, sums, counts, splits, leaves, *place, block=FEATURES * BINS)
        kernels("finish", rows, bins, prediction, node, splits, leaves)
        return prediction

    return run
