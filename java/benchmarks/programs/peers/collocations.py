"""Words, sorted pairs of words, and the pairs with most mutual information."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
__device__ bool letter(const u8* text, int i) {
    return i >= 0 && i < N && (text[i] | 32) >= 'a' && (text[i] | 32) <= 'z';
}
KERNEL mark(const u8* text, bool* first) { if (TID < N) first[TID] = letter(text, TID) && !letter(text, TID - 1); }
__device__ int word(const u8* text, int i) {
    unsigned hash = 0x811c9dc5u;
    for (; letter(text, i); i++) hash = (hash ^ (text[i] | 32)) * 0x01000193u;
    return hash >> 17;
}
KERNEL pair_up(const u8* text, const i64* starts, int* pairs, int* frequency, int count) {
    int i = TID;
    if (i >= count) return;
    int w = word(text, (int) starts[i]);
    atomicAdd(frequency + blockIdx.x % 32 * 32768 + w, 1);
    if (i + 1 < count) pairs[i] = w << 15 | word(text, (int) starts[i + 1]);
}
KERNEL score(const int* pairs, const int* frequency, double* scores, int* where, int* kept, int count) {
    int i = TID, low = i, high = count - 1;
    if (i + 4 >= high || pairs[i + 4] != pairs[i] || (i > 0 && pairs[i] == pairs[i - 1])) return;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (pairs[middle] == pairs[i]) low = middle; else high = middle;
    }
    double expected = (double) frequency[pairs[i] >> 15] * frequency[pairs[i] & 32767] / count;
    double value = (high - i) * log((high - i) / expected);
    if (value <= 0) return;
    int slot = atomicAdd(kept, 1);
    scores[slot] = value;
    where[slot] = i;
}
"""


def peer(large: bool) -> Run:
    i, j = iota(4_000_000 if large else 20_000, 1), iota(8)
    word = below(1, i, 1 << 14) >> below(2, i, 14)
    length = 2 + word % 6
    letters = below(3, word * 8 + j, 26) + np.where((j == 0) & (i % 12 == 0), 65, 97)
    text = device(np.where(j == length, np.where(i % 12 == 11, 46, 32), letters)[j <= length], np.uint8)
    n = int(text.size)
    first, scores, where = cp.empty(n, np.bool_), cp.empty(n // 15, np.float64), cp.empty(n // 15, np.int32)
    launch = Kernels(SOURCE, N=n)

    def run() -> cp.ndarray:
        launch("mark", n, text, first)
        starts = cp.flatnonzero(first)
        count = int(starts.size)
        pairs, partial, kept = cp.empty(count - 1, np.int32), cp.zeros((32, 32768), np.int32), cp.zeros(1, np.int32)
        launch("pair_up", count, text, starts, pairs, partial, np.int32(count))
        pairs.sort()
        scores.fill(0)
        launch("score", count, pairs, partial.sum(axis=0, dtype=np.int32), scores, where, kept, np.int32(count))
        return scores[cp.argsort(scores[: max(100, int(kept[0]))])[::-1][:100]]

    return run
