import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit, unit64


def peer(large: bool) -> Run:
    n, zones = (4_000_000, 256) if large else (4000, 32)
    fixes = device(np.stack([unit(1, iota(n)), unit(2, iota(n))], axis=1), np.float32)
    z = iota(zones, 1)
    angle, radius = 2 * np.pi * iota(64) / (24 + z % 41), 0.025 + 0.02 * unit64(3, iota(zones, 64))
    corners = [unit64(4, z) + radius * np.cos(angle), unit64(5, z) + radius * np.sin(angle)]
    rings = device(np.stack(corners, axis=2), np.float32)
    boxes, zone_of, visits = cp.empty((zones, 4), np.float32), cp.empty(n, np.int32), cp.empty(zones, np.int32)
    kernels = Kernels(
        r"""
KERNEL bound(const float2* rings, float4* boxes, int* visits) {
    if (TID >= Z) return;
    float4 b = make_float4(9, 9, -9, -9);
    for (int v = 0; v < 24 + TID % 41; v++) {
        float2 p = rings[64 * TID + v];
        b = make_float4(fminf(b.x, p.x), fminf(b.y, p.y), fmaxf(b.z, p.x), fmaxf(b.w, p.y));
    }
    boxes[TID] = b; visits[TID] = 0;
}
KERNEL locate(const float2* fixes, const float2* rings, const float4* boxes, int* zone_of, int* visits) {
    if (TID >= N) return;
    float2 p = fixes[TID];
    int found = -1;
    for (int first = 0; first < Z && found < 0; first += 32) {
        unsigned near = 0;
        UNROLL for (int k = 0; k < 32; k++) {
            float4 b = boxes[first + k];
            near |= (unsigned) (p.x >= b.x && p.x <= b.z && p.y >= b.y && p.y <= b.w) << k;
        }
        for (; near && found < 0; near &= near - 1) {
            int z = first + __ffs(near) - 1, count = 24 + z % 41;
            bool inside = false;
            float2 a = rings[64 * z + count - 1];
            for (int v = 0; v < count; v++) {
                float2 b = rings[64 * z + v];
                if ((a.y > p.y) != (b.y > p.y)) inside ^= p.x < (b.x - a.x) * (p.y - a.y) / (b.y - a.y) + a.x;
                a = b;
            }
            if (inside) found = z;
        }
    }
    zone_of[TID] = found;
    if (found >= 0) atomicAdd(visits + found, 1);
}""",
        N=n,
        Z=zones,
    )

    def run() -> cp.ndarray:
        kernels("bound", zones, rings, boxes, visits)
        kernels("locate", n, fixes, rings, boxes, zone_of, visits)
        return zone_of

    return run
