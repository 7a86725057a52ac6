import cupy as cp
import numpy as np

from peers.common import DRAW, WARP_TOTAL, Kernels, Run, device, iota


def peer(large: bool) -> Run:
    n, steps, per_cell = (256, 16, 32) if large else (32, 4, 8)
    count = n * n * per_cell
    laplacian = 4 - 2 * np.cos(2 * np.pi * iota(n, 1) / n) - 2 * np.cos(2 * np.pi * iota(n // 2 + 1) / n)
    laplacian[0, 0] = np.inf
    green = device(1 / laplacian, np.float64)
    places, speeds = cp.empty((count, 2), np.float64), cp.empty((count, 2), np.float64)
    density, field = cp.empty((n, n), np.float64), cp.empty((n, n, 2), np.float64)
    kinetic = cp.empty((steps, count // 32), np.float64)
    kernels = Kernels(
        DRAW
        + WARP_TOTAL
        + r"""
        __device__ int node(int i, int j) { return (j & (N - 1)) * N + (i & (N - 1)); }
        __device__ double wrap(double x) { return x - N * floor(x / N); }
        KERNEL load(double2* places, double2* speeds) {
            int k = TID;
            places[k] = make_double2((double) draw(1, k) * N, (double) draw(2, k) * N);
            speeds[k] = make_double2((k % 2 == 0 ? 3.0 : -3.0) + draw(3, k) - 0.5, draw(4, k) - 0.5);
        }
        KERNEL deposit(const double2* places, double* grid) {
            double2 p = places[TID];
            int i = (int) p.x, j = (int) p.y;
            double a = p.x - i, b = p.y - j, charge = 1.0 / PER_CELL;
            atomicAdd(grid + node(i, j), charge * (1 - a) * (1 - b));
            atomicAdd(grid + node(i + 1, j), charge * a * (1 - b));
            atomicAdd(grid + node(i, j + 1), charge * (1 - a) * b);
            atomicAdd(grid + node(i + 1, j + 1), charge * a * b);
        }
        KERNEL gradient(const double* phi, double2* field) {
            int i = TID % N, j = TID / N;
            field[TID] = make_double2(0.5 * (phi[node(i - 1, j)] - phi[node(i + 1, j)]),
                                      0.5 * (phi[node(i, j - 1)] - phi[node(i, j + 1)]));
        }
        KERNEL push(double2* places, double2* speeds, const double2* __restrict__ field, double* kinetic) {
            double2 p = places[TID], v = speeds[TID];
            int i = (int) p.x, j = (int) p.y;
            double a = p.x - i, b = p.y - j;
            double2 e = field[node(i, j)], f = field[node(i + 1, j)];
            double2 g = field[node(i, j + 1)], h = field[node(i + 1, j + 1)];
            v.x += 0.2 * ((1 - b) * ((1 - a) * e.x + a * f.x) + b * ((1 - a) * g.x + a * h.x));
            v.y += 0.2 * ((1 - b) * ((1 - a) * e.y + a * f.y) + b * ((1 - a) * g.y + a * h.y));
            speeds[TID] = v;
            places[TID] = make_double2(wrap(p.x + 0.2 * v.x), wrap(p.y + 0.2 * v.y));
            double energy = warp_total(0.5 * (v.x * v.x + v.y * v.y));
            if (LANE == 0) kinetic[TID / 32] = energy;
        }
        """,
        N=n,
        PER_CELL=per_cell,
    )

    def run() -> cp.ndarray:
        kernels("load", count, places, speeds)
        potential = density
        for step in range(steps):
            density.fill(0)
            kernels("deposit", count, places, density)
            potential = cp.ascontiguousarray(cp.fft.irfft2(cp.fft.rfft2(density) * green, s=(n, n)))
            kernels("gradient", n * n, potential, field)
            kernels("push", count, places, speeds, field, kinetic[step])
        kinetic.sum(axis=1)
        return potential

    return run
