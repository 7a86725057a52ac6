import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit


def peer(large: bool) -> Run:
    channels, pulses, gates = (12, 256, 4096) if large else (2, 32, 256)
    host = (unit(1, iota(channels, pulses, 2 * gates)) - np.float32(0.5)).view(np.complex64)
    sweep = np.pi * iota(64) ** 2 / 64
    for gate, shift in zip(below(2, iota(8), gates - 64), below(3, iota(8), pulses), strict=True):
        phase = sweep + 2 * np.pi * shift * iota(pulses, 1) / pulses
        host[:, :, gate : gate + 64] += (0.05 * np.exp(1j * phase)).astype(np.complex64)
    echoes = device(host, np.complex64)
    chirp = device(np.pad(np.exp(1j * sweep), (0, gates - 64)), np.complex64)
    window = device(0.5 - 0.5 * np.cos(2 * np.pi * iota(pulses) / pulses), np.float32)
    turned = cp.empty((channels, gates, pulses), np.complex64)
    power, ratio = cp.empty((gates, pulses), np.float32), cp.empty((gates, pulses), np.float32)
    found = cp.zeros(1, np.int32)
    kernels = Kernels(
        r"""
        KERNEL turn(const float2* in, const float* window, float2* out) {
            __shared__ float2 tile[32][33];
            int b = blockIdx.x, g = b % (G / 32) * 32, p = b / (G / 32) % (P / 32) * 32, c = b / (G / 32 * (P / 32));
            for (int r = threadIdx.x / 32; r < 32; r += 8) tile[r][LANE] = in[(c * P + p + r) * G + g + LANE];
            __syncthreads();
            float w = window[p + LANE];
            for (int r = threadIdx.x / 32; r < 32; r += 8) {
                float2 v = tile[LANE][r];
                out[(c * G + g + r) * P + p + LANE] = make_float2(w * v.x, w * v.y);
            }
        }
        KERNEL integrate(const float2* spectra, float* power) {
            float sum = 0;
            UNROLL for (int c = 0; c < C; c++) {
                float2 v = spectra[c * G * P + TID];
                sum += v.x * v.x + v.y * v.y;
            }
            power[TID] = sum;
        }
        KERNEL detect(const float* power, float* ratio, int* found) {
            int i = TID, g = i / P, cells = 0;
            float noise = 0;
            UNROLL for (int d = 3; d <= 18; d++) {
                if (g - d >= 0) { noise += power[i - d * P]; cells++; }
                if (g + d < G) { noise += power[i + d * P]; cells++; }
            }
            float level = power[i] * cells / noise;
            ratio[i] = level;
            if (level > 6) atomicAdd(found, 1);
        }
        """,
        C=channels,
        P=pulses,
        G=gates,
    )

    def run() -> cp.ndarray:
        lines = cp.fft.fft(echoes)
        lines *= cp.fft.fft(chirp, norm="forward").conj()
        kernels("turn", echoes.size // 4, cp.fft.ifft(lines, norm="forward"), window, turned)
        kernels("integrate", power.size, cp.fft.fft(turned), power)
        found.fill(0)
        kernels("detect", power.size, power, ratio, found)
        return ratio

    return run
