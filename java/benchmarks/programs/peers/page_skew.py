"""Sauvola's threshold in tiles, and projection profiles by counting the bits of packed rows."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, below, device, iota

SOURCE = r"""
constexpr int WORDS = W / 32, BINS = H + 64, SLOPES = 21;
KERNEL binarise(const u8* grey, unsigned* ink) {
    __shared__ int tile[46][46], sums[46][32], squares[46][32];
    int word = blockIdx.x % WORDS, top = blockIdx.x / WORDS % (H / 32) * 32, page = blockIdx.x / WORDS / (H / 32);
    for (int i = threadIdx.x; i < 46 * 46; i += 256) {
        int y = min(max(top + i / 46 - 7, 0), H - 1), x = min(max(32 * word + i % 46 - 7, 0), W - 1);
        tile[i / 46][i % 46] = grey[(page * H + y) * W + x];
    }
    __syncthreads();
    for (int y = threadIdx.x / 32; y < 46; y += 8) {
        int sum = 0, square = 0;
        UNROLL for (int d = 0; d < 15; d++) {
            int value = tile[y][LANE + d];
            sum += value;
            square += value * value;
        }
        sums[y][LANE] = sum;
        squares[y][LANE] = square;
    }
    __syncthreads();
    int first = threadIdx.x / 32 * 4, sum = 0, square = 0;
    UNROLL for (int d = 0; d < 14; d++) {
        sum += sums[first + d][LANE];
        square += squares[first + d][LANE];
    }
    UNROLL for (int y = first; y < first + 4; y++) {
        sum += sums[y + 14][LANE];
        square += squares[y + 14][LANE];
        float mean = sum / 225.0f, deviation = sqrtf(fmaxf(0.0f, square / 225.0f - __fmul_rn(mean, mean)));
        unsigned dark = __ballot_sync(ALL, tile[y + 7][LANE + 7] < mean * (0.75f + deviation / 512));
        if (LANE == 0) ink[(page * WORDS + word) * H + top + y] = dark;
        sum -= sums[y][LANE];
        square -= squares[y][LANE];
    }
}
// A word spans at most two bins. Its mask has the bits that fall in the first.
KERNEL project(const unsigned* ink, const unsigned* masks, int* profile, u64* sharpness) {
    int bin = TID % BINS, s = TID / BINS % SLOPES, page = TID / BINS / SLOPES, dots = 0;
    if (page >= PAGES) return;
    for (int w = 0; w < WORDS; w++) {
        const unsigned* column = ink + (page * WORDS + w) * H;
        unsigned mask = masks[s * WORDS + w];
        int a = bin - 32 - (32 * w * (s - 10) >> 9), b = bin - 32 - ((32 * w + 31) * (s - 10) >> 9);
        if (a >= 0 && a < H) dots += __popc(column[a] & mask);
        if (b != a && b >= 0 && b < H) dots += __popc(column[b] & ~mask);
    }
    profile[TID] = dots;
    int total = warp_total(dots * dots);
    if (LANE == 0) atomicAdd(sharpness + TID / BINS, (u64) total);
}
KERNEL choose(const int* profile, const u64* sharpness, int* straight, int* skew, int* lines) {
    int page = TID / BINS, bin = TID % BINS, best = 0;
    if (page >= PAGES) return;
    for (int s = 1; s < SLOPES; s++) if (sharpness[page * SLOPES + s] > sharpness[page * SLOPES + best]) best = s;
    const int* row = profile + (page * SLOPES + best) * BINS;
    straight[TID] = row[bin];
    if (bin == 0) skew[page] = best - 10;
    else if (row[bin] > W / 8 && row[bin - 1] <= W / 8) atomicAdd(lines + page, 1);
}
"""


def peer(large: bool) -> Run:
    pages, width, height = (6, 1216, 1600) if large else (2, 128, 64)
    bins = height + 64
    i, x, y = iota(pages, height, width), iota(1, 1, width), iota(1, height, 1)
    slope = below(1, iota(pages, 1, 1), 21) - 10
    letter = ((32 + y + (x * slope >> 9)) % 32 < 12) & (below(2, i // 2, 3) == 0)
    grey = device(np.where(letter, 60, 220) - 40 * x // width + below(3, i, 20), np.uint8)
    shift = iota(1, width // 32, 32) * (iota(21, 1, 1) - 10) >> 9
    masks = device(((shift == shift[:, :, :1]) * (1 << iota(32))).sum(axis=2), np.uint32)
    ink, profile = cp.empty(i.size // 32, np.uint32), cp.empty(pages * 21 * bins, np.int32)
    straight, skew = cp.empty(pages * bins, np.int32), cp.empty(pages, np.int32)
    kernels = Kernels(WARP_TOTAL + SOURCE, PAGES=pages, W=width, H=height)

    def run() -> cp.ndarray:
        sharpness, lines = cp.zeros(pages * 21, np.uint64), cp.zeros(pages, np.int32)
        kernels("binarise", pages * height * width // 4, grey, ink)
        kernels("project", pages * 21 * bins, ink, masks, profile, sharpness)
        kernels("choose", pages * bins, profile, sharpness, straight, skew, lines)
        return straight

    return run
