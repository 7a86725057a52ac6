"""An ensemble of wildfires, with a launch for each step."""

import cupy as cp
import numpy as np

from peers.common import DRAW, WARP_TOTAL, Kernels, Run, below, device, iota, unit64

SOURCE = r"""
constexpr int CELLS = N * N;
KERNEL advance(const signed char* __restrict__ state, signed char* next, const u8* fuel, const float* kinds,
               const float* elevation, const float* wind, int step) {
    int i = TID;
    if (i >= FIRES * CELLS) return;
    int now = state[i], cell = i % CELLS, x = cell % N, y = cell / N;
    if (now != 0) {
        next[i] = now > 1 ? now - 1 : -1;
        return;
    }
    const int DX[8] = {1, 1, 0, -1, -1, -1, 0, 1}, DY[8] = {0, 1, 1, 1, 0, -1, -1, -1};
    int burning = 0;
    UNROLL for (int d = 0; d < 8; d++) {
        unsigned u = x + DX[d], v = y + DY[d];
        if (u < N && v < N && state[i + DY[d] * N + DX[d]] > 0) burning |= 1 << d;
    }
    if (burning) {
        const float* kind = kinds + 3 * fuel[cell];
        float escapes = 1;
        UNROLL for (int d = 0; d < 8; d++) {
            if (!(burning >> d & 1)) continue;
            float uphill = 1 + (elevation[cell] - elevation[cell + DY[d] * N + DX[d]]) / 32;
            escapes *= 1 - __fmul_rn(kind[0] * wind[i / CELLS * 8 + d], uphill);
        }
        if (draw(10 + step, i) >= escapes) now = (int) kind[1];
    }
    next[i] = now;
}
KERNEL summarise(const signed char* state, const u8* fuel, const float* kinds, float* chance, int* loss) {
    int cell = TID, burnt = 0, value = (int) kinds[3 * fuel[cell] + 2];
    for (int f = 0; f < FIRES; f++) {
        int hit = state[f * CELLS + cell] != 0, lost = warp_total(hit * value);
        burnt += hit;
        if (LANE == 0 && lost) atomicAdd(loss + f, lost);
    }
    chance[cell] = (float) burnt / FIRES;
}
KERNEL ignite(signed char* state, const int* origin) {
    if (TID < FIRES * CELLS) state[TID] = TID % CELLS == origin[TID / CELLS] ? 6 : 0;
}
"""


def peer(large: bool) -> Run:
    n, fires, steps = (192, 48, 80) if large else (40, 4, 12)
    cells = n * n
    i, f = iota(cells), iota(fires, 1)
    x, y = i % n, i // n
    fuel = device(below(1, y // 3 * n + x // 3, 5), np.uint8)
    kinds = device(np.array([[0, 1, 0], [0.45, 1, 1], [0.3, 2, 3], [0.18, 4, 10], [0.1, 3, 500]]), np.float32)
    elevation = device(3 * np.abs(x % 50 - 25) + 2 * np.abs(y % 70 - 35) + unit64(2, i), np.float32)
    dx, dy = np.array([1, 1, 0, -1, -1, -1, 0, 1]), np.array([0, 1, 1, 1, 0, -1, -1, -1])
    wind = device(1 - ((below(3, f, 7) - 3) * dx + (below(4, f, 7) - 3) * dy) / 8, np.float32)
    origin = device(below(5, f, cells), np.int32)
    states = [cp.empty(fires * cells, np.int8) for _ in range(2)]
    chance, loss = cp.empty(cells, np.float32), cp.empty(fires, np.int32)
    kernels = Kernels(DRAW + WARP_TOTAL + SOURCE, N=n, FIRES=fires)

    def run() -> cp.ndarray:
        loss.fill(0)
        state, after = states
        kernels("ignite", fires * cells, state, origin)
        for step in range(steps):
            kernels("advance", fires * cells, state, after, fuel, kinds, elevation, wind, np.int32(step))
            state, after = after, state
        kernels("summarise", cells, state, fuel, kinds, chance, loss, block=64)
        return chance

    return run
