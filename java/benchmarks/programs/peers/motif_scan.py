import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    promoters, motifs = (4096, 32) if large else (8, 4)
    dna = device(below(1, iota(promoters, 1000), 4), np.uint8)
    weights = device(below(2, iota(motifs, 64), 400) - 200, np.int32)
    sites = cp.empty((motifs, promoters), np.int32)
    kernels = Kernels(
        WARP_TOTAL
        + r"""
KERNEL scan(const u8* dna, const int* weights, int* sites) {
    __shared__ int both[64], threshold;  // the two strands' weights, each plus 200, in 16 bits each
    int m = TID / 32 / P, p = TID / 32 % P, width = 8 + m % 9, t = threadIdx.x;
    const int* w = weights + 64 * m;
    if (t < 4 * width) both[t] = (w[t] + 200) | ((w[4 * width - 1 - t] + 200) << 16);
    if (t == 255) {
        int best = 0, worst = 0;
        for (int k = 0; k < 4 * width; k += 4) {
            best += max(max(w[k], w[k + 1]), max(w[k + 2], w[k + 3]));
            worst += min(min(w[k], w[k + 1]), min(w[k + 2], w[k + 3]));
        }
        threshold = worst + (best - worst) * 85 / 100 + 200 * width;
    }
    __syncthreads();
    int found = 0;
    for (int start = LANE; start + width <= 1000; start += 32) {
        int sum = 0;
        UNROLL for (int k = 0; k < 16; k++) if (k < width) sum += both[4 * k + dna[p * 1000 + start + k]];
        found += max(sum & 65535, sum >> 16) >= threshold;
    }
    found = warp_total(found);
    if (LANE == 0) sites[m * P + p] = found;
}""",
        P=promoters,
    )

    def run() -> cp.ndarray:
        kernels("scan", 32 * motifs * promoters, dna, weights, sites)
        cp.count_nonzero(sites, axis=1)
        return sites

    return run
