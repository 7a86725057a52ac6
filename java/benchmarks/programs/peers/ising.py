import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    lattices, size, sweeps = (32, 512, 30) if large else (4, 32, 10)
    sites = lattices * size * size
    start = device(np.where(below(1, iota(sites), 4) == 0, -1, 1), np.int8)
    acceptance = device(np.exp(-4.0 * iota(1, 3) / (1.5 + 1.5 * iota(lattices, 1) / lattices)), np.float32)
    spins, sums = cp.empty(sites, np.int8), cp.empty((2, lattices), np.int32)
    k = Kernels(
        r"""
    __device__ __forceinline__ int beside(const signed char* s, unsigned i, int dr, int dc) {
        return s[(i & ~(S * S - 1)) + ((i / S + dr) & (S - 1)) * S + ((i + dc) & (S - 1))];
    }
    KERNEL k_update(signed char* s, const float* __restrict__ acceptance, int sweep, int colour) {
        unsigned i = 2 * TID;
        i += (i / S + colour) & 1;
        int mine = s[i], cost = mine * (beside(s, i, -1, 0) + beside(s, i, 1, 0) + beside(s, i, 0, -1) + beside(s, i, 0, 1));
        u64 z = (((u64) (10 + sweep) << 40) + i + 1) * 0x9E3779B97F4A7C15ull;
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
        z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
        if ((float) (int) (z >> 40) * (1.0f / 16777216) < acceptance[i / (S * S) * 3 + max(cost, 0) / 2]) s[i] = -mine;
    }
    KERNEL k_measure(const signed char* __restrict__ s, int* sums) {
        int m = 0, e = 0, warp = TID / 32;
        for (int j = 0; j < 32; j++) {
            unsigned i = warp * 1024 + j * 32 + LANE;
            m += s[i];
            e -= s[i] * (beside(s, i, 1, 0) + beside(s, i, 0, 1));
        }
        m = __reduce_add_sync(ALL, m);
        e = __reduce_add_sync(ALL, e);
        if (LANE == 0) { atomicAdd(sums + warp * 1024 / (S * S), m); atomicAdd(sums + LATTICES + warp * 1024 / (S * S), e); }
    }""",
        S=size,
        LATTICES=lattices,
    )

    def run() -> cp.ndarray:
        cp.copyto(spins, start)
        sums.fill(0)
        for sweep in range(sweeps):
            for colour in range(2):
                k("k_update", sites // 2, spins, acceptance, np.int32(sweep), np.int32(colour))
        k("k_measure", sites // 32, spins, sums, block=128)
        return sums[0]

    return run
