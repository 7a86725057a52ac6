import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    count, samples = (64, 160_000) if large else (2, 8000)
    per_clip = 1 + (samples - 400) // 160
    period = 40 + below(1, iota(count, 1) * 1000 + iota(samples) // 2000, 120)
    noise = below(2, iota(count, samples), 1000) - 500
    clips = device(iota(samples) % period * 16_000 // period - 8000 + noise, np.int16)
    hamming = device(np.hamming(400), np.float32)
    position = np.log(1 + iota(257, 1) * 16_000 / 512 / 700) / np.log(1 + 8000 / 700) * 41
    bank = device(np.maximum(0, 1 - np.abs(position - (iota(40) + 1))), np.float32)
    cosines = device(np.sqrt(2 / 40) * np.cos(np.pi * iota(13) * (iota(40, 1) + 0.5) / 40), np.float32)
    frames = cp.empty((count * per_clip, 512), np.float32)
    power = cp.empty((count * per_clip, 257), np.float32)
    kernels = Kernels(
        r"""
        KERNEL cut(const short* clips, const float* hamming, float* frames) {
            int i = TID % 512, frame = TID / 512, at = frame % F * 160 + i;
            const short* clip = clips + frame / F * S;
            float value = 0;
            if (i < 400) value = hamming[i] * ((clip[at] - 0.97f * (at > 0 ? clip[at - 1] : 0)) / 32768.0f);
            frames[TID] = value;
        }
        KERNEL square(const float2* spectra, float* power) {
            if (TID >= N) return;
            float2 v = spectra[TID];
            power[TID] = v.x * v.x + v.y * v.y;
        }
        """,
        F=per_clip,
        S=samples,
        N=power.size,
    )

    def run() -> cp.ndarray:
        kernels("cut", frames.size, clips, hamming, frames)
        kernels("square", power.size, cp.fft.rfft(frames), power)
        features = (cp.log(power @ bank + np.float32(1e-6)) @ cosines).reshape(count, per_clip, 13)
        return features - features.mean(axis=1, keepdims=True)

    return run
