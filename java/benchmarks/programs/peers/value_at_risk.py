import cupy as cp
import numpy as np

from peers.common import Kernels, Run, below, device, iota, unit64


def peer(large: bool) -> Run:
    books, scenarios, per_book = (64, 2520, 300) if large else (4, 200, 30)
    i = iota(books * per_book)
    spot, stock = 50 + 100.0 * unit64(1, iota(100)), below(2, i, 100)
    columns = [
        below(3, i, 2),
        stock,
        spot[stock] * (0.8 + 0.4 * unit64(4, i)),
        0.1 + 2.0 * unit64(5, i),
        0.15 + 0.3 * unit64(6, i),
        below(7, i, 201) - 100,
    ]
    options, spots = device(np.stack(columns, 1), np.float64), device(spot, np.float64)
    factor = device(0.9 + 0.2 * unit64(8, iota(scenarios)), np.float64)
    move = device((0.95 + 0.1 * unit64(9, iota(scenarios, 100))).T, np.float64)
    terms, profit = cp.empty((books * per_book, 4), np.float64), cp.empty((books, scenarios), np.float64)
    shortfall = cp.empty(books, np.float64)
    k = Kernels(
        r"""
    __device__ __forceinline__ double bell(double x) {
        double t = 1 / (1 + 0.2316419 * fabs(x));
        double p = t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
        double upper = 0.3989422804014327 * exp(-x * x / 2) * p;
        return x > 0 ? 1 - upper : upper;
    }
    __device__ __forceinline__ double price(bool put, double spot, double deviation, double discounted, double inverse) {
        double d1 = log(spot * inverse) / deviation + deviation / 2;
        double call = spot * bell(d1) - discounted * bell(d1 - deviation);
        return put ? call - spot + discounted : call;
    }
    KERNEL k_today(const double* options, const double* spot, double* terms) {
        if (TID >= BOOKS * EACH) return;
        const double* o = options + 6 * TID;
        double* c = terms + 4 * TID;
        c[0] = o[4] * sqrt(o[3]); c[1] = o[2] * exp(-0.03 * o[3]); c[2] = 1 / c[1];
        c[3] = price(o[0] != 0, spot[(int) o[1]], c[0], c[1], c[2]);
    }
    KERNEL k_revalue(const double* __restrict__ options, const double* __restrict__ terms, const double* __restrict__ spot,
                     const double* __restrict__ move, const double* __restrict__ factor, double* profit) {
        int book = TID / DAYS, t = TID % DAYS;
        if (book >= BOOKS) return;
        double sum = 0, f = factor[t];
        for (int i = book * EACH; i < (book + 1) * EACH; i++) {
            const double *o = options + 6 * i, *c = terms + 4 * i;
            int s = (int) o[1];
            sum += o[5] * (price(o[0] != 0, spot[s] * move[s * DAYS + t], c[0] * f, c[1], c[2]) - c[3]);
        }
        profit[TID] = sum;
    }
    KERNEL k_tail(const double* __restrict__ profit, double* shortfall) {
        int book = TID / DAYS, t = TID % DAYS, rank = 0;
        if (book >= BOOKS) return;
        double mine = profit[TID];
        for (int u = 0; u < DAYS && rank < DAYS / 40; u += 20) {
            UNROLL for (int j = 0; j < 20; j++) {
                double v = profit[book * DAYS + u + j];
                rank += v < mine || (v == mine && u + j < t);
            }
        }
        if (rank < DAYS / 40) atomicAdd(shortfall + book, -mine / (DAYS / 40));
    }""",
        BOOKS=books,
        DAYS=scenarios,
        EACH=per_book,
    )

    def run() -> cp.ndarray:
        shortfall.fill(0)
        k("k_today", books * per_book, options, spots, terms)
        k("k_revalue", books * scenarios, options, terms, spots, move, factor, profit, block=128)
        k("k_tail", books * scenarios, profit, shortfall)
        return shortfall

    return run
