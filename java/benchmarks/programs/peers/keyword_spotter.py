"""A depthwise separable network, with cuBLAS for the pointwise layers."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, device, iota, unit64

SOURCE = r"""
template <int DEPTH> __device__ void convolve(const float* in, const float* weights, float* out) {
    int p = TID / 64, c = TID % 64, frame = p / 10 % 48, band = p % 10;
    float sum = 0;
    UNROLL for (int k = 0; k < 9; k++) {
        int dy = k / 3 - 1, dx = k % 3 - 1;
        if (frame + dy < 0 || frame + dy >= 48 || band + dx < 0 || band + dx >= 10) continue;
        sum += weights[k * 64 + c] * in[(p + dy * 10 + dx) * DEPTH + c % DEPTH];
    }
    out[TID] = fmaxf(sum, 0.f);
}
KERNEL stem(const float* in, const float* weights, float* out) { convolve<1>(in, weights, out); }
KERNEL depthwise(const float* in, const float* weights, float* out) { convolve<64>(in, weights, out); }
KERNEL residual(float4* state, const float4* mixed, const float4* bias) {
    float4 s = state[TID], m = mixed[TID], b = bias[TID % 16];
    state[TID] = make_float4(fmaxf(s.x + m.x + b.x, 0.f), fmaxf(s.y + m.y + b.y, 0.f),
                             fmaxf(s.z + m.z + b.z, 0.f), fmaxf(s.w + m.w + b.w, 0.f));
}
KERNEL finish(const float* state, const float* head, float* out) {
    __shared__ float parts[512], logits[12];
    int t = threadIdx.x;
    float sum = 0;
    for (int i = t; i < 480 * 64; i += 512) sum += state[blockIdx.x * 480 * 64 + i];
    parts[t] = sum / 480;
    __syncthreads();
    if (t < 12 * 32) {
        float logit = 0;
        for (int i = LANE; i < 512; i += 32) logit += parts[i] * head[i % 64 * 12 + t / 32];
        logit = warp_total(logit);
        if (LANE == 0) logits[t / 32] = logit;
    }
    __syncthreads();
    if (t >= 12) return;
    float total = 0;
    for (int w = 0; w < 12; w++) total += expf(logits[w] - logits[t]);
    out[blockIdx.x * 12 + t] = 1 / total;
}
"""


def random(seed: int, scale: float, *shape: int) -> cp.ndarray:
    return device((unit64(seed, iota(*shape)) - 0.5) * scale, np.float32)


def peer(large: bool) -> Run:
    clips = 256 if large else 2
    size = clips * 480 * 64
    features, stem, head = random(1, 4, clips * 480), random(2, 1, 9, 64), random(3, 1, 64, 12)
    blocks = [(random(10 + b, 1, 9, 64), random(20 + b, 0.25, 64, 64), random(30 + b, 0.25, 64)) for b in range(4)]
    state, filtered = (cp.empty((clips * 480, 64), np.float32) for _ in range(2))
    probabilities = cp.empty(clips * 12, np.float32)
    launch = Kernels(WARP_TOTAL + SOURCE)

    def run() -> cp.ndarray:
        launch("stem", size, features, stem, state)
        for depthwise, pointwise, bias in blocks:
            launch("depthwise", size, state, depthwise, filtered)
            launch("residual", size // 4, state, filtered @ pointwise, bias)
        launch("finish", clips * 512, state, head, probabilities, block=512)
        return probabilities

    return run
