"""A stable sort and a running total of the demand, with kernels for the gathers and the report."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SOURCE = r"""
KERNEL make_keys(const int* order, const int* product, const int* priority, int* keys) {
    if (TID < LINES) keys[TID] = product[TID] * 4 + priority[order[TID]];
}
KERNEL gather(const i64* queue, const int* product, const int* quantity, int* wanted, int* first) {
    if (TID >= LINES) return;
    int mine = product[queue[TID]];
    wanted[TID] = quantity[queue[TID]];
    if (TID == 0 || product[queue[TID - 1]] != mine) first[mine] = TID;
}
KERNEL serve(const i64* queue, const int* product, const int* wanted, const int* running, const int* first,
             const int* stock, int* granted) {
    if (TID >= LINES) return;
    int mine = product[queue[TID]], head = first[mine];
    int before = running[TID] - wanted[TID] - (head ? running[head - 1] : 0);
    granted[queue[TID]] = min(max(stock[mine] - before, 0), wanted[TID]);
}
KERNEL losses(const int* order, const int* product, const int* quantity, const int* granted, const int* region,
              const int* cents, u8* incomplete, u64* lost) {
    __shared__ int sums[50];
    if (threadIdx.x < 50) sums[threadIdx.x] = 0;
    __syncthreads();
    for (int i = TID; i < LINES; i += gridDim.x * blockDim.x) {
        int missing = quantity[i] - granted[i];
        if (missing > 0) {
            incomplete[order[i]] = 1;
            atomicAdd(sums + region[order[i]], missing * cents[product[i]]);
        }
    }
    __syncthreads();
    if (threadIdx.x < 50) atomicAdd(lost + threadIdx.x, (u64) sums[threadIdx.x]);
}
KERNEL full_orders(const u8* incomplete, const int* region, int* complete) {
    __shared__ int sums[50];
    if (threadIdx.x < 50) sums[threadIdx.x] = 0;
    __syncthreads();
    for (int o = TID; o < LINES / 4; o += gridDim.x * blockDim.x) if (!incomplete[o]) atomicAdd(sums + region[o], 1);
    __syncthreads();
    if (threadIdx.x < 50) atomicAdd(complete + threadIdx.x, sums[threadIdx.x]);
}
"""


def peer(large: bool) -> Run:
    count = 4_000_000 if large else 6000
    orders, products = count // 4, count // 40
    i, o, p = iota(count), iota(orders), iota(products)
    region, priority = device(below(1, o, 50), np.int32), device(below(2, o, 4), np.int32)
    order, quantity = device(below(3, i, orders), np.int32), device(1 + below(6, i, 9), np.int32)
    product = device(below(4, i, products) * below(5, i, products) // products, np.int32)
    stock, cents = device(below(7, p, 900), np.int32), device(99 + below(8, p, 9900), np.int32)
    keys, wanted, granted = (cp.empty(count, np.int32) for _ in range(3))
    first = cp.empty(products, np.int32)
    kernels = Kernels(SOURCE, LINES=count)

    def run() -> cp.ndarray:
        kernels("make_keys", count, order, product, priority, keys)
        queue = cp.argsort(keys)
        kernels("gather", count, queue, product, quantity, wanted, first)
        kernels("serve", count, queue, product, wanted, cp.cumsum(wanted, dtype=np.int32), first, stock, granted)
        incomplete, lost, complete = cp.zeros(orders, np.uint8), cp.zeros(50, np.uint64), cp.zeros(50, np.int32)
        kernels("losses", count // 16, order, product, quantity, granted, region, cents, incomplete, lost)
        kernels("full_orders", orders // 8, incomplete, region, complete)
        return granted

    return run
