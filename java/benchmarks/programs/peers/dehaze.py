"""Dark channel dehazing, with each separable filter done on a tile in shared memory."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
constexpr int ACROSS = (W + 31) / 32, SIDE = 46;
#define EACH(i, n) for (int i = threadIdx.x; i < (n); i += 256)
#define LEFT ((int) blockIdx.x % ACROSS * 32)
#define TOP ((int) blockIdx.x / ACROSS * 32)
__device__ int halo(int i) {
    return min(max(TOP + i / SIDE - 7, 0), H - 1) * W + min(max(LEFT + i % SIDE - 7, 0), W - 1);
}
__device__ float grey(int c) {
    return (0.299f * (c >> 16 & 255) + 0.587f * (c >> 8 & 255) + 0.114f * (c & 255)) * (1.0f / 255);
}
KERNEL darken(const int* photo, u8* dark, int* histogram) {
    __shared__ int tile[SIDE * SIDE], rows[SIDE * 32], seen[256];
    seen[threadIdx.x] = 0;
    EACH(i, SIDE * SIDE) {
        int c = photo[halo(i)];
        tile[i] = min(c >> 16 & 255, min(c >> 8 & 255, c & 255));
    }
    __syncthreads();
    EACH(i, SIDE * 32) {
        int least = 255;
        UNROLL for (int k = 0; k < 15; k++) least = min(least, tile[i / 32 * SIDE + i % 32 + k]);
        rows[i] = least;
    }
    __syncthreads();
    EACH(i, 1024) {
        int x = LEFT + i % 32, y = TOP + i / 32, least = 255;
        if (x >= W || y >= H) continue;
        UNROLL for (int k = 0; k < 15; k++) least = min(least, rows[i + 32 * k]);
        dark[y * W + x] = least;
        atomicAdd(seen + least, 1);
    }
    __syncthreads();
    if (seen[threadIdx.x]) atomicAdd(histogram + threadIdx.x, seen[threadIdx.x]);
}
KERNEL airlight(const int* histogram, float* air) {
    if (TID > 0) return;
    int level = 255;
    for (int seen = histogram[255]; seen < W * H / 1000; seen += histogram[level]) level--;
    air[0] = level / 255.0f;
}
KERNEL fit(const int* photo, const u8* dark, const float* air, float2* line) {
    __shared__ float2 tile[SIDE * SIDE];
    __shared__ float4 rows[SIDE * 32];
    float scale = 0.95f / (255 * air[0]);
    EACH(i, SIDE * SIDE) tile[i] = make_float2(grey(photo[halo(i)]), 1 - scale * dark[halo(i)]);
    __syncthreads();
    EACH(i, SIDE * 32) {
        float4 s = make_float4(0, 0, 0, 0);
        UNROLL for (int k = 0; k < 15; k++) {
            float2 v = tile[i / 32 * SIDE + i % 32 + k];
            s.x += v.x, s.y += v.y, s.z += v.x * v.x, s.w += v.x * v.y;
        }
        rows[i] = s;
    }
    __syncthreads();
    EACH(i, 1024) {
        int x = LEFT + i % 32, y = TOP + i / 32;
        if (x >= W || y >= H) continue;
        float4 s = make_float4(0, 0, 0, 0);
        UNROLL for (int k = 0; k < 15; k++) {
            float4 v = rows[i + 32 * k];
            s.x += v.x, s.y += v.y, s.z += v.z, s.w += v.w;
        }
        float by = 1.0f / 225, guide = s.x * by, rough = s.y * by;
        float slope = (s.w * by - guide * rough) / (s.z * by - guide * guide + 0.01f);
        line[y * W + x] = make_float2(slope, rough - slope * guide);
    }
}
KERNEL restore(const int* photo, const float2* line, const float* air, float* transmission, int* clear) {
    __shared__ float2 tile[SIDE * SIDE], rows[SIDE * 32];
    EACH(i, SIDE * SIDE) tile[i] = line[halo(i)];
    __syncthreads();
    EACH(i, SIDE * 32) {
        float2 s = make_float2(0, 0);
        UNROLL for (int k = 0; k < 15; k++) {
            float2 v = tile[i / 32 * SIDE + i % 32 + k];
            s.x += v.x, s.y += v.y;
        }
        rows[i] = s;
    }
    __syncthreads();
    EACH(i, 1024) {
        int x = LEFT + i % 32, y = TOP + i / 32;
        if (x >= W || y >= H) continue;
        float2 s = make_float2(0, 0);
        UNROLL for (int k = 0; k < 15; k++) {
            float2 v = rows[i + 32 * k];
            s.x += v.x, s.y += v.y;
        }
        int c = photo[y * W + x], out = 0;
        float t = fmaxf(0.1f, (s.x * grey(c) + s.y) * (1.0f / 225)), gain = 1 / t, a = 255 * air[0];
        UNROLL for (int shift = 0; shift < 24; shift += 8) {
            out |= (int) (fminf(fmaxf(((c >> shift & 255) - a) * gain + a, 0.0f), 255.0f) + 0.5f) << shift;
        }
        transmission[y * W + x] = t;
        clear[y * W + x] = out;
    }
}
"""


def peer(large: bool) -> Run:
    width, height = (3000, 2000) if large else (120, 80)
    n = width * height
    i = iota(n)
    haze, patch = 150 * (height - i // width) // height, i // width // 24 * 1000 + i % width // 24
    red, green, blue = (haze + below(1 + c, patch, 90) + below(4 + c, i, 16) for c in range(3))
    photo = device(red << 16 | green << 8 | blue, np.int32)
    dark, histogram, air = cp.empty(n, np.uint8), cp.empty(256, np.int32), cp.empty(1, np.float32)
    line, transmission, clear = cp.empty(2 * n, np.float32), cp.empty(n, np.float32), cp.empty(n, np.int32)
    threads = ((width + 31) // 32) * ((height + 31) // 32) * 256
    kernels = Kernels(SOURCE, W=width, H=height)

    def run() -> cp.ndarray:
        histogram.fill(0)
        kernels("darken", threads, photo, dark, histogram)
        kernels("airlight", 1, histogram, air, block=32)
        kernels("fit", threads, photo, dark, air, line)
        kernels("restore", threads, photo, line, air, transmission, clear)
        return transmission

    return run
