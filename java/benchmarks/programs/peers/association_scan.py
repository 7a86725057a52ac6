"""An association scan: cuSOLVER's QR of the covariates, and a warp for every four variants."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, bits, device, iota, unit

SOURCE = r"""
KERNEL test(const u64* __restrict__ genotypes, const float4* __restrict__ basis, const float* __restrict__ residual,
            const float* squares, float* chi) {
    constexpr int WORDS = PEOPLE / 32;
    int first = TID / 32 * 4;
    const u64* rows = genotypes + (i64) first * WORDS;
    float mean[4], spread[4], sums[4][5] = {};
    int missing[4];
    UNROLL for (int v = 0; v < 4; v++) {
        int ones = 0, twos = 0, absent = 0;
        for (int w = LANE; w < WORDS; w += 32) {
            u64 word = rows[v * WORDS + w];
            u64 low = word & 0x5555555555555555ull, high = word >> 1 & 0x5555555555555555ull;
            ones += __popcll(low & ~high), twos += __popcll(high & ~low), absent += __popcll(low & high);
        }
        ones = warp_total(ones), twos = warp_total(twos), missing[v] = warp_total(absent);
        mean[v] = (ones + 2.0f * twos) / (PEOPLE - missing[v]);
        spread[v] = ones + 4.0f * twos - mean[v] * (ones + 2.0f * twos);
    }
    const unsigned* halves = (const unsigned*) rows + LANE / 16;
    _Pragma("unroll 4") for (int w = 0; w < WORDS; w++) {
        float4 b = basis[32 * w + LANE];
        float r = residual[32 * w + LANE];
        UNROLL for (int v = 0; v < 4; v++) {
            int call = halves[2 * (v * WORDS + w)] >> 2 * (LANE % 16) & 3;
            float d = call == 3 ? 0.0f : call - mean[v];
            sums[v][0] += d * b.x, sums[v][1] += d * b.y, sums[v][2] += d * b.z, sums[v][3] += d * b.w;
            sums[v][4] += d * r;
        }
    }
    UNROLL for (int v = 0; v < 4; v++) {
        UNROLL for (int c = 0; c < 5; c++) sums[v][c] = warp_total(sums[v][c]);
        UNROLL for (int c = 0; c < 4; c++) spread[v] -= sums[v][c] * sums[v][c];
        float value = sums[v][4] * sums[v][4] / (spread[v] * squares[0] / (PEOPLE - 4));
        if (LANE == 0) chi[first + v] = missing[v] > PEOPLE / 10 ? 0.0f : value;
    }
}
"""


def peer(large: bool) -> Run:
    people, variants = (8192, 40960) if large else (512, 256)
    words = iota(variants * people // 32)
    genotypes = device(bits(1, words) & bits(2, words), np.uint64)
    columns = unit(3, iota(people, 4))
    columns[:, 0] = 1
    covariates, trait = device(columns, np.float32), device(unit(4, iota(people)) + 0.5 * columns[:, 1], np.float32)
    chi = cp.empty(variants, np.float32)
    strongest, hits = cp.empty(50, np.float32), cp.empty(50, np.int64)
    kernels = Kernels(WARP_TOTAL + SOURCE, PEOPLE=people)

    def run() -> cp.ndarray:
        basis = cp.ascontiguousarray(cp.linalg.qr(covariates)[0], dtype=np.float32)
        residual = trait - basis.dot(trait.dot(basis))
        kernels("test", variants * 8, genotypes, basis, residual, (residual * residual).sum(keepdims=True), chi)
        order = cp.argsort(chi)
        controlled = chi / (chi[order[variants // 2 : variants // 2 + 1]] / np.float32(0.4549))
        hits[:] = order[-50:][::-1]
        strongest[:] = controlled[hits]
        return controlled

    return run
