"""HamiltonianChains: a warp runs each chain, and its lanes share the cases."""

import cupy as cp
import numpy as np

from peers.common import DRAW, WARP_TOTAL, Kernels, Run, below, device, iota, unit64

SOURCE = r"""
#define EACH UNROLL for (int k = 0; k < TERMS; k++)

__device__ __forceinline__ double log_density(const double* __restrict__ features, const int* __restrict__ counts,
                                              const double (&theta)[TERMS], double (&gradient)[TERMS]) {
    double total = 0;
    EACH gradient[k] = 0;
    for (int i = LANE; i < CASES; i += 32) {
        double x[TERMS], eta = 0, y = counts[i];
        EACH { x[k] = features[k * CASES + i]; eta += theta[k] * x[k]; }
        double rate = exp(eta);
        total += y * eta - rate;
        EACH gradient[k] += (y - rate) * x[k];
    }
    total = warp_total(total);
    EACH { gradient[k] = warp_total(gradient[k]) - theta[k]; total -= 0.5 * theta[k] * theta[k]; }
    return total;
}

KERNEL sample(const double* __restrict__ features, const int* __restrict__ counts, double* draws) {
    const double step = 0.015;
    int chain = TID / 32, mine = LANE % TERMS;
    double kept = 0.5 * draw(5, chain * TERMS + mine) - 0.25;
    for (int d = 0; d < DRAWS; d++) {
        int at = chain * DRAWS + d, index = at * TERMS + mine;
        double kick = sqrt(-2 * log(1.0 - draw(3, index))) * cos(6.283185307179586 * draw(4, index));
        double theta[TERMS], momentum[TERMS], gradient[TERMS];
        EACH { theta[k] = __shfl_sync(ALL, kept, k); momentum[k] = __shfl_sync(ALL, kick, k); }
        double density = log_density(features, counts, theta, gradient), before = density;
        EACH before -= 0.5 * momentum[k] * momentum[k];
        for (int leap = 0; leap < LEAPS; leap++) {
            EACH { momentum[k] += step / 2 * gradient[k]; theta[k] += step * momentum[k]; }
            density = log_density(features, counts, theta, gradient);
            EACH momentum[k] += step / 2 * gradient[k];
        }
        EACH density -= 0.5 * momentum[k] * momentum[k];
        if (draw(6, at) < exp(density - before)) {
            EACH if (k == mine) kept = theta[k];
        }
        if (LANE < TERMS) draws[(mine * CHAINS + chain) * DRAWS + d] = kept;
    }
}

KERNEL diagnose(const double* __restrict__ draws, double* rHat, double* posteriorMean) {
    __shared__ double part[3][8];
    constexpr int KEPT = DRAWS / 2;
    double sums[3] = {};
    for (int c = threadIdx.x; c < CHAINS; c += 256) {
        const double* x = draws + (blockIdx.x * CHAINS + c + 1) * DRAWS - KEPT;
        double mean = 0;
        UNROLL for (int d = 0; d < KEPT; d++) mean += x[d] / KEPT;
        UNROLL for (int d = 0; d < KEPT; d++) sums[2] += (x[d] - mean) * (x[d] - mean);
        sums[0] += mean;
        sums[1] += mean * mean;
    }
    UNROLL for (int j = 0; j < 3; j++) {
        double total = warp_total(sums[j]);
        if (LANE == 0) part[j][threadIdx.x / 32] = total;
    }
    __syncthreads();
    if (threadIdx.x > 0) return;
    UNROLL for (int j = 0; j < 3; j++) {
        sums[j] = 0;
        for (int w = 0; w < 8; w++) sums[j] += part[j][w];
    }
    double mean = sums[0] / CHAINS, between = (sums[1] - sums[0] * mean) / (CHAINS - 1);
    posteriorMean[blockIdx.x] = mean;
    rHat[blockIdx.x] = sqrt((KEPT - 1.0) / KEPT + between / (sums[2] / (KEPT - 1) / CHAINS));
}
"""


def peer(large: bool) -> Run:
    chains = 2560 if large else 16
    kernels = Kernels(DRAW + WARP_TOTAL + SOURCE, CHAINS=chains, TERMS=8, CASES=512, DRAWS=16, LEAPS=6)
    x = 2 * unit64(1, iota(512, 8)) - 1
    x[:, 0] = 1
    features, counts = device(x.T, np.float64), device(below(2, iota(512), 3) + (x[:, 1] > 0), np.int32)
    draws, r_hat, mean = (cp.empty(n, np.float64) for n in (8 * chains * 16, 8, 8))

    def run() -> cp.ndarray:
        kernels("sample", 32 * chains, features, counts, draws, block=64)
        kernels("diagnose", 8 * 256, draws, r_hat, mean)
        return r_hat

    return run
