"""A thread replays each day for each team, and keeps the agents' times sorted in registers."""

import cupy as cp
import numpy as np

from peers.common import DRAW, Kernels, Run, device, iota, unit

SOURCE = r"""
constexpr int TEAMS = 16, MOST = 24;
KERNEL generate(const float* demand, float4* calls) {
    int i = TID;
    if (i >= DAYS * CALLS) return;
    float gap = -(15 / demand[i % CALLS * 16 / CALLS]) * logf(1 - draw(2, i));
    calls[i] = make_float4(gap, 40 - 180 * logf(1 - draw(3, i)), -120 * logf(1 - draw(4, i)), 0.0f);
}
KERNEL replay(const float4* __restrict__ calls, double* table) {
    int day = TID / TEAMS, team = TID % TEAMS, prompt = 0, abandoned = 0;
    if (day >= DAYS) return;
    float free_at[MOST + 1], now = 0, waited = 0;
    UNROLL for (int a = 0; a <= MOST; a++) free_at[a] = a < 9 + team ? 0.0f : 1e30f;
    for (int c = 0; c < CALLS; c += 8) {
        float4 batch[8];
        UNROLL for (int j = 0; j < 8; j++) batch[j] = calls[day * CALLS + c + j];
        UNROLL for (int j = 0; j < 8; j++) {
            now += batch[j].x;
            float wait = fmaxf(0.0f, free_at[0] - now);
            bool gone = wait > batch[j].z;
            abandoned += gone;
            prompt += !gone && wait <= 20;
            waited += fminf(wait, batch[j].z);
            float until = gone ? free_at[0] : now + wait + batch[j].y;
            UNROLL for (int a = 0; a < MOST; a++) free_at[a] = fminf(fmaxf(free_at[a], until), free_at[a + 1]);
        }
    }
    atomicAdd(table + 3 * team, 100.0 * prompt / (DAYS * CALLS));
    atomicAdd(table + 3 * team + 1, 100.0 * abandoned / (DAYS * CALLS));
    atomicAdd(table + 3 * team + 2, (double) waited / (DAYS * CALLS));
}
KERNEL choose(const double* table, int* needed) {
    int team = 0;
    while (team < TEAMS && table[3 * team] < 80) team++;
    needed[0] = 9 + team;
}
"""


def peer(large: bool) -> Run:
    days, per_day = (1024, 2000) if large else (8, 160)
    demand = device(0.75 + unit(1, iota(16)) / 2, np.float32)
    calls, needed = cp.empty(days * per_day * 4, np.float32), cp.empty(1, np.int32)
    kernels = Kernels(DRAW + SOURCE, DAYS=days, CALLS=per_day)

    def run() -> cp.ndarray:
        table = cp.zeros(48, np.float64)
        kernels("generate", days * per_day, demand, calls)
        kernels("replay", days * 16, calls, table, block=64)
        kernels("choose", 1, table, needed, block=1)
        return table

    return run
