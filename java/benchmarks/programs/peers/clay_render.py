"""Sphere tracing with a thread for each sample."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit

SOURCE = r"""
struct Vec { float x, y, z; };
__device__ Vec along(Vec p, Vec d, float t) { return {p.x + d.x * t, p.y + d.y * t, p.z + d.z * t}; }
__device__ Vec normalised(Vec v) {
    float scale = 1 / sqrtf(v.x * v.x + v.y * v.y + v.z * v.z);
    return {v.x * scale, v.y * scale, v.z * scale};
}
__device__ float scene(const float4* __restrict__ shapes, Vec p) {
    float nearest = p.y;
    UNROLL for (int i = 0; i < 8; i++) {
        float4 s = shapes[i];
        float x = p.x - s.x, y = p.y - s.y, z = p.z - s.z, d;
        if (i % 2 == 0) {
            d = sqrtf(x * x + y * y + z * z) - s.w;
        } else {
            float out = sqrtf(x * x + y * y) - s.w;
            d = sqrtf(out * out + z * z) - 0.15f;
        }
        float overlap = fmaxf(0.25f - fabsf(d - nearest), 0.0f);
        nearest = fminf(d, nearest) - overlap * overlap;
    }
    return nearest;
}
KERNEL trace(const float4* __restrict__ shapes, float* __restrict__ samples) {
    if (TID >= W * H) return;
    int x = TID / 32 % (W / 8) * 8 + LANE % 8, y = TID / 32 / (W / 8) * 4 + LANE / 8;
    Vec eye = {0.0f, 2.0f, -5.0f}, sun = {0.48f, 0.8f, -0.36f};
    Vec ray = normalised({(x - W / 2.0f) / H, (H / 2.0f - y) / H - 0.25f, 1.0f});
    float t = 0;
    for (int step = 0; step < 64 && t < 16; step++) {
        float d = scene(shapes, along(eye, ray, t));
        if (d < 0.002f) break;
        t += d;
    }
    if (t >= 16) {
        samples[y * W + x] = 0.7f - 0.5f * ray.y;
        return;
    }
    Vec p = along(eye, ray, t);
    float here = scene(shapes, p), light = 1, reach = 0.05f, occlusion = 0;
    Vec n = normalised({scene(shapes, {p.x + 0.01f, p.y, p.z}) - here, scene(shapes, {p.x, p.y + 0.01f, p.z}) - here,
                        scene(shapes, {p.x, p.y, p.z + 0.01f}) - here});
    for (int step = 0; step < 24 && reach < 4 && light > 0; step++) {
        float d = scene(shapes, along(p, sun, reach));
        light = fminf(light, 8 * d / reach);
        reach += fmaxf(d, 0.03f);
    }
    for (int k = 1; k <= 4; k++) occlusion += (0.1f * k - scene(shapes, along(p, n, 0.1f * k))) / k;
    float facing = fmaxf(n.x * sun.x + n.y * sun.y + n.z * sun.z, 0.0f);
    samples[y * W + x] = fmaxf(light, 0.0f) * facing + 0.3f * fmaxf(1 - 2 * occlusion, 0.0f);
}
KERNEL resolve(const float* samples, float* picture) {
    if (TID >= W * H / 4) return;
    int at = 2 * (TID / (W / 2)) * W + 2 * (TID % (W / 2));
    float mean = (samples[at] + samples[at + 1] + samples[at + W] + samples[at + W + 1]) / 4;
    picture[TID] = sqrtf(mean / (1 + mean));
}
"""


def peer(large: bool) -> Run:
    width, height = (1280, 720) if large else (64, 36)
    i = iota(8)
    columns = [6 * unit(1, i) - 3, 0.5 + unit(2, i), 4 * unit(3, i) - 1, 0.5 + unit(4, i) / 4]
    shapes = device(np.stack(columns, axis=1), np.float32)
    samples, picture = cp.empty(width * height, np.float32), cp.empty(width * height // 4, np.float32)
    kernels = Kernels(SOURCE, W=width, H=height)

    def run() -> cp.ndarray:
        kernels("trace", width * height, shapes, samples, block=128)
        kernels("resolve", width * height // 4, samples, picture)
        return picture

    return run
