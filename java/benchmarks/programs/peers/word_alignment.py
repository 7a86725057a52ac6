"""IBM model 1: a warp for each sentence pair, with a lane for each target word."""

import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Kernels, Run, below, bits, device, iota

SOURCE = r"""
__device__ float links(const int* source, int length, int word, float place, const float* lexicon, float* each) {
    float total = 0, by = 1.0f / length;
    UNROLL for (int i = 0; i < 30; i++) {
        if (i < length) {
            each[i] = __fdividef(lexicon[source[i] * WORDS + word], 1 + 4 * fabsf((i + 0.5f) * by - place));
            total += each[i];
        }
    }
    return total;
}
KERNEL expect(const int* __restrict__ sources, const int* targets, const int2* lengths,
              const float* __restrict__ lexicon, float* counts) {
    int p = TID / 32;
    if (p >= PAIRS) return;
    int2 n = lengths[p];
    if (LANE >= n.y) return;
    int word = targets[TID];
    float each[30], scale = 1 / links(sources + 32 * p, n.x, word, (LANE + 0.5f) / n.y, lexicon, each);
    UNROLL for (int i = 0; i < 30; i++) {
        if (i < n.x) atomicAdd(counts + sources[32 * p + i] * WORDS + word, each[i] * scale);
    }
}
KERNEL maximise(float* counts, float* lexicon) {
    __shared__ float parts[8];
    int row = blockIdx.x * WORDS;
    float total = 0;
    for (int t = threadIdx.x; t < WORDS; t += 256) total += counts[row + t];
    total = warp_total(total);
    if (LANE == 0) parts[threadIdx.x / 32] = total;
    __syncthreads();
    total = 1e-3f * WORDS;
    UNROLL for (int w = 0; w < 8; w++) total += parts[w];
    for (int t = threadIdx.x; t < WORDS; t += 256) {
        lexicon[row + t] = (counts[row + t] + 1e-3f) / total;
        counts[row + t] = 0;
    }
}
KERNEL score(const int* sources, const int* targets, const int2* lengths, const float* lexicon, float* scores) {
    int p = TID / 32;
    if (p >= PAIRS) return;
    int2 n = lengths[p];
    float each[30], sum = 0;
    if (LANE < n.y) sum = logf(links(sources + 32 * p, n.x, targets[TID], (LANE + 0.5f) / n.y, lexicon, each) / n.x);
    sum = warp_total(sum);
    if (LANE == 0) scores[p] = sum / n.y;
}
"""


def peer(large: bool) -> Run:
    words, pairs = (2048, 60_000) if large else (128, 300)
    place, length = iota(pairs, 32), 6 + below(1, iota(pairs), 25)
    source = (bits(3, place) >> np.uint64(33)).astype(np.int64) % (1 + below(4, place, words))
    origin = np.minimum(length[:, None] - 1, iota(1, 32) + below(5, place, 3))
    sources = device(source, np.int32)
    targets = device((7 * np.take_along_axis(source, origin, 1) + below(6, place, 2)) % words, np.int32)
    lengths = device(np.stack([length, length - 2 + below(2, iota(pairs), 5)], -1), np.int32)
    lexicon, counts = cp.empty(words * words, np.float32), cp.zeros(words * words, np.float32)
    scores = cp.empty(pairs, np.float32)
    kernels = Kernels(WARP_TOTAL + SOURCE, WORDS=words, PAIRS=pairs)

    def run() -> cp.ndarray:
        lexicon.fill(1 / words)
        for _ in range(4):
            kernels("expect", pairs * 32, sources, targets, lengths, lexicon, counts)
            kernels("maximise", words * 256, counts, lexicon)
        kernels("score", pairs * 32, sources, targets, lengths, lexicon, scores)
        return scores

    return run
