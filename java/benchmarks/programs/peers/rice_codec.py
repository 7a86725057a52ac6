"""Lossless image compression with Rice codes: a thread for each packet, and a scan between the two kernels."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

PACKET, MAX_WORDS = 64, 30

SOURCE = r"""
__device__ __forceinline__ int sample(const uint4& v, int i) {
    unsigned word = i < 2 ? v.x : i < 4 ? v.y : i < 6 ? v.z : v.w;
    return (word >> (16 * (i % 2))) & 0xffff;
}

// Eight pixels for each thread, so eight threads for each packet. The pixels fill whole blocks.
KERNEL predict(const unsigned short* image, uint4* residuals, u8* shifts, int* sizes) {
    int t = TID, at = 8 * t, x = at % WIDTH, y = at / WIDTH;
    uint4 here = ((const uint4*) image)[t], up = make_uint4(0, 0, 0, 0);
    if (y > 0) up = ((const uint4*) image)[t - WIDTH / 8];
    int left = x > 0 ? image[at - 1] : 0, corner = x > 0 && y > 0 ? image[at - WIDTH - 1] : 0;
    unsigned r[8];
    UNROLL for (int i = 0; i < 8; i++) {
        int pixel = sample(here, i), above = sample(up, i);
        int error = pixel - max(min(left, above), min(max(left, above), left + above - corner));
        r[i] = error >= 0 ? 2 * error : -2 * error - 1;
        left = pixel;
        corner = above;
    }
    residuals[t] = make_uint4(r[0] | r[1] << 16, r[2] | r[3] << 16, r[4] | r[5] << 16, r[6] | r[7] << 16);
    int fewest = 1 << 30, best = 0;
    UNROLL for (int shift = 0; shift <= 12; shift++) {
        int bits = 0;
        UNROLL for (int i = 0; i < 8; i++) bits += r[i] >> shift;
        UNROLL for (int d = 1; d < 8; d *= 2) bits += __shfl_xor_sync(ALL, bits, d);
        bits += 4 + 64 * (1 + shift);
        if (bits < fewest) { fewest = bits; best = shift; }
    }
    if (t % 8 == 0) {
        shifts[t / 8] = best;
        sizes[t / 8] = (fewest + 31) / 32 + 1;
    }
}

// A block of 128 threads writes its packets to shared memory, and then copies them out together.
KERNEL pack(const uint4* __restrict__ residuals, const u8* shifts, const int* ends, unsigned* stream) {
    __shared__ unsigned words[128 * MAX_WORDS];
    int packet = TID, first = blockIdx.x * 128;
    int base = first ? ends[first - 1] : 0, position = (packet ? ends[packet - 1] : 0) - base;
    int shift = shifts[packet], pending = 4;
    u64 buffer = shift;
    unsigned check = 0;
    auto emit = [&]() {
        words[position++] = (unsigned) buffer;
        check = 31 * check + (unsigned) buffer;
        buffer >>= 32;
        pending -= 32;
    };
    UNROLL for (int part = 0; part < 8; part++) {
        uint4 v = residuals[8 * packet + part];
        UNROLL for (int i = 0; i < 8; i++) {
            int value = sample(v, i);
            pending += value >> shift;
            while (pending >= 32) emit();
            buffer |= (u64) ((value & ((1 << shift) - 1)) << 1 | 1) << pending;
            pending += shift + 1;
        }
    }
    while (pending > 0) emit();
    words[position] = check;
    __syncthreads();
    int length = ends[first + 127] - base;
    for (int i = threadIdx.x; i < length; i += 128) stream[base + i] = words[i];
}
"""


def peer(large: bool) -> Run:
    width, height = (8192, 5120) if large else (256, 96)
    packets = width * height // PACKET
    x, y = iota(1, width), iota(height, 1)
    noise = below(1, iota(height, width), 256) >> (x // 128 + y // 32) % 7
    image = device(1000 + np.abs((x + 2 * y) % 2048 - 1024) + noise, np.uint16)
    residuals = cp.empty(width * height, cp.uint16)
    shifts = cp.empty(packets, cp.uint8)
    sizes = cp.empty(packets, cp.int32)
    stream = cp.zeros(packets * MAX_WORDS, cp.int32)
    kernels = Kernels(SOURCE, WIDTH=width, MAX_WORDS=MAX_WORDS)

    def run() -> cp.ndarray:
        kernels("predict", 8 * packets, image, residuals, shifts, sizes)
        kernels("pack", packets, residuals, shifts, cp.cumsum(sizes, dtype=cp.int32), stream, block=128)
        return stream

    return run
