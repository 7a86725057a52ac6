"""A genetic algorithm for a flow shop: one kernel breeds and scores a generation, and a sort ranks it."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

JOBS, MACHINES, ELITE, STRIDE, BLOCK = 50, 10, 16, 52, 128

SOURCE = r"""
constexpr int WORDS = STRIDE / 4;

__device__ int below(int seed, int index, int bound) {
    u64 z = (((u64) seed << 40) + index + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return (int) ((z ^ (z >> 31)) >> 33) % bound;
}

__device__ void exchange(u8* order, int i, int j) {
    u8 job = order[i];
    order[i] = order[j];
    order[j] = job;
}

__device__ int pick(const int* ranking, int seed, int draw) {
    return ranking[min(below(seed, draw, SIZE / 2), below(seed + 1, draw, SIZE / 2))] % SIZE;
}

// An order is a row of bytes. A key is the makespan times SIZE plus the member. Generation -1 is shuffled.
KERNEL breed(const int* minutes, const unsigned* __restrict__ parents, const int* __restrict__ ranking,
             unsigned* children, int* keys, int* makespans, int* progress, int generation) {
    __shared__ int times[MACHINES * JOBS];
    __shared__ unsigned rows[BLOCK * WORDS];
    for (int i = threadIdx.x; i < MACHINES * JOBS; i += BLOCK) times[i] = minutes[i];
    __syncthreads();
    int member = TID;
    if (member >= SIZE) return;
    unsigned* row = rows + threadIdx.x * WORDS;
    u8* child = (u8*) row;
    if (generation < 0) {
        for (int i = 0; i < STRIDE; i++) child[i] = i;
        for (int i = JOBS - 1; i > 0; i--) exchange(child, i, below(2, member * JOBS + i, i + 1));
    } else {
        if (member == 0) progress[generation] = ranking[0] / SIZE;
        int draw = generation * SIZE + member;
        int mother = member < ELITE ? ranking[member] % SIZE : pick(ranking, 3, draw), father = pick(ranking, 5, draw);
        unsigned genes[WORDS];
        UNROLL for (int w = 0; w < WORDS; w++) {
            row[w] = parents[mother * WORDS + w];
            genes[w] = parents[father * WORDS + w];
        }
        if (member >= ELITE) {
            int length = below(7, draw, JOBS);
            u64 taken = 0;
            for (int i = 0; i < length; i++) taken |= 1ull << child[i];
            UNROLL for (int i = 0; i < JOBS; i++) {
                int job = (genes[i / 4] >> (8 * (i % 4))) & 255;
                if (!((taken >> job) & 1)) child[length++] = job;
            }
            if (below(8, draw, 4) == 0) exchange(child, below(9, draw, JOBS), below(10, draw, JOBS));
        }
    }
    int done[MACHINES] = {};
    for (int i = 0; i < JOBS; i++) {
        int job = child[i], ready = 0;
        UNROLL for (int m = 0; m < MACHINES; m++) done[m] = ready = max(ready, done[m]) + times[m * JOBS + job];
    }
    UNROLL for (int w = 0; w < WORDS; w++) children[member * WORDS + w] = row[w];
    makespans[member] = done[MACHINES - 1];
    keys[member] = done[MACHINES - 1] * SIZE + member;
}

KERNEL finish(const u8* population, const int* ranking, int* best, int* progress, int generations) {
    best[threadIdx.x] = population[ranking[0] % SIZE * STRIDE + threadIdx.x];
    if (threadIdx.x == 0) progress[generations] = ranking[0] / SIZE;
}
"""


def peer(large: bool) -> Run:
    size, generations = (32768, 24) if large else (200, 6)
    minutes = device(1 + below(1, iota(JOBS, MACHINES), 99).T, np.int32)
    populations = [cp.empty(size * STRIDE, cp.uint8) for _ in range(2)]
    keys = [cp.empty(size, cp.int32) for _ in range(2)]
    makespans = cp.empty(size, cp.int32)
    progress = cp.empty(generations + 1, cp.int32)
    best = cp.empty(JOBS, cp.int32)
    kernels = Kernels(SOURCE, SIZE=size, JOBS=JOBS, MACHINES=MACHINES, ELITE=ELITE, STRIDE=STRIDE, BLOCK=BLOCK)

    def run() -> cp.ndarray:
        old, new = 0, 1
        for generation in range(-1, generations):
            arrays = (minutes, populations[old], keys[old], populations[new], keys[new], makespans, progress)
            kernels("breed", size, *arrays, np.int32(generation), block=BLOCK)
            keys[new].sort()
            old, new = new, old
        kernels("finish", JOBS, populations[old], keys[old], best, progress, np.int32(generations), block=JOBS)
        return makespans

    return run
