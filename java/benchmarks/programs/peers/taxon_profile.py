"""Read classification: a thread searches for each k-mer of a read, and another scores the read's hits."""

import cupy as cp
import numpy as np

from peers.common import Host, Kernels, Run, below, device, iota

SOURCE = r"""
KERNEL look_up(const u8* reads, const i64* kmers, const int* owners, u8* found) {
    if (TID >= READS * 80) return;
    const u8* bases = reads + TID / 80 * 100 + TID % 80;
    i64 kmer = 0;
    UNROLL for (int i = 0; i < 21; i++) kmer = kmer << 2 | bases[i];
    int at = 0;
    for (int left = KMERS; left > 1; left -= left / 2) if (kmers[at + left / 2] <= kmer) at += left / 2;
    found[TID] = kmers[at] == kmer ? owners[at] : 80;
}
KERNEL classify(const u8* found, int* assigned, int* counts) {
    __shared__ u8 hits[81][128];
    if (TID >= READS) return;
    int me = threadIdx.x, best = 0, taxon = 80;
    for (int t = 0; t < 81; t++) hits[t][me] = 0;
    for (int i = 0; i < 80; i++) hits[found[TID * 80 + i]][me]++;
    for (int s = 0; s < 64; s++) {
        int score = hits[s][me] + hits[64 + s / 4][me];
        if (score > best) {
            best = score;
            taxon = s;
        } else if (score == best && taxon < 64 && taxon / 4 == s / 4) {
            taxon = 64 + s / 4;
        }
    }
    if (best < 8) taxon = 80;
    assigned[TID] = taxon;
    atomicAdd(counts + taxon, 1);
}
KERNEL share(const int* counts, double* abundance) {
    int s = TID, siblings = 0;
    for (int i = 0; i < 4; i++) siblings += counts[s / 4 * 4 + i];
    abundance[s] = counts[s] + (double) counts[64 + s / 4] * counts[s] / max(1, siblings);
}
"""


def peer(large: bool) -> Run:
    length, count = (16_384, 150_000) if large else (256, 500)
    s, i = iota(64, 1), iota(1, length)
    own = s * 65_536 + i
    genomes = np.where(below(1, own, 64) == 0, below(2, own, 4), below(3, s // 4 * 65_536 + i, 4))
    packed: Host = np.zeros((64, length - 20), np.int64)
    for k in range(21):
        packed = packed << 2 | genomes[:, k : k + length - 20]
    tagged = np.sort((packed << 8 | s).ravel())
    distinct, starts, sizes = np.unique(tagged >> 8, return_index=True, return_counts=True)
    first, last = tagged[starts] & 255, tagged[starts + sizes - 1] & 255
    kmers = device(distinct, np.int64)
    owners = device(np.where(first == last, first, np.where(first // 4 == last // 4, 64 + first // 4, 80)), np.int32)
    r = iota(count, 1)
    bases = genomes[below(4, r, 64) * below(5, r, 65) // 64, below(6, r, length - 100) + iota(1, 100)]
    reads = device(bases ^ (below(7, iota(count, 100), 100) == 0), np.uint8)
    found, assigned, abundance = cp.empty(count * 80, np.uint8), cp.empty(count, np.int32), cp.empty(64, np.float64)
    kernels = Kernels(SOURCE, READS=count, KMERS=len(distinct))

    def run() -> cp.ndarray:
        counts = cp.zeros(81, np.int32)
        kernels("look_up", count * 80, reads, kmers, owners, found)
        kernels("classify", count, found, assigned, counts, block=128)
        kernels("share", 64, counts, abundance, block=64)
        return abundance

    return run
