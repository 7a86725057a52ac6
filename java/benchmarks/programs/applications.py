#!/usr/bin/env python3
"""What a competent Python user would run on an H100 for each program of the package `applications`.

Usage: applications.py [--size small|large] [names...]
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import cupy as cp
import numpy as np
from numpy.typing import NDArray

Host: TypeAlias = NDArray[Any]
Run = Callable[[], cp.ndarray]  # does the whole job on the device, and returns the first result

PRELUDE = r"""
#define KERNEL extern "C" __global__ void
#define TID ((int) (blockIdx.x * blockDim.x + threadIdx.x))
#define LANE ((int) (threadIdx.x & 31))
#define ALL 0xffffffffu
#define UNROLL _Pragma("unroll")
typedef unsigned char u8;
typedef long long i64;
typedef unsigned long long u64;
"""


class Kernels:
    """CUDA source with integer constants, launched in one-dimensional blocks."""

    def __init__(self, source: str, **constants: int) -> None:
        head = "".join(f"constexpr int {name} = {int(value)};\n" for name, value in constants.items())
        self.module: Any = cp.RawModule(code=PRELUDE + head + source, options=("--std=c++17",))
        self.functions: dict[str, Any] = {}

    def __call__(self, name: str, threads: int, *args: object, block: int = 256) -> None:
        if name not in self.functions:
            self.functions[name] = self.module.get_function(name)
        self.functions[name](((threads + block - 1) // block,), (block,), args)


def bits(seed: int, index: Host) -> Host:
    z = index.astype(np.uint64)
    z += np.uint64((seed << 40) + 1)
    z *= np.uint64(0x9E3779B97F4A7C15)
    z ^= z >> np.uint64(30)
    z *= np.uint64(0xBF58476D1CE4E5B9)
    z ^= z >> np.uint64(27)
    z *= np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    return z


def unit(seed: int, index: Host) -> Host:
    return (bits(seed, index) >> np.uint64(40)).astype(np.float32) * np.float32(2.0**-24)


def unit64(seed: int, index: Host) -> Host:
    return unit(seed, index).astype(np.float64)


def below(seed: int, index: Host, bound: int) -> Host:
    return ((bits(seed, index) >> np.uint64(33)).astype(np.int32) % np.int32(bound)).astype(np.int64)


def iota(*shape: int) -> Host:
    return np.arange(int(np.prod(shape)), dtype=np.int64).reshape(shape)


def device(array: Host, dtype: type) -> cp.ndarray:
    return cp.asarray(np.ascontiguousarray(array, dtype=dtype))


def network(n: int, per_vertex: int) -> tuple[Host, Host, Host]:
    """Row starts, and the source and target of each directed edge."""
    e = iota(n * per_vertex)
    u = e // per_vertex
    v = np.where(e % 2 == 0, (u + 1 + below(1, e, 32)) % n, below(2, e, n) * below(3, e, n) // n)
    u, v = u[u != v], v[u != v]
    keys = np.sort(np.concatenate([u * n + v, v * n + u]))
    keys = keys[np.concatenate([[True], keys[1:] != keys[:-1]])]
    return np.searchsorted(keys, iota(n + 1) * n), keys // n, keys % n


def fm_receiver(large: bool) -> Run:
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


def speech_lpc(large: bool) -> Run:
    frames = 360_000 if large else 100
    i = iota((frames - 1) * 160 + 401)
    pcm = device(i % 73 * 100 + i % 19 * 200 - 6400 + below(1, i, 2000), np.int16)
    window = device(0.54 - 0.46 * np.cos(2 * np.pi * iota(400) / 399), np.float64)
    cepstra = cp.empty((frames, 16), np.float32)
    k = Kernels(
        r"""
    KERNEL k_lpc(const short* __restrict__ pcm, const double* __restrict__ window, float* out) {
        int f = TID;
        if (f >= FRAMES) return;
        const short* p = pcm + f * 160;
        double r[17] = {}, past[16] = {}, before = p[0];
        for (int i = 0; i < 400; i += 16) {
            UNROLL for (int j = 0; j < 16; j++) {
                double now = p[i + j + 1], x = window[i + j] * (now - 0.97 * before);
                before = now;
                r[0] += x * x;
                UNROLL for (int lag = 1; lag <= 16; lag++) r[lag] += x * past[(j + 16 - lag) & 15];
                past[j] = x;
            }
        }
        double a[17] = {}, b[17] = {}, c[17] = {}, error = r[0];
        UNROLL for (int m = 1; m <= 16; m++) {
            double rest = r[m];
            UNROLL for (int j = 1; j < 16; j++) if (j < m) { rest -= a[j] * r[m - j]; b[j] = a[j]; }
            double reflection = rest / error;
            UNROLL for (int j = 1; j < 16; j++) if (j < m) a[j] = b[j] - reflection * b[m - j];
            a[m] = reflection;
            error *= 1 - reflection * reflection;
        }
        UNROLL for (int m = 1; m <= 16; m++) {
            double sum = 0;
            UNROLL for (int j = 1; j < 16; j++) if (j < m) sum += j * c[j] * a[m - j];
            c[m] = a[m] + sum / m;
            out[f * 16 + m - 1] = (float) c[m];
        }
    }""",
        FRAMES=frames,
    )

    def run() -> cp.ndarray:
        k("k_lpc", frames, pcm, window, cepstra, block=128)
        return cepstra

    return run


def canny(large: bool) -> Run:
    w, h = (6000, 4000) if large else (160, 120)
    y, x = iota(h, 1), iota(1, w)
    image = device(below(1, (y + x // 5) // 29 * 1000 + (x + y // 3) // 37, 200) + below(2, iota(h, w), 40), np.uint8)
    smooth, edges, scratch = (cp.empty(w * h, np.uint8) for _ in range(3))
    gradient = cp.empty(w * h, np.int16)
    k = Kernels(
        r"""
    __device__ __forceinline__ int pixel(const u8* __restrict__ p, int x, int y) {
        return p[min(max(y, 0), H - 1) * W + min(max(x, 0), W - 1)];
    }
    // In these two a thread takes eight rows of a column.
    KERNEL k_blur(const u8* __restrict__ in, u8* out) {
        int x = TID % W, y = TID / W * 8, r[12];
        if (y >= H) return;
        UNROLL for (int j = 0; j < 12; j++) {
            int v = y + j - 2;
            r[j] = pixel(in, x - 2, v) + pixel(in, x + 2, v) + 4 * (pixel(in, x - 1, v) + pixel(in, x + 1, v)) + 6 * pixel(in, x, v);
        }
        UNROLL for (int j = 0; j < 8; j++) out[(y + j) * W + x] = (r[j] + r[j + 4] + 4 * (r[j + 1] + r[j + 3]) + 6 * r[j + 2] + 128) >> 8;
    }
    KERNEL k_sobel(const u8* __restrict__ in, short* out) {
        int x = TID % W, y = TID / W * 8, d[10], s[10];
        if (y >= H) return;
        UNROLL for (int j = 0; j < 10; j++) {
            int l = pixel(in, x - 1, y + j - 1), r = pixel(in, x + 1, y + j - 1);
            d[j] = r - l;
            s[j] = l + r + 2 * pixel(in, x, y + j - 1);
        }
        UNROLL for (int j = 0; j < 8; j++) {
            int gx = d[j] + 2 * d[j + 1] + d[j + 2], gy = s[j + 2] - s[j], ax = abs(gx), ay = abs(gy);
            out[(y + j) * W + x] = (ax + ay) * 4 + (5 * ay <= 2 * ax ? 0 : 5 * ax <= 2 * ay ? 1 : gx * gy > 0 ? 2 : 3);
        }
    }
    // In these two it takes four pixels of a row.
    KERNEL k_thin(const short* __restrict__ g, unsigned* edges) {
        if (TID >= W * H / 4) return;
        int x = TID * 4 % W, y = TID * 4 / W;
        unsigned word = 0;
        UNROLL for (int j = 0; j < 4; j++) {
            int i = TID * 4 + j, m = g[i] >> 2, d = g[i] & 3;
            if (x + j == 0 || y == 0 || x + j == W - 1 || y == H - 1 || m < 40) continue;
            int o = d == 0 ? 1 : d == 1 ? W : d == 2 ? W + 1 : W - 1;
            if (m > (g[i - o] >> 2) && m >= (g[i + o] >> 2)) word |= (m >= 160 ? 2u : 1u) << (8 * j);
        }
        edges[TID] = word;
    }
    KERNEL k_grow(const unsigned* __restrict__ in, unsigned* out) {
        int i = TID;
        if (i >= W * H / 4) return;
        unsigned word = in[i], weak = word & 0x01010101u, around = 0;
        if (weak) {
            UNROLL for (int dy = -1; dy <= 1; dy++) {
                int j = i + dy * (W / 4);
                around |= in[j] | in[j] << 8 | in[j] >> 8 | in[max(j - 1, 0)] >> 24 | in[min(j + 1, W * H / 4 - 1)] << 24;
            }
        }
        out[i] = word + (weak & (around >> 1));
    }""",
        W=w,
        H=h,
    )

    def run() -> cp.ndarray:
        k("k_blur", w * h // 8, image, smooth)
        k("k_sobel", w * h // 8, smooth, gradient)
        k("k_thin", w * h // 4, gradient, edges)
        for _ in range(4):
            k("k_grow", w * h // 4, edges, scratch)
            k("k_grow", w * h // 4, scratch, edges)
        return edges

    return run


def stereo_sgm(large: bool) -> Run:
    w, h = (1600, 900) if large else (80, 16)
    i = iota(w * h)
    shift = below(2, i // w // 50 * 100 + i % w // 70, 60)
    images = device(np.stack([below(1, i + 64 - shift, 240) + below(3, i, 16), below(1, i + 64, 240)]), np.int32)
    census, disparity = cp.empty((2, w * h), np.int32), cp.empty(w * h, np.int32)
    paths = cp.empty((4, w * h, 64), np.uint8)
    k = Kernels(
        r"""
    KERNEL k_census(const int* __restrict__ image, int* out) {
        int i = TID, x = i % W, y = i / W % H, b = 0;
        if (i >= 2 * W * H) return;
        UNROLL for (int v = -2; v <= 2; v++) {
            UNROLL for (int u = -2; u <= 2; u++)
                b = b << 1 | (int) (x + u >= 0 && x + u < W && y + v >= 0 && y + v < H && image[i + v * W + u] < image[i]);
        }
        out[i] = b;
    }
    // A warp walks one line in one direction, with two disparities in each lane.
    KERNEL k_walk(const int* __restrict__ census, unsigned short* __restrict__ paths) {
        int line = TID / 32, lane = LANE, x, y, dx = 0, dy = 0, steps, path;
        if (line >= 2 * (W + H)) return;
        if (line < 2 * H) { path = line / H; y = line % H; x = path ? W - 1 : 0; dx = path ? -1 : 1; steps = W; }
        else { line -= 2 * H; path = 2 + line / W; x = line % W; y = path == 3 ? H - 1 : 0; dy = path == 3 ? -1 : 1; steps = H; }
        int a = 0, b = 0, low = 0, d = 2 * lane;
        for (int s = 0; s < steps; s += 4) {
            int ca[4], cb[4];
            UNROLL for (int j = 0; j < 4; j++) {
                int u = x + j * dx, p = (y + j * dy) * W + u, l = census[p];
                int ra = census[W * H + p - d], rb = census[W * H + p - d - 1];
                ca[j] = d <= u ? __popc(l ^ ra) : 24;
                cb[j] = d + 1 <= u ? __popc(l ^ rb) : 24;
            }
            UNROLL for (int j = 0; j < 4; j++) {
                int under = __shfl_up_sync(ALL, b, 1), over = __shfl_down_sync(ALL, a, 1);
                int na = ca[j] + min(min(a, low + 20), min(under, b) + 3) - low;
                int nb = cb[j] + min(min(b, low + 20), min(over, a) + 3) - low;
                a = na; b = nb;
                low = __reduce_min_sync(ALL, min(a, b));
                paths[(path * W * H + y * W + x) * 32 + lane] = (unsigned short) (a | b << 8);
                x += dx; y += dy;
            }
        }
    }
    // Four lanes share a pixel. A path's cost is at most 44, so four of them add within a byte.
    KERNEL k_winner(const uint4* __restrict__ paths, int* disparity) {
        int i = min(TID, W * H * 4 - 1), best = 1 << 30;
        unsigned sum[4] = {};
        UNROLL for (int p = 0; p < 4; p++) {
            uint4 v = paths[p * W * H * 4 + i];
            sum[0] += v.x; sum[1] += v.y; sum[2] += v.z; sum[3] += v.w;
        }
        UNROLL for (int j = 0; j < 16; j++) best = min(best, (int) (sum[j / 4] >> (j % 4 * 8) & 255) * 64 + i % 4 * 16 + j);
        best = min(best, __shfl_xor_sync(ALL, best, 1));
        best = min(best, __shfl_xor_sync(ALL, best, 2));
        if (i % 4 == 0) disparity[i / 4] = best & 63;
    }""",
        W=w,
        H=h,
    )

    def run() -> cp.ndarray:
        k("k_census", 2 * w * h, images, census)
        k("k_walk", 64 * (w + h), census, paths, block=128)
        k("k_winner", 4 * w * h, paths, disparity)
        return disparity

    return run


def pair_hmm(large: bool) -> Run:
    n = 4096 if large else 4
    haps = (below(1, iota(1, 160), 4) + (below(2, iota(16, 160), 50) == 0)) % 4
    r, i = iota(n, 1), iota(n, 96)
    reads = device(haps[r % 2, below(3, r, 64) + iota(1, 96)] ^ np.where(below(4, i, 100) == 0, 2, 0), np.uint8)
    qualities, haplotypes = device(15 + below(5, i, 26), np.uint8), device(haps, np.uint8)
    rates = device(10.0 ** (-iota(64) / 10.0), np.float64)
    likelihood, genotypes = cp.empty((16, n), np.float64), cp.empty(256, np.float64)
    k = Kernels(
        r"""
    // Sixteen lanes share a pair, six rows of the table each, in a wavefront.
    KERNEL k_forward(const u8* __restrict__ reads, const u8* __restrict__ qualities, const u8* __restrict__ haps,
                     const double* __restrict__ rates, double* out) {
        int r = TID / 256, h = TID / 16 % 16, part = TID % 16, base[6];
        double same[6], other[6], m[6] = {}, ins[6] = {}, del[6] = {}, sum = 0;
        UNROLL for (int i = 0; i < 6; i++) {
            double e = rates[qualities[r * 96 + part * 6 + i]];
            base[i] = reads[r * 96 + part * 6 + i]; same[i] = 1 - e; other[i] = e / 3;
        }
        double cornerM = 0, cornerGap = part == 0 ? 1.0 / 160 : 0.0;
        for (int t = 0; t < 175; t++) {
            double upM = __shfl_up_sync(ALL, m[5], 1), upI = __shfl_up_sync(ALL, ins[5], 1), upD = __shfl_up_sync(ALL, del[5], 1);
            if (part == 0) { upM = 0; upI = 0; upD = 1.0 / 160; }
            int j = t - part;
            if (j >= 0 && j < 160) {
                int letter = haps[h * 160 + j];
                double dm = cornerM, dg = cornerGap;
                cornerM = upM; cornerGap = upI + upD;
                UNROLL for (int i = 0; i < 6; i++) {
                    double next = (base[i] == letter ? same[i] : other[i]) * (dm * (1 - 2e-4) + dg * 0.9);
                    dm = m[i]; dg = ins[i] + del[i];
                    del[i] = m[i] * 1e-4 + del[i] * 0.1;
                    upI = ins[i] = upM * 1e-4 + upI * 0.1;
                    upM = m[i] = next;
                }
                sum += upM + upI;
            }
        }
        if (part == 15) out[h * READS + r] = sum;
    }
    KERNEL k_genotype(const double* __restrict__ l, double* out) {
        int a = blockIdx.x / 16, b = blockIdx.x % 16;
        double sum = 0;
        for (int r = threadIdx.x; r < READS; r += 256) sum += log10(0.5 * (l[a * READS + r] + l[b * READS + r]));
        for (int o = 16; o; o /= 2) sum += __shfl_xor_sync(ALL, sum, o);
        if (LANE == 0) atomicAdd(out + blockIdx.x, sum);
    }""",
        READS=n,
    )

    def run() -> cp.ndarray:
        genotypes.fill(0)
        k("k_forward", n * 256, reads, qualities, haplotypes, rates, likelihood, block=128)
        k("k_genotype", 256 * 256, likelihood, genotypes)
        return genotypes

    return run


def kmer_spectrum(large: bool) -> Run:
    size, reads = (13, 500_000) if large else (8, 500)
    genome = below(1, iota(4 * reads + 100), 4)
    codes = genome[below(2, iota(reads, 1), 4 * reads) + iota(1, 100)] ^ (below(3, iota(reads, 100), 100) == 0)
    bases = device(np.frombuffer(b"ACGT", np.uint8)[codes], np.uint8)
    counts, spectrum, trusted = cp.empty(4**size, np.int32), cp.empty(256, np.int32), cp.empty(reads, np.int32)
    k = Kernels(
        r"""
    template <bool COUNT> __device__ __forceinline__ int slide(const unsigned* __restrict__ text, int* __restrict__ counts) {
        int forward = 0, reverse = 0, run = 0, longest = 0;
        UNROLL for (int i = 0; i < 100; i++) {
            int c = text[i / 4] >> (i % 4 * 8 + 1) & 3;
            c ^= c >> 1;
            forward = (forward << 2 | c) & ((1 << 2 * K) - 1);
            reverse = reverse >> 2 | (3 - c) << 2 * (K - 1);
            if (i < K - 1) continue;
            if (COUNT) atomicAdd(counts + min(forward, reverse), 1);
            else { run = counts[min(forward, reverse)] >= 4 ? run + 1 : 0; longest = max(longest, run); }
        }
        return longest;
    }
    KERNEL k_count(const unsigned* __restrict__ bases, int* counts) { if (TID < READS) slide<true>(bases + TID * 25, counts); }
    KERNEL k_trim(const unsigned* __restrict__ bases, int* counts, int* out) {
        if (TID < READS) out[TID] = slide<false>(bases + TID * 25, counts);
    }
    KERNEL k_spectrum(const uint4* __restrict__ counts, int* spectrum) {
        __shared__ int bins[256];
        bins[threadIdx.x] = 0;
        __syncthreads();
        for (int i = TID; i < (1 << 2 * K) / 4; i += gridDim.x * 256) {
            uint4 v = counts[i];
            int c[4] = {(int) v.x, (int) v.y, (int) v.z, (int) v.w};
            UNROLL for (int j = 0; j < 4; j++) if (c[j]) atomicAdd(bins + min(c[j], 255), 1);
        }
        __syncthreads();
        if (bins[threadIdx.x]) atomicAdd(spectrum + threadIdx.x, bins[threadIdx.x]);
    }""",
        K=size,
        READS=reads,
    )

    def run() -> cp.ndarray:
        counts.fill(0)
        spectrum.fill(0)
        k("k_count", reads, bases, counts)
        k("k_spectrum", 4**size // 128, counts, spectrum)
        k("k_trim", reads, bases, counts, trusted)
        return trusted

    return run


def value_at_risk(large: bool) -> Run:
    books, scenarios, per_book = (64, 2520, 300) if large else (4, 200, 30)
    i = iota(books * per_book)
    spot, stock = 50 + 100.0 * unit64(1, iota(100)), below(2, i, 100)
    columns = [
        below(3, i, 2),
        stock,
        spot[stock] * (0.8 + 0.4 * unit64(4, i)),
        0.1 + 2.0 * unit64(5, i),
        0.15 + 0.3 * unit64(6, i),
        below(7, i, 201) - 100,
    ]
    options, spots = device(np.stack(columns, 1), np.float64), device(spot, np.float64)
    factor = device(0.9 + 0.2 * unit64(8, iota(scenarios)), np.float64)
    move = device((0.95 + 0.1 * unit64(9, iota(scenarios, 100))).T, np.float64)
    terms, profit = cp.empty((books * per_book, 4), np.float64), cp.empty((books, scenarios), np.float64)
    shortfall = cp.empty(books, np.float64)
    k = Kernels(
        r"""
    __device__ __forceinline__ double bell(double x) {
        double t = 1 / (1 + 0.2316419 * fabs(x));
        double p = t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
        double upper = 0.3989422804014327 * exp(-x * x / 2) * p;
        return x > 0 ? 1 - upper : upper;
    }
    __device__ __forceinline__ double price(bool put, double spot, double deviation, double discounted, double inverse) {
        double d1 = log(spot * inverse) / deviation + deviation / 2;
        double call = spot * bell(d1) - discounted * bell(d1 - deviation);
        return put ? call - spot + discounted : call;
    }
    KERNEL k_today(const double* options, const double* spot, double* terms) {
        if (TID >= BOOKS * EACH) return;
        const double* o = options + 6 * TID;
        double* c = terms + 4 * TID;
        c[0] = o[4] * sqrt(o[3]); c[1] = o[2] * exp(-0.03 * o[3]); c[2] = 1 / c[1];
        c[3] = price(o[0] != 0, spot[(int) o[1]], c[0], c[1], c[2]);
    }
    KERNEL k_revalue(const double* __restrict__ options, const double* __restrict__ terms, const double* __restrict__ spot,
                     const double* __restrict__ move, const double* __restrict__ factor, double* profit) {
        int book = TID / DAYS, t = TID % DAYS;
        if (book >= BOOKS) return;
        double sum = 0, f = factor[t];
        for (int i = book * EACH; i < (book + 1) * EACH; i++) {
            const double *o = options + 6 * i, *c = terms + 4 * i;
            int s = (int) o[1];
            sum += o[5] * (price(o[0] != 0, spot[s] * move[s * DAYS + t], c[0] * f, c[1], c[2]) - c[3]);
        }
        profit[TID] = sum;
    }
    KERNEL k_tail(const double* __restrict__ profit, double* shortfall) {
        int book = TID / DAYS, t = TID % DAYS, rank = 0;
        if (book >= BOOKS) return;
        double mine = profit[TID];
        for (int u = 0; u < DAYS && rank < DAYS / 40; u += 20) {
            UNROLL for (int j = 0; j < 20; j++) {
                double v = profit[book * DAYS + u + j];
                rank += v < mine || (v == mine && u + j < t);
            }
        }
        if (rank < DAYS / 40) atomicAdd(shortfall + book, -mine / (DAYS / 40));
    }""",
        BOOKS=books,
        DAYS=scenarios,
        EACH=per_book,
    )

    def run() -> cp.ndarray:
        shortfall.fill(0)
        k("k_today", books * per_book, options, spots, terms)
        k("k_revalue", books * scenarios, options, terms, spots, move, factor, profit, block=128)
        k("k_tail", books * scenarios, profit, shortfall)
        return shortfall

    return run


def backtest(large: bool) -> Run:
    assets, days = (250, 2520) if large else (1, 400)
    cents = device(100_000 + np.cumsum(below(1, iota(assets, days), 801) - 400, axis=1), np.int32)
    sharpe, drawdown = cp.empty((assets, 1024), np.float64), cp.empty((assets, 1024), np.float64)
    k = Kernels(
        r"""
    KERNEL k_trade(const int* __restrict__ cents, double* sharpe, double* drawdown) {
        __shared__ int p[DAYS];
        __shared__ double returns[DAYS];
        const int* mine = cents + TID / 1024 * DAYS;
        for (int t = threadIdx.x; t < DAYS; t += 256) { p[t] = mine[t]; returns[t] = (double) mine[t] / mine[max(t - 1, 0)] - 1; }
        __syncthreads();
        int fast = 2 + TID % 32, slow = 40 + 5 * (TID % 1024 / 32), quick = 0, steady = 0, position = 0;
        for (int j = 1; j <= fast; j++) quick += p[200 - j];
        for (int j = 1; j <= slow; j++) steady += p[200 - j];
        double equity = 1, peak = 1, worst = 0, sum = 0, squares = 0;
        for (int t = 200; t < DAYS; t++) {
            int wanted = (i64) quick * slow > (i64) steady * fast ? 1 : -1;
            double gain = (wanted > 0 ? returns[t] : -returns[t]) - 0.0005 * abs(wanted - position);
            position = wanted;
            equity *= 1 + gain;
            peak = fmax(peak, equity);
            worst = fmax(worst, 1 - equity / peak);
            sum += gain; squares += gain * gain;
            quick += p[t] - p[t - fast]; steady += p[t] - p[t - slow];
        }
        double mean = sum / (DAYS - 200);
        sharpe[TID] = sqrt(252.0) * mean / sqrt(squares / (DAYS - 200) - mean * mean);
        drawdown[TID] = worst;
    }""",
        DAYS=days,
    )

    def run() -> cp.ndarray:
        k("k_trade", assets * 1024, cents, sharpe, drawdown)
        allowed = drawdown <= 0.1
        cp.where(allowed.any(axis=1), cp.where(allowed, sharpe, -1e300).argmax(axis=1), -1)
        return sharpe

    return run


def shallow_water(large: bool) -> Run:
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


def ising(large: bool) -> Run:
    lattices, size, sweeps = (32, 512, 30) if large else (4, 32, 10)
    sites = lattices * size * size
    start = device(np.where(below(1, iota(sites), 4) == 0, -1, 1), np.int8)
    acceptance = device(np.exp(-4.0 * iota(1, 3) / (1.5 + 1.5 * iota(lattices, 1) / lattices)), np.float32)
    spins, sums = cp.empty(sites, np.int8), cp.empty((2, lattices), np.int32)
    k = Kernels(
        r"""
    __device__ __forceinline__ int beside(const signed char* s, unsigned i, int dr, int dc) {
        return s[(i & ~(S * S - 1)) + ((i / S + dr) & (S - 1)) * S + ((i + dc) & (S - 1))];
    }
    KERNEL k_update(signed char* s, const float* __restrict__ acceptance, int sweep, int colour) {
        unsigned i = 2 * TID;
        i += (i / S + colour) & 1;
        int mine = s[i], cost = mine * (beside(s, i, -1, 0) + beside(s, i, 1, 0) + beside(s, i, 0, -1) + beside(s, i, 0, 1));
        u64 z = (((u64) (10 + sweep) << 40) + i + 1) * 0x9E3779B97F4A7C15ull;
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
        z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
        if ((float) (int) (z >> 40) * (1.0f / 16777216) < acceptance[i / (S * S) * 3 + max(cost, 0) / 2]) s[i] = -mine;
    }
    KERNEL k_measure(const signed char* __restrict__ s, int* sums) {
        int m = 0, e = 0, warp = TID / 32;
        for (int j = 0; j < 32; j++) {
            unsigned i = warp * 1024 + j * 32 + LANE;
            m += s[i];
            e -= s[i] * (beside(s, i, 1, 0) + beside(s, i, 0, 1));
        }
        m = __reduce_add_sync(ALL, m);
        e = __reduce_add_sync(ALL, e);
        if (LANE == 0) { atomicAdd(sums + warp * 1024 / (S * S), m); atomicAdd(sums + LATTICES + warp * 1024 / (S * S), e); }
    }""",
        S=size,
        LATTICES=lattices,
    )

    def run() -> cp.ndarray:
        cp.copyto(spins, start)
        sums.fill(0)
        for sweep in range(sweeps):
            for colour in range(2):
                k("k_update", sites // 2, spins, acceptance, np.int32(sweep), np.int32(colour))
        k("k_measure", sites // 32, spins, sums, block=128)
        return sums[0]

    return run


def triangles(large: bool) -> Run:
    n = 250_000 if large else 300
    rows, _, targets = network(n, 16)
    start, target = device(rows, np.int32), device(targets, np.int32)
    twice, counts, clustering = cp.empty(n, np.int32), cp.empty(n, np.int32), cp.empty(n, np.float32)
    k = Kernels(
        r"""
    // Sixteen lanes share a vertex. Each edge is intersected once, from its higher end.
    KERNEL k_intersect(const int* __restrict__ start, const int* __restrict__ target, int* twice) {
        int u = TID / 16, total = 0;
        if (u >= N) return;
        int first = start[u], last = start[u + 1];
        for (int e = first + TID % 16; e < last; e += 16) {
            int v = target[e], count = 0;
            if (v > u) break;
            for (int i = first, j = start[v], end = start[v + 1]; i < last && j < end;) {
                int a = target[i], b = target[j];
                count += a == b; i += a <= b; j += b <= a;
            }
            if (count) atomicAdd(twice + v, count);
            total += count;
        }
        if (total) atomicAdd(twice + u, total);
    }
    KERNEL k_cluster(const int* start, const int* twice, int* counts, float* clustering) {
        if (TID >= N) return;
        int d = start[TID + 1] - start[TID];
        counts[TID] = twice[TID] / 2;
        clustering[TID] = d < 2 ? 0.0f : (float) twice[TID] / (d * (d - 1));
    }""",
        N=n,
    )

    def run() -> cp.ndarray:
        twice.fill(0)
        k("k_intersect", 16 * n, start, target, twice)
        k("k_cluster", n, start, twice, counts, clustering)
        _ = counts.sum() // 3
        return counts

    return run


def shortest_paths(large: bool) -> Run:
    n = 1_000_000 if large else 2000
    rows, u, v = network(n, 4)
    start, target = device(rows, np.int32), device(v, np.int32)
    weight = device(1 + below(4, np.minimum(u, v) * n + np.maximum(u, v), 100), np.int32)
    distance, other, parent = (cp.empty(n, np.int32) for _ in range(3))
    changed = cp.empty(1, np.int32)
    k = Kernels(
        r"""
    KERNEL k_start(int* distance) { if (TID < N) distance[TID] = TID ? 1000000000 : 0; }
    KERNEL k_relax(const int* __restrict__ start, const int* __restrict__ target, const int* __restrict__ weight,
                   const int* __restrict__ from, int* to, int* changed, int pass) {
        int v = min(TID / 4, N - 1), old = from[v], best = old;
        for (int e = start[v] + TID % 4, end = start[v + 1]; e < end; e += 4) best = min(best, from[target[e]] + weight[e]);
        best = min(best, __shfl_xor_sync(ALL, best, 1));
        best = min(best, __shfl_xor_sync(ALL, best, 2));
        if (TID % 4) return;
        to[v] = best;
        if (best < old && *changed != pass) *changed = pass;
    }
    KERNEL k_parent(const int* __restrict__ start, const int* __restrict__ target, const int* __restrict__ weight,
                    const int* __restrict__ distance, int* parent) {
        int v = TID, found = -1;
        if (v >= N) return;
        for (int e = start[v]; e < start[v + 1] && found < 0; e++) if (distance[target[e]] + weight[e] == distance[v]) found = target[e];
        parent[v] = found;
    }""",
        N=n,
    )

    def run() -> cp.ndarray:
        changed.fill(0)
        k("k_start", n, distance)
        rounds = 0
        while rounds == 0 or changed.item() == rounds:
            for a, b in ((distance, other), (other, distance)) * 2:
                rounds += 1
                k("k_relax", 4 * n, start, target, weight, a, b, changed, np.int32(rounds))
        k("k_parent", n, start, target, weight, distance, parent)
        return distance

    return run


def min_hash(large: bool) -> Run:
    n = 8000 if large else 24
    original, i = below(1, iota(n, 1), n // 4), iota(1, 3000)
    letters = np.where(below(3, iota(n, 1) * 4096 + i, 40) == 0, 32, 97 + below(4, original * 4096 + i, 26))
    text, lengths = device(letters, np.uint8), device(1000 + below(2, original, 2000), np.int32)
    low = np.uint64(0xFFFFFFFF)
    family = device(np.stack([bits(5, iota(64)) & low | np.uint64(1), bits(6, iota(64)) & low]), np.uint32)
    signatures, keys = cp.empty((n, 64), np.int32), cp.empty(n, np.int32)
    twin, agreement = cp.empty(n, np.int32), cp.empty(n, np.int32)
    k = Kernels(
        r"""
    KERNEL k_sign(const u8* __restrict__ text, const int* lengths, const unsigned* family, int* signatures) {
        __shared__ unsigned shingles[3000];
        int d = blockIdx.x, me = threadIdx.x, count = lengths[d] - 4, best = 0x7fffffff;
        for (int i = me; i < count; i += 64) {
            unsigned h = 0x811C9DC5u;
            UNROLL for (int j = 0; j < 5; j++) h = (h ^ text[d * 3000 + i + j]) * 0x01000193u;
            shingles[i] = h;
        }
        __syncthreads();
        unsigned a = family[me], b = family[64 + me];
        _Pragma("unroll 16") for (int i = 0; i < count; i++) best = min(best, (int) (a * shingles[i] + b));
        signatures[d * 64 + me] = best;
    }
    // A thread keeps one signature in registers, and meets a tile of 128 others.
    KERNEL k_pair(const uint4* __restrict__ signatures, int* keys) {
        __shared__ uint4 tile[128 * 16];
        int first = blockIdx.x / TILES * 128, d = min((int) (blockIdx.x % TILES * 128 + threadIdx.x), N - 1);
        int count = min(128, N - first), best = 0;
        for (int i = threadIdx.x; i < count * 16; i += 128) tile[i] = signatures[first * 16 + i];
        uint4 mine[16];
        UNROLL for (int j = 0; j < 16; j++) mine[j] = signatures[d * 16 + j];
        __syncthreads();
        for (int o = 0; o < count; o++) {
            int equal = 0;
            UNROLL for (int j = 0; j < 16; j++) {
                uint4 v = tile[o * 16 + j];
                equal += (v.x == mine[j].x) + (v.y == mine[j].y) + (v.z == mine[j].z) + (v.w == mine[j].w);
            }
            if (first + o != d) best = max(best, equal << 16 | (65535 - first - o));
        }
        atomicMax(keys + d, best);
    }
    KERNEL k_unpack(const int* keys, int* twin, int* agreement) {
        if (TID < N) { twin[TID] = 65535 - (keys[TID] & 65535); agreement[TID] = keys[TID] >> 16; }
    }""",
        N=n,
        TILES=(n + 127) // 128,
    )

    def run() -> cp.ndarray:
        keys.fill(0)
        k("k_sign", n * 64, text, lengths, family, signatures, block=64)
        k("k_pair", ((n + 127) // 128) ** 2 * 128, signatures, keys, block=128)
        k("k_unpack", n, keys, twin, agreement)
        return twin

    return run


def csv_load(large: bool) -> Run:
    rows = 8_000_000 if large else 5000
    columns: list[Host] = []
    for seed, bound, least, separator in (
        (1, 2_000_000, 1, ","),
        (2, 150, 1, ","),
        (3, 2000, 1, "."),
        (4, 100, 2, "\n"),
    ):
        value = below(seed, iota(rows), bound).astype(np.int32)
        for place in reversed(range(len(str(bound - 1)))):
            columns.append(
                np.where((value >= 10**place) | (place < least), 48 + value // 10**place % 10, 0).astype(np.uint8)
            )
        columns.append(np.full(rows, ord(separator), np.uint8))
    table = np.stack(columns, 1).ravel()
    table = table[table != 0]
    chunks = (table.size + 511) // 512
    text = device(np.pad(table, (0, chunks * 512 - table.size)), np.uint8)
    counts, line_start = cp.empty(chunks, np.int32), cp.zeros(rows + 1, np.int32)
    customer, quantity, cents = (cp.empty(rows, np.int32) for _ in range(3))
    revenue = cp.empty(1, np.uint64)
    k = Kernels(
        r"""
    __device__ __forceinline__ unsigned newlines(uint4 v) {
        unsigned w[4] = {v.x, v.y, v.z, v.w}, mask = 0;
        UNROLL for (int j = 0; j < 16; j++) mask |= (unsigned) ((w[j / 4] >> (j % 4 * 8) & 255) == 10) << j;
        return mask;
    }
    KERNEL k_count(const uint4* __restrict__ text, int* counts) {
        if (TID >= CHUNKS * 32) return;
        int total = __reduce_add_sync(ALL, (int) __popc(newlines(text[TID])));
        if (LANE == 0) counts[TID / 32] = total;
    }
    KERNEL k_lines(const uint4* __restrict__ text, const int* __restrict__ ends, int* lineStart) {
        if (TID >= CHUNKS * 32) return;
        unsigned mask = newlines(text[TID]);
        int mine = __popc(mask), upTo = mine;
        UNROLL for (int o = 1; o < 32; o *= 2) { int v = __shfl_up_sync(ALL, upTo, o); if (LANE >= o) upTo += v; }
        int line = (TID < 32 ? 0 : ends[TID / 32 - 1]) + upTo - mine;
        for (; mask; mask &= mask - 1) lineStart[++line] = TID * 16 + __ffs((int) mask);
    }
    __device__ __forceinline__ int number(const u8* __restrict__ text, int& at, int separator, int* bad) {
        int value = 0;
        for (int c = text[at++]; c != separator; c = text[at++]) {
            if (c < 48 || c > 57) { *bad = 1; break; }
            value = 10 * value + c - 48;
        }
        return value;
    }
    KERNEL k_parse(const u8* __restrict__ text, const int* __restrict__ lineStart, const int* __restrict__ ends,
                   int* customer, int* quantity, int* cents, u64* revenue, int* bad) {
        u64 sum = 0;
        for (int row = TID, lines = ends[CHUNKS - 1]; row < lines; row += gridDim.x * 256) {
            int at = lineStart[row], c = number(text, at, 44, bad), q = number(text, at, 44, bad), p = 100 * number(text, at, 46, bad);
            p += number(text, at, 10, bad);
            customer[row] = c; quantity[row] = q; cents[row] = p;
            sum += (u64) q * p;
        }
        for (int o = 16; o; o /= 2) sum += __shfl_xor_sync(ALL, sum, o);
        if (LANE == 0) atomicAdd(revenue, sum);
    }""",
        CHUNKS=chunks,
    )
    bad = cp.zeros(1, np.int32)

    def run() -> cp.ndarray:
        revenue.fill(0)
        k("k_count", chunks * 32, text, counts)
        ends = cp.cumsum(counts, dtype=np.int32)
        k("k_lines", chunks * 32, text, ends, line_start)
        k("k_parse", rows // 16, text, line_start, ends, customer, quantity, cents, revenue, bad)
        if bad.item():
            raise ValueError("not a digit")
        return cents

    return run


def gaussian_mixture(large: bool) -> Run:
    n, iterations = (200_000, 8) if large else (400, 3)
    i = iota(n, 16)
    points = device(
        2.0 * unit64(2, below(1, iota(n, 1), 16) * 16 + iota(1, 16)) + unit64(3, i) + unit64(4, i), np.float64
    )
    mean, precision, scale = cp.empty(256, np.float64), cp.empty(256, np.float64), cp.empty(16, np.float64)
    sums = cp.empty(3 * 256, np.float64)
    k = Kernels(
        r"""
    KERNEL k_model(const double* points, double* sums, double* mean, double* precision, double* scale, int first) {
        int i = threadIdx.x;
        double mass = first ? 1.0 : sums[i], m = first ? points[i] : sums[256 + i] / mass;
        double p = first ? 1.0 : 1 / (sums[512 + i] / mass - m * m + 1e-3), l = 0.5 * log(p);
        for (int o = 8; o; o /= 2) l += __shfl_xor_sync(ALL, l, o);
        mean[i] = m; precision[i] = p;
        if (i % 16 == 0) scale[i / 16] = log(mass) + l;
        sums[i] = 0; sums[256 + i] = 0; sums[512 + i] = 0;
    }
    // Tiles of 128 points: a thread scores half of a point's clusters, then sums for one cluster and dimension.
    KERNEL k_em(const double* __restrict__ points, const double* __restrict__ mean, const double* __restrict__ precision,
                const double* __restrict__ scale, double* sums) {
        __shared__ double x[128][17], r[128][17], top[2][128], total[2][128];
        __shared__ double2 model[256];
        int me = threadIdx.x, p = me % 128, part = me / 128;
        model[me] = make_double2(mean[me], precision[me]);
        double s0 = 0, s1 = 0, s2 = 0;
        for (int base = blockIdx.x * 128; base < N; base += gridDim.x * 128) {
            __syncthreads();
            for (int j = me; j < 2048; j += 256) x[j / 16][j % 16] = points[min(base * 16 + j, N * 16 - 1)];
            __syncthreads();
            double score[8] = {}, high = -1e300, sum = 0;
            _Pragma("unroll 2") for (int d = 0; d < 16; d++) {
                double v = x[p][d];
                UNROLL for (int c = 0; c < 8; c++) { double2 m = model[(part * 8 + c) * 16 + d]; score[c] += (v - m.x) * (v - m.x) * m.y; }
            }
            UNROLL for (int c = 0; c < 8; c++) { score[c] = scale[part * 8 + c] - 0.5 * score[c]; high = fmax(high, score[c]); }
            top[part][p] = high;
            __syncthreads();
            high = fmax(top[0][p], top[1][p]);
            UNROLL for (int c = 0; c < 8; c++) { score[c] = exp(score[c] - high); sum += score[c]; }
            total[part][p] = sum;
            __syncthreads();
            double share = base + p < N ? 1 / (total[0][p] + total[1][p]) : 0.0;
            UNROLL for (int c = 0; c < 8; c++) r[p][part * 8 + c] = score[c] * share;
            __syncthreads();
            _Pragma("unroll 8") for (int j = 0; j < 128; j++) {
                double w = r[j][me / 16], v = x[j][me % 16];
                s0 += w; s1 += w * v; s2 += w * v * v;
            }
        }
        atomicAdd(sums + me, s0); atomicAdd(sums + 256 + me, s1); atomicAdd(sums + 512 + me, s2);
    }""",
        N=n,
    )

    def run() -> cp.ndarray:
        k("k_model", 256, points, sums, mean, precision, scale, np.int32(1))
        for _ in range(iterations):
            k("k_em", 256 * min(528, (n + 127) // 128), points, mean, precision, scale, sums)
            k("k_model", 256, points, sums, mean, precision, scale, np.int32(0))
        return mean

    return run


def crf_tagger(large: bool) -> Run:
    sentences, vocabulary = (60_000, 100_000) if large else (30, 1000)
    offsets = np.concatenate([[0], np.cumsum(5 + below(1, iota(sentences), 60))])
    tokens = int(offsets[-1])
    start, features = device(offsets, np.int32), device(below(2, iota(tokens * 8), vocabulary), np.int32)
    weights = device(unit(3, iota(vocabulary * 32)) - np.float32(0.5), np.float32)
    transition = device(np.float32(2) * unit(4, iota(1024)) - np.float32(1), np.float32)
    tags, score = cp.empty(tokens, np.int32), cp.empty(sentences, np.float32)
    k = Kernels(
        r"""
    // A warp takes a sentence, with one tag in each lane.
    KERNEL k_viterbi(const int* __restrict__ start, const int* __restrict__ features, const float* __restrict__ weights,
                     const float* __restrict__ transition, int* tags, float* score) {
        __shared__ u8 back[4][64][32];
        int s = TID / 32, w = threadIdx.x / 32, lane = LANE;
        if (s >= SENTENCES) return;
        int first = start[s], length = start[s + 1] - first;
        float into[32], best = 0;
        UNROLL for (int b = 0; b < 32; b++) into[b] = transition[b * 32 + lane];
        for (int t = 0; t < length; t++) {
            float emission = 0, top = -1e30f;
            int from = 0;
            UNROLL for (int f = 0; f < 8; f++) emission += weights[features[(first + t) * 8 + f] * 32 + lane];
            UNROLL for (int b = 0; b < 32; b++) {
                float candidate = __shfl_sync(ALL, best, b) + into[b];
                if (candidate > top) { top = candidate; from = b; }
            }
            best = t ? top + emission : emission;
            back[w][t][lane] = from;
        }
        float top = best;
        for (int o = 16; o; o /= 2) top = fmaxf(top, __shfl_xor_sync(ALL, top, o));
        int tag = __reduce_min_sync(ALL, best == top ? lane : 31);
        __syncwarp();
        if (lane) return;
        score[s] = top;
        for (int t = length - 1; t >= 0; t--) { tags[first + t] = tag; tag = back[w][t][tag]; }
    }""",
        SENTENCES=sentences,
    )

    def run() -> cp.ndarray:
        k("k_viterbi", 32 * sentences, start, features, weights, transition, tags, score, block=128)
        return tags

    return run


DRAW = r"""
__device__ float draw(int seed, i64 index) {
    u64 z = (((u64) seed << 40) + index + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return (float) (int) ((z ^ (z >> 31)) >> 40) * (1.0f / 16777216.0f);
}
"""

WARP_TOTAL = r"""
template <typename T> __device__ T warp_total(T value) {
    UNROLL for (int d = 16; d > 0; d /= 2) value += __shfl_xor_sync(ALL, value, d);
    return value;
}
"""


def pulse_doppler(large: bool) -> Run:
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


def mel_cepstrum(large: bool) -> Run:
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


def tomography(large: bool) -> Run:
    slices, views, detectors, size = (4, 480, 736, 512) if large else (2, 48, 96, 64)

    def chord(radius: Host | float, offset: Host) -> Host:
        length: Host = 2 * np.sqrt(np.maximum(0, radius * radius - offset * offset))
        return length

    angle = np.pi * iota(views, 1) / views
    t = iota(detectors) - (detectors - 1) / 2
    path = chord(0.4 * size, t) + chord(0.03 * size * (iota(slices, 1, 1) + 1), t - 0.2 * size * np.cos(angle))
    noise = 0.99 + 0.02 * unit64(1, iota(slices, views, detectors))
    counts = device((10_000 * np.exp(-4 / size * path) * noise).reshape(-1, detectors), np.float32)
    ramp = device(2 / (np.pi**2 * (1 - 4.0 * (iota(detectors, 1) - iota(detectors)) ** 2)), np.float32)
    directions = device(np.hstack([np.cos(angle), np.sin(angle)]), np.float32)
    volume = cp.empty((slices, size, size), np.float32)
    kernels = Kernels(
        r"""
        KERNEL back_project(const float* __restrict__ filtered, const float2* __restrict__ directions, float* volume) {
            float x = TID % N - (N - 1) * 0.5f, y = TID / N - (N - 1) * 0.5f, sum[S] = {};
            for (int v = 0; v < V; v++) {
                float2 d = directions[v];
                float position = x * d.x + y * d.y + (D - 1) * 0.5f;
                int left = __float2int_rd(position);
                if (left < 0 || left + 1 >= D) continue;
                UNROLL for (int s = 0; s < S; s++) {
                    const float* at = filtered + (s * V + v) * D + left;
                    sum[s] += at[0] + (position - left) * (at[1] - at[0]);
                }
            }
            const float water = 4.0f / N, step = 3.14159265f / V;
            UNROLL for (int s = 0; s < S; s++) volume[s * N * N + TID] = 1000 * (sum[s] * step - water) / water;
        }
        """,
        S=slices,
        V=views,
        D=detectors,
        N=size,
    )

    def run() -> cp.ndarray:
        kernels("back_project", size * size, -cp.log(counts / np.float32(10_000)) @ ramp, directions, volume)
        return volume

    return run


def demons_registration(large: bool) -> Run:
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


def variant_caller(large: bool) -> Run:
    sites = 4_000_000 if large else 10_000
    reads = sites // 5
    genome = below(1, iota(sites), 4)
    begins = np.sort(below(2, iota(reads), sites - 100))
    covered = begins[:, None] + iota(100)
    mutation = below(3, iota(sites), 1000)[covered] <= iota(reads, 1) % 2
    draw = below(4, iota(reads, 100), 3000)
    bases = device((genome[covered] + mutation + 2 * (draw < 30)) % 4, np.uint8)
    qualities = device(40 - iota(100) // 10 - draw % 30, np.uint8)
    reference, starts = device(genome, np.uint8), device(begins, np.int32)
    pile = cp.empty((4, sites), np.uint64)  # the depth in the high half, the summed quality in the low half
    confidence, genotypes, variant = cp.empty(sites, np.int32), cp.empty(sites, np.uint8), cp.empty(sites, np.bool_)
    kernels = Kernels(
        r"""
        KERNEL pile_up(const u8* reference, const int* starts, const u8* bases, const u8* qualities, u64* pile) {
            int r = TID / 32;
            if (r >= R) return;
            int start = starts[r], base[4], quality[4], length = 0, wrong = 0;
            UNROLL for (int k = 0; k < 4; k++) {
                int i = 32 * k + LANE;
                base[k] = i < 100 ? bases[r * 100 + i] : 0;
                quality[k] = i < 100 ? qualities[r * 100 + i] : 0;
                if (quality[k] >= 15) length = i + 1;
            }
            length = __reduce_max_sync(ALL, length);
            UNROLL for (int k = 0; k < 4; k++) {
                int i = 32 * k + LANE;
                wrong += i < length && base[k] != reference[start + i];
            }
            if (__reduce_add_sync(ALL, wrong) > 4) return;
            UNROLL for (int k = 0; k < 4; k++)
                if (quality[k] >= 15) atomicAdd(pile + base[k] * S + start + 32 * k + LANE, (1ull << 32) + quality[k]);
        }
        KERNEL genotype(const u8* reference, const u64* pile, int* confidence, u8* genotypes, bool* variant) {
            int site = TID;
            if (site >= S) return;
            int known = reference[site], depth[4], weight[4], best = 0x7fffffff, second = best, chosen = 0;
            UNROLL for (int k = 0; k < 4; k++) {
                u64 both = pile[k * S + site];
                depth[k] = (int) (both >> 32);
                weight[k] = (int) both;
            }
            UNROLL for (int a = 0; a < 4; a++) {
                UNROLL for (int b = a; b < 4; b++) {
                    int cost = a == known && b == known ? 0 : 30;
                    UNROLL for (int k = 0; k < 4; k++) cost += k != a && k != b ? weight[k] : a != b ? 3 * depth[k] : 0;
                    if (cost < best) { second = best; best = cost; chosen = 4 * a + b; }
                    else second = min(second, cost);
                }
            }
            confidence[site] = second - best;
            genotypes[site] = chosen;
            variant[site] = chosen != 5 * known && second - best >= 20;
        }
        """,
        R=reads,
        S=sites,
    )

    def run() -> cp.ndarray:
        pile.fill(0)
        kernels("pile_up", 32 * reads, reference, starts, bases, qualities, pile)
        kernels("genotype", sites, reference, pile, confidence, genotypes, variant)
        cp.flatnonzero(variant)
        return confidence

    return run


def american_put(large: bool) -> Run:
    paths, steps = (500_000, 50) if large else (2000, 12)
    discount = np.float64(np.exp(-0.06 / steps))
    prices, cash = cp.empty((steps, paths), np.float64), cp.empty(paths, np.float64)
    moments = cp.empty((steps, 8), np.float64)
    rows = [(prices[t], moments[t]) for t in range(steps - 2, -1, -1)]
    kernels = Kernels(
        DRAW
        + WARP_TOTAL
        + r"""
        KERNEL simulate(double* prices, double* cash) {
            int p = TID;
            if (p >= P) return;
            double spot = 36, drift = (0.06 - 0.2 * 0.2 / 2) / T, shock = 0.2 / sqrt((double) T);
            for (int t = 0; t < T; t++) {
                double z = sqrt(-2 * log(1.0 - draw(1, p * T + t))) * cospi(2.0 * draw(2, p * T + t));
                spot *= exp(drift + shock * z);
                prices[t * P + p] = spot;
            }
            cash[p] = fmax(40 - spot, 0.0);
        }
        KERNEL regress(const double* spots, const double* cash, double discount, double* moments) {
            __shared__ double partial[8][8];
            double m[8] = {};
            for (int p = TID; p < P; p += gridDim.x * blockDim.x) {
                double spot = spots[p], x = spot / 40 - 1, y = discount * cash[p], q = x * x;
                if (spot < 40) {
                    m[0] += 1; m[1] += x; m[2] += q; m[3] += q * x; m[4] += q * q;
                    m[5] += y; m[6] += x * y; m[7] += q * y;
                }
            }
            UNROLL for (int k = 0; k < 8; k++) {
                double sum = warp_total(m[k]);
                if (LANE == 0) partial[threadIdx.x / 32][k] = sum;
            }
            __syncthreads();
            if (threadIdx.x < 8) {
                double sum = 0;
                for (int w = 0; w < 8; w++) sum += partial[w][threadIdx.x];
                atomicAdd(moments + threadIdx.x, sum);
            }
        }
        KERNEL exercise(const double* spots, double* cash, double discount, const double* m) {
            int p = TID;
            if (p >= P) return;
            double a = m[2] * m[4] - m[3] * m[3], b = m[2] * m[3] - m[1] * m[4], c = m[1] * m[3] - m[2] * m[2];
            double d = m[0] * m[4] - m[2] * m[2], e = m[1] * m[2] - m[0] * m[3], f = m[0] * m[2] - m[1] * m[1];
            double c0 = a * m[5] + b * m[6] + c * m[7], c1 = b * m[5] + d * m[6] + e * m[7];
            double c2 = c * m[5] + e * m[6] + f * m[7], x = spots[p] / 40 - 1, now = 40 - spots[p];
            double later = (c0 + x * (c1 + x * c2)) / (m[0] * a + m[1] * b + m[2] * c);
            cash[p] = now > 0 && now > later ? now : discount * cash[p];
        }
        """,
        P=paths,
        T=steps,
    )

    def run() -> cp.ndarray:
        moments.fill(0)
        kernels("simulate", paths, prices, cash)
        for spots, sums in rows:
            kernels("regress", min(paths, 1 << 17), spots, cash, discount, sums)
            kernels("exercise", paths, spots, cash, discount, sums)
        cash.mean()
        return cash

    return run


def particle_in_cell(large: bool) -> Run:
    n, steps, per_cell = (256, 16, 32) if large else (32, 4, 8)
    count = n * n * per_cell
    laplacian = 4 - 2 * np.cos(2 * np.pi * iota(n, 1) / n) - 2 * np.cos(2 * np.pi * iota(n // 2 + 1) / n)
    laplacian[0, 0] = np.inf
    green = device(1 / laplacian, np.float64)
    places, speeds = cp.empty((count, 2), np.float64), cp.empty((count, 2), np.float64)
    density, field = cp.empty((n, n), np.float64), cp.empty((n, n, 2), np.float64)
    kinetic = cp.empty((steps, count // 32), np.float64)
    kernels = Kernels(
        DRAW
        + WARP_TOTAL
        + r"""
        __device__ int node(int i, int j) { return (j & (N - 1)) * N + (i & (N - 1)); }
        __device__ double wrap(double x) { return x - N * floor(x / N); }
        KERNEL load(double2* places, double2* speeds) {
            int k = TID;
            places[k] = make_double2((double) draw(1, k) * N, (double) draw(2, k) * N);
            speeds[k] = make_double2((k % 2 == 0 ? 3.0 : -3.0) + draw(3, k) - 0.5, draw(4, k) - 0.5);
        }
        KERNEL deposit(const double2* places, double* grid) {
            double2 p = places[TID];
            int i = (int) p.x, j = (int) p.y;
            double a = p.x - i, b = p.y - j, charge = 1.0 / PER_CELL;
            atomicAdd(grid + node(i, j), charge * (1 - a) * (1 - b));
            atomicAdd(grid + node(i + 1, j), charge * a * (1 - b));
            atomicAdd(grid + node(i, j + 1), charge * (1 - a) * b);
            atomicAdd(grid + node(i + 1, j + 1), charge * a * b);
        }
        KERNEL gradient(const double* phi, double2* field) {
            int i = TID % N, j = TID / N;
            field[TID] = make_double2(0.5 * (phi[node(i - 1, j)] - phi[node(i + 1, j)]),
                                      0.5 * (phi[node(i, j - 1)] - phi[node(i, j + 1)]));
        }
        KERNEL push(double2* places, double2* speeds, const double2* __restrict__ field, double* kinetic) {
            double2 p = places[TID], v = speeds[TID];
            int i = (int) p.x, j = (int) p.y;
            double a = p.x - i, b = p.y - j;
            double2 e = field[node(i, j)], f = field[node(i + 1, j)];
            double2 g = field[node(i, j + 1)], h = field[node(i + 1, j + 1)];
            v.x += 0.2 * ((1 - b) * ((1 - a) * e.x + a * f.x) + b * ((1 - a) * g.x + a * h.x));
            v.y += 0.2 * ((1 - b) * ((1 - a) * e.y + a * f.y) + b * ((1 - a) * g.y + a * h.y));
            speeds[TID] = v;
            places[TID] = make_double2(wrap(p.x + 0.2 * v.x), wrap(p.y + 0.2 * v.y));
            double energy = warp_total(0.5 * (v.x * v.x + v.y * v.y));
            if (LANE == 0) kinetic[TID / 32] = energy;
        }
        """,
        N=n,
        PER_CELL=per_cell,
    )

    def run() -> cp.ndarray:
        kernels("load", count, places, speeds)
        potential = density
        for step in range(steps):
            density.fill(0)
            kernels("deposit", count, places, density)
            potential = cp.ascontiguousarray(cp.fft.irfft2(cp.fft.rfft2(density) * green, s=(n, n)))
            kernels("gradient", n * n, potential, field)
            kernels("push", count, places, speeds, field, kinetic[step])
        kinetic.sum(axis=1)
        return potential

    return run


def communities(large: bool) -> Run:
    vertices, rounds = (1 << 19, 10) if large else (1 << 10, 4)
    edge = iota(vertices * 8)
    source = edge // 8
    target = np.where(below(1, edge, 100) < 85, source - source % 64 + below(2, edge, 64), below(3, edge, vertices))
    owner = np.concatenate([source, target])
    degree = np.bincount(owner, minlength=vertices)
    offsets = device(np.concatenate([[0], np.cumsum(degree)]), np.int32)
    neighbours = device(np.concatenate([target, source])[np.argsort(owner, kind="stable")], np.int32)
    volume, inside = cp.empty(vertices, np.int32), cp.empty(vertices, np.int32)
    kernels = Kernels(
        r"""
        KERNEL vote(const int* offsets, const int* neighbours, const int* labels, int* next) {
            int v = TID, from = offsets[v], degree = offsets[v + 1] - from, seen[WIDEST];
            UNROLL for (int i = 0; i < WIDEST; i++) seen[i] = i < degree ? labels[neighbours[from + i]] : -1;
            int best = labels[v], most = 0;
            UNROLL for (int i = 0; i < WIDEST; i++) {
                if (i < degree) {
                    int votes = 1;
                    UNROLL for (int j = 0; j < i; j++) votes += seen[j] == seen[i];
                    if (votes > most || (votes == most && seen[i] < best)) { most = votes; best = seen[i]; }
                }
            }
            next[v] = best;
        }
        KERNEL tally(const int* offsets, const int* neighbours, const int* labels, int* volume, int* inside) {
            int v = TID, from = offsets[v], to = offsets[v + 1], label = labels[v], same = 0;
            for (int e = from; e < to; e++) same += labels[neighbours[e]] == label;
            inside[v] = same;
            atomicAdd(volume + label, to - from);
        }
        """,
        WIDEST=int(degree.max()),
    )

    def run() -> cp.ndarray:
        labels, spare = cp.arange(vertices, dtype=np.int32), cp.empty(vertices, np.int32)
        for _ in range(rounds):
            kernels("vote", vertices, offsets, neighbours, labels, spare)
            labels, spare = spare, labels
        volume.fill(0)
        kernels("tally", vertices, offsets, neighbours, labels, volume, inside)
        cp.subtract(inside.sum() / neighbours.size, cp.square(volume / neighbours.size).sum())
        return labels

    return run


def click_funnel(large: bool) -> Run:
    clicks = 12_000_000 if large else 24_000
    user = device(below(1, iota(clicks), clicks // 100), np.int32)
    second = device(below(2, iota(clicks), 86_400), np.int32)
    page = device(below(3, iota(clicks), 6), np.uint8)
    keys, dwell, visits = cp.empty(clicks, np.int64), cp.empty(120, np.int64), cp.empty(120, np.int32)
    kernels = Kernels(
        r"""
        __device__ int when(i64 key) { return (int) (key >> 3) & 0x1FFFF; }
        __device__ bool continues(i64 key, i64 earlier) {
            return (key >> 20) == (earlier >> 20) && when(key) - when(earlier) <= 1800;
        }
        KERNEL pack(const int* user, const int* second, const u8* page, i64* keys) {
            if (TID < N) keys[TID] = ((i64) user[TID] << 20) | (second[TID] << 3) | page[TID];
        }
        KERNEL report(const i64* __restrict__ keys, u64* dwell, int* visits) {
            __shared__ int seconds[120], counts[120];
            if (threadIdx.x < 120) seconds[threadIdx.x] = counts[threadIdx.x] = 0;
            __syncthreads();
            for (int i = TID; i < N; i += gridDim.x * blockDim.x) {
                i64 key = keys[i];
                if (i > 0 && continues(key, keys[i - 1])) continue;
                int began = when(key), stage = 0;
                for (int j = i + 1;; j++) {
                    if (stage < 4 && (int) (key & 7) == stage) stage++;
                    if (j == N || !continues(keys[j], key)) break;
                    key = keys[j];
                }
                int cell = began / 3600 * 5 + stage;
                atomicAdd(seconds + cell, when(key) - began);
                atomicAdd(counts + cell, 1);
            }
            __syncthreads();
            if (threadIdx.x < 120) {
                atomicAdd(dwell + threadIdx.x, (u64) seconds[threadIdx.x]);
                atomicAdd(visits + threadIdx.x, counts[threadIdx.x]);
            }
        }
        """,
        N=clicks,
    )

    def run() -> cp.ndarray:
        kernels("pack", clicks, user, second, page, keys)
        keys.sort()
        dwell.fill(0)
        visits.fill(0)
        kernels("report", min(clicks, 1 << 18), keys, dwell, visits)
        return dwell

    return run


def text_search(large: bool) -> Run:
    documents, vocabulary_bits, count = (250_000, 14, 256) if large else (4000, 8, 16)
    vocabulary = 1 << vocabulary_bits
    gap = 2 + iota(vocabulary) // 4
    bounds = np.concatenate([[0], np.cumsum(documents // gap)])
    term = np.repeat(iota(vocabulary), documents // gap)
    entry = iota(term.size)
    jitter = (bits(1, entry) >> np.uint64(33)).astype(np.int64) % gap[term]
    postings = device((entry - bounds[term]) * gap[term] + jitter, np.int32)
    frequencies, offsets = device(1 + below(2, entry, 5), np.int32), device(bounds, np.int32)
    queries = device(below(3, iota(count, 8), vocabulary) >> below(4, iota(count, 8), vocabulary_bits), np.int32)
    lengths, scores = cp.empty(documents, np.int32), cp.empty((count, documents), np.float32)
    best_scores, best_documents = cp.empty((count, 10), np.float32), cp.empty((count, 10), np.int32)
    kernels = Kernels(
        r"""
        KERNEL measure(const int* postings, const int* frequencies, int* lengths) {
            if (TID < ENTRIES) atomicAdd(lengths + postings[TID], frequencies[TID]);
        }
        KERNEL score(const int* queries, const int* offsets, const int* postings, const int* frequencies,
                     const float* norms, float* scores) {
            int slot = TID / 4096, term = queries[slot], from = offsets[term], to = offsets[term + 1];
            if (from + TID % 4096 >= to) return;
            float rarity = (float) log(1 + (D - (to - from) + 0.5) / (to - from + 0.5));
            for (int p = from + TID % 4096; p < to; p += 4096) {
                int d = postings[p];
                float frequency = frequencies[p];
                atomicAdd(scores + slot / 8 * D + d, rarity * frequency * 2.2f / (frequency + norms[d]));
            }
        }
        // A score is never negative, so its bits order as the score does.
        KERNEL __launch_bounds__(1024) top(const float* scores, float* best_scores, int* best_documents) {
            __shared__ u64 winners[10];
            if (threadIdx.x < 10) winners[threadIdx.x] = 0;
            u64 mine[10] = {};
            _Pragma("unroll 4") for (int d = threadIdx.x; d < D; d += 1024) {
                u64 key = ((u64) __float_as_uint(scores[blockIdx.x * D + d]) << 32) | (D - d);
                if (key > mine[9]) {
                    UNROLL for (int k = 0; k < 10; k++)
                        if (key > mine[k]) { u64 lower = mine[k]; mine[k] = key; key = lower; }
                }
            }
            __syncthreads();
            for (int rank = 0; rank < 10; rank++) {
                u64 key = mine[0];
                UNROLL for (int d = 16; d > 0; d /= 2) key = max(key, __shfl_xor_sync(ALL, key, d));
                if (LANE == 0) atomicMax(winners + rank, key);
                __syncthreads();
                if (mine[0] == winners[rank]) {
                    best_scores[blockIdx.x * 10 + rank] = __uint_as_float((unsigned) (mine[0] >> 32));
                    best_documents[blockIdx.x * 10 + rank] = D - (int) mine[0];
                    UNROLL for (int k = 0; k < 9; k++) mine[k] = mine[k + 1];
                    mine[9] = 0;
                }
            }
        }
        """,
        D=documents,
        ENTRIES=term.size,
    )

    def run() -> cp.ndarray:
        lengths.fill(0)
        scores.fill(0)
        kernels("measure", postings.size, postings, frequencies, lengths)
        norms = (0.3 + lengths * (0.9 * documents / lengths.sum())).astype(np.float32)
        kernels("score", queries.size * 4096, queries, offsets, postings, frequencies, norms, scores)
        kernels("top", count * 1024, scores, best_scores, best_documents, block=1024)
        return best_scores

    return run


def recommender(large: bool) -> Run:
    users, items, ratings, sweeps = (24_000, 4000, 800_000, 3) if large else (120, 40, 1500, 2)
    index = iota(ratings)
    user, item = below(1, index, users), np.minimum(below(2, index, items), below(3, index, items))
    stars = 1 + (user + item) % 4 + below(4, index, 2)

    def grouped(count: int, own: Host, other: Host) -> tuple[cp.ndarray, cp.ndarray, cp.ndarray]:
        order = np.argsort(own, kind="stable")
        offsets = np.concatenate([[0], np.cumsum(np.bincount(own, minlength=count))])
        return device(offsets, np.int32), device(other[order], np.int32), device(stars[order], np.float32)

    by_user, by_item = grouped(users, user, item), grouped(items, item, user)
    initial = device(unit(5, iota(items, 16)), np.float32)
    user_factors, item_factors = cp.empty((users, 16), np.float32), cp.empty((items, 16), np.float32)
    squares = cp.empty(users, np.float64)
    kernels = Kernels(
        WARP_TOTAL
        + r"""
        // A warp has one system. Each half sums alternate ratings, and a lane holds one row of the matrix.
        KERNEL fit(const int* offsets, const int* partners, const float* stars, const float* __restrict__ known,
                   float* factors) {
            int row = TID / 32, i = LANE % 16, from = offsets[row], to = offsets[row + 1];
            float a[17] = {};
            for (int r = from + LANE / 16; r < to; r += 2) {
                const float* other = known + partners[r] * 16;
                float own = other[i];
                UNROLL for (int j = 0; j < 4; j++) {
                    float4 v = ((const float4*) other)[j];
                    a[4 * j] += own * v.x; a[4 * j + 1] += own * v.y;
                    a[4 * j + 2] += own * v.z; a[4 * j + 3] += own * v.w;
                }
                a[16] += own * stars[r];
            }
            UNROLL for (int j = 0; j < 17; j++) {
                a[j] += __shfl_xor_sync(ALL, a[j], 16);
                if (j == i) a[j] += 0.05f * (to - from + 1);
            }
            UNROLL for (int k = 0; k < 16; k++) {
                float inverse = 1 / __shfl_sync(ALL, a[k], k);
                UNROLL for (int j = k + 1; j < 17; j++) {
                    float scaled = __shfl_sync(ALL, a[j], k) * inverse;
                    a[j] = i == k ? scaled : a[j] - a[k] * scaled;
                }
            }
            if (LANE < 16) factors[row * 16 + i] = a[16];
        }
        KERNEL evaluate(const int* offsets, const int* partners, const float* stars, const float4* users,
                        const float4* items, double* squares) {
            int row = TID / 32;
            double sum = 0;
            for (int r = offsets[row] + LANE; r < offsets[row + 1]; r += 32) {
                float miss = stars[r];
                UNROLL for (int j = 0; j < 4; j++) {
                    float4 u = users[row * 4 + j], v = items[partners[r] * 4 + j];
                    miss -= u.x * v.x + u.y * v.y + u.z * v.z + u.w * v.w;
                }
                sum += (double) miss * miss;
            }
            sum = warp_total(sum);
            if (LANE == 0) squares[row] = sum;
        }
        """
    )

    def run() -> cp.ndarray:
        for sweep in range(sweeps):
            kernels("fit", 32 * users, *by_user, item_factors if sweep else initial, user_factors)
            kernels("fit", 32 * items, *by_item, user_factors, item_factors)
        kernels("evaluate", 32 * users, *by_user, user_factors, item_factors, squares)
        cp.sqrt(squares.sum() / ratings)
        return user_factors

    return run


def gene_circuit(large: bool) -> Run:
    cells = 50_000 if large else 64
    protein = cp.empty((20, cells), np.int32)
    kernels = Kernels(
        DRAW
        + r"""
        KERNEL follow(int* samples) {
            int cell = TID, on = 0, rna = 0, protein = 0, sample = 0;
            if (cell >= CELLS) return;
            double time = 0;
            for (i64 index = (i64) cell << 20; sample < 20; index++) {
                double a = 0.5 * (1 - on), b = a + __dmul_rn(0.01 * on, (double) protein), c = b + 4.0 * on;
                double d = c + 2.0 * rna, e = d + 0.5 * rna, total = e + __dmul_rn(0.2, (double) protein);
                time -= log(1.0 - draw(1, index)) / total;
                while (sample < 20 && (sample + 1) * 2.0 <= time) samples[sample++ * CELLS + cell] = protein;
                double target = total * draw(2, index);
                if (target < a) on = 1;
                else if (target < b) on = 0;
                else if (target < c) rna++;
                else if (target < d) protein++;
                else if (target < e) rna--;
                else protein--;
            }
        }
        """,
        CELLS=cells,
    )

    def run() -> cp.ndarray:
        kernels("follow", cells, protein, block=128)
        values = protein.astype(np.float64)
        mean = values.mean(axis=1)
        cp.divide(cp.square(values).mean(axis=1) - mean * mean, mean)
        return protein.T

    return run


def lomb_scargle(large: bool) -> Run:
    stars, visits, bins = (48, 320, 8192) if large else (3, 40, 256)
    ids = iota(stars, visits)
    when = iota(visits) + 0.9 * unit64(2, ids)
    light = 15 + np.sin((0.5 + 4 * unit64(1, iota(stars, 1))) * when) + 0.5 * unit64(3, ids)
    times, magnitude = device(when, np.float64), device(light, np.float64)
    power = cp.empty((stars, bins), np.float64)
    kernels = Kernels(
        r"""
KERNEL periodogram(const double* t, const double* y, double* power) {
    int star = TID / F;
    double omega = 2 * (0.02 + (double) (TID % F) / F), yc = 0, ys = 0, cc = 0, cs = 0, yy = 0;
    for (int v = 0; v < V; v++) {
        double s, c, r = y[star * V + v];
        sincospi(omega * t[star * V + v], &s, &c);
        yc += r * c; ys += r * s; cc += c * c; cs += c * s; yy += r * r;
    }
    double ss = V - cc;
    power[TID] = (ss * yc * yc + cc * ys * ys - 2 * cs * yc * ys) / (cc * ss - cs * cs) / (2 * yy / (V - 1));
}""",
        V=visits,
        F=bins,
    )

    def run() -> cp.ndarray:
        kernels("periodogram", stars * bins, times, magnitude - magnitude.mean(axis=1, keepdims=True), power)
        _ = 0.02 + power.argmax(axis=1) / bins
        return power

    return run


def tone_mapping(large: bool) -> Run:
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


def matrix_profile(large: bool) -> Run:
    n, span = (40_000 if large else 500), 1024
    i = iota(n + 63)
    series = device(np.abs(i % 90 - 45) / 20.0 + unit64(1, i), np.float64)
    mean, scale, df, dg, closest = (cp.zeros(n, np.float64) for _ in range(5))
    lags = (n + 255) // 256 * 256
    kernels = Kernels(
        r"""
KERNEL describe(const double* x, double* mean, double* scale, double* df, double* dg, double* closest) {
    int i = TID;
    if (i >= N) return;
    double sum = 0, squares = 0;
    for (int k = 0; k < 64; k++) sum += x[i + k];
    double m = sum / 64;
    for (int k = 0; k < 64; k++) squares += (x[i + k] - m) * (x[i + k] - m);
    mean[i] = m; scale[i] = rsqrt(squares); closest[i] = 0;
    if (i == 0) return;
    df[i] = (x[i + 63] - x[i - 1]) / 2;
    dg[i] = (x[i + 63] - m) + (x[i - 1] - (sum - x[i + 63] + x[i - 1]) / 64);
}
KERNEL correlate(const double* __restrict__ x, const double* __restrict__ mean, const double* __restrict__ scale,
                 const double* __restrict__ df, const double* __restrict__ dg, double* closest) {
    int lag = 64 + TID % LAGS, start = TID / LAGS * SPAN, end = min(start + SPAN, N - lag);
    if (start >= end) return;
    double c = 0;
    for (int k = 0; k < 64; k++) c += (x[start + k] - mean[start]) * (x[start + lag + k] - mean[start + lag]);
    for (int i = start; i < end; i++) {
        int j = i + lag;
        if (i > start) c += df[i] * dg[j] + df[j] * dg[i];
        double r = c * scale[i] * scale[j];
        if (r > closest[i]) atomicMax((i64*) closest + i, __double_as_longlong(r));
        if (r > closest[j]) atomicMax((i64*) closest + j, __double_as_longlong(r));
    }
}""",
        N=n,
        LAGS=lags,
        SPAN=span,
    )

    def run() -> cp.ndarray:
        kernels("describe", n, series, mean, scale, df, dg, closest)
        kernels("correlate", lags * ((n + span - 1) // span), series, mean, scale, df, dg, closest)
        distance = cp.sqrt(128 * cp.maximum(0, 1 - closest))
        distance.argmax()
        return distance

    return run


def motif_scan(large: bool) -> Run:
    promoters, motifs = (4096, 32) if large else (8, 4)
    dna = device(below(1, iota(promoters, 1000), 4), np.uint8)
    weights = device(below(2, iota(motifs, 64), 400) - 200, np.int32)
    sites = cp.empty((motifs, promoters), np.int32)
    kernels = Kernels(
        WARP_TOTAL
        + r"""
KERNEL scan(const u8* dna, const int* weights, int* sites) {
    __shared__ int both[64], threshold;  // the two strands' weights, each plus 200, in 16 bits each
    int m = TID / 32 / P, p = TID / 32 % P, width = 8 + m % 9, t = threadIdx.x;
    const int* w = weights + 64 * m;
    if (t < 4 * width) both[t] = (w[t] + 200) | ((w[4 * width - 1 - t] + 200) << 16);
    if (t == 255) {
        int best = 0, worst = 0;
        for (int k = 0; k < 4 * width; k += 4) {
            best += max(max(w[k], w[k + 1]), max(w[k + 2], w[k + 3]));
            worst += min(min(w[k], w[k + 1]), min(w[k + 2], w[k + 3]));
        }
        threshold = worst + (best - worst) * 85 / 100 + 200 * width;
    }
    __syncthreads();
    int found = 0;
    for (int start = LANE; start + width <= 1000; start += 32) {
        int sum = 0;
        UNROLL for (int k = 0; k < 16; k++) if (k < width) sum += both[4 * k + dna[p * 1000 + start + k]];
        found += max(sum & 65535, sum >> 16) >= threshold;
    }
    found = warp_total(found);
    if (LANE == 0) sites[m * P + p] = found;
}""",
        P=promoters,
    )

    def run() -> cp.ndarray:
        kernels("scan", 32 * motifs * promoters, dna, weights, sites)
        cp.count_nonzero(sites, axis=1)
        return sites

    return run


def credit_tranches(large: bool) -> Run:
    pools, states = (384, 64) if large else (2, 4)
    hazard = device(0.002 + 0.03 * unit64(1, iota(pools, 100)), np.float64)
    loading = device(0.5 + unit64(2, iota(pools, 100)), np.float64)
    points = np.array([0, 0.03, 0.07, 0.1, 0.15, 0.3])
    widths = np.diff(points)[:, None]
    payoff = device(np.clip(0.6 * iota(101) / 100 - points[:-1, None], 0, widths) / widths, np.float64)
    density = np.exp(-0.5 * (8 * (iota(states) + 0.5) / states - 4) ** 2)
    weight = device(density / density.sum(), np.float64)
    loss, spread = cp.empty((pools, 20, states, 5), np.float64), cp.empty((pools, 5), np.float64)
    kernels = Kernels(
        WARP_TOTAL
        + r"""
KERNEL condition(const double* hazard, const double* loading, const double* payoff, double* loss) {
    if (TID >= P * 20 * S) return;
    int p = TID / (20 * S);
    double years = 0.25 * (TID / S % 20 + 1), economy = 8 * (TID % S + 0.5) / S - 4, chance[101];
    UNROLL for (int k = 0; k <= 100; k++) chance[k] = k == 0;
    UNROLL for (int group = 0; group < 10; group++) {
        _Pragma("unroll 1") for (int n = 10 * group; n < 10 * group + 10; n++) {
            double odds = hazard[p * 100 + n] * years * exp(-loading[p * 100 + n] * economy), q = odds / (1 + odds);
            UNROLL for (int k = 100; k > 0; k--)
                if (k <= 10 * group + 10) chance[k] = chance[k] * (1 - q) + chance[k - 1] * q;
            chance[0] *= 1 - q;
        }
    }
    _Pragma("unroll 1") for (int t = 0; t < 5; t++) {
        double sum = 0;
        UNROLL for (int k = 0; k <= 100; k++) sum += chance[k] * payoff[t * 101 + k];
        loss[TID * 5 + t] = sum;
    }
}
KERNEL price(const double* loss, const double* weight, double* spread) {
    int id = TID / 32;
    if (id >= P * 5) return;
    double now = 0, discount = LANE < 20 ? exp(-0.01 * (LANE + 1)) : 0.0;
    if (LANE < 20) for (int s = 0; s < S; s++) now += weight[s] * loss[((id / 5 * 20 + LANE) * S + s) * 5 + id % 5];
    double before = __shfl_up_sync(ALL, now, 1);
    double protection = warp_total(discount * (LANE ? now - before : now));
    double annuity = warp_total(0.25 * discount * (1 - now));
    if (LANE == 0) spread[id] = protection / annuity;
}""",
        P=pools,
        S=states,
    )

    def run() -> cp.ndarray:
        kernels("condition", pools * 20 * states, hazard, loading, payoff, loss, block=128)
        kernels("price", pools * 5 * 32, loss, weight, spread)
        return spread

    return run


def geofences(large: bool) -> Run:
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


def core_numbers(large: bool) -> Run:
    n = 1_000_000 if large else 1000
    e = iota(16 * n)
    ends = np.minimum(below(1, e, n), below(2, e, n))
    first = device(np.concatenate([[0], np.cumsum(np.bincount(ends, minlength=n))]), np.int32)
    neighbours = device(ends[np.argsort(ends, kind="stable") ^ 1], np.int32)
    shells = cp.empty(64, np.int32)
    kernels = Kernels(
        r"""
KERNEL refine(const int* first, const int* neighbours, const u8* core, u8* next) {
    __shared__ u8 count[64][256];
    if (TID >= N) return;
    int h = core[TID], t = threadIdx.x, at_least = 0;
    for (int k = 0; k <= h; k++) count[k][t] = 0;
    for (int e = first[TID], end = first[TID + 1]; e < end; e++) count[min(h, (int) core[neighbours[e]])][t]++;
    for (; h > 0; h--) {
        at_least += count[h][t];
        if (at_least >= h) break;
    }
    next[TID] = h;
}
KERNEL tally(const u8* core, int* shells) {
    __shared__ int count[64];
    if (threadIdx.x < 64) count[threadIdx.x] = 0;
    __syncthreads();
    if (TID < N) atomicAdd(count + core[TID], 1);
    __syncthreads();
    if (threadIdx.x < 64 && count[threadIdx.x]) atomicAdd(shells + threadIdx.x, count[threadIdx.x]);
}""",
        N=n,
    )

    def run() -> cp.ndarray:
        core = cp.minimum(first[1:] - first[:-1], 63).astype(np.uint8)
        following = cp.empty_like(core)
        for _ in range(12):
            kernels("refine", n, first, neighbours, core, following)
            core, following = following, core
        shells.fill(0)
        kernels("tally", n, core, shells, block=1024)
        return core.astype(np.int32)

    return run


def as_of_join(large: bool) -> Run:
    symbols, trades, quotes = (2048, 1 << 25, 8192) if large else (16, 1 << 13, 256)
    stale, q, t = (1 << 28) // quotes, iota(symbols * quotes), iota(trades)
    columns = [
        device(column, np.int32)
        for column in (
            q % quotes * stale + below(1, q, stale),
            10_000 + below(2, q, 50),
            t * ((1 << 28) // trades),
            below(3, t, symbols),
            10_000 + below(4, t, 50),
            1 + below(5, t, 500),
            below(6, t, 200),
        )
    ]
    totals = cp.empty((2, 200), np.int64)
    kernels = Kernels(
        r"""
KERNEL join(const int* quoted, const int* mid, const int* traded, const int* symbol, const int* price,
            const int* shares, const int* broker, u64* totals) {
    __shared__ unsigned part[400];
    for (int k = threadIdx.x; k < 400; k += 256) part[k] = 0;
    __syncthreads();
    for (int k = threadIdx.x; k < 4096; k += 256) {
        int t = blockIdx.x * 4096 + k, when = traded[t], q = symbol[t] * Q;
        UNROLL for (int step = Q / 2; step > 0; step /= 2) if (quoted[q + step] <= when) q += step;
        if (quoted[q] > when || when - quoted[q] > STALE) continue;
        atomicAdd(part + broker[t], (unsigned) (shares[t] * abs(price[t] - mid[q])));
        atomicAdd(part + 200 + broker[t], (unsigned) shares[t]);
    }
    __syncthreads();
    for (int k = threadIdx.x; k < 400; k += 256) atomicAdd(totals + k, (u64) part[k]);
}""",
        Q=quotes,
        STALE=stale,
    )

    def run() -> cp.ndarray:
        totals.fill(0)
        kernels("join", trades // 16, *columns, totals)
        return totals[0]

    return run


def name_matching(large: bool) -> Run:
    customers, listed = (16_384, 1024) if large else (64, 48)

    def names(seed: int, count: int) -> tuple[cp.ndarray, cp.ndarray]:
        letters = device(below(seed + 1, iota(count, 16), 16), np.uint8)
        return letters, device(6 + below(seed, iota(count), 11), np.int32)

    people, watched = names(1, customers), names(3, listed)
    similarity, match = cp.empty(customers, np.float32), cp.empty(customers, np.int32)
    kernels = Kernels(
        r"""
KERNEL screen(const u8* people, const int* sizes, const u8* watched, const int* lengths, float* out, int* match) {
    __shared__ unsigned where[256][17];
    int c = TID / 32, na = sizes[c], closest = 0;
    const u8* a = people + 16 * c;
    unsigned* places = where[threadIdx.x];
    float best = -1;
    for (int w = LANE; w < W; w += 32) {
        const u8* b = watched + 16 * w;
        int nb = lengths[w], reach = max(na, nb) / 2 - 1, swapped = 0, prefix = 0;
        UNROLL for (int k = 0; k < 16; k++) places[k] = 0;
        for (int j = 0; j < nb; j++) places[b[j]] |= 1u << j;
        unsigned in_a = 0, in_b = 0;
        for (int i = 0; i < na; i++) {
            unsigned spare = places[a[i]] & ~in_b & ((2u << (i + reach)) - 1) & (ALL << max(0, i - reach));
            if (spare) { in_a |= 1u << i; in_b |= spare & (0u - spare); }
        }
        float m = __popc(in_a);
        for (; in_a; in_a &= in_a - 1, in_b &= in_b - 1) swapped += a[__ffs(in_a) - 1] != b[__ffs(in_b) - 1];
        while (prefix < 4 && a[prefix] == b[prefix]) prefix++;
        float jaro = m == 0 ? 0.f : (m / na + m / nb + (m - 0.5f * swapped) / m) / 3;
        float score = jaro + 0.1f * prefix * (1 - jaro);
        if (score > best) { best = score; closest = w; }
    }
    for (int d = 16; d > 0; d /= 2) {
        float score = __shfl_xor_sync(ALL, best, d);
        int w = __shfl_xor_sync(ALL, closest, d);
        if (score > best || (score == best && w < closest)) { best = score; closest = w; }
    }
    if (LANE == 0) { out[c] = best; match[c] = closest; }
}""",
        W=listed,
    )

    def run() -> cp.ndarray:
        kernels("screen", 32 * customers, *people, *watched, similarity, match)
        (similarity > 0.85).sum()
        return similarity

    return run


def optimal_transport(large: bool) -> Run:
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


def ring_roads(large: bool) -> Run:
    roads, steps = (4096, 400) if large else (8, 30)
    lengths = device(512 + below(1, iota(roads), 2560), np.int32)
    flow, stopped = cp.empty(roads, np.float64), cp.empty(roads, np.int32)
    kernels = Kernels(
        DRAW
        + WARP_TOTAL
        + r"""
KERNEL drive(const int* lengths, double* flow, int* stopped) {
    int road = TID / 32, length = lengths[road], x[8], v[8], travelled = 0, still = 0;
    UNROLL for (int k = 0; k < 8; k++) { x[k] = 2 * (8 * LANE + k); v[k] = 0; }
    for (int t = 0; t < STEPS; t++) {
        int beyond = __shfl_sync(ALL, x[0], (LANE + 1) & 31) + (LANE == 31 ? length : 0);
        UNROLL for (int k = 0; k < 8; k++) {
            int wanted = min(min(v[k] + 1, 5), (k < 7 ? x[(k + 1) & 7] : beyond) - x[k] - 1);
            v[k] = max(0, wanted - (int) (draw(2, ((i64) t * R + road) * 256 + 8 * LANE + k) < 0.25f));
            x[k] += v[k];
        }
    }
    UNROLL for (int k = 0; k < 8; k++) { travelled += x[k] - 2 * (8 * LANE + k); still += v[k] == 0; }
    travelled = warp_total(travelled); still = warp_total(still);
    if (LANE == 0) { flow[road] = (double) travelled / STEPS / length; stopped[road] = still; }
}""",
        R=roads,
        STEPS=steps,
    )

    def run() -> cp.ndarray:
        kernels("drive", 32 * roads, lengths, flow, stopped, block=128)
        return flow

    return run


def quantile_normalisation(large: bool) -> Run:
    samples, probes = (256, 54_675) if large else (8, 1000)
    signal = np.float32(4) * unit(2, iota(probes)) + unit(3, iota(samples, probes))
    intensity = device((np.float32(1) + unit(1, iota(samples, 1))) * signal, np.float32)
    keys, normalised = cp.empty(samples * probes, np.uint64), cp.empty_like(intensity)
    ordered = cp.empty_like(intensity)
    reference, statistic = cp.empty(probes, np.float32), cp.empty(probes, np.float64)
    kernels = Kernels(
        r"""
KERNEL pack(const unsigned* x, u64* keys) { if (TID < S * P) keys[TID] = ((u64) (TID / P) << 32) | x[TID]; }
KERNEL average(const u64* keys, float* ordered, float* reference) {
    if (TID >= P) return;
    double sum = 0;
    for (int s = 0; s < S; s++) sum += ordered[s * P + TID] = __uint_as_float((unsigned) keys[s * P + TID]);
    reference[TID] = (float) (sum / S);
}
KERNEL normalise(const float* x, const float* ordered, const float* reference, float* out) {
    if (TID >= S * P) return;
    int low = 0, high = P;
    float value = x[TID];
    while (low < high) {
        int middle = (low + high) / 2;
        if (ordered[TID / P * P + middle] < value) low = middle + 1; else high = middle;
    }
    out[TID] = reference[low];
}
KERNEL welch(const float* x, double* statistic) {
    if (TID >= P) return;
    constexpr int H = S / 2;
    double a = 0, aa = 0, b = 0, bb = 0;
    for (int s = 0; s < H; s++) {
        double p = x[s * P + TID], q = x[(s + H) * P + TID];
        a += p; aa += p * p; b += q; bb += q * q;
    }
    statistic[TID] = (a - b) / H / sqrt((aa - a * a / H + bb - b * b / H) / (H - 1) / H + 1e-6);
}""",
        S=samples,
        P=probes,
    )

    def run() -> cp.ndarray:
        kernels("pack", samples * probes, intensity, keys)
        keys.sort()  # one radix sort, which is faster than CuPy's sort along an axis
        kernels("average", probes, keys, ordered, reference)
        kernels("normalise", samples * probes, intensity, ordered, reference, normalised)
        kernels("welch", probes, normalised, statistic)
        return statistic

    return run


PEERS: dict[str, Callable[[bool], Run]] = {
    peer.__name__: peer
    for peer in (
        fm_receiver,
        speech_lpc,
        canny,
        stereo_sgm,
        pair_hmm,
        kmer_spectrum,
        value_at_risk,
        backtest,
        shallow_water,
        ising,
        triangles,
        shortest_paths,
        min_hash,
        csv_load,
        gaussian_mixture,
        crf_tagger,
        pulse_doppler,
        mel_cepstrum,
        tomography,
        demons_registration,
        variant_caller,
        american_put,
        particle_in_cell,
        gene_circuit,
        communities,
        click_funnel,
        text_search,
        recommender,
        lomb_scargle,
        tone_mapping,
        matrix_profile,
        motif_scan,
        credit_tranches,
        geofences,
        core_numbers,
        as_of_join,
        name_matching,
        optimal_transport,
        ring_roads,
        quantile_normalisation,
    )
}


def timings(run: Run) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + 0.3
    while not times or time.perf_counter() < end:
        before = time.perf_counter()
        run()
        cp.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - before)
    return times


def measure(name: str, size: str) -> None:
    run = PEERS[name](size == "large")
    result = cp.asnumpy(run()).astype(np.float64)
    print(f"# {name} checksum {float(np.square(result).sum()):.9e}", file=sys.stderr, flush=True)
    timings(run)
    print(f"{name}\t{size}\tcupy-rawkernel\t{statistics.median(timings(run)) * 1e6:.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=("small", "large"), default="large")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    for name in options.names or PEERS:
        measure(name, options.size)
        cp.get_default_memory_pool().free_all_blocks()


if __name__ == "__main__":
    main()
