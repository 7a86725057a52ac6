import cupy as cp
import numpy as np

from peers.common import WARP_TOTAL, Host, Kernels, Run, below, device, iota, unit


def peer(large: bool) -> Run:
    users, items, ratings, sweeps = (24_000, 4000, 800_000, 3) if large else (120, 40, 1500, 2)
    index = iota(ratings)
    user, item = below(1, index, users), np.minimum(below(2, index, items), below(3, index, items))
    stars = 1 + (user + item) % 4 + below(4, index, 2)

    def grouped(count: int, own: Host, other: Host) -> tuple[cp.ndarray, cp.ndarray, cp.ndarray]:
        order = np.argsort(own, kind="stable")
        offsets = np.concatenate([[0], np.cumsum(np.bincount(own, minlength=count))])
        return device(offsets, np.int32), device(other[order], np.int32), device(stars[order], np.float32)

    by_user, by_item = grouped(users, user, item), grouped(items, item, user)
    initial = device(unit(5, iota(items, 16)), np.float32)
    user_factors, item_factors = cp.empty((users, 16), np.float32), cp.empty((items, 16), np.float32)
    squares = cp.empty(users, np.float64)
    kernels = Kernels(
        WARP_TOTAL
        + r"""
        // A warp has one system. Each half sums alternate ratings, and a lane holds one row of the matrix.
        KERNEL fit(const int* offsets, const int* partners, const float* stars, const float* __restrict__ known,
                   float* factors) {
            int row = TID / 32, i = LANE % 16, from = offsets[row], to = offsets[row + 1];
            float a[17] = {};
            for (int r = from + LANE / 16; r < to; r += 2) {
                const float* other = known + partners[r] * 16;
                float own = other[i];
                UNROLL for (int j = 0; j < 4; j++) {
                    float4 v = ((const float4*) other)[j];
                    a[4 * j] += own * v.x; a[4 * j + 1] += own * v.y;
                    a[4 * j + 2] += own * v.z; a[4 * j + 3] += own * v.w;
                }
                a[16] += own * stars[r];
            }
            UNROLL for (int j = 0; j < 17; j++) {
                a[j] += __shfl_xor_sync(ALL, a[j], 16);
                if (j == i) a[j] += 0.05f * (to - from + 1);
            }
            UNROLL for (int k = 0; k < 16; k++) {
                float inverse = 1 / __shfl_sync(ALL, a[k], k);
                UNROLL for (int j = k + 1; j < 17; j++) {
                    float scaled = __shfl_sync(ALL, a[j], k) * inverse;
                    a[j] = i == k ? scaled : a[j] - a[k] * scaled;
                }
            }
            if (LANE < 16) factors[row * 16 + i] = a[16];
        }
        KERNEL evaluate(const int* offsets, const int* partners, const float* stars, const float4* users,
                        const float4* items, double* squares) {
            int row = TID / 32;
            double sum = 0;
            for (int r = offsets[row] + LANE; r < offsets[row + 1]; r += 32) {
                float miss = stars[r];
                UNROLL for (int j = 0; j < 4; j++) {
                    float4 u = users[row * 4 + j], v = items[partners[r] * 4 + j];
                    miss -= u.x * v.x + u.y * v.y + u.z * v.z + u.w * v.w;
                }
                sum += (double) miss * miss;
            }
            sum = warp_total(sum);
            if (LANE == 0) squares[row] = sum;
        }
        """
    )

    def run() -> cp.ndarray:
        for sweep in range(sweeps):
            kernels("fit", 32 * users, *by_user, item_factors if sweep else initial, user_factors)
            kernels("fit", 32 * items, *by_item, user_factors, item_factors)
        kernels("evaluate", 32 * users, *by_user, user_factors, item_factors, squares)
        cp.sqrt(squares.sum() / ratings)
        return user_factors

    return run
