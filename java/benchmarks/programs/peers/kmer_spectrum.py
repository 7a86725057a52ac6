import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    size, reads = (13, 500_000) if large else (8, 500)
    genome = below(1, iota(4 * reads + 100), 4)
    codes = genome[below(2, iota(reads, 1), 4 * reads) + iota(1, 100)] ^ (below(3, iota(reads, 100), 100) == 0)
    bases = device(np.frombuffer(b"ACGT", np.uint8)[codes], np.uint8)
    counts, spectrum, trusted = cp.empty(4**size, np.int32), cp.empty(256, np.int32), cp.empty(reads, np.int32)
    k = Kernels(
        r"""
    template <bool COUNT> __device__ __forceinline__ int slide(const unsigned* __restrict__ text, int* __restrict__ counts) {
        int forward = 0, reverse = 0, run = 0, longest = 0;
        UNROLL for (int i = 0; i < 100; i++) {
            int c = text[i / 4] >> (i % 4 * 8 + 1) & 3;
            c ^= c >> 1;
            forward = (forward << 2 | c) & ((1 << 2 * K) - 1);
            reverse = reverse >> 2 | (3 - c) << 2 * (K - 1);
            if (i < K - 1) continue;
            if (COUNT) atomicAdd(counts + min(forward, reverse), 1);
            else { run = counts[min(forward, reverse)] >= 4 ? run + 1 : 0; longest = max(longest, run); }
        }
        return longest;
    }
    KERNEL k_count(const unsigned* __restrict__ bases, int* counts) { if (TID < READS) slide<true>(bases + TID * 25, counts); }
    KERNEL k_trim(const unsigned* __restrict__ bases, int* counts, int* out) {
        if (TID < READS) out[TID] = slide<false>(bases + TID * 25, counts);
    }
    KERNEL k_spectrum(const uint4* __restrict__ counts, int* spectrum) {
        __shared__ int bins[256];
        bins[threadIdx.x] = 0;
        __syncthreads();
        for (int i = TID; i < (1 << 2 * K) / 4; i += gridDim.x * 256) {
            uint4 v = counts[i];
            int c[4] = {(int) v.x, (int) v.y, (int) v.z, (int) v.w};
            UNROLL for (int j = 0; j < 4; j++) if (c[j]) atomicAdd(bins + min(c[j], 255), 1);
        }
        __syncthreads();
        if (bins[threadIdx.x]) atomicAdd(spectrum + threadIdx.x, bins[threadIdx.x]);
    }""",
        K=size,
        READS=reads,
    )

    def run() -> cp.ndarray:
        counts.fill(0)
        spectrum.fill(0)
        k("k_count", reads, bases, counts)
        k("k_spectrum", 4**size // 128, counts, spectrum)
        k("k_trim", reads, bases, counts, trusted)
        return trusted

    return run
