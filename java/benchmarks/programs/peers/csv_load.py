import cupy as cp
import numpy as np

from peers.common import Host, Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    rows = 8_000_000 if large else 5000
    columns: list[Host] = []
    for seed, bound, least, separator in (
        (1, 2_000_000, 1, ","),
        (2, 150, 1, ","),
        (3, 2000, 1, "."),
        (4, 100, 2, "\n"),
    ):
        value = below(seed, iota(rows), bound).astype(np.int32)
        for place in reversed(range(len(str(bound - 1)))):
            columns.append(
                np.where((value >= 10**place) | (place < least), 48 + value // 10**place % 10, 0).astype(np.uint8)
            )
        columns.append(np.full(rows, ord(separator), np.uint8))
    table = np.stack(columns, 1).ravel()
    table = table[table != 0]
    chunks = (table.size + 511) // 512
    text = device(np.pad(table, (0, chunks * 512 - table.size)), np.uint8)
    counts, line_start = cp.empty(chunks, np.int32), cp.zeros(rows + 1, np.int32)
    customer, quantity, cents = (cp.empty(rows, np.int32) for _ in range(3))
    revenue = cp.empty(1, np.uint64)
    k = Kernels(
        r"""
    __device__ __forceinline__ unsigned newlines(uint4 v) {
        unsigned w[4] = {v.x, v.y, v.z, v.w}, mask = 0;
        UNROLL for (int j = 0; j < 16; j++) mask |= (unsigned) ((w[j / 4] >> (j % 4 * 8) & 255) == 10) << j;
        return mask;
    }
    KERNEL k_count(const uint4* __restrict__ text, int* counts) {
        if (TID >= CHUNKS * 32) return;
        int total = __reduce_add_sync(ALL, (int) __popc(newlines(text[TID])));
        if (LANE == 0) counts[TID / 32] = total;
    }
    KERNEL k_lines(const uint4* __restrict__ text, const int* __restrict__ ends, int* lineStart) {
        if (TID >= CHUNKS * 32) return;
        unsigned mask = newlines(text[TID]);
        int mine = __popc(mask), upTo = mine;
        UNROLL for (int o = 1; o < 32; o *= 2) { int v = __shfl_up_sync(ALL, upTo, o); if (LANE >= o) upTo += v; }
        int line = (TID < 32 ? 0 : ends[TID / 32 - 1]) + upTo - mine;
        for (; mask; mask &= mask - 1) lineStart[++line] = TID * 16 + __ffs((int) mask);
    }
    __device__ __forceinline__ int number(const u8* __restrict__ text, int& at, int separator, int* bad) {
        int value = 0;
        for (int c = text[at++]; c != separator; c = text[at++]) {
            if (c < 48 || c > 57) { *bad = 1; break; }
            value = 10 * value + c - 48;
        }
        return value;
    }
    KERNEL k_parse(const u8* __restrict__ text, const int* __restrict__ lineStart, const int* __restrict__ ends,
                   int* customer, int* quantity, int* cents, u64* revenue, int* bad) {
        u64 sum = 0;
        for (int row = TID, lines = ends[CHUNKS - 1]; row < lines; row += gridDim.x * 256) {
            int at = lineStart[row], c = number(text, at, 44, bad), q = number(text, at, 44, bad), p = 100 * number(text, at, 46, bad);
            p += number(text, at, 10, bad);
            customer[row] = c; quantity[row] = q; cents[row] = p;
            sum += (u64) q * p;
        }
        for (int o = 16; o; o /= 2) sum += __shfl_xor_sync(ALL, sum, o);
        if (LANE == 0) atomicAdd(revenue, sum);
    }""",
        CHUNKS=chunks,
    )
    bad = cp.zeros(1, np.int32)

    def run() -> cp.ndarray:
        revenue.fill(0)
        k("k_count", chunks * 32, text, counts)
        ends = cp.cumsum(counts, dtype=np.int32)
        k("k_lines", chunks * 32, text, ends, line_start)
        k("k_parse", rows // 16, text, line_start, ends, customer, quantity, cents, revenue, bad)
        if bad.item():
            raise ValueError("not a digit")
        return cents

    return run
