import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    w, h = (1600, 900) if large else (80, 16)
    i = iota(w * h)
    shift = below(2, i // w // 50 * 100 + i % w // 70, 60)
    images = device(np.stack([below(1, i + 64 - shift, 240) + below(3, i, 16), below(1, i + 64, 240)]), np.int32)
    census, disparity = cp.empty((2, w * h), np.int32), cp.empty(w * h, np.int32)
    paths = cp.empty((4, w * h, 64), np.uint8)
    k = Kernels(
        r"""
    KERNEL k_census(const int* __restrict__ image, int* out) {
        int i = TID, x = i % W, y = i / W % H, b = 0;
        if (i >= 2 * W * H) return;
        UNROLL for (int v = -2; v <= 2; v++) {
            UNROLL for (int u = -2; u <= 2; u++)
                b = b << 1 | (int) (x + u >= 0 && x + u < W && y + v >= 0 && y + v < H && image[i + v * W + u] < image[i]);
        }
        out[i] = b;
    }
    // A warp walks one line in one direction, with two disparities in each lane.
    KERNEL k_walk(const int* __restrict__ census, unsigned short* __restrict__ paths) {
        int line = TID / 32, lane = LANE, x, y, dx = 0, dy = 0, steps, path;
        if (line >= 2 * (W + H)) return;
        if (line < 2 * H) { path = line / H; y = line % H; x = path ? W - 1 : 0; dx = path ? -1 : 1; steps = W; }
        else { line -= 2 * H; path = 2 + line / W; x = line % W; y = path == 3 ? H - 1 : 0; dy = path == 3 ? -1 : 1; steps = H; }
        int a = 0, b = 0, low = 0, d = 2 * lane;
        for (int s = 0; s < steps; s += 4) {
            int ca[4], cb[4];
            UNROLL for (int j = 0; j < 4; j++) {
                int u = x + j * dx, p = (y + j * dy) * W + u, l = census[p];
                int ra = census[W * H + p - d], rb = census[W * H + p - d - 1];
                ca[j] = d <= u ? __popc(l ^ ra) : 24;
                cb[j] = d + 1 <= u ? __popc(l ^ rb) : 24;
            }
            UNROLL for (int j = 0; j < 4; j++) {
                int under = __shfl_up_sync(ALL, b, 1), over = __shfl_down_sync(ALL, a, 1);
                int na = ca[j] + min(min(a, low + 20), min(under, b) + 3) - low;
                int nb = cb[j] + min(min(b, low + 20), min(over, a) + 3) - low;
                a = na; b = nb;
                low = __reduce_min_sync(ALL, min(a, b));
                paths[(path * W * H + y * W + x) * 32 + lane] = (unsigned short) (a | b << 8);
                x += dx; y += dy;
            }
        }
    }
    // Four lanes share a pixel. A path's cost is at most 44, so four of them add within a byte.
    KERNEL k_winner(const uint4* __restrict__ paths, int* disparity) {
        int i = min(TID, W * H * 4 - 1), best = 1 << 30;
        unsigned sum[4] = {};
        UNROLL for (int p = 0; p < 4; p++) {
            uint4 v = paths[p * W * H * 4 + i];
            sum[0] += v.x; sum[1] += v.y; sum[2] += v.z; sum[3] += v.w;
        }
        UNROLL for (int j = 0; j < 16; j++) best = min(best, (int) (sum[j / 4] >> (j % 4 * 8) & 255) * 64 + i % 4 * 16 + j);
        best = min(best, __shfl_xor_sync(ALL, best, 1));
        best = min(best, __shfl_xor_sync(ALL, best, 2));
        if (i % 4 == 0) disparity[i / 4] = best & 63;
    }""",
        W=w,
        H=h,
    )

    def run() -> cp.ndarray:
        k("k_census", 2 * w * h, images, census)
        k("k_walk", 64 * (w + h), census, paths, block=128)
        k("k_winner", 4 * w * h, paths, disparity)
        return disparity

    return run
