"""FeederFlow: a thread solves each case, with its voltages and currents in local arrays."""

import cupy as cp
import numpy as np

from peers.common import DRAW, WARP_TOTAL, Kernels, Run, below, device, iota, unit64

SOURCE = r"""
// A bus is its line's resistance and reactance, its demand and its solar capacity.
KERNEL solve(const int* __restrict__ parent, const double* __restrict__ bus, double* losses, int* violations) {
    double2 voltage[BUSES], current[BUSES];
    double level = 0.5 + draw(5, TID), sun = draw(7, TID);
    for (int b = 0; b < BUSES; b++) voltage[b] = make_double2(1, 0);
    for (int sweep = 0; sweep < 20; sweep++) {
        for (int b = 0; b < BUSES; b++) {
            double demand = bus[4 * b + 2] * level * (0.5 + draw(6, TID * BUSES + b));
            double2 v = voltage[b];
            double scale = 1 / (v.x * v.x + v.y * v.y);
            double p = (demand - bus[4 * b + 3] * sun) * scale, q = 0.3 * demand * scale;
            current[b] = make_double2(p * v.x + q * v.y, p * v.y - q * v.x);
        }
        for (int b = BUSES - 1; b > 0; b--) {
            double2 own = current[b], up = current[parent[b]];
            current[parent[b]] = make_double2(up.x + own.x, up.y + own.y);
        }
        double change = 0;
        for (int b = 1; b < BUSES; b++) {
            double2 up = voltage[parent[b]], i = current[b], old = voltage[b];
            double r = bus[4 * b], x = bus[4 * b + 1];
            double2 v = make_double2(up.x - (r * i.x - x * i.y), up.y - (r * i.y + x * i.x));
            change = fmax(change, (v.x - old.x) * (v.x - old.x) + (v.y - old.y) * (v.y - old.y));
            voltage[b] = v;
        }
        if (change < 1e-12) break;
    }
    double loss = 0;
    for (int b = 1; b < BUSES; b++) {
        double2 v = voltage[b], i = current[b];
        loss += bus[4 * b] * (i.x * i.x + i.y * i.y);
        int low = warp_total((int) (v.x * v.x + v.y * v.y < 0.95 * 0.95));
        if (LANE == 0 && low > 0) atomicAdd(violations + b, low);
    }
    losses[TID] = loss;
}
"""


def peer(large: bool) -> Run:
    cases = 262_144 if large else 512
    kernels = Kernels(DRAW + WARP_TOTAL + SOURCE, BUSES=64)
    b = iota(64)
    parent = device(np.maximum(0, b - 1 - below(1, b, 4)), np.int32)
    line = [0.002 + 0.004 * unit64(2, b), 0.002 + 0.003 * unit64(3, b)]
    bus = device(np.stack([*line, 0.01 + 0.03 * unit64(4, b), np.where(b % 3 == 0, 0.06, 0)], axis=1), np.float64)
    losses = cp.empty(cases, np.float64)

    def run() -> cp.ndarray:
        kernels("solve", cases, parent, bus, losses, cp.zeros(64, np.int32), block=128)
        cp.sort(losses)[cases * 99 // 100]
        return losses

    return run
