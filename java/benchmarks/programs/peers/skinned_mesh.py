"""Poses a mesh on its bones, rasterises it for the eye and the sun, and shades it with shadows."""

from __future__ import annotations

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit

SOURCE = r"""
struct Vec { float x, y, z; };
struct Point { int x, y, depth; };
constexpr i64 EMPTY = 0x7fffffffffffffffLL;
__device__ Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ Vec operator*(Vec a, float s) { return {a.x * s, a.y * s, a.z * s}; }
__device__ float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ Vec apply(const Vec* m, Vec p) { return Vec{dot(m[0], p), dot(m[1], p), dot(m[2], p)} + m[3]; }
__device__ int side(Point a, Point b, int x, int y) { return (b.x - a.x) * (y - a.y) - (b.y - a.y) * (x - a.x); }
__device__ Point snap(float x, float y, float z) {
    return {(int) ((x + 1) * (SIZE * 8)), (int) ((y + 1) * (SIZE * 8)), (int) ((z + 1) * (1 << 22))};
}
__device__ Point eye(Vec p) { return snap(p.x, 0.6f * p.y + 0.8f * p.z, 0.8f * p.y - 0.6f * p.z); }
__device__ Point sun(Vec p) { return snap(p.y, -0.28f * p.x + 0.96f * p.z, -0.96f * p.x - 0.28f * p.z); }

KERNEL pose(const Vec* rest, const int* bone, const float* weight, const Vec* bones, Vec* posed, Vec* normals) {
    Vec p = rest[TID];
    int b = bone[TID];
    float w = weight[TID];
    posed[TID] = apply(bones + 4 * b, p) * (1 - w) + apply(bones + 4 * ((b + 1) % 32), p) * w;
    normals[TID] = Vec{0.0f, 0.0f, 0.0f};
}

KERNEL clear(i64* seen, i64* lit) { seen[TID] = EMPTY; lit[TID] = EMPTY; }

__device__ void rasterise(Point a, Point b, Point c, int t, i64* nearest) {
    int area = side(a, b, c.x, c.y);
    if (area <= 0) return;
    int left = max((min(a.x, min(b.x, c.x)) + 15) / 16, 0), right = min(max(a.x, max(b.x, c.x)) / 16, SIZE - 1);
    int low = max((min(a.y, min(b.y, c.y)) + 15) / 16, 0), high = min(max(a.y, max(b.y, c.y)) / 16, SIZE - 1);
    for (int y = low; y <= high; y++) {
        for (int x = left; x <= right; x++) {
            int wb = side(c, a, 16 * x, 16 * y), wc = side(a, b, 16 * x, 16 * y);
            if (wb < 0 || wc < 0 || wb + wc > area) continue;
            i64 depth = a.depth + (int) (((float) wb * (b.depth - a.depth) + (float) wc * (c.depth - a.depth)) / area);
            atomicMin(nearest + y * SIZE + x, depth << 32 | t);
        }
    }
}

KERNEL faces(const int* triangles, const Vec* posed, float* normals, i64* seen, i64* lit) {
    int v[3] = {triangles[3 * TID], triangles[3 * TID + 1], triangles[3 * TID + 2]};
    Vec a = posed[v[0]], b = posed[v[1]], c = posed[v[2]], e = b - a, f = c - a;
    UNROLL for (int k = 0; k < 3; k++) {
        atomicAdd(normals + 3 * v[k], e.y * f.z - e.z * f.y);
        atomicAdd(normals + 3 * v[k] + 1, e.z * f.x - e.x * f.z);
        atomicAdd(normals + 3 * v[k] + 2, e.x * f.y - e.y * f.x);
    }
    rasterise(sun(a), sun(b), sun(c), TID, lit);
    rasterise(eye(a), eye(b), eye(c), TID, seen);
}

KERNEL shade(const int* triangles, const Vec* posed, const Vec* normals, const i64* seen, const i64* lit,
             float* image) {
    i64 hit = seen[TID];
    if (hit == EMPTY) { image[TID] = 0; return; }
    int t = (int) hit, x = TID % SIZE * 16, y = TID / SIZE * 16;
    int i = triangles[3 * t], j = triangles[3 * t + 1], k = triangles[3 * t + 2];
    Vec pa = posed[i], pb = posed[j], pc = posed[k];
    Point a = eye(pa), b = eye(pb), c = eye(pc);
    float area = side(a, b, c.x, c.y), wb = side(c, a, x, y) / area, wc = side(a, b, x, y) / area, wa = 1 - wb - wc;
    Point s = sun(pa * wa + pb * wb + pc * wc);
    if ((lit[s.y / 16 * SIZE + s.x / 16] >> 32) < s.depth - 40000) { image[TID] = 0.1f; return; }
    Vec n = normals[i] * wa + normals[j] * wb + normals[k] * wc;
    image[TID] = 0.1f + 0.9f * fmaxf(0.0f, (0.96f * n.x + 0.28f * n.z) * rsqrtf(dot(n, n)));
}
"""


def peer(large: bool) -> Run:
    size, around = (4096, 2048) if large else (128, 128)
    across, span = around // 2, around // 32
    vertices, pixels = around * across, size * size
    i = iota(vertices)
    row, column = i // across, i % across
    next_row, next_column = (row + 1) % around, (column + 1) % across
    u, v = 2 * np.pi * row / around, 2 * np.pi * column / across
    tube = 0.2 + 0.02 * np.sin(12 * u) * np.sin(6 * v)
    ring = 0.6 + tube * np.cos(v)
    rest = device(np.stack([ring * np.cos(u), ring * np.sin(u), tube * np.sin(v)], axis=1), np.float32)
    bone, weight = device(row // span, np.int32), device(row % span / span, np.float32)
    opposite = next_row * across + next_column
    quads = [i, next_row * across + column, opposite, i, opposite, row * across + next_column]
    triangles = device(np.stack(quads, axis=1), np.int32)
    jitter = (unit(1, iota(32, 4, 3)) - np.float32(0.5)) * np.float32(0.03)
    bones = device(np.eye(4, 3, dtype=np.float32) + jitter, np.float32)
    posed, normals = cp.empty_like(rest), cp.empty_like(rest)
    seen, lit, image = cp.empty(pixels, np.int64), cp.empty(pixels, np.int64), cp.empty(pixels, np.float32)
    kernels = Kernels(SOURCE, SIZE=size)

    def run() -> cp.ndarray:
        kernels("pose", vertices, rest, bone, weight, bones, posed, normals)
        kernels("clear", pixels, seen, lit)
        kernels("faces", 2 * vertices, triangles, posed, normals, seen, lit)
        kernels("shade", pixels, triangles, posed, normals, seen, lit, image)
        return image

    return run
