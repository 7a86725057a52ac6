import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit64


def peer(large: bool) -> Run:
    stars, visits, bins = (48, 320, 8192) if large else (3, 40, 256)
    ids = iota(stars, visits)
    when = iota(visits) + 0.9 * unit64(2, ids)
    light = 15 + np.sin((0.5 + 4 * unit64(1, iota(stars, 1))) * when) + 0.5 * unit64(3, ids)
    times, magnitude = device(when, np.float64), device(light, np.float64)
    power = cp.empty((stars, bins), np.float64)
    kernels = Kernels(
        r"""
KERNEL periodogram(const double* t, const double* y, double* power) {
    int star = TID / F;
    double omega = 2 * (0.02 + (double) (TID % F) / F), yc = 0, ys = 0, cc = 0, cs = 0, yy = 0;
    for (int v = 0; v < V; v++) {
        double s, c, r = y[star * V + v];
        sincospi(omega * t[star * V + v], &s, &c);
        yc += r * c; ys += r * s; cc += c * c; cs += c * s; yy += r * r;
    }
    double ss = V - cc;
    power[TID] = (ss * yc * yc + cc * ys * ys - 2 * cs * yc * ys) / (cc * ss - cs * cs) / (2 * yy / (V - 1));
}""",
        V=visits,
        F=bins,
    )

    def run() -> cp.ndarray:
        kernels("periodogram", stars * bins, times, magnitude - magnitude.mean(axis=1, keepdims=True), power)
        _ = 0.02 + power.argmax(axis=1) / bins
        return power

    return run
