"""Scores parameter sets of the GR4J runoff model against a gauge, and gives daily flow bands from the best."""

from __future__ import annotations

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit64

SOURCE = r"""
__device__ double arrived(double t) {
    if (t >= 2) return 1;
    return t <= 1 ? 0.5 * t * t * sqrt(t) : 1 - 0.5 * (2 - t) * (2 - t) * sqrt(2 - t);
}

__device__ double outflow(double store, double per_capacity) {
    double fill = store * per_capacity, square = fill * fill;
    return store * (1 - rsqrt(sqrt(1 + square * square)));
}

struct Basin {
    double capacity, per_soil, exchange, per_river, melt, snow, soil, river, hydrograph[8], pending[8];

    __device__ __forceinline__ Basin(const double* p) {
        capacity = p[0]; per_soil = 1 / p[0]; exchange = p[1]; per_river = 1 / p[2]; melt = p[4];
        snow = 0; soil = 0.5 * p[0]; river = 0.5 * p[2];
        UNROLL for (int k = 0; k < 8; k++) {
            hydrograph[k] = arrived((k + 1) / p[3]) - arrived(k / p[3]);
            pending[k] = 0;
        }
    }

    __device__ __forceinline__ double step(const double* day) {
        double water = 0;
        if (day[1] < 0) {
            snow += day[0];
        } else {
            double melted = fmin(snow, melt * day[1]);
            snow -= melted;
            water = day[0] + melted;
        }
        double net = water - day[2], fill = soil * per_soil, runoff = 0, t = tanh(fabs(net) * per_soil);
        if (net > 0) {
            double soaked = capacity * (1 - fill * fill) * t / (1 + fill * t);
            soil += soaked;
            runoff = net - soaked;
        } else {
            soil -= soil * (2 - fill) * t / (1 + (1 - fill) * t);
        }
        double percolation = outflow(soil, per_soil * (1 / 2.25));
        soil -= percolation;
        runoff += percolation;
        UNROLL for (int k = 0; k < 7; k++) pending[k] = pending[k + 1] + hydrograph[k] * runoff;
        pending[7] = hydrograph[7] * runoff;
        double level = river * per_river, gain = exchange * level * level * level * sqrt(level);
        river = fmax(0.0, river + 0.9 * pending[0] + gain);
        double released = outflow(river, per_river);
        river -= released;
        return released + fmax(0.0, 0.1 * pending[0] + gain);
    }
};

KERNEL score(const double* candidates, const double* weather, const double* gauge, double variation,
             double* efficiency) {
    if (TID >= CANDIDATES) return;
    Basin basin(candidates + 5 * TID);
    double squares = 0;
    for (int d = 0; d < DAYS; d++) {
        double error = basin.step(weather + 3 * d) - gauge[d];
        if (d >= WARM_UP) squares += error * error;
    }
    efficiency[TID] = 1 - squares / variation;
}

KERNEL simulate(const double* candidates, const i64* chosen, int count, const double* weather, double* flows) {
    if (TID >= count) return;
    Basin basin(candidates + 5 * chosen[TID]);
    for (int d = 0; d < DAYS; d++) flows[d * count + TID] = basin.step(weather + 3 * d);
}
"""


def peer(large: bool) -> Run:
    count, days, warm_up, kept = 40000 if large else 400, 730, 120, 128
    kernels = Kernels(SOURCE, CANDIDATES=count, DAYS=days, WARM_UP=warm_up)
    d, i = iota(days), iota(count)
    wet = np.maximum(0, unit64(1, d) - 0.5)
    temperature = 20 - np.abs(d % 365 - 182) / 7.0 + 8.0 * unit64(2, d) - 4
    weather = device(np.stack([90 * wet * wet, temperature, np.maximum(0, 0.2 * temperature)], axis=1), np.float64)
    truth, gauge = device(np.array([350, -0.5, 90, 1.7, 3]), np.float64), cp.empty(days, np.float64)
    kernels("simulate", 1, truth, cp.zeros(1, np.int64), np.int32(1), weather, gauge, block=32)
    gauge *= device(0.9 + 0.2 * unit64(3, d), np.float64)
    variation = np.float64(float(gauge[warm_up:].var()) * (days - warm_up))
    ranges = [(100, 1100), (-5, 8), (20, 280), (1, 3), (1, 5)]
    columns = [low + width * unit64(4 + k, i) for k, (low, width) in enumerate(ranges)]
    candidates = device(np.stack(columns, axis=1), np.float64)
    efficiency, flows = cp.empty(count, np.float64), cp.empty((days, kept), np.float64)
    ranks = device(np.array([kept // 20, kept // 2, kept - 1 - kept // 20]), np.int64)

    def run() -> cp.ndarray:
        kernels("score", count, candidates, weather, gauge, variation, efficiency, block=64)
        best = cp.argsort(-efficiency)[:kept]
        kernels("simulate", kept, candidates, best, np.int32(kept), weather, flows, block=32)
        return cp.sort(flows, axis=1).take(ranks, axis=1)

    return run
