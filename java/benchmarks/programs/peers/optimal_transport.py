import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit


def peer(large: bool) -> Run:
    n = 4000 if large else 80
    source = device(unit(1, iota(n, 8)), np.float32)
    target = device(np.float32(0.25) + unit(2, iota(n, 8)), np.float32)
    gibbs = cp.empty((n, n), np.float32)
    kernels = Kernels(
        r"""
__device__ float squared(float4 a, float4 b) {
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z)
        + (a.w - b.w) * (a.w - b.w);
}
KERNEL build(const float4* a, const float4* b, float* gibbs) {
    int i = TID / N, j = TID % N;
    if (i < N) gibbs[TID] = expf(-8 * (squared(a[2 * i], b[2 * j]) + squared(a[2 * i + 1], b[2 * j + 1])));
}""",
        N=n,
    )

    def run() -> cp.ndarray:
        kernels("build", n * n, source, target, gibbs)
        u = v = cp.ones(n, np.float32)
        for _ in range(25):
            u = cp.reciprocal(gibbs @ v)
            v = cp.reciprocal(u @ gibbs)
        return u[:, None] * (gibbs @ (v[:, None] * target))

    return run
