import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, bits, device, iota


def peer(large: bool) -> Run:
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
