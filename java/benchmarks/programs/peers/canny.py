import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    w, h = (6000, 4000) if large else (160, 120)
    y, x = iota(h, 1), iota(1, w)
    image = device(below(1, (y + x // 5) // 29 * 1000 + (x + y // 3) // 37, 200) + below(2, iota(h, w), 40), np.uint8)
    smooth, edges, scratch = (cp.empty(w * h, np.uint8) for _ in range(3))
    gradient = cp.empty(w * h, np.int16)
    k = Kernels(
        r"""
    __device__ __forceinline__ int pixel(const u8* __restrict__ p, int x, int y) {
        return p[min(max(y, 0), H - 1) * W + min(max(x, 0), W - 1)];
    }
    // In these two a thread takes eight rows of a column.
    KERNEL k_blur(const u8* __restrict__ in, u8* out) {
        int x = TID % W, y = TID / W * 8, r[12];
        if (y >= H) return;
        UNROLL for (int j = 0; j < 12; j++) {
            int v = y + j - 2;
            r[j] = pixel(in, x - 2, v) + pixel(in, x + 2, v) + 4 * (pixel(in, x - 1, v) + pixel(in, x + 1, v)) + 6 * pixel(in, x, v);
        }
        UNROLL for (int j = 0; j < 8; j++) out[(y + j) * W + x] = (r[j] + r[j + 4] + 4 * (r[j + 1] + r[j + 3]) + 6 * r[j + 2] + 128) >> 8;
    }
    KERNEL k_sobel(const u8* __restrict__ in, short* out) {
        int x = TID % W, y = TID / W * 8, d[10], s[10];
        if (y >= H) return;
        UNROLL for (int j = 0; j < 10; j++) {
            int l = pixel(in, x - 1, y + j - 1), r = pixel(in, x + 1, y + j - 1);
            d[j] = r - l;
            s[j] = l + r + 2 * pixel(in, x, y + j - 1);
        }
        UNROLL for (int j = 0; j < 8; j++) {
            int gx = d[j] + 2 * d[j + 1] + d[j + 2], gy = s[j + 2] - s[j], ax = abs(gx), ay = abs(gy);
            out[(y + j) * W + x] = (ax + ay) * 4 + (5 * ay <= 2 * ax ? 0 : 5 * ax <= 2 * ay ? 1 : gx * gy > 0 ? 2 : 3);
        }
    }
    // In these two it takes four pixels of a row.
    KERNEL k_thin(const short* __restrict__ g, unsigned* edges) {
        if (TID >= W * H / 4) return;
        int x = TID * 4 % W, y = TID * 4 / W;
        unsigned word = 0;
        UNROLL for (int j = 0; j < 4; j++) {
            int i = TID * 4 + j, m = g[i] >> 2, d = g[i] & 3;
            if (x + j == 0 || y == 0 || x + j == W - 1 || y == H - 1 || m < 40) continue;
            int o = d == 0 ? 1 : d == 1 ? W : d == 2 ? W + 1 : W - 1;
            if (m > (g[i - o] >> 2) && m >= (g[i + o] >> 2)) word |= (m >= 160 ? 2u : 1u) << (8 * j);
        }
        edges[TID] = word;
    }
    KERNEL k_grow(const unsigned* __restrict__ in, unsigned* out) {
        int i = TID;
        if (i >= W * H / 4) return;
        unsigned word = in[i], weak = word & 0x01010101u, around = 0;
        if (weak) {
            UNROLL for (int dy = -1; dy <= 1; dy++) {
                int j = i + dy * (W / 4);
                around |= in[j] | in[j] << 8 | in[j] >> 8 | in[max(j - 1, 0)] >> 24 | in[min(j + 1, W * H / 4 - 1)] << 24;
            }
        }
        out[i] = word + (weak & (around >> 1));
    }""",
        W=w,
        H=h,
    )

    def run() -> cp.ndarray:
        k("k_blur", w * h // 8, image, smooth)
        k("k_sobel", w * h // 8, smooth, gradient)
        k("k_thin", w * h // 4, gradient, edges)
        for _ in range(4):
            k("k_grow", w * h // 4, edges, scratch)
            k("k_grow", w * h // 4, scratch, edges)
        return edges

    return run
