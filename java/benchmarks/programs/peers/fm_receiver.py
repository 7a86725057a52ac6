import cupy as cp
import numpy as np

from peers.common import Host, Kernels, Run, device, iota, unit


def peer(large: bool) -> Run:
    samples = 1 << 25 if large else 1 << 14
    length = (samples - 64) // 8 + 1
    audio_length = (length - 1 - 32) // 4 + 1
    s, t = iota(8, 1), iota(1, 4096)
    phase = 2 * np.pi * s * t / 8 + 5 * np.sin(2 * np.pi * (s + 1) * t / 4096)
    air = np.stack([np.cos(phase).sum(0), np.sin(phase).sum(0)], 1).astype(np.float32).ravel()
    noise = np.float32(0.25) * (unit(1, iota(2 * samples)) - np.float32(0.5))
    iq = device(np.tile(air, samples // 4096) + noise, np.float32)

    def hann(n: int) -> Host:
        return (1 - np.cos(2 * np.pi * (iota(n) + 0.5) / n)) / n

    angle = 2 * np.pi * iota(64, 1) * iota(1, 8) / 8
    taps = device(np.stack([np.cos(angle), -np.sin(angle)], 2) * hann(64)[:, None, None], np.float32)
    audio_taps = device(hann(32), np.float32)
    frequency, audio = cp.empty((8, length - 1), np.float32), cp.empty((8, audio_length), np.float32)
    k = Kernels(
        r"""
    // A block makes 256 baseband samples of every station, and from them 255 frequencies.
    KERNEL k_tune(const float2* __restrict__ iq, const float4* __restrict__ taps, float* frequency) {
        __shared__ float2 tile[264 * 9];
        __shared__ float4 tap[256];
        __shared__ float2 base[8][256];
        int me = threadIdx.x, first = blockIdx.x * 255;
        tap[me] = taps[me];
        for (int i = me; i < 264 * 8; i += 256) tile[i + i / 8] = iq[min(first * 8 + i, SAMPLES - 1)];
        __syncthreads();
        float re[8] = {}, im[8] = {};
        UNROLL for (int j = 0; j < 64; j++) {
            float2 v = tile[me * 9 + j + j / 8];
            UNROLL for (int p = 0; p < 4; p++) {
                float4 c = tap[j * 4 + p];
                re[2 * p] = fmaf(v.x, c.x, fmaf(-v.y, c.y, re[2 * p]));
                im[2 * p] = fmaf(v.x, c.y, fmaf(v.y, c.x, im[2 * p]));
                re[2 * p + 1] = fmaf(v.x, c.z, fmaf(-v.y, c.w, re[2 * p + 1]));
                im[2 * p + 1] = fmaf(v.x, c.w, fmaf(v.y, c.z, im[2 * p + 1]));
            }
        }
        UNROLL for (int s = 0; s < 8; s++) base[s][me] = make_float2(re[s], im[s]);
        __syncthreads();
        if (me == 255 || first + me >= LENGTH - 1) return;
        UNROLL for (int s = 0; s < 8; s++) {
            float2 b = base[s][me + 1];
            frequency[s * (LENGTH - 1) + first + me] = atan2f(b.y * re[s] - b.x * im[s], b.x * re[s] + b.y * im[s]);
        }
    }
    KERNEL k_audio(const float* __restrict__ in, const float* __restrict__ taps, float* out) {
        int i = TID;
        if (i >= 8 * AUDIO) return;
        const float* p = in + i / AUDIO * (LENGTH - 1) + i % AUDIO * 4;
        float sum = 0;
        UNROLL for (int j = 0; j < 32; j++) sum += taps[j] * p[j];
        out[i] = sum;
    }""",
        SAMPLES=samples,
        LENGTH=length,
        AUDIO=audio_length,
    )

    def run() -> cp.ndarray:
        k("k_tune", (length - 1 + 254) // 255 * 256, iq, taps, frequency)
        k("k_audio", 8 * audio_length, frequency, audio_taps, audio)
        return audio

    return run
