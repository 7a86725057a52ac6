import cupy as cp
import numpy as np

from peers.common import DRAW, WARP_TOTAL, Kernels, Run


def peer(large: bool) -> Run:
    paths, steps = (500_000, 50) if large else (2000, 12)
    discount = np.float64(np.exp(-0.06 / steps))
    prices, cash = cp.empty((steps, paths), np.float64), cp.empty(paths, np.float64)
    moments = cp.empty((steps, 8), np.float64)
    rows = [(prices[t], moments[t]) for t in range(steps - 2, -1, -1)]
    kernels = Kernels(
        DRAW
        + WARP_TOTAL
        + r"""
        KERNEL simulate(double* prices, double* cash) {
            int p = TID;
            if (p >= P) return;
            double spot = 36, drift = (0.06 - 0.2 * 0.2 / 2) / T, shock = 0.2 / sqrt((double) T);
            for (int t = 0; t < T; t++) {
                double z = sqrt(-2 * log(1.0 - draw(1, p * T + t))) * cospi(2.0 * draw(2, p * T + t));
                spot *= exp(drift + shock * z);
                prices[t * P + p] = spot;
            }
            cash[p] = fmax(40 - spot, 0.0);
        }
        KERNEL regress(const double* spots, const double* cash, double discount, double* moments) {
            __shared__ double partial[8][8];
            double m[8] = {};
            for (int p = TID; p < P; p += gridDim.x * blockDim.x) {
                double spot = spots[p], x = spot / 40 - 1, y = discount * cash[p], q = x * x;
                if (spot < 40) {
                    m[0] += 1; m[1] += x; m[2] += q; m[3] += q * x; m[4] += q * q;
                    m[5] += y; m[6] += x * y; m[7] += q * y;
                }
            }
            UNROLL for (int k = 0; k < 8; k++) {
                double sum = warp_total(m[k]);
                if (LANE == 0) partial[threadIdx.x / 32][k] = sum;
            }
            __syncthreads();
            if (threadIdx.x < 8) {
                double sum = 0;
                for (int w = 0; w < 8; w++) sum += partial[w][threadIdx.x];
                atomicAdd(moments + threadIdx.x, sum);
            }
        }
        KERNEL exercise(const double* spots, double* cash, double discount, const double* m) {
            int p = TID;
            if (p >= P) return;
            double a = m[2] * m[4] - m[3] * m[3], b = m[2] * m[3] - m[1] * m[4], c = m[1] * m[3] - m[2] * m[2];
            double d = m[0] * m[4] - m[2] * m[2], e = m[1] * m[2] - m[0] * m[3], f = m[0] * m[2] - m[1] * m[1];
            double c0 = a * m[5] + b * m[6] + c * m[7], c1 = b * m[5] + d * m[6] + e * m[7];
            double c2 = c * m[5] + e * m[6] + f * m[7], x = spots[p] / 40 - 1, now = 40 - spots[p];
            double later = (c0 + x * (c1 + x * c2)) / (m[0] * a + m[1] * b + m[2] * c);
            cash[p] = now > 0 && now > later ? now : discount * cash[p];
        }
        """,
        P=paths,
        T=steps,
    )

    def run() -> cp.ndarray:
        moments.fill(0)
        kernels("simulate", paths, prices, cash)
        for spots, sums in rows:
            kernels("regress", min(paths, 1 << 17), spots, cash, discount, sums)
            kernels("exercise", paths, spots, cash, discount, sums)
        cash.mean()
        return cash

    return run
