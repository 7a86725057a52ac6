import cupy as cp
import numpy as np

from peers.common import Kernels, Run, device, iota, unit


def peer(large: bool) -> Run:
    samples, probes = (256, 54_675) if large else (8, 1000)
    signal = np.float32(4) * unit(2, iota(probes)) + unit(3, iota(samples, probes))
    intensity = device((np.float32(1) + unit(1, iota(samples, 1))) * signal, np.float32)
    keys, normalised = cp.empty(samples * probes, np.uint64), cp.empty_like(intensity)
    ordered = cp.empty_like(intensity)
    reference, statistic = cp.empty(probes, np.float32), cp.empty(probes, np.float64)
    kernels = Kernels(
        r"""
KERNEL pack(const unsigned* x, u64* keys) { if (TID < S * P) keys[TID] = ((u64) (TID / P) << 32) | x[TID]; }
KERNEL average(const u64* keys, float* ordered, float* reference) {
    if (TID >= P) return;
    double sum = 0;
    for (int s = 0; s < S; s++) sum += ordered[s * P + TID] = __uint_as_float((unsigned) keys[s * P + TID]);
    reference[TID] = (float) (sum / S);
}
KERNEL normalise(const float* x, const float* ordered, const float* reference, float* out) {
    if (TID >= S * P) return;
    int low = 0, high = P;
    float value = x[TID];
    while (low < high) {
        int middle = (low + high) / 2;
        if (ordered[TID / P * P + middle] < value) low = middle + 1; else high = middle;
    }
    out[TID] = reference[low];
}
KERNEL welch(const float* x, double* statistic) {
    if (TID >= P) return;
    constexpr int H = S / 2;
    double a = 0, aa = 0, b = 0, bb = 0;
    for (int s = 0; s < H; s++) {
        double p = x[s * P + TID], q = x[(s + H) * P + TID];
        a += p; aa += p * p; b += q; bb += q * q;
    }
    statistic[TID] = (a - b) / H / sqrt((aa - a * a / H + bb - b * b / H) / (H - 1) / H + 1e-6);
}""",
        S=samples,
        P=probes,
    )

    def run() -> cp.ndarray:
        kernels("pack", samples * probes, intensity, keys)
        keys.sort()  # one radix sort, which is faster than CuPy's sort along an axis
        kernels("average", probes, keys, ordered, reference)
        kernels("normalise", samples * probes, intensity, ordered, reference, normalised)
        kernels("welch", probes, normalised, statistic)
        return statistic

    return run
