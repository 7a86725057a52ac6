"""MetricRollup: a thread decodes each series, and a block sorts each service's rates in shared memory."""

import cupy as cp
import numpy as np

from peers.common import Host, Kernels, Run, below, device, iota

SOURCE = r"""
// Reads eight bytes at a time.
struct Reader {
    const u64* words;
    unsigned position;
    u64 held;

    __device__ int next() {
        unsigned raw = 0;
        for (int shift = 0;; shift += 7) {
            unsigned b = held & 255;
            held >>= 8;
            if ((++position & 7) == 0) held = words[position >> 3];
            raw |= (b & 127) << shift;
            if (b < 128) return (int) (raw >> 1) ^ -(int) (raw & 1);
        }
    }
};

KERNEL find_rates(const u64* __restrict__ words, const int* offsets, float* rates) {
    int s = TID;
    unsigned start = offsets[s];
    Reader reader{words, start, words[start >> 3] >> 8 * (start & 7)};
    int time = -15000, gap = 15000, value = 0, window = 0, increase = 0, elapsed = 0;
    for (int k = 0; k < SAMPLES; k++) {
        gap += reader.next();
        time += gap;
        int change = reader.next();
        value += change;
        for (; window < WINDOWS && time >= (window + 1) * 300000; window++) {
            rates[window * SERIES + s] = 1000.0f * increase / max(elapsed, 1);
            increase = elapsed = 0;
        }
        increase += change < 0 ? value : change;
        elapsed += gap;
    }
    for (; window < WINDOWS; window++, increase = 0) rates[window * SERIES + s] = 1000.0f * increase / max(elapsed, 1);
}

KERNEL quantiles(const float* rates, float* percentile, float* median) {
    __shared__ float row[256];
    int t = threadIdx.x;
    float v = rates[TID];
    UNROLL for (int k = 2; k <= 256; k *= 2) {
        UNROLL for (int j = k / 2; j > 0; j /= 2) {
            float other;
            if (j < 32) {
                other = __shfl_xor_sync(ALL, v, j);
            } else {
                row[t] = v;
                __syncthreads();
                other = row[t ^ j];
                __syncthreads();
            }
            v = ((t & k) == 0) == ((t & j) == 0) ? fminf(v, other) : fmaxf(v, other);
        }
    }
    row[t] = v;
    __syncthreads();
    if (t > 0) return;
    percentile[blockIdx.x] = row[242] + 0.25f * (row[243] - row[242]);
    median[blockIdx.x] = row[127] + 0.5f * (row[128] - row[127]);
}
"""

SAMPLES, WINDOWS = 720, 36


def encode(first: int, count: int) -> tuple[Host, Host]:
    """The bytes of some series, and each one's length."""
    s = first + iota(count, 1)
    noise = below(2, s * SAMPLES + iota(SAMPLES), 32 * 200)
    change = noise // 32
    change = np.where(iota(SAMPLES) == below(1, s, 4 * SAMPLES), change - np.cumsum(change, axis=1), change)
    numbers = np.stack([np.diff(noise % 32, axis=1, prepend=0), change], axis=2).astype(np.int32)
    raw = (numbers << 1) ^ (numbers >> 31)
    groups = np.stack([raw, raw >> 7, raw >> 14], axis=3)
    used = groups > 0
    used[..., 0] = True
    return ((groups & 127) + 128 * (groups > 127))[used].astype(np.uint8), used.reshape(count, -1).sum(axis=1)


def peer(large: bool) -> Run:
    series = 65_536 if large else 512
    kernels = Kernels(SOURCE, SERIES=series, SAMPLES=SAMPLES, WINDOWS=WINDOWS)
    pieces = [encode(first, 256) for first in range(0, series, 256)]
    chunks = device(np.concatenate([piece[0] for piece in pieces] + [np.zeros(16, np.uint8)]), np.uint8)
    lengths = np.concatenate([piece[1] for piece in pieces])
    offsets = device(np.cumsum(lengths) - lengths, np.int32)
    rates = cp.empty(WINDOWS * series, np.float32)
    percentile, median = (cp.empty(rates.size // 256, np.float32) for _ in range(2))

    def run() -> cp.ndarray:
        kernels("find_rates", series, chunks, offsets, rates, block=128)
        kernels("quantiles", rates.size, rates, percentile, median)
        return percentile

    return run
