import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit


def peer(large: bool) -> Run:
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
