import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit


def peer(large: bool) -> Run:
    width, height = (4096, 2048) if large else (64, 48)
    n = width * height
    p = iota(n, 1)
    light = (1 << below(1, p // width // 16 * width + p % width // 16, 12)).astype(np.float32)
    radiance = device(light * (np.float32(0.5) + unit(2, iota(n, 3))), np.float32)
    level, base, display = cp.empty(n, np.float32), cp.empty(n, np.float32), cp.empty_like(radiance)
    kernels = Kernels(
        r"""
KERNEL measure(const float* rgb, float* level) {
    level[TID] = logf(0.2126f * rgb[3 * TID] + 0.7152f * rgb[3 * TID + 1] + 0.0722f * rgb[3 * TID + 2]);
}
__device__ float biweight(float squared) { float rest = fmaxf(0.f, 1 - squared); return rest * rest; }
KERNEL smooth(const float* level, float* base) {
    __shared__ float tile[18][42];
    int x0 = (int) blockIdx.x % (W / 32) * 32, y0 = (int) blockIdx.x / (W / 32) * 8, row = threadIdx.x / 32;
    for (int k = threadIdx.x; k < 18 * 42; k += 256)
        tile[k / 42][k % 42] = level[min(max(y0 + k / 42 - 5, 0), H - 1) * W + min(max(x0 + k % 42 - 5, 0), W - 1)];
    __syncthreads();
    float centre = tile[row + 5][LANE + 5], sum = 0, weights = 0;
    UNROLL for (int dy = -5; dy <= 5; dy++) {
        UNROLL for (int dx = -5; dx <= 5; dx++) {
            float value = tile[row + 5 + dy][LANE + 5 + dx], step = value - centre;
            float weight = biweight((dx * dx + dy * dy) / 64.f) * biweight(step * step);
            sum += weight * value; weights += weight;
        }
    }
    base[(y0 + row) * W + x0 + LANE] = sum / weights;
}
KERNEL compress(const float* rgb, const float* base, const float* low, const float* high, float* out) {
    float b = base[TID / 3];
    out[TID] = fminf(1.f, expf((b - *high) * (3 / (*high - *low)) - b) * rgb[TID]);
}""",
        W=width,
        H=height,
    )

    def run() -> cp.ndarray:
        kernels("measure", n, radiance, level)
        kernels("smooth", n, level, base)
        kernels("compress", 3 * n, radiance, base, base.min(), base.max(), display)
        return display

    return run
