"""Bond spreads and key-rate risk, with a thread for each bond."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit64

SOURCE = r"""
KERNEL bootstrap(const double* par, double* logs) {
    int year = TID;
    if (year > 30) return;
    double annuity = 0, discount = 1;
    for (int y = 0; y < year; y++) {
        discount = (1 - par[y] * annuity) / (1 + par[y]);
        annuity += discount;
    }
    logs[year] = log(discount);
}
__device__ double discount_at(const double* logs, double time, double spread) {
    int year = (int) time;
    return exp(logs[year] + (time - year) * (logs[year + 1] - logs[year]) - spread * time);
}
KERNEL analyse(const double* __restrict__ logs, const double* terms, const int* frequency, const int* book,
               double* spreads, double* durations, double* risk) {
    int i = TID;
    if (i >= N) return;
    double period = 1.0 / frequency[i], coupon = terms[i] * period, maturity = terms[N + i], price = terms[2 * N + i];
    int payments = (int) ceil(maturity * frequency[i]);
    double spread = 0;
    for (int pass = 0; pass < 20; pass++) {
        double value = 0, slope = 0;
        for (int k = 0; k < payments; k++) {
            double time = maturity - k * period, present = (k ? coupon : coupon + 1) * discount_at(logs, time, spread);
            value += present, slope += present * time;
        }
        double step = (value - price) / slope;
        spread += step;
        if (fabs(step) < 1e-7) break;
    }
    double exposure[6] = {}, total = 0;
    for (int k = 0; k < payments; k++) {
        double time = maturity - k * period;
        exposure[(int) time / 5] += time * (k ? coupon : coupon + 1) * discount_at(logs, time, spread);
    }
    for (int b = 0; b < 6; b++) {
        total += exposure[b];
        if (exposure[b] != 0) atomicAdd(risk + book[i] * 6 + b, 1e-4 * terms[3 * N + i] * exposure[b]);
    }
    spreads[i] = spread;
    durations[i] = total / price;
}
"""


def peer(large: bool) -> Run:
    n = 500_000 if large else 2000
    i, year = iota(n), iota(30)
    coupon, maturity, price = 0.02 + 0.05 * unit64(1, i), 0.5 + 29 * unit64(2, i), 0.85 + 0.2 * unit64(4, i)
    terms = device(np.stack([coupon, maturity, price, 1e5 * (1 + below(5, i, 50))]), np.float64)
    frequency, book = device(1 << below(3, i, 3), np.int32), device(below(6, i, 200), np.int32)
    par = device(0.02 + 0.02 * year / (year + 5), np.float64)
    logs, spreads, durations, risk = cp.empty(31), cp.empty(n), cp.empty(n), cp.empty(200 * 6)
    kernels = Kernels(SOURCE, N=n)

    def run() -> cp.ndarray:
        risk.fill(0)
        kernels("bootstrap", 31, par, logs, block=32)
        kernels("analyse", n, logs, terms, frequency, book, spreads, durations, risk, block=128)
        return risk

    return run
