import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    n = 4096 if large else 4
    haps = (below(1, iota(1, 160), 4) + (below(2, iota(16, 160), 50) == 0)) % 4
    r, i = iota(n, 1), iota(n, 96)
    reads = device(haps[r % 2, below(3, r, 64) + iota(1, 96)] ^ np.where(below(4, i, 100) == 0, 2, 0), np.uint8)
    qualities, haplotypes = device(15 + below(5, i, 26), np.uint8), device(haps, np.uint8)
    rates = device(10.0 ** (-iota(64) / 10.0), np.float64)
    likelihood, genotypes = cp.empty((16, n), np.float64), cp.empty(256, np.float64)
    k = Kernels(
        r"""
    // Sixteen lanes share a pair, six rows of the table each, in a wavefront.
    KERNEL k_forward(const u8* __restrict__ reads, const u8* __restrict__ qualities, const u8* __restrict__ haps,
                     const double* __restrict__ rates, double* out) {
        int r = TID / 256, h = TID / 16 % 16, part = TID % 16, base[6];
        double same[6], other[6], m[6] = {}, ins[6] = {}, del[6] = {}, sum = 0;
        UNROLL for (int i = 0; i < 6; i++) {
            double e = rates[qualities[r * 96 + part * 6 + i]];
            base[i] = reads[r * 96 + part * 6 + i]; same[i] = 1 - e; other[i] = e / 3;
        }
        double cornerM = 0, cornerGap = part == 0 ? 1.0 / 160 : 0.0;
        for (int t = 0; t < 175; t++) {
            double upM = __shfl_up_sync(ALL, m[5], 1), upI = __shfl_up_sync(ALL, ins[5], 1), upD = __shfl_up_sync(ALL, del[5], 1);
            if (part == 0) { upM = 0; upI = 0; upD = 1.0 / 160; }
            int j = t - part;
            if (j >= 0 && j < 160) {
                int letter = haps[h * 160 + j];
                double dm = cornerM, dg = cornerGap;
                cornerM = upM; cornerGap = upI + upD;
                UNROLL for (int i = 0; i < 6; i++) {
                    double next = (base[i] == letter ? same[i] : other[i]) * (dm * (1 - 2e-4) + dg * 0.9);
                    dm = m[i]; dg = ins[i] + del[i];
                    del[i] = m[i] * 1e-4 + del[i] * 0.1;
                    upI = ins[i] = upM * 1e-4 + upI * 0.1;
                    upM = m[i] = next;
                }
                sum += upM + upI;
            }
        }
        if (part == 15) out[h * READS + r] = sum;
    }
    KERNEL k_genotype(const double* __restrict__ l, double* out) {
        int a = blockIdx.x / 16, b = blockIdx.x % 16;
        double sum = 0;
        for (int r = threadIdx.x; r < READS; r += 256) sum += log10(0.5 * (l[a * READS + r] + l[b * READS + r]));
        for (int o = 16; o; o /= 2) sum += __shfl_xor_sync(ALL, sum, o);
        if (LANE == 0) atomicAdd(out + blockIdx.x, sum);
    }""",
        READS=n,
    )

    def run() -> cp.ndarray:
        genotypes.fill(0)
        k("k_forward", n * 256, reads, qualities, haplotypes, rates, likelihood, block=128)
        k("k_genotype", 256 * 256, likelihood, genotypes)
        return genotypes

    return run
