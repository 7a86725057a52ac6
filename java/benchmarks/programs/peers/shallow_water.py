import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit


def peer(large: bool) -> Run:
    n, steps = (2000, 20) if large else (48, 4)
    i = iota(n * n)
    initial = device(np.float32(1) + unit(1, i // n // 20 * 1000 + i % n // 20), np.float32)
    ponds = [cp.empty((3, n * n), np.float32) for _ in range(2)]
    fastest = cp.empty(steps + 1, np.float32)
    k = Kernels(
        r"""
    struct Side { float h, p, q, u, speed; };
    __device__ __forceinline__ Side side(float h, float p, float q) {
        float u = p / h;
        return Side{h, p, q, u, fabsf(u) + sqrtf(9.81f * h)};
    }
    __device__ __forceinline__ float3 rusanov(Side l, Side r) {
        float s = fmaxf(l.speed, r.speed);
        return make_float3(0.5f * (l.p + r.p - (r.h - l.h) * s),
            0.5f * ((l.p * l.u + 4.905f * l.h * l.h) + (r.p * r.u + 4.905f * r.h * r.h) - (r.p - l.p) * s),
            0.5f * (l.q * l.u + r.q * r.u - (r.q - l.q) * s));
    }
    // Positive floats order as their bits do.
    __device__ __forceinline__ void offer(float* fastest, float speed) {
        int top = __reduce_max_sync(ALL, __float_as_int(speed));
        if (LANE == 0 && top > *(int*) fastest) atomicMax((int*) fastest, top);
    }
    KERNEL k_start(const float* initial, float* h, float* fastest) {
        int i = min(TID, N * N - 1);
        h[i] = initial[i]; h[N * N + i] = 0; h[2 * N * N + i] = 0;
        offer(fastest, sqrtf(9.81f * initial[i]));
    }
    // A thread takes four rows of a column, and finds the next step's fastest wave as it goes.
    KERNEL k_step(const float* __restrict__ h, float* __restrict__ to, float* fastest, int s) {
        const float *hu = h + N * N, *hv = h + 2 * N * N;
        int id = min(TID, N * N / 4 - 1), x = id % N, y = id / N * 4, above = (y + N - 1) % N * N + x, i = y * N + x;
        float dt = 0.4f / fastest[s], top = 0;
        Side v = side(h[i], hv[i], hu[i]);
        float3 north = rusanov(side(h[above], hv[above], hu[above]), v);
        UNROLL for (int j = 0; j < 4; j++, i += N) {
            int e = x == N - 1 ? i - x : i + 1, w = x == 0 ? i + N - 1 : i - 1, b = y + j == N - 1 ? x : i + N;
            Side c = side(v.h, v.q, v.p), next = side(h[b], hv[b], hu[b]);
            float3 east = rusanov(c, side(h[e], hu[e], hv[e])), west = rusanov(side(h[w], hu[w], hv[w]), c), south = rusanov(v, next);
            float nh = c.h - ((east.x - west.x) + (south.x - north.x)) * dt;
            float nu = c.p - ((east.y - west.y) + (south.z - north.z)) * dt;
            float nv = c.q - ((east.z - west.z) + (south.y - north.y)) * dt;
            to[i] = nh; to[N * N + i] = nu; to[2 * N * N + i] = nv;
            top = fmaxf(top, fmaxf(fabsf(nu), fabsf(nv)) / nh + sqrtf(9.81f * nh));
            north = south; v = next;
        }
        offer(fastest + s + 1, top);
    }""",
        N=n,
    )

    def run() -> cp.ndarray:
        fastest.fill(0)
        k("k_start", n * n, initial, ponds[0], fastest)
        for s in range(steps):
            k("k_step", n * n // 4, ponds[s % 2], ponds[1 - s % 2], fastest, np.int32(s))
        return ponds[0][1]

    return run
