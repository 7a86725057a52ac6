"""Stacks dithered CCD frames, subtracts the sky, finds the stars and measures their fluxes."""

from __future__ import annotations

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
constexpr int PIXELS = SIZE * SIZE, TILES = SIZE / 32;
__device__ int at(int x, int y) { return min(max(y, 0), SIZE - 1) * SIZE + min(max(x, 0), SIZE - 1); }
__device__ int tile_of(int p) { return p / SIZE / 32 * TILES + p % SIZE / 32; }

KERNEL stack(const short* raw, const float* dark, const float* flat, const int* shift_x, const int* shift_y,
             float* image) {
    int x = TID % SIZE, y = TID / SIZE;
    float v[16];
    UNROLL for (int f = 0; f < 15; f++) {
        int p = at(x + shift_x[f], y + shift_y[f]);
        v[f] = (raw[f * PIXELS + p] - dark[p]) / flat[p];
    }
    v[15] = 3e38f;
    UNROLL for (int k = 1; k <= 4; k++) {
        UNROLL for (int j = 3; j >= 0; j--) {
            UNROLL for (int i = 0; i < 16; i++) {
                int other = i ^ (1 << j);
                if (j < k && other > i) {
                    float low = fminf(v[i], v[other]), high = fmaxf(v[i], v[other]);
                    bool rising = (i & (1 << k)) == 0;
                    v[i] = rising ? low : high;
                    v[other] = rising ? high : low;
                }
            }
        }
    }
    float limit = 3 * 0.741f * (v[11] - v[3]), sum = 0;
    int kept = 0;
    UNROLL for (int f = 0; f < 15; f++) {
        if (fabsf(v[f] - v[7]) <= limit) { sum += v[f]; kept++; }
    }
    image[TID] = sum / kept;
}

// A warp finds two quantiles of a tile bit by bit. Positive floats are ordered as their bits are.
KERNEL sky(float* image, float* noise) {
    int tile = TID / 32, first = tile / TILES * 32 * SIZE + tile % TILES * 32 + LANE;
    int v[32], median = 0, sixth = 0;
    UNROLL for (int i = 0; i < 32; i++) v[i] = __float_as_int(image[first + i * SIZE]);
    for (int bit = 1 << 30; bit > 0; bit >>= 1) {
        int a = 0, b = 0;
        UNROLL for (int i = 0; i < 32; i++) { a += v[i] < (median | bit); b += v[i] < (sixth | bit); }
        int both = a << 16 | b;
        UNROLL for (int d = 16; d > 0; d >>= 1) both += __shfl_xor_sync(ALL, both, d);
        if ((both >> 16) <= 512) median |= bit;
        if ((both & 0xffff) <= 170) sixth |= bit;
    }
    UNROLL for (int i = 0; i < 32; i++) image[first + i * SIZE] = __int_as_float(v[i]) - __int_as_float(median);
    if (LANE == 0) noise[tile] = __int_as_float(median) - __int_as_float(sixth);
}

KERNEL blur(const float* image, float* smooth) {
    int x = TID % SIZE, y = TID / SIZE;
    float sum = 0;
    UNROLL for (int dy = -1; dy <= 1; dy++) {
        UNROLL for (int dx = -1; dx <= 1; dx++) sum += (2 - dx * dx) * (2 - dy * dy) * image[at(x + dx, y + dy)];
    }
    smooth[TID] = sum / 16;
}

KERNEL detect(const float* smooth, const float* noise, bool* is_star) {
    int x = TID % SIZE, y = TID / SIZE;
    float value = smooth[TID];
    bool star = value > 8 * noise[tile_of(TID)];
    if (star) {
        UNROLL for (int dy = -2; dy <= 2; dy++) {
            UNROLL for (int dx = -2; dx <= 2; dx++) star &= smooth[at(x + dx, y + dy)] <= value;
        }
    }
    is_star[TID] = star;
}

KERNEL measure(const float* image, const i64* stars, int found, float* flux) {
    if (TID >= found) return;
    int p = (int) stars[TID];
    float sum = 0;
    UNROLL for (int dy = -5; dy <= 5; dy++) {
        UNROLL for (int dx = -5; dx <= 5; dx++) {
            if (dx * dx + dy * dy <= 25) sum += image[at(p % SIZE + dx, p / SIZE + dy)];
        }
    }
    flux[TID] = sum;
}
"""


def peer(large: bool) -> Run:
    size, frames = 2560 if large else 128, 15
    tiles, pixels = size // 32, size * size
    p, line = iota(size, size), iota(size)
    x, y = p % size, p // size
    tile = y // 32 * tiles + x // 32
    q = 4 + (x % 32 - 8 - below(1, tile, 16)) ** 2 + (y % 32 - 8 - below(2, tile, 16)) ** 2
    scene = 400 + 64 * x // size + 64 * below(3, tile, 20000) // q**3
    offset, gain = 100 + below(4, p, 20), 240 + below(5, p, 32)
    dx, dy = below(6, iota(frames), 7) - 3, below(7, iota(frames), 7) - 3
    exposures = np.empty((frames, size, size), np.int16)
    for f in range(frames):
        moved = scene[np.clip(line - dy[f], 0, size - 1)][:, np.clip(line - dx[f], 0, size - 1)]
        grain = below(8, f * pixels + p, 65536)
        exposures[f] = moved * gain // 256 + offset + grain % 64 + 5000 * (grain < 64)

    raw, dark, flat = device(exposures, np.int16), device(offset, np.float32), device(gain / 256, np.float32)
    shift_x, shift_y = device(dx, np.int32), device(dy, np.int32)
    image, smooth = cp.empty(pixels, np.float32), cp.empty(pixels, np.float32)
    noise, is_star = cp.empty(tiles * tiles, np.float32), cp.empty(pixels, np.bool_)
    flux = cp.zeros(2 * tiles * tiles, np.float32)
    kernels = Kernels(SOURCE, SIZE=size)

    def run() -> cp.ndarray:
        kernels("stack", pixels, raw, dark, flat, shift_x, shift_y, image)
        kernels("sky", 32 * tiles * tiles, image, noise, block=128)
        kernels("blur", pixels, image, smooth)
        kernels("detect", pixels, smooth, noise, is_star)
        stars = cp.flatnonzero(is_star)
        kernels("measure", stars.size, image, stars, np.int32(stars.size), flux, block=64)
        return flux

    return run
