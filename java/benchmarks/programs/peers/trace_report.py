"""A report on distributed traces: one sort gives the percentiles of the services and of whole requests."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota

SERVICES, SPANS_PER_TRACE = 256, 16

SOURCE = r"""
constexpr int TIME = (1 << 20) - 1;

// Whole requests are sorted as one more service.
KERNEL join(const int* trace, const int* parent, const int* micros, const u8* failed,
            int* waiting, u8* childFailed, int* latency, int* keys) {
    int i = TID;
    if (i >= SPANS) return;
    int p = parent[i];
    if (p < 0) {
        latency[trace[i]] = micros[i];
        keys[SPANS + trace[i]] = (SERVICES << 20) + micros[i];
    } else {
        atomicAdd(waiting + p, micros[i]);
        if (failed[i]) childFailed[p] = 1;
    }
}

KERNEL attribute(const int* trace, const int* service, const int* micros, const u8* failed,
                 const int* waiting, const u8* childFailed, int* keys, int* slowest, int* report) {
    int i = TID;
    if (i >= SPANS) return;
    int s = service[i], own = min(max(micros[i] - waiting[i], 0), TIME);
    keys[i] = s << 20 | own;
    if (failed[i] && !childFailed[i]) atomicAdd(report + 6 * s + 4, 1);
    atomicMax(slowest + trace[i], own * SERVICES + s);
}

__device__ int firstOf(const int* keys, int service) {
    int low = 0, high = SPANS;
    while (low < high) {
        int middle = (low + high) / 2;
        if (keys[middle] < (service << 20)) low = middle + 1; else high = middle;
    }
    return low;
}

KERNEL summarise(const int* keys, const int* latency, const int* slowest, int* report) {
    int i = TID;
    if (i >= TRACES) return;
    int limit = keys[SPANS + TRACES * 99 / 100] - (SERVICES << 20);
    if (latency[i] >= limit) atomicAdd(report + 6 * (slowest[i] % SERVICES) + 5, 1);
    if (i >= SERVICES) return;
    int first = firstOf(keys, i), calls = firstOf(keys, i + 1) - first;
    if (calls == 0) return;
    report[6 * i] = keys[first + calls * 50 / 100] & TIME;
    report[6 * i + 1] = keys[first + calls * 95 / 100] & TIME;
    report[6 * i + 2] = keys[first + calls * 99 / 100] & TIME;
    report[6 * i + 3] = calls;
}
"""


def peer(large: bool) -> Run:
    traces = 300_000 if large else 2000
    count = traces * SPANS_PER_TRACE
    index = iota(count)
    services = below(2, index, SERVICES) * below(3, index, SERVICES + 1) // SERVICES
    times = 50 + services + below(4, index, 1000) * np.where(below(5, index, 50) == 0, 40, 1)
    failures = below(6, index, 200) == 0
    parents = np.full(count, -1, np.int64)
    for place in range(SPANS_PER_TRACE - 1, 0, -1):
        spans = index[place::SPANS_PER_TRACE]
        above = spans - place + below(1, spans, place)
        parents[spans] = above
        times[above] += times[spans]
        failures[above] |= failures[spans] & (below(7, spans, 2) == 0)
    trace, parent, service, micros = (device(a, np.int32) for a in (index // SPANS_PER_TRACE, parents, services, times))
    failed = device(failures, np.uint8)
    latency = cp.empty(traces, cp.int32)
    keys = cp.empty(count + traces, cp.int32)
    kernels = Kernels(SOURCE, SPANS=count, TRACES=traces, SERVICES=SERVICES)

    def run() -> cp.ndarray:
        waiting = cp.zeros(count, cp.int32)
        child_failed = cp.zeros(count, cp.uint8)
        slowest = cp.zeros(traces, cp.int32)
        report = cp.zeros(SERVICES * 6, cp.int32)
        kernels("join", count, trace, parent, micros, failed, waiting, child_failed, latency, keys)
        kernels("attribute", count, trace, service, micros, failed, waiting, child_failed, keys, slowest, report)
        keys.sort()
        kernels("summarise", traces, keys, latency, slowest, report)
        return report

    return run
