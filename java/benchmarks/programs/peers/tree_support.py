"""Felsenstein's likelihood of each site on rival phylogenies, and their support in a bootstrap of the sites."""

from __future__ import annotations

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit64

SOURCE = r"""
constexpr int INNER = TAXA - 1, BRANCHES = 2 * INNER, ENTRIES = 4 * BRANCHES * 16, BLOCKS = (SITES + 255) / 256;

KERNEL kimura(const double* lengths, const double* rates, double* transition) {
    if (TID >= TREES * ENTRIES) return;
    int change = (TID ^ (TID >> 2)) & 3, branch = TID / 16 % BRANCHES, rate = TID / (16 * BRANCHES) % 4;
    double distance = rates[rate] * lengths[TID / ENTRIES * BRANCHES + branch];
    double slow = exp(-4 * distance / 4.5), fast = exp(-2 * distance * 3.5 / 4.5);
    transition[TID] = change & 1 ? 0.25 - 0.25 * slow : 0.25 + 0.25 * slow + (change == 0 ? 0.5 : -0.5) * fast;
}

// A block has 256 sites of one tree.
KERNEL prune(const int* children, const double* transition, const u8* alignment, double* site_log) {
    __shared__ double matrices[ENTRIES];
    int t = blockIdx.x / BLOCKS, site = blockIdx.x % BLOCKS * 256 + threadIdx.x;
    for (int i = threadIdx.x; i < ENTRIES; i += 256) matrices[i] = transition[t * ENTRIES + i];
    __syncthreads();
    if (site >= SITES) return;
    double partial[INNER][4], total = 0;
    for (int rate = 0; rate < 4; rate++) {
        for (int k = 0; k < INNER; k++) {
            double here[4] = {1, 1, 1, 1};
            UNROLL for (int c = 0; c < 2; c++) {
                int child = children[t * BRANCHES + 2 * k + c];
                const double* p = matrices + (rate * BRANCHES + child) * 16;
                if (child < TAXA) {
                    int base = alignment[child * SITES + site];
                    UNROLL for (int i = 0; i < 4; i++) here[i] *= p[4 * i + base];
                } else {
                    int n = child - TAXA;
                    double v0 = partial[n][0], v1 = partial[n][1], v2 = partial[n][2], v3 = partial[n][3];
                    UNROLL for (int i = 0; i < 4; i++) {
                        here[i] *= p[4 * i] * v0 + p[4 * i + 1] * v1 + p[4 * i + 2] * v2 + p[4 * i + 3] * v3;
                    }
                }
            }
            UNROLL for (int i = 0; i < 4; i++) partial[k][i] = here[i];
        }
        UNROLL for (int i = 0; i < 4; i++) total += 0.25 * partial[INNER - 1][i];
    }
    site_log[t * SITES + site] = log(total / 4);
}

// A block counts the draws of one replicate.
KERNEL resample(double* draws) {
    __shared__ int count[SITES];
    for (int s = threadIdx.x; s < SITES; s += blockDim.x) count[s] = 0;
    __syncthreads();
    for (int s = threadIdx.x; s < SITES; s += blockDim.x) {
        u64 z = ((6ULL << 40) + blockIdx.x * SITES + s + 1) * 0x9E3779B97F4A7C15ULL;
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
        z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
        atomicAdd(count + (int) ((z ^ (z >> 31)) >> 33) % SITES, 1);
    }
    __syncthreads();
    for (int s = threadIdx.x; s < SITES; s += blockDim.x) draws[blockIdx.x * SITES + s] = count[s];
}

KERNEL vote(const i64* best, int* wins) {
    if (TID < REPLICATES) atomicAdd(wins + best[TID], 1);
}
"""

TAXA = 24
BRANCHES = 2 * (TAXA - 1)


def random_tree(t: int) -> list[int]:
    roots, children = list(range(TAXA)), []
    for b in range(BRANCHES):
        children.append(roots.pop(int(below(1, iota(1) + t * BRANCHES + b, len(roots))[0])))
        if b % 2:
            roots.append(TAXA + b // 2)
    return children


def peer(large: bool) -> Run:
    sites, replicates, trees = (12000, 500, 32) if large else (200, 20, 4)
    children = device(np.array([random_tree(t) for t in range(trees)]), np.int32)
    lengths = device(0.02 + 0.2 * unit64(2, iota(trees, BRANCHES)), np.float64)
    rates = device(np.array([0.137, 0.477, 1.0, 2.386]), np.float64)
    i = iota(TAXA, sites)
    alignment = device(np.where(below(3, i, 5) == 0, below(4, i, 4), below(5, i % sites, 4)), np.uint8)
    transition, site_log = cp.empty((trees, 4, BRANCHES, 16), np.float64), cp.empty((trees, sites), np.float64)
    draws, wins = cp.empty((replicates, sites), np.float64), cp.empty(trees, np.int32)
    kernels = Kernels(SOURCE, TAXA=TAXA, SITES=sites, TREES=trees, REPLICATES=replicates)

    def run() -> cp.ndarray:
        kernels("kimura", transition.size, lengths, rates, transition)
        kernels("prune", trees * ((sites + 255) // 256) * 256, children, transition, alignment, site_log)
        site_log.sum(axis=1)
        kernels("resample", replicates * 512, draws, block=512)
        resampled = draws.dot(site_log.T)
        wins.fill(0)
        kernels("vote", replicates, resampled.argmax(axis=1), wins)
        return resampled

    return run
