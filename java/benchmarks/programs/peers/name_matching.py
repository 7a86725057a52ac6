import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    customers, listed = (16_384, 1024) if large else (64, 48)

    def names(seed: int, count: int) -> tuple[cp.ndarray, cp.ndarray]:
        letters = device(below(seed + 1, iota(count, 16), 16), np.uint8)
        return letters, device(6 + below(seed, iota(count), 11), np.int32)

    people, watched = names(1, customers), names(3, listed)
    similarity, match = cp.empty(customers, np.float32), cp.empty(customers, np.int32)
    kernels = Kernels(
        r"""
KERNEL screen(const u8* people, const int* sizes, const u8* watched, const int* lengths, float* out, int* match) {
    __shared__ unsigned where[256][17];
    int c = TID / 32, na = sizes[c], closest = 0;
    const u8* a = people + 16 * c;
    unsigned* places = where[threadIdx.x];
    float best = -1;
    for (int w = LANE; w < W; w += 32) {
        const u8* b = watched + 16 * w;
        int nb = lengths[w], reach = max(na, nb) / 2 - 1, swapped = 0, prefix = 0;
        UNROLL for (int k = 0; k < 16; k++) places[k] = 0;
        for (int j = 0; j < nb; j++) places[b[j]] |= 1u << j;
        unsigned in_a = 0, in_b = 0;
        for (int i = 0; i < na; i++) {
            unsigned spare = places[a[i]] & ~in_b & ((2u << (i + reach)) - 1) & (ALL << max(0, i - reach));
            if (spare) { in_a |= 1u << i; in_b |= spare & (0u - spare); }
        }
        float m = __popc(in_a);
        for (; in_a; in_a &= in_a - 1, in_b &= in_b - 1) swapped += a[__ffs(in_a) - 1] != b[__ffs(in_b) - 1];
        while (prefix < 4 && a[prefix] == b[prefix]) prefix++;
        float jaro = m == 0 ? 0.f : (m / na + m / nb + (m - 0.5f * swapped) / m) / 3;
        float score = jaro + 0.1f * prefix * (1 - jaro);
        if (score > best) { best = score; closest = w; }
    }
    for (int d = 16; d > 0; d /= 2) {
        float score = __shfl_xor_sync(ALL, best, d);
        int w = __shfl_xor_sync(ALL, closest, d);
        if (score > best || (score == best && w < closest)) { best = score; closest = w; }
    }
    if (LANE == 0) { out[c] = best; match[c] = closest; }
}""",
        W=listed,
    )

    def run() -> cp.ndarray:
        kernels("screen", 32 * customers, *people, *watched, similarity, match)
        (similarity > 0.85).sum()
        return similarity

    return run
