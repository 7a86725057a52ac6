"""Block matching, a vector median and motion-compensated blending."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
constexpr int C = W / 8, R = H / 8;
__device__ int luma(const u8* v, int f, int x, int y) {
    return v[(f * H + min(max(y, 0), H - 1)) * W + min(max(x, 0), W - 1)];
}
KERNEL search(const u8* video, int* raw) {
    __shared__ int a[16][24], b[16][24];
    __shared__ int best;
    int id = blockIdx.x, f = id / (R * C), left = id % C * 8 - 4, top = id / C % R * 8 - 4, t = threadIdx.x;
    for (int k = t; k < 256; k += 96) {
        a[k / 16][k % 16] = luma(video, f, left + k % 16, top + k / 16);
        b[k / 16][k % 16] = luma(video, f + 1, left + k % 16, top + k / 16);
    }
    if (t == 0) best = 0x7fffffff;
    __syncthreads();
    if (t < 81) {
        int dx = t % 9 - 4, dy = t / 9 - 4;
        unsigned cost = 4 * (abs(dx) + abs(dy));
        UNROLL for (int y = 4; y < 12; y++) {
            UNROLL for (int x = 4; x < 12; x++) cost = __sad(a[y - dy][x - dx], b[y + dy][x + dx], cost);
        }
        atomicMin(&best, (int) cost * 128 + t);
    }
    __syncthreads();
    if (t == 0) raw[id] = best & 127;
}
KERNEL median(const int* raw, int* motion) {
    int i = TID, f = i / (R * C), x = 0, y = 0;
    if (f >= F) return;
    int v[9];
    UNROLL for (int k = 0; k < 9; k++) {
        v[k] = raw[(f * R + min(max(i / C % R + k / 3 - 1, 0), R - 1)) * C + min(max(i % C + k % 3 - 1, 0), C - 1)];
    }
    for (int level = 1; level < 9; level++) {
        int xs = 0, ys = 0;
        UNROLL for (int k = 0; k < 9; k++) { xs += v[k] % 9 >= level; ys += v[k] / 9 >= level; }
        x += xs >= 5;
        y += ys >= 5;
    }
    motion[i] = y * 9 + x;
}
KERNEL blend(const u8* video, const int* motion, int* out) {
    int i = TID, x = i % W, y = i / W % H, f = i / (W * H);
    if (f >= F) return;
    int v = motion[(f * R + y / 8) * C + x / 8], dx = v % 9 - 4, dy = v / 9 - 4;
    out[i] = (luma(video, f, x - dx, y - dy) + luma(video, f + 1, x + dx, y + dy) + 1) / 2;
}
"""


def peer(large: bool) -> Run:
    pairs, w, h = (12, 1280, 720) if large else (2, 64, 48)
    f, i = iota(pairs + 1, 1), iota(w * h)
    scene = (i // w + 2 * f) // 3 * 1024 + (i % w + 4 * f) // 3
    video = device(below(1, scene, 224) + below(2, f * w * h + i, 32), np.uint8)
    blocks = pairs * w * h // 64
    raw, motion, between = cp.empty(blocks, np.int32), cp.empty(blocks, np.int32), cp.empty(blocks * 64, np.int32)
    launch = Kernels(SOURCE, F=pairs, W=w, H=h)

    def run() -> cp.ndarray:
        launch("search", blocks * 96, video, raw, block=96)
        launch("median", blocks, raw, motion)
        launch("blend", blocks * 64, video, motion, between)
        return between

    return run
