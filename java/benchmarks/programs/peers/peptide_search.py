"""PeptideSearch: a block prepares a spectrum in shared memory, and its threads share the candidates."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
KERNEL weigh(const u8* residues, const int* offsets, const int* __restrict__ table, int* mass) {
    if (TID >= PEPTIDES) return;
    int sum = 18011;
    for (int i = offsets[TID]; i < offsets[TID + 1]; i++) sum += table[residues[i]];
    mass[TID] = sum;
}

KERNEL search(const u8* __restrict__ residues, const int* __restrict__ offsets, const int* table, const int* mass,
              const i64* order, const i64* range, const int* peakMass, const int* peakHeight, int* score, int* winner) {
    __shared__ int padded[BINS + 152], corrected[BINS], weight[20];
    __shared__ u64 top;
    int s = blockIdx.x, t = threadIdx.x;
    int* bins = padded + 75;
    for (int b = t; b < BINS + 152; b += 256) padded[b] = 0;
    if (t < 20) weight[t] = table[t];
    if (t == 0) top = 0;
    __syncthreads();
    if (t < 128) atomicMax(bins + peakMass[s * 128 + t] / 1000, (int) sqrtf((float) peakHeight[s * 128 + t]));
    __syncthreads();
    int around = 0;
    for (int b = 9 * t - 75; b < 9 * t + 75; b++) around += bins[b];
    for (int b = 9 * t; b < 9 * t + 9; b++) {
        around += bins[b + 75];
        corrected[b] = 151 * bins[b] - around;
        around -= bins[b - 75];
    }
    __syncthreads();
    int best = 0, place = 0, end = range[2 * s + 1];
    for (int c = range[2 * s] + t; c < end; c += 256) {
        int p = order[c], sum = 0, last = offsets[p + 1] - 1;
        unsigned prefix = 0, whole = mass[c];
        for (int i = offsets[p]; i < last; i++) {
            prefix += weight[residues[i]];
            sum += corrected[(prefix + 1007) / 1000] + corrected[(whole - prefix + 1007) / 1000];
        }
        if (sum > best) { best = sum; place = c; }
    }
    u64 key = best ? (u64) best << 32 | (unsigned) ~place : 0;
    for (int d = 16; d > 0; d /= 2) {
        u64 other = __shfl_xor_sync(ALL, key, d);
        if (other > key) key = other;
    }
    if (LANE == 0) atomicMax(&top, key);
    __syncthreads();
    if (t == 0) {
        score[s] = top >> 32;
        winner[s] = top ? (int) order[~(unsigned) top] : -1;
    }
}
"""

LIGHT = [57021, 71037, 87032, 97053, 99068, 101048, 103009, 113084, 113084, 114043]
HEAVY = [115027, 128059, 128095, 129043, 131040, 137059, 147068, 156101, 163063, 186079]


def peer(large: bool) -> Run:
    peptides, spectra = (500_000, 16_384) if large else (20_000, 32)
    kernels = Kernels(SOURCE, PEPTIDES=peptides, BINS=2304)
    ends = np.cumsum(7 + below(1, iota(peptides), 14))
    offsets = device(np.concatenate([[0], ends]), np.int32)
    residues = device(below(2, iota(int(ends[-1])), 20), np.uint8)
    table = device(np.array(LIGHT + HEAVY), np.int32)
    windows = device(900_000 + below(3, iota(spectra, 1), 1_300_000) + np.array([-1500, 1500]), np.int32)
    peak_mass = device(100_000 + below(4, iota(spectra, 128), 2_000_000), np.int32)
    peak_height = device(1 + below(5, iota(spectra, 128), 10_000), np.int32)
    mass, score, winner = (cp.empty(n, np.int32) for n in (peptides, spectra, spectra))

    def run() -> cp.ndarray:
        kernels("weigh", peptides, residues, offsets, table, mass)
        order = cp.argsort(mass)
        ordered = mass[order]
        ranges = cp.searchsorted(ordered, windows)
        kernels(
            "search",
            spectra * 256,
            residues,
            offsets,
            table,
            ordered,
            order,
            ranges,
            peak_mass,
            peak_height,
            score,
            winner,
        )
        return score

    return run
