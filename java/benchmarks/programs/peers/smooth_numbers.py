"""SmoothNumbers: a thread factors each number, with a small stack of cofactors."""

import cupy as cp
import numpy as np

from peers.common import Kernels, Run, bits, device, iota

SOURCE = r"""
struct Modulus {
    u64 n, inverse, one;

    __device__ Modulus(u64 odd) : n(odd), inverse(odd), one((0 - odd) % odd) {
        UNROLL for (int i = 0; i < 5; i++) inverse *= 2 - n * inverse;
    }

    __device__ u64 times(u64 a, u64 b) const {
        i64 r = __umul64hi(a, b) - __umul64hi(a * b * inverse, n);
        return r < 0 ? r + n : r;
    }

    __device__ bool is_prime() const {
        const int witnesses[7] = {2, 3, 5, 7, 11, 13, 17};
        int twos = __ffsll(n - 1) - 1;
        for (int w = 0; w < 7; w++) {
            u64 base = witnesses[w] * one % n, x = one;
            for (u64 e = (n - 1) >> twos; e > 0; e >>= 1, base = times(base, base)) {
                if (e & 1) x = times(x, base);
            }
            if (x == one) continue;
            for (int i = 1; i < twos && x != n - one; i++) x = times(x, x);
            if (x != n - one) return false;
        }
        return true;
    }

    __device__ u64 gcd(u64 a) const {
        u64 odd = n;
        while (a != 0) {
            a >>= __ffsll(a) - 1;
            u64 low = a < odd ? a : odd;
            a = a + odd - 2 * low;
            odd = low;
        }
        return odd;
    }

    __device__ u64 divisor() const {
        for (int c = 1;; c++) {
            int mask = c == 1 ? 31 : 0;
            u64 x = 2, y = 2, product = one, common = 1;
            for (int step = 1; common == 1; step++) {
                y = times(y, y) + c;
                product = times(product, x > y ? x - y : y - x);
                if ((step & mask) == 0) common = gcd(product);
                if ((step & (step - 1)) == 0) x = y;
            }
            if (common != n) return common;
        }
    }
};

KERNEL factor(const u64* numbers, u64* largest, int* byLength) {
    const int primes[18] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61};
    u64 n = numbers[TID], found = 1, stack[8];
    UNROLL for (int k = 0; k < 18; k++) {
        for (; n % primes[k] == 0; n /= primes[k]) found = primes[k];
    }
    int depth = 0;
    if (n > 1) stack[depth++] = n;
    while (depth > 0) {
        Modulus m(stack[--depth]);
        if (m.is_prime()) {
            if (m.n > found) found = m.n;
        } else {
            u64 d = m.divisor();
            stack[depth++] = d;
            stack[depth++] = m.n / d;
        }
    }
    largest[TID] = found;
    atomicAdd(byLength + 64 - __clzll(found), 1);
}
"""


def peer(large: bool) -> Run:
    count = 131_072 if large else 512
    kernels = Kernels(SOURCE)
    numbers = device(bits(1, iota(count)) >> np.uint64(16) | np.uint64(1 << 47), np.int64)
    largest = cp.empty(count, np.int64)

    def run() -> cp.ndarray:
        kernels("factor", count, numbers, largest, cp.zeros(49, np.int32), block=64)
        return largest

    return run
