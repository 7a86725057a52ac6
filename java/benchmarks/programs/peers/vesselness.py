"""Frangi's vessel filter at four scales."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit64

SOURCE = r"""
__device__ float at(const float* p, int x, int y) { return p[min(max(y, 0), N - 1) * N + min(max(x, 0), N - 1)]; }
template <int DX, int DY> __device__ void blur(const float* from, float* to, const float* w) {
    int i = TID;
    if (i >= N * N) return;
    float sum = 0;
    UNROLL for (int k = -R; k <= R; k++) sum += w[k + R] * at(from, i % N + k * DX, i / N + k * DY);
    to[i] = sum;
}
KERNEL across(const float* from, float* to, const float* w) { blur<1, 0>(from, to, w); }
KERNEL down(const float* from, float* to, const float* w) { blur<0, 1>(from, to, w); }
__device__ float4 hessian(const float* p, int i) {
    int x = i % N, y = i / N;
    float twice = 2 * p[i], xx = at(p, x - 1, y) + at(p, x + 1, y) - twice;
    float yy = at(p, x, y - 1) + at(p, x, y + 1) - twice;
    float xy = (at(p, x + 1, y + 1) + at(p, x - 1, y - 1) - at(p, x + 1, y - 1) - at(p, x - 1, y + 1)) / 4;
    return make_float4(xx, xy, yy, sqrtf(xx * xx + 2 * xy * xy + yy * yy));
}
KERNEL strongest(const float* p, int* top) {
    float most = 0;
    for (int i = TID; i < N * N; i += gridDim.x * blockDim.x) most = fmaxf(most, hessian(p, i).w);
    for (int d = 16; d > 0; d /= 2) most = fmaxf(most, __shfl_xor_sync(ALL, most, d));
    if (LANE == 0) atomicMax(top + R, __float_as_int(most));
}
KERNEL ridge(const float* p, const float* top, float* out) {
    int i = TID;
    if (i >= N * N) return;
    float4 h = hessian(p, i);
    float mean = (h.x + h.z) / 2, gap = (h.x - h.z) / 2, value = 0;
    if (mean < 0) {
        float spread = sqrtf(gap * gap + h.y * h.y), blob = (mean + spread) / (mean - spread), s = 2 * h.w / top[R];
        value = expf(-2 * blob * blob) * (1 - expf(-s * s / 2));
    }
    out[i] = R == 3 ? value : fmaxf(out[i], value);
}
"""


def peer(large: bool) -> Run:
    n = 2560 if large else 96
    i = iota(n * n)
    image = device(unit64(1, i) / 4 + ((i % n + 2 * (i // n)) % 61 < 6), np.float32)
    across, smooth, response = (cp.empty_like(image) for _ in range(3))
    top = cp.zeros(13, np.float32)
    scales = []
    for s in range(1, 5):
        k = np.arange(-3 * s, 3 * s + 1)
        taps = device(np.exp(-0.5 * k * k / (s * s)) / (s * np.sqrt(2 * np.pi)), np.float32)
        scales.append((Kernels(SOURCE, N=n, R=3 * s), taps))

    def run() -> cp.ndarray:
        top.fill(0)
        for launch, weights in scales:
            launch("across", n * n, image, across, weights)
            launch("down", n * n, across, smooth, weights)
            launch("strongest", 1024 * 256, smooth, top)
            launch("ridge", n * n, smooth, top, response)
        return response

    return run
