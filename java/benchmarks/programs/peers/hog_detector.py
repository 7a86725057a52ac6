"""HogDetector: features are stored in planes, and each thread scores four windows that share their loads."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit

SOURCE = r"""
constexpr int CX = W / 8, CY = H / 8, BX = CX - 1, BY = CY - 1, WX = CX - 7, WY = CY - 15, STRIPS = (WY + 3) / 4;

KERNEL histogram(const u8* __restrict__ pixels, float* cells) {
    __shared__ float votes[9][256];
    int i = TID, t = threadIdx.x;
    if (i >= FRAMES * CY * CX) return;
    const u8* p = pixels + i / (CX * CY) * W * H;
    int x0 = i % CX * 8, y0 = i / CX % CY * 8;
    for (int b = 0; b < 9; b++) votes[b][t] = 0;
    for (int y = y0; y < y0 + 8; y++) {
        UNROLL for (int k = 0; k < 8; k++) {
            int x = x0 + k;
            float dx = p[y * W + min(x + 1, W - 1)] - p[y * W + max(x - 1, 0)];
            float dy = p[min(y + 1, H - 1) * W + x] - p[max(y - 1, 0) * W + x];
            float size = sqrtf(dx * dx + dy * dy), place = atan2f(dy, dx) * 2.864789f + 18;
            int bin = (int) place;
            votes[bin % 9][t] += size * (1 - (place - bin));
            votes[(bin + 1) % 9][t] += size * (place - bin);
        }
    }
    for (int b = 0; b < 9; b++) cells[b * FRAMES * CY * CX + i] = votes[b][t];
}

KERNEL describe(const float* __restrict__ cells, float4* blocks) {
    int i = TID;
    if (i >= FRAMES * BY * BX) return;
    int cell = (i / (BX * BY) * CY + i / BX % BY) * CX + i % BX;
    float v[36];
    UNROLL for (int k = 0; k < 36; k++) v[k] = cells[k % 9 * FRAMES * CY * CX + cell + k / 18 * CX + k / 9 % 2];
    UNROLL for (int pass = 0; pass < 2; pass++) {
        float energy = 1e-3f;
        UNROLL for (int k = 0; k < 36; k++) energy += v[k] * v[k];
        float scale = 1 / sqrtf(energy);
        UNROLL for (int k = 0; k < 36; k++) v[k] = fminf(v[k] * scale, pass ? 1.0f : 0.2f);
    }
    UNROLL for (int k = 0; k < 9; k++) {
        blocks[k * FRAMES * BY * BX + i] = make_float4(v[4 * k], v[4 * k + 1], v[4 * k + 2], v[4 * k + 3]);
    }
}

KERNEL score(const float4* __restrict__ blocks, const float4* __restrict__ weights, float* scores) {
    int i = TID;
    if (i >= FRAMES * STRIPS * WX) return;
    int x = i % WX, y = min(i / WX % STRIPS * 4, WY - 4), f = i / (WX * STRIPS);
    float sum[4] = {};
    for (int k = 0; k < 9; k++) {
        for (int c = 0; c < 7; c++) {
            const float4* from = blocks + ((k * FRAMES + f) * BY + y) * BX + x + c;
            UNROLL for (int r = 0; r < 18; r++) {
                float4 v = from[r * BX];
                UNROLL for (int j = 0; j < 4; j++) {
                    if (r - j < 0 || r - j >= 15) continue;
                    float4 w = weights[((r - j) * 7 + c) * 9 + k];
                    sum[j] = fmaf(v.x, w.x, fmaf(v.y, w.y, fmaf(v.z, w.z, fmaf(v.w, w.w, sum[j]))));
                }
            }
        }
    }
    UNROLL for (int j = 0; j < 4; j++) scores[(f * WY + y + j) * WX + x] = sum[j];
}
"""


def peer(large: bool) -> Run:
    frames, width, height = (12, 1920, 1080) if large else (2, 128, 160)
    cx, cy = width // 8, height // 8
    kernels = Kernels(SOURCE, FRAMES=frames, W=width, H=height)
    i = iota(frames * height * width)
    pixels = device(below(1, i // width // 20 * 128 + i % width // 20, 200) + below(2, i, 32), np.uint8)
    weights = device(unit(3, iota(15 * 7 * 36)) - 0.5, np.float32)
    cells = cp.empty(frames * cy * cx * 9, np.float32)
    blocks = cp.empty(frames * (cy - 1) * (cx - 1) * 36, np.float32)
    scores = cp.empty((frames, cy - 15, cx - 7), np.float32)

    def run() -> cp.ndarray:
        kernels("histogram", cells.size // 9, pixels, cells)
        kernels("describe", blocks.size // 36, cells, blocks)
        kernels("score", frames * ((cy - 12) // 4) * (cx - 7), blocks, weights, scores, block=128)
        scores.max(axis=2).max(axis=1)
        return scores

    return run
