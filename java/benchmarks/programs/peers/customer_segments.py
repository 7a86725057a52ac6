"""A join, totals by customer, quintiles, and a report by segment and region."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
KERNEL total(const int* customer, const int* product, const short* day, const u8* quantity, const int* cents,
             const u8* gift, int* sums) {
    int i = TID;
    if (i >= ROWS || day[i] < 365 || gift[product[i]]) return;
    int c = customer[i];
    atomicMax(sums + c, (int) day[i]);
    atomicAdd(sums + N + c, 1);
    atomicAdd(sums + 2 * N + c, cents[product[i]] * quantity[i]);
}
KERNEL report(const int* sums, const int* sorted, const int* regions, u64* revenue, int* members) {
    int c = TID, segment = 0;
    if (c >= N) return;
    UNROLL for (int m = 0; m < 3; m++) {
        segment *= 5;
        UNROLL for (int q = 1; q < 5; q++) segment += sums[m * N + c] >= sorted[m * N + q * (N / 5)];
    }
    atomicAdd(revenue + segment * 8 + regions[c], (u64) sums[2 * N + c]);
    atomicAdd(members + segment * 8 + regions[c], 1);
}
"""


def peer(large: bool) -> Run:
    rows, n = (30_000_000, 1_000_000) if large else (50_000, 2000)
    i, p = iota(rows), iota(20_000)
    cents, gift = device(99 + below(1, p, 9900), np.int32), device(p % 17 == 0, np.uint8)
    customer, product = device(below(2, i, n), np.int32), device(below(3, i, 20_000), np.int32)
    day, quantity = device(below(4, i, 1095), np.int16), device(1 + below(5, i, 5), np.uint8)
    regions = device(below(6, iota(n), 8), np.int32)
    sums, revenue, members = cp.empty((3, n), np.int32), cp.empty(1000, np.int64), cp.empty(1000, np.int32)
    launch = Kernels(SOURCE, ROWS=rows, N=n)

    def run() -> cp.ndarray:
        for array in (sums, revenue, members):
            array.fill(0)
        launch("total", rows, customer, product, day, quantity, cents, gift, sums)
        ordered = sums.copy()
        for m in range(3):
            ordered[m].sort()
        launch("report", n, sums, ordered, regions, revenue, members)
        return revenue

    return run
