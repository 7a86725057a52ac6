"""Plane-wave ultrasound: cuFFT for the analytic signal, and a kernel for delay-and-sum."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
KERNEL amplify(const short* echoes, float2* signal) {
    int i = TID;
    if (i < ANGLES * 128 * 2048) signal[i] = make_float2(echoes[i] * (1 + (i % 2048) / 1024.0f), 0.0f);
}
KERNEL focus(const float2* __restrict__ signal, const float* sines, const float* cosines, float* envelope) {
    if (TID >= ROWS * COLUMNS) return;
    int row = TID % ROWS, column = TID / ROWS;
    float x = column * 512.0f / COLUMNS - 256, z = 32 + row * 870.0f / ROWS;
    float out[ANGLES], aperture = z / 3, scale = 1 / (aperture * aperture), re = 0, im = 0;
    UNROLL for (int a = 0; a < ANGLES; a++) out[a] = z * cosines[a] + x * sines[a];
    for (int e = 0; e < 128; e++) {
        float dx = x - (e - 63.5f) * 4;
        if (fabsf(dx) >= aperture) continue;
        float weight = 1 - dx * dx * scale, back = sqrtf(dx * dx + z * z);
        UNROLL for (int a = 0; a < ANGLES; a++) {
            float delay = out[a] + back;
            if (delay < 0 || delay >= 2047) continue;
            int sample = (int) delay, at = (a * 128 + e) * 2048 + sample;
            float fraction = delay - sample;
            float2 p = signal[at], q = signal[at + 1];
            re += weight * (p.x + fraction * (q.x - p.x));
            im += weight * (p.y + fraction * (q.y - p.y));
        }
    }
    envelope[row * COLUMNS + column] = sqrtf(re * re + im * im);
}
KERNEL compress(const float* envelope, const float* peak, float* image) {
    if (TID < ROWS * COLUMNS) image[TID] = 255 * (1 + log10f(envelope[TID] / peak[0] + 1e-3f) / 3);
}
"""


def peer(large: bool) -> Run:
    angles, rows, columns = (11, 1024, 256) if large else (2, 48, 32)
    echoes = device(below(1, iota(angles * 128, 2048), 2001) - 1000, np.int16)
    steering = 0.04 * (iota(angles) - angles // 2)
    sines, cosines = device(np.sin(steering), np.float32), device(np.cos(steering), np.float32)
    passband = device(np.maximum(0, 2 * (1 - ((iota(2048) - 512) / 256) ** 2)), np.float32)
    signal = cp.empty(echoes.shape, np.complex64)
    envelope, image = cp.empty(rows * columns, np.float32), cp.empty(rows * columns, np.float32)
    kernels = Kernels(SOURCE, ANGLES=angles, ROWS=rows, COLUMNS=columns)

    def run() -> cp.ndarray:
        kernels("amplify", echoes.size, echoes, signal)
        spectrum = cp.fft.fft(signal)
        spectrum *= passband
        kernels("focus", rows * columns, cp.ascontiguousarray(cp.fft.ifft(spectrum)), sines, cosines, envelope)
        kernels("compress", rows * columns, envelope, envelope.max(keepdims=True), image)
        return image

    return run
