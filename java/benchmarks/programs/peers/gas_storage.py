"""Backward induction with a kernel for each day, replayed as a CUDA graph, and a thread for each path."""

import cupy as cp
import numpy as np

from peers.common import DRAW, Kernels, Run, device, iota, unit64

SOURCE = r"""
constexpr int NODES = 129, LEVELS = 256;
__device__ double up_chance(int node) { return 0.5 * (NODES - 1 - node) / (NODES - 1); }
__device__ double cash(int move, double spot) { return -move * spot - 0.125 * abs(move); }
KERNEL decide(const double* price, const double* later, double* worth, signed char* policy, int day) {
    __shared__ double expected[LEVELS];
    int node = blockIdx.x, level = threadIdx.x, choice = 0;
    double up = up_chance(node), spot = price[day * NODES + node], best = -1e300;
    double above = later[min(node + 1, NODES - 1) * LEVELS + level], under = later[max(node - 1, 0) * LEVELS + level];
    expected[level] = day == DAYS - 1 ? 0.0 : 0.9999 * (up * above + 0.5 * later[TID] + (0.5 - up) * under);
    __syncthreads();
    UNROLL for (int move = -8; move <= 4; move++) {
        if (level + move < 0 || level + move >= LEVELS) continue;
        double total = cash(move, spot) + expected[level + move];
        if (total > best) {
            best = total;
            choice = move;
        }
    }
    worth[TID] = best;
    policy[day * NODES * LEVELS + TID] = choice;
}
KERNEL follow(const double* price, const signed char* policy, double* profit) {
    if (TID >= PATHS) return;
    int node = NODES / 2, level = LEVELS / 4;
    double total = 0, factor = 1;
    for (int day = 0; day < DAYS; day++) {
        int move = policy[(day * NODES + node) * LEVELS + level];
        total += factor * cash(move, price[day * NODES + node]);
        factor *= 0.9999;
        level += move;
        float u = draw(2, (i64) TID * DAYS + day);
        if (u < 0.5f) node += u < up_chance(node) ? 1 : -1;
    }
    profit[TID] = total;
}
"""


def peer(large: bool) -> Run:
    days, paths = (365, 200_000) if large else (12, 1000)
    d = iota(days, 1)
    forward = 24 + 12.0 * np.abs(d - days // 2) / days + unit64(1, d)
    price = device(forward * (1 + (iota(1, 129) - 64) / 80.0), np.float64)
    worth = [cp.zeros(129 * 256, np.float64) for _ in range(2)]
    policy, profit, risk = cp.empty(days * 129 * 256, np.int8), cp.empty(paths, np.float64), cp.empty(2, np.float64)
    kernels = Kernels(DRAW + SOURCE, DAYS=days, PATHS=paths)

    def induct() -> None:
        for day in reversed(range(days)):
            kernels("decide", 129 * 256, price, worth[1 - day % 2], worth[day % 2], policy, np.int32(day))

    induct()
    cp.cuda.Device().synchronize()
    stream = cp.cuda.Stream(non_blocking=True)
    with stream:
        stream.begin_capture()
        induct()
        graph = stream.end_capture()

    # The graph holds only addresses, so the closure keeps their arrays alive.
    def run(alive: object = worth) -> cp.ndarray:
        graph.launch()
        kernels("follow", paths, price, policy, profit)
        risk[0] = mean = profit.sum() / paths
        risk[1] = cp.sqrt(cp.square(profit - mean).sum() / paths)
        return profit

    return run
