import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    symbols, trades, quotes = (2048, 1 << 25, 8192) if large else (16, 1 << 13, 256)
    stale, q, t = (1 << 28) // quotes, iota(symbols * quotes), iota(trades)
    columns = [
        device(column, np.int32)
        for column in (
            q % quotes * stale + below(1, q, stale),
            10_000 + below(2, q, 50),
            t * ((1 << 28) // trades),
            below(3, t, symbols),
            10_000 + below(4, t, 50),
            1 + below(5, t, 500),
            below(6, t, 200),
        )
    ]
    totals = cp.empty((2, 200), np.int64)
    kernels = Kernels(
        r"""
KERNEL join(const int* quoted, const int* mid, const int* traded, const int* symbol, const int* price,
            const int* shares, const int* broker, u64* totals) {
    __shared__ unsigned part[400];
    for (int k = threadIdx.x; k < 400; k += 256) part[k] = 0;
    __syncthreads();
    for (int k = threadIdx.x; k < 4096; k += 256) {
        int t = blockIdx.x * 4096 + k, when = traded[t], q = symbol[t] * Q;
        UNROLL for (int step = Q / 2; step > 0; step /= 2) if (quoted[q + step] <= when) q += step;
        if (quoted[q] > when || when - quoted[q] > STALE) continue;
        atomicAdd(part + broker[t], (unsigned) (shares[t] * abs(price[t] - mid[q])));
        atomicAdd(part + 200 + broker[t], (unsigned) shares[t]);
    }
    __syncthreads();
    for (int k = threadIdx.x; k < 400; k += 256) atomicAdd(totals + k, (u64) part[k]);
}""",
        Q=quotes,
        STALE=stale,
    )

    def run() -> cp.ndarray:
        totals.fill(0)
        kernels("join", trades // 16, *columns, totals)
        return totals[0]

    return run
