import cupy as cp
import numpy as np

from peers.common import Host, Kernels, Run, device, iota, unit


def peer(large: bool) -> Run:
    n, iterations = (128, 8) if large else (16, 3)

    def tissue(x: Host, y: Host, z: Host) -> Host:
        value: Host = 100 + 80 * np.sin(0.21 * x) * np.cos(0.17 * y) * np.sin(0.13 * z + 1)
        return value.astype(np.float32)

    x, y, z = iota(n), iota(n, 1), iota(n, 1, 1)
    fixed = device(tissue(x, y, z) + unit(1, iota(n, n, n)), np.float32)
    moving = device(tissue(x + 1.5 * np.sin(0.1 * y), y + 0.7, z - 0.4) + unit(2, iota(n, n, n)), np.float32)
    field, first, second = (cp.empty((3, n, n, n), np.float32) for _ in range(3))
    warped = cp.empty_like(fixed)
    kernels = Kernels(
        r"""
        constexpr int M = N * N * N;
        #define VOXEL int i = TID, x = i % N, y = i / N % N, z = i / (N * N)
        __device__ int inside(int i) { return max(0, min(N - 1, i)); }
        __device__ float at(const float* v, int x, int y, int z) {
            return __ldg(v + (inside(z) * N + inside(y)) * N + inside(x));
        }
        __device__ float mix(float from, float to, float t) { return from + t * (to - from); }
        __device__ float plane(const float* v, int i, int j, int k, float a, float b) {
            return mix(mix(at(v, i, j, k), at(v, i + 1, j, k), a),
                       mix(at(v, i, j + 1, k), at(v, i + 1, j + 1, k), a), b);
        }
        __device__ float sample(const float* v, float x, float y, float z) {
            int i = __float2int_rd(x), j = __float2int_rd(y), k = __float2int_rd(z);
            return mix(plane(v, i, j, k, x - i, y - j), plane(v, i, j, k + 1, x - i, y - j), z - k);
        }
        KERNEL push(const float* fixed, const float* moving, float* u) {
            VOXEL;
            float ux = u[i], uy = u[M + i], uz = u[2 * M + i];
            float difference = fixed[i] - sample(moving, x + ux, y + uy, z + uz);
            float gx = 0.5f * (at(fixed, x + 1, y, z) - at(fixed, x - 1, y, z));
            float gy = 0.5f * (at(fixed, x, y + 1, z) - at(fixed, x, y - 1, z));
            float gz = 0.5f * (at(fixed, x, y, z + 1) - at(fixed, x, y, z - 1));
            float scale = difference / (gx * gx + gy * gy + gz * gz + difference * difference + 0.01f);
            u[i] = ux + scale * gx;
            u[M + i] = uy + scale * gy;
            u[2 * M + i] = uz + scale * gz;
        }
        template <int X, int Y, int Z> __device__ void blur(const float* __restrict__ from, float* __restrict__ to) {
            VOXEL;
            const float weights[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
            UNROLL for (int c = 0; c < 3; c++) {
                float sum = 0;
                UNROLL for (int k = -2; k <= 2; k++)
                    sum += weights[k + 2] * at(from + c * M, x + k * X, y + k * Y, z + k * Z);
                to[c * M + i] = sum;
            }
        }
        KERNEL blur_x(const float* from, float* to) { blur<1, 0, 0>(from, to); }
        KERNEL blur_y(const float* from, float* to) { blur<0, 1, 0>(from, to); }
        KERNEL blur_z(const float* from, float* to) { blur<0, 0, 1>(from, to); }
        KERNEL resample(const float* moving, const float* u, float* warped) {
            VOXEL;
            warped[i] = sample(moving, x + u[i], y + u[M + i], z + u[2 * M + i]);
        }
        """,
        N=n,
    )

    def run() -> cp.ndarray:
        field.fill(0)
        for _ in range(iterations):
            kernels("push", n**3, fixed, moving, field)
            kernels("blur_x", n**3, field, first)
            kernels("blur_y", n**3, first, second)
            kernels("blur_z", n**3, second, field)
        kernels("resample", n**3, moving, field, warped)
        return field[0]

    return run
