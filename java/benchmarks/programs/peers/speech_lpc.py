import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota


def peer(large: bool) -> Run:
    frames = 360_000 if large else 100
    i = iota((frames - 1) * 160 + 401)
    pcm = device(i % 73 * 100 + i % 19 * 200 - 6400 + below(1, i, 2000), np.int16)
    window = device(0.54 - 0.46 * np.cos(2 * np.pi * iota(400) / 399), np.float64)
    cepstra = cp.empty((frames, 16), np.float32)
    k = Kernels(
        r"""
    KERNEL k_lpc(const short* __restrict__ pcm, const double* __restrict__ window, float* out) {
        int f = TID;
        if (f >= FRAMES) return;
        const short* p = pcm + f * 160;
        double r[17] = {}, past[16] = {}, before = p[0];
        for (int i = 0; i < 400; i += 16) {
            UNROLL for (int j = 0; j < 16; j++) {
                double now = p[i + j + 1], x = window[i + j] * (now - 0.97 * before);
                before = now;
                r[0] += x * x;
                UNROLL for (int lag = 1; lag <= 16; lag++) r[lag] += x * past[(j + 16 - lag) & 15];
                past[j] = x;
            }
        }
        double a[17] = {}, b[17] = {}, c[17] = {}, error = r[0];
        UNROLL for (int m = 1; m <= 16; m++) {
            double rest = r[m];
            UNROLL for (int j = 1; j < 16; j++) if (j < m) { rest -= a[j] * r[m - j]; b[j] = a[j]; }
            double reflection = rest / error;
            UNROLL for (int j = 1; j < 16; j++) if (j < m) a[j] = b[j] - reflection * b[m - j];
            a[m] = reflection;
            error *= 1 - reflection * reflection;
        }
        UNROLL for (int m = 1; m <= 16; m++) {
            double sum = 0;
            UNROLL for (int j = 1; j < 16; j++) if (j < m) sum += j * c[j] * a[m - j];
            c[m] = a[m] + sum / m;
            out[f * 16 + m - 1] = (float) c[m];
        }
    }""",
        FRAMES=frames,
    )

    def run() -> cp.ndarray:
        k("k_lpc", frames, pcm, window, cepstra, block=128)
        return cepstra

    return run
