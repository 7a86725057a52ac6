"""Tokens are looked up in a hash table, and a thread tries the edits of each unknown one."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
__device__ int find(const u64* slots, const int* slot_word, u64 word) {
    for (int slot = (int) (word * 0x9E3779B97F4A7C15ull >> 40) & (SLOTS - 1);; slot = (slot + 1) & (SLOTS - 1)) {
        u64 held = slots[slot];
        if (held == 0) return -1;
        if (held == word) return slot_word[slot];
    }
}
__device__ u64 pack(const u8* text, const int* starts, int t) {
    u64 word = 0;
    for (int i = starts[t + 1] - 1; i >= starts[t]; i--) word = word << 5 | (text[i] - 'a' + 1);
    return word;
}
// The last element of `uses` counts the unknown tokens.
KERNEL look_up(const u8* text, const int* starts, const u64* slots, const int* slot_word, int* uses, int* unknown,
               int* corrected) {
    if (TID >= TOKENS) return;
    int word = corrected[TID] = find(slots, slot_word, pack(text, starts, TID));
    if (word >= 0) atomicAdd(uses + word, 1);
    else unknown[atomicAdd(uses + WORDS, 1)] = TID;
}
KERNEL suggest(const u8* text, const int* starts, const u64* slots, const int* slot_word, const int* uses,
               const int* unknown, int* corrected) {
    if (TID >= uses[WORDS]) return;
    int t = unknown[TID], length = starts[t + 1] - starts[t];
    u64 word = pack(text, starts, t);
    i64 best = -1;
    auto consider = [&](u64 candidate) {
        int found = find(slots, slot_word, candidate);
        if (found < 0) return;
        i64 score = (i64) uses[found] << 32 | found;
        if (score > best) best = score;
    };
    for (int i = 0; i <= length; i++) {
        int shift = 5 * i;
        u64 head = word & ((1ull << shift) - 1), tail = word >> shift;
        for (u64 letter = 1; letter <= 26; letter++) {
            consider(head | (tail << 5 | letter) << shift);
            if (i < length) consider(head | ((tail & ~31ull) | letter) << shift);
        }
        if (i < length) consider(head | tail >> 5 << shift);
        if (i + 1 < length) consider(head | ((tail & ~1023ull) | (tail & 31) << 5 | (tail >> 5 & 31)) << shift);
    }
    corrected[t] = (int) best;
}
"""


def peer(large: bool) -> Run:
    words, size, tokens = (60_000, 1 << 18, 1_000_000) if large else (500, 1 << 11, 2000)
    lengths, dictionary = 4 + below(1, iota(words), 7), below(2, iota(words, 16), 26)[:, :10]
    packed = (((dictionary + 1) << 5 * iota(1, 10)) * (iota(1, 10) < lengths[:, None])).sum(axis=1)
    table, owner = [0] * size, [-1] * size
    for w, word in enumerate(packed.tolist()):
        slot = (word * 0x9E3779B97F4A7C15 >> 40) % size
        while table[slot] not in (0, word):
            slot = (slot + 1) % size
        table[slot], owner[slot] = word, w
    slots, slot_word = device(np.array(table), np.uint64), device(np.array(owner), np.int32)
    t = iota(tokens)
    meant = below(3, t, words) * below(4, t, words) // words
    letters, typos = dictionary[meant], t[below(5, t, 5) == 0]
    letters[typos, below(6, typos, 2**31 - 1) % lengths[meant[typos]]] = below(7, typos, 26)
    kept = lengths[meant] - (below(8, t, 25) == 0)
    text = device(letters[iota(1, 10) < kept[:, None]] + ord("a"), np.uint8)
    starts = device(np.concatenate([[0], np.cumsum(kept)]), np.int32)
    unknown, corrected = cp.empty(tokens, np.int32), cp.empty(tokens, np.int32)
    kernels = Kernels(SOURCE, SLOTS=size, TOKENS=tokens, WORDS=words)

    def run() -> cp.ndarray:
        uses = cp.zeros(words + 1, np.int32)
        kernels("look_up", tokens, text, starts, slots, slot_word, uses, unknown, corrected)
        kernels("suggest", tokens, text, starts, slots, slot_word, uses, unknown, corrected)
        return corrected

    return run
