"""Gain control, a semblance scan, picking and stacking."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit64

SOURCE = r"""
KERNEL gain(const float* traces, float* out) {
    int i = TID, t = i % T;
    if (i >= G * 48 * T) return;
    int from = max(0, t - 16), to = min(T - 1, t + 16);
    float power = 0;
    for (int k = from; k <= to; k++) { float a = traces[i - t + k]; power += a * a; }
    out[i] = traces[i] / sqrtf(power / (to - from + 1));
}
KERNEL moveout(const float* __restrict__ traces, float2* sums) {
    int i = TID, t = i % T, v = i / T % 64, g = i / T / 64;
    if (g >= G) return;
    float slowness = 8.f / (1 + v / 32.f), sum = 0, squares = 0;
    for (int o = 0; o < 48; o++) {
        float delay = o * slowness, time = sqrtf((float) (t * t) + __fmul_rn(delay, delay));
        int k = (int) time;
        if (k + 1 >= T) break;
        const float* p = traces + (g * 48 + o) * T + k;
        float a = p[0] + (time - k) * (p[1] - p[0]);
        sum += a;
        squares += a * a;
    }
    sums[i] = make_float2(sum, squares);
}
KERNEL choose(const float2* sums, float* stack, int* picks) {
    int i = TID, t = i % T, g = i / T, pick = 0;
    if (g >= G) return;
    float best = -1;
    for (int v = 0; v < 64; v++) {
        float above = 0, below = 1e-6f;
        UNROLL for (int d = -5; d <= 5; d++) {
            if (t + d < 0 || t + d >= T) continue;
            float2 s = sums[(g * 64 + v) * T + t + d];
            above += s.x * s.x;
            below += s.y;
        }
        if (above / below > best) { best = above / below; pick = v; }
    }
    picks[i] = pick;
    stack[i] = sums[(g * 64 + pick) * T + t].x / 48;
}
"""


def peer(large: bool) -> Run:
    g, t = (128, 1000) if large else (2, 200)
    traces = device((unit64(1, iota(g * 48, t)) - 0.5) / (1 + iota(t)), np.float32)
    balanced, sums = cp.empty_like(traces), cp.empty(g * 64 * t * 2, np.float32)
    stack, picks = cp.empty(g * t, np.float32), cp.empty(g * t, np.int32)
    launch = Kernels(SOURCE, G=g, T=t)

    def run() -> cp.ndarray:
        launch("gain", g * 48 * t, traces, balanced)
        launch("moveout", g * 64 * t, balanced, sums)
        launch("choose", g * t, sums, stack, picks)
        return stack

    return run
