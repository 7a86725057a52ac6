"""Beat detection: the filters share a tile, and a warp follows each strip's peaks."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, below, device, iota, unit

SOURCE = r"""
constexpr int TAPS = 21, WINDOW = 24, TILE = 1024, TILES = (N + TILE - 1) / TILE, BACK = WINDOW + TAPS;
KERNEL emphasise(const float* ecg, const float* taps, float* energy) {
    __shared__ float raw[TILE + BACK], band[TILE + WINDOW + 1], square[TILE + WINDOW - 1];
    int row = blockIdx.x / TILES * N, first = blockIdx.x % TILES * TILE;
    float weight[TAPS];
    UNROLL for (int k = 0; k < TAPS; k++) weight[k] = taps[k];
    for (int i = threadIdx.x; i < TILE + BACK; i += 256) {
        int t = first - BACK + i;
        raw[i] = t >= 0 && t < N ? ecg[row + t] : 0.0f;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < TILE + WINDOW + 1; i += 256) {
        float sum = 0;
        UNROLL for (int k = 0; k < TAPS; k++) sum += weight[k] * raw[i + TAPS - 1 - k];
        band[i] = sum;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < TILE + WINDOW - 1; i += 256) {
        float slope = band[i + 2] - band[i];
        square[i] = first - WINDOW + 1 + i >= 2 ? slope * slope : 0.0f;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < TILE && first + i < N; i += 256) {
        float sum = 0;
        UNROLL for (int k = 0; k < WINDOW; k++) sum += square[i + k];
        energy[row + first + i] = sum;
    }
}
KERNEL detect(const float* energy, int* beats, int* counts) {
    const float* e = energy + blockIdx.x * N;
    float signal = 0.2f, noise = 0;
    int count = 0, last = -1000;
    for (int base = 1; base < N - 1; base += 256) {
        float height[8];
        bool peak[8];
        UNROLL for (int j = 0; j < 8; j++) {
            int t = base + 32 * j + LANE, at = min(t, N - 2);
            height[j] = e[at];
            peak[j] = (t == at) & (height[j] > e[at - 1]) & (height[j] >= e[at + 1]);
        }
        UNROLL for (int j = 0; j < 8; j++) {
            for (unsigned left = __ballot_sync(ALL, peak[j]); left; left &= left - 1) {
                int lane = __ffs(left) - 1, t = base + 32 * j + lane;
                float h = __shfl_sync(ALL, height[j], lane);
                if (t - last < 50) continue;
                if (h > noise + 0.25f * (signal - noise)) {
                    if (LANE == 0) beats[blockIdx.x * 1024 + count] = t;
                    count++;
                    last = t;
                    signal += 0.125f * (h - signal);
                } else {
                    noise += 0.125f * (h - noise);
                }
            }
        }
    }
    if (LANE == 0) counts[blockIdx.x] = count;
}
KERNEL summarise(const int* beats, const int* counts, float* summary) {
    int s = blockIdx.x, gaps = counts[s] - 1;
    const int* at = beats + s * 1024;
    float mean = gaps < 2 ? 0.0f : (at[gaps] - at[0]) / (float) gaps, spread = 0, jitter = 0;
    for (int b = 1 + LANE; b <= gaps; b += 32) {
        int gap = at[b] - at[b - 1], change = b > 1 ? gap - (at[b - 1] - at[b - 2]) : 0;
        spread += (gap - mean) * (gap - mean);
        jitter += change * change;
    }
    spread = warp_total(spread);
    jitter = warp_total(jitter);
    if (LANE == 0) {
        summary[3 * s] = 4 * mean;
        summary[3 * s + 1] = 4 * sqrtf(spread / max(1, gaps));
        summary[3 * s + 2] = 4 * sqrtf(jitter / max(1, gaps - 1));
    }
}
"""


def peer(large: bool) -> Run:
    strips, n = (800, 30_000) if large else (6, 3000)
    s, t = iota(strips, 1), iota(1, n)
    period = 170 + below(1, s, 90)
    centre = 40 + below(2, s * 256 + t // period, 30)
    ecg = device(np.maximum(0, 8 - np.abs(t % period - centre)) / 8 + unit(3, s * n + t) / 8, np.float32)
    triangle = np.maximum(0, 5 - np.abs(iota(21) - 10)).astype(np.float32)
    taps = device(triangle / np.float32(25) - np.float32(1 / 21), np.float32)
    energy, summary = cp.empty_like(ecg), cp.empty(strips * 3, np.float32)
    beats, counts = cp.empty(strips * 1024, np.int32), cp.empty(strips, np.int32)
    kernels = Kernels(WARP_TOTAL + SOURCE, N=n)

    def run() -> cp.ndarray:
        kernels("emphasise", strips * ((n + 1023) // 1024) * 256, ecg, taps, energy)
        kernels("detect", strips * 32, energy, beats, counts, block=32)
        kernels("summarise", strips * 32, beats, counts, summary, block=32)
        return summary

    return run
