import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit64


def peer(large: bool) -> Run:
    n, iterations = (200_000, 8) if large else (400, 3)
    i = iota(n, 16)
    points = device(
        2.0 * unit64(2, below(1, iota(n, 1), 16) * 16 + iota(1, 16)) + unit64(3, i) + unit64(4, i), np.float64
    )
    mean, precision, scale = cp.empty(256, np.float64), cp.empty(256, np.float64), cp.empty(16, np.float64)
    sums = cp.empty(3 * 256, np.float64)
    k = Kernels(
        r"""
    KERNEL k_model(const double* points, double* sums, double* mean, double* precision, double* scale, int first) {
        int i = threadIdx.x;
        double mass = first ? 1.0 : sums[i], m = first ? points[i] : sums[256 + i] / mass;
        double p = first ? 1.0 : 1 / (sums[512 + i] / mass - m * m + 1e-3), l = 0.5 * log(p);
        for (int o = 8; o; o /= 2) l += __shfl_xor_sync(ALL, l, o);
        mean[i] = m; precision[i] = p;
        if (i % 16 == 0) scale[i / 16] = log(mass) + l;
        sums[i] = 0; sums[256 + i] = 0; sums[512 + i] = 0;
    }
    // Tiles of 128 points: a thread scores half of a point's clusters, then sums for one cluster and dimension.
    KERNEL k_em(const double* __restrict__ points, const double* __restrict__ mean, const double* __restrict__ precision,
                const double* __restrict__ scale, double* sums) {
        __shared__ double x[128][17], r[128][17], top[2][128], total[2][128];
        __shared__ double2 model[256];
        int me = threadIdx.x, p = me % 128, part = me / 128;
        model[me] = make_double2(mean[me], precision[me]);
        double s0 = 0, s1 = 0, s2 = 0;
        for (int base = blockIdx.x * 128; base < N; base += gridDim.x * 128) {
            __syncthreads();
            for (int j = me; j < 2048; j += 256) x[j / 16][j % 16] = points[min(base * 16 + j, N * 16 - 1)];
            __syncthreads();
            double score[8] = {}, high = -1e300, sum = 0;
            _Pragma("unroll 2") for (int d = 0; d < 16; d++) {
                double v = x[p][d];
                UNROLL for (int c = 0; c < 8; c++) { double2 m = model[(part * 8 + c) * 16 + d]; score[c] += (v - m.x) * (v - m.x) * m.y; }
            }
            UNROLL for (int c = 0; c < 8; c++) { score[c] = scale[part * 8 + c] - 0.5 * score[c]; high = fmax(high, score[c]); }
            top[part][p] = high;
            __syncthreads();
            high = fmax(top[0][p], top[1][p]);
            UNROLL for (int c = 0; c < 8; c++) { score[c] = exp(score[c] - high); sum += score[c]; }
            total[part][p] = sum;
            __syncthreads();
            double share = base + p < N ? 1 / (total[0][p] + total[1][p]) : 0.0;
            UNROLL for (int c = 0; c < 8; c++) r[p][part * 8 + c] = score[c] * share;
            __syncthreads();
            _Pragma("unroll 8") for (int j = 0; j < 128; j++) {
                double w = r[j][me / 16], v = x[j][me % 16];
                s0 += w; s1 += w * v; s2 += w * v * v;
            }
        }
        atomicAdd(sums + me, s0); atomicAdd(sums + 256 + me, s1); atomicAdd(sums + 512 + me, s2);
    }""",
        N=n,
    )

    def run() -> cp.ndarray:
        k("k_model", 256, points, sums, mean, precision, scale, np.int32(1))
        for _ in range(iterations):
            k("k_em", 256 * min(528, (n + 127) // 128), points, mean, precision, scale, sums)
            k("k_model", 256, points, sums, mean, precision, scale, np.int32(0))
        return mean

    return run
