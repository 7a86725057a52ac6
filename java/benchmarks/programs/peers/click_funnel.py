import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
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
