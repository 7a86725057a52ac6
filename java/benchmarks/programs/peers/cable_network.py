"""Boruvka's minimum spanning forest with 64-bit atomic minima, and each site's share of the cost."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

LINKS_PER_SITE = 3

SOURCE = r"""
constexpr u64 NONE = ~0ull;

KERNEL start(int* component, u64* cheapest, int* bill) {
    int c = TID;
    if (c >= SITES) return;
    component[c] = c;
    cheapest[c] = NONE;
    bill[c] = 0;
}

KERNEL offer(const int* from, const int* to, const int* cost, const int* component, u64* cheapest) {
    int link = TID;
    if (link >= LINKS) return;
    int a = component[from[link]], b = component[to[link]];
    if (a == b) return;
    u64 key = (u64) cost[link] << 32 | (u64) link;
    if (key < cheapest[a]) atomicMin(cheapest + a, key);
    if (key < cheapest[b]) atomicMin(cheapest + b, key);
}

// The summary is the total cost, the dearest cable and the number of cables.
KERNEL hook(const int* from, const int* to, const int* component, const u64* cheapest, int* parent, int* bill,
            u64* summary) {
    __shared__ int total, dearest, added;
    if (threadIdx.x == 0) total = dearest = added = 0;
    __syncthreads();
    int c = TID;
    if (c < SITES) {
        u64 key = cheapest[c];
        int above = c;
        if (key != NONE) {
            int link = (int) (key & 0xffffffffu), price = (int) (key >> 32), u = from[link], v = to[link];
            int other = component[u] == c ? component[v] : component[u];
            if (cheapest[other] != key || other < c) {
                above = other;
                atomicAdd(bill + u, price / 2);
                atomicAdd(bill + v, price - price / 2);
                atomicAdd(&total, price);
                atomicMax(&dearest, price);
                atomicAdd(&added, 1);
            }
        }
        parent[c] = above;
    }
    __syncthreads();
    if (threadIdx.x == 0 && added) {
        atomicAdd(summary, (u64) total);
        atomicMax(summary + 1, (u64) dearest);
        atomicAdd(summary + 2, (u64) added);
    }
}

KERNEL relabel(int* component, const int* parent, u64* cheapest) {
    int site = TID;
    if (site >= SITES) return;
    int c = component[site];
    while (parent[c] != c) c = parent[c];
    component[site] = c;
    cheapest[site] = NONE;
}
"""


def peer(large: bool) -> Run:
    sites = 2_000_000 if large else 5000
    links = LINKS_PER_SITE * sites
    index = iota(links)
    reach = 1 + np.where(below(2, index, 20) == 0, below(1, index, sites - 1), below(1, index, 2000))
    source = device(index // LINKS_PER_SITE, np.int32)
    to = device((index // LINKS_PER_SITE + reach) % sites, np.int32)
    cost = device(1 + np.minimum(reach, 5000) + below(3, index, 4000), np.int32)
    component, parent, bill = (cp.empty(sites, cp.int32) for _ in range(3))
    cheapest = cp.empty(sites, cp.uint64)
    kernels = Kernels(SOURCE, SITES=sites, LINKS=links)

    def run() -> cp.ndarray:
        summary = cp.zeros(3, cp.uint64)
        kernels("start", sites, component, cheapest, bill)
        cables = 0
        while True:
            kernels("offer", links, source, to, cost, component, cheapest)
            kernels("hook", sites, source, to, component, cheapest, parent, bill, summary)
            kernels("relabel", sites, component, parent, cheapest)
            before, cables = cables, int(summary.get()[2])
            if cables == before:
                return bill

    return run
