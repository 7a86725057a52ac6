import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, bits, device, iota


def peer(large: bool) -> Run:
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
