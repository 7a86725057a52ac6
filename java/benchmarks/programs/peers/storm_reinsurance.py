"""Prices storms on a book of properties, nets simulated years through treaties, and reads off the tail."""

from __future__ import annotations

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit64

SOURCE = r"""
struct Storm { double x, y, c, s, peak, radius; };
struct Property { double x, y, value, deductible, limit, half_damage; };
__device__ double layer(double loss, double attachment, double limit) {
    return fmin(fmax(loss - attachment, 0.0), limit);
}

// A block has one storm in each thread, and CHUNK properties.
KERNEL price(const Storm* storms, const Property* __restrict__ book, double* storm_loss) {
    int s = blockIdx.x % BLOCKS * 256 + threadIdx.x, first = blockIdx.x / BLOCKS * CHUNK;
    if (s >= STORMS) return;
    Storm storm = storms[s];
    double r2 = storm.radius * storm.radius, strength = storm.peak * r2, sum = 0;
    for (int i = first; i < first + CHUNK; i++) {
        const Property& p = book[i];
        double dx = p.x - storm.x, dy = p.y - storm.y;
        double along = dx * storm.c + dy * storm.s, across = dx * storm.s - dy * storm.c;
        double spread = r2 + across * across + along * along / 16;
        if (strength <= 25 * spread) continue;
        double v = (strength - 25 * spread) / (spread * (p.half_damage - 25)), cube = v * v * v;
        sum += layer(p.value * cube / (1 + cube), p.deductible, p.limit);
    }
    atomicAdd(storm_loss + s, sum);
}

KERNEL retain(const int* first_of_year, const int* occurrences, const double* storm_loss, double* retained) {
    if (TID >= YEARS) return;
    double net = 0, lower = 0, upper = 0;
    for (int i = first_of_year[TID], end = first_of_year[TID + 1]; i < end; i++) {
        double loss = storm_loss[occurrences[i]];
        net += loss;
        lower += layer(loss, 200, 300);
        upper += layer(loss, 500, 700);
    }
    net -= fmin(lower, 900.0) + fmin(upper, 1400.0);
    net -= 0.2 * net;
    retained[TID] = net - layer(net, 900, 500);
}
"""

RETURN_PERIODS = (10, 25, 50, 100, 200, 250, 500, 1000)


def peer(large: bool) -> Run:
    count, properties, years, scale = (5000, 60000, 2_000_000, 1) if large else (100, 3000, 5000, 20)
    s, i, y = iota(count), iota(properties), iota(years)
    heading = np.pi * unit64(3, s)
    track = [1000 * unit64(1, s), 1000 * unit64(2, s), np.cos(heading), np.sin(heading)]
    storms = device(np.stack([*track, 35 + 40 * unit64(4, s), 30 + 60 * unit64(5, s)], axis=1), np.float64)
    value = scale * (0.1 + unit64(8, i))
    terms = [value, 0.01 * (1 + below(9, i, 3)) * value, 0.6 * value, 60.0 + 10 * below(10, i, 4)]
    book = device(np.stack([1000 * unit64(6, i), 1000 * unit64(7, i), *terms], axis=1), np.float64)
    starts = np.zeros(years + 1, np.int64)
    starts[1:] = np.cumsum(below(11, y, 5) + below(12, y, 8))
    first_of_year, occurrences = device(starts, np.int32), device(below(13, iota(int(starts[-1])), count), np.int32)
    tail = np.array([years // period for period in RETURN_PERIODS])
    last, length = device(tail - 1, np.int64), device(tail, np.float64)
    storm_loss, retained = cp.empty(count, np.float64), cp.empty(years, np.float64)
    blocks, chunk = (count + 255) // 256, 250
    kernels = Kernels(SOURCE, STORMS=count, YEARS=years, BLOCKS=blocks, CHUNK=chunk)

    def run() -> cp.ndarray:
        storm_loss.fill(0)
        kernels("price", properties // chunk * blocks * 256, storms, book, storm_loss)
        kernels("retain", years, first_of_year, occurrences, storm_loss, retained)
        retained.sort()
        worst = retained[::-1][: years // RETURN_PERIODS[0]]
        return cp.cumsum(worst).take(last) / length

    return run
