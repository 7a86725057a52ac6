#!/usr/bin/env python3
"""The problems of the package programs.science as a competent Python user would run them on one NVIDIA GPU.

    science.py [--size small|large] [--list] [names...]

Rows on stdout: name, size, peer, median_us. Standard error has a checksum (the sum of squares of the first result)
for each row, which equals the one that programs.Main prints, Monte Carlo aside. Inputs are resident, in-place inputs
are restored inside the timed region as in Java, and every sample ends with a device synchronisation.
Peers keep their default FMA contraction. TF32 is off, though no row has a float matrix product.
"""

import math
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
import numpy as np

# The GPU libraries are not installed where this file is checked, so their types are opaque.
Array = Any
Module = Any
Run = Callable[[], Array]
Maker = Callable[[bool], Run]

PEERS: dict[str, list[tuple[str, Maker]]] = {}
# Java rows that are other spellings of one problem.
SAME = {"cg_plain": "cg", "mm2_dot": "mm2", "azimint_atomic": "azimint", "pic_atomic": "pic"}
I, D = np.int32, np.float64


def peer(name: str, label: str) -> Callable[[Maker], Maker]:
    """Registers f(large) -> run. run() does the work and returns the first result."""

    def register(f: Maker) -> Maker:
        PEERS.setdefault(name, []).append((label, f))
        return f

    return register


def cupy() -> Module:
    import cupy

    return cupy


def torch() -> Module:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    return torch


def jax() -> tuple[Module, Module]:
    import jax

    jax.config.update("jax_enable_x64", True)
    if jax.default_backend() == "cpu" and not os.environ.get("PEERS_ALLOW_CPU"):
        raise RuntimeError("JAX sees no GPU")
    return jax, jax.numpy


def to_torch(a: Array) -> Array:
    return torch().from_numpy(np.ascontiguousarray(a)).to("cuda")


def kernels(source: str, *names: str) -> list[Callable[..., None]]:
    module = cupy().RawModule(code=source)
    return [module.get_function(name) for name in names]


def blocks(n: int, size: int) -> tuple[tuple[int], tuple[int]]:
    return ((n + size - 1) // size,), (size,)


def uniform(seed: int, shape: int | tuple[int, ...], low: float = 0.0, high: float = 1.0) -> Array:
    """Data.uniform of the Java side, on the host, in pieces that stay in the cache."""
    n, u = int(np.prod(shape)), np.uint64
    out = np.empty(n)
    for at in range(0, n, 1 << 16):
        z = (np.arange(at + 1, min(n, at + (1 << 16)) + 1, dtype=u) + u(seed << 40)) * u(0x9E3779B97F4A7C15)
        z = (z ^ (z >> u(30))) * u(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> u(27))) * u(0x94D049BB133111EB)
        out[at : at + z.size] = low + (high - low) * (((z ^ (z >> u(31))) >> u(11)).view(np.int64) * 2.0**-53)
    return out.reshape(shape)


def modes(n: int) -> Array:
    def wave(k: int) -> Array:
        w = np.sin(np.pi * k * np.arange(n) / (n - 1))
        w[0] = w[-1] = 0
        return w

    return np.outer(wave(2), wave(3)) + np.outer(wave(9), wave(14))


# ---- Vendor routines


@peer("fft1d", "cupy-cufft")
def _(large: bool) -> Run:
    cp = cupy()
    n, batch = (4096, 6000) if large else (256, 30)
    x = cp.asarray(uniform(1, (batch, 2 * n), -1, 1).view(np.complex128))
    return lambda: cp.fft.fft(x, axis=-1)


@peer("fft2d", "cupy-cufft")
def _(large: bool) -> Run:
    cp = cupy()
    n = 4096 if large else 64
    x = cp.asarray(uniform(1, (n, 2 * n), -1, 1).view(np.complex128))
    return lambda: cp.fft.fft2(x)


def laplacian(large: bool) -> tuple[Array, Array]:
    import scipy.sparse as sp

    m = 100 if large else 12
    t, e = sp.diags([-1.0, -1.0], [-1, 1], shape=(m, m), format="csr"), sp.identity(m, format="csr")

    def k(a: Array, b: Array, c: Array) -> Array:
        return sp.kron(sp.kron(a, b, format="csr"), c, format="csr")

    a = sp.csr_matrix(k(t, e, e) + k(e, t, e) + k(e, e, t) + 6.05 * k(e, e, e))
    a.eliminate_zeros()
    a.sort_indices()
    assert a.nnz == 7 * m**3 - 6 * m * m
    return a, uniform(1, m**3, -1, 1)


@peer("cg", "cupy-cusparse")
def _(large: bool) -> Run:
    cp = cupy()
    from cupyx.scipy import sparse

    a, b = laplacian(large)
    a, b = sparse.csr_matrix(a), cp.asarray(b)

    def run() -> Array:
        x, r, p = cp.zeros_like(b), b.copy(), b.copy()
        rho = float(r.dot(r))
        goal, k = 1e-16 * rho, 0
        while rho > goal and k < 1000:
            q = a @ p
            alpha = rho / p.dot(q)
            x += alpha * p
            r -= alpha * q
            following = float(r.dot(r))
            p = r + (following / rho) * p
            rho, k = following, k + 1
        return x

    return run


@peer("cg", "jax-ell")
def _(large: bool) -> Run:
    j, jnp = jax()
    a, b = laplacian(large)
    # Rows padded to the longest, as one does in JAX: the indices are still data.
    rows = np.repeat(np.arange(b.size), np.diff(a.indptr))
    slot = np.arange(a.nnz) - a.indptr[rows]
    column, value = np.zeros((7, b.size), I), np.zeros((7, b.size))
    column[slot, rows], value[slot, rows] = a.indices, a.data

    @j.jit
    def solve(column: Array, value: Array, b: Array) -> Array:
        def step(s: Array) -> Array:
            x, r, p, rho, k = s
            q = sum(value[d] * p[column[d]] for d in range(7))
            alpha = rho / jnp.sum(p * q)
            x, r = x + alpha * p, r - alpha * q
            following = jnp.sum(r * r)
            return x, r, r + following / rho * p, following, k + 1

        rho = jnp.sum(b * b)
        return j.lax.while_loop(
            lambda s: (s[3] > 1e-16 * rho) & (s[4] < 1000), step, (jnp.zeros_like(b), b, b, rho, 0)
        )[0]

    args = [jnp.asarray(x) for x in (column, value, b)]
    return lambda: solve(*args)


@peer("cholesky", "torch-cusolver")
def _(large: bool) -> Run:
    t = torch()
    n = 2048 if large else 96
    a = uniform(1, (n, n), -1, 1)
    a = to_torch(np.tril(a) + np.tril(a, -1).T + n * np.eye(n))
    return lambda: t.linalg.cholesky_ex(a)[0]


@peer("lu", "torch-cusolver")
def _(large: bool) -> Run:
    t = torch()
    n = 2048 if large else 96
    a = to_torch(uniform(1, (n, n), -1, 1))
    return lambda: t.linalg.lu_factor_ex(a)[0]


def triangular(n: int, m: int) -> Run:
    t = torch()
    l = uniform(1, (n, n), -1, 1)
    l[np.diag_indices(n)] += n
    l, b = to_torch(l), to_torch(uniform(2, (n, m), -1, 1))
    return lambda: t.linalg.solve_triangular(l, b, upper=False)


peer("trsv", "torch-cublas")(lambda large: triangular(8192 if large else 200, 1))
peer("trsm", "torch-cublas")(lambda large: triangular(2048, 2048) if large else triangular(80, 72))


@peer("qr", "torch-cusolver")
def _(large: bool) -> Run:
    t = torch()
    a = to_torch(uniform(1, (4096, 512) if large else (150, 40), -1, 1))
    return lambda: t.linalg.qr(a)[1]  # Householder; Q is formed too


@peer("mm2", "cupy-cublas")
def _(large: bool) -> Run:
    cp = cupy()
    ni, nj, nk, nl = (1600, 1800, 2200, 2400) if large else (48, 54, 66, 72)
    a, b, c, d = [
        cp.asarray(uniform(s + 1, shape, -1, 1)) for s, shape in enumerate([(ni, nk), (nk, nj), (nj, nl), (ni, nl)])
    ]
    return lambda: (1.5 * (a @ b)) @ c + 1.2 * d


def picture(large: bool) -> Array:
    n = 4096 if large else 80
    return uniform(1, (n, n)).astype(np.float32)


@peer("median", "cupy-ndimage")
def _(large: bool) -> Run:
    from cupyx.scipy import ndimage

    image = cupy().asarray(picture(large))
    return lambda: ndimage.median_filter(image, size=5, mode="nearest")


# ---- jax.jit


@peer("jacobi2d", "jax")
def _(large: bool) -> Run:
    j, jnp = jax()
    n, steps = (1024, 1000) if large else (64, 20)

    def step(_: int, a: Array) -> Array:
        return jnp.pad(0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[:-2, 1:-1] + a[2:, 1:-1]), 1)

    # Two steps to a trip, so that XLA needs no copy. The barrier stops it from fusing them and recomputing.
    def pair(t: Array, a: Array) -> Array:
        return step(t, j.lax.optimization_barrier(step(t, a)))

    f, a = j.jit(lambda a: j.lax.fori_loop(0, steps // 2, pair, a)), jnp.asarray(modes(n))
    return lambda: f(a)


@peer("heat3d", "jax")
def _(large: bool) -> Run:
    j, jnp = jax()
    n, steps = (384, 200) if large else (24, 8)
    inside = jnp.pad(jnp.ones((n - 2,) * 3, bool), 1)

    def step(a: Array) -> Array:
        p = jnp.pad(a, 1)
        around = p[1:-1, 1:-1, :-2] + p[1:-1, 1:-1, 2:] + p[1:-1, :-2, 1:-1] + p[1:-1, 2:, 1:-1]
        return jnp.where(inside, 0.25 * a + 0.125 * (around + p[:-2, 1:-1, 1:-1] + p[2:, 1:-1, 1:-1]), a)

    def pair(_: int, a: Array) -> Array:
        return step(j.lax.optimization_barrier(step(a)))

    f = j.jit(lambda a: j.lax.fori_loop(0, steps // 2, pair, a))
    a = jnp.asarray(uniform(1, (n, n, n)).astype(np.float32))
    return lambda: f(a)


@peer("fdtd2d", "jax")
def _(large: bool) -> Run:
    j, jnp = jax()
    nx, ny, steps = (2000, 2600, 100) if large else (50, 70, 10)

    @j.jit
    def f(ex: Array, ey: Array, hz: Array, source: str) -> Array:
        def step(t: int, s: Array) -> Array:
            ex, ey, hz = s
            ey = jnp.where(
                jnp.arange(nx)[:, None] == 0, source[t], ey - 0.5 * jnp.pad(hz[1:] - hz[:-1], ((1, 0), (0, 0)))
            )
            ex = ex - 0.5 * jnp.pad(hz[:, 1:] - hz[:, :-1], ((0, 0), (1, 0)))
            ex, ey = j.lax.optimization_barrier((ex, ey))
            curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
            return ex, ey, hz - 0.7 * jnp.pad(curl, ((0, 1), (0, 1)))

        return j.lax.fori_loop(0, steps, step, (ex, ey, hz))[::-1]

    args = [jnp.asarray(uniform(s, (nx, ny), -1, 1)) for s in (1, 2, 3)] + [jnp.asarray(uniform(4, steps, -1, 1))]
    return lambda: f(*args)


@peer("cavity", "jax")
def _(large: bool) -> Run:
    j, jnp = jax()
    n, steps, sweeps = (201, 50, 50) if large else (33, 4, 6)
    nu, h = 0.1, 2.0 / (n - 1)
    dt = 0.1 * h * h / nu

    def mid(f: Array) -> Array:
        return f[1:-1, 1:-1]

    def ddx(f: Array) -> Array:
        return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)

    def ddy(f: Array) -> Array:
        return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)

    def around(f: Array) -> Array:
        return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]

    def step(_: int, s: Array) -> Array:
        u, v, p = s
        b = (ddx(u) + ddy(v)) / dt - ddx(u) ** 2 - 2 * ddy(u) * ddx(v) - ddy(v) ** 2

        def sweep(p: Array) -> Array:
            inner = jnp.pad(0.25 * (around(p) - h * h * b), ((1, 0), (1, 1)), mode="edge")
            return j.lax.optimization_barrier(jnp.pad(inner, ((0, 1), (0, 0))))

        p = j.lax.fori_loop(0, sweeps // 2, lambda _, p: sweep(sweep(p)), p)

        def transported(f: Array) -> Array:
            return (
                mid(f)
                - dt / h * (mid(u) * (mid(f) - f[1:-1, :-2]) + mid(v) * (mid(f) - f[:-2, 1:-1]))
                + nu * dt / (h * h) * (around(f) - 4 * mid(f))
            )

        return u.at[1:-1, 1:-1].set(transported(u) - dt * ddx(p)), v.at[1:-1, 1:-1].set(transported(v) - dt * ddy(p)), p

    f = j.jit(lambda u, z: j.lax.fori_loop(0, steps, step, (u, z, z)))
    z = jnp.zeros((n, n))
    u = z.at[-1].set(1)
    return lambda: f(u, z)


@peer("floyd", "jax")
def _(large: bool) -> Run:
    j, jnp = jax()
    n = 2048 if large else 96
    w = 1 + (10000 * uniform(1, (n, n))).astype(I)
    np.fill_diagonal(w, 0)

    def step(k: Array, d: Array) -> Array:
        return jnp.minimum(d, j.lax.dynamic_slice_in_dim(d, k, 1, 1) + j.lax.dynamic_slice_in_dim(d, k, 1, 0))

    def pair(k: Array, d: Array) -> Array:
        return step(2 * k + 1, j.lax.optimization_barrier(step(2 * k, d)))

    f, w = j.jit(lambda d: j.lax.fori_loop(0, n // 2, pair, d)), jnp.asarray(w)
    return lambda: f(w)


@peer("srad", "jax")
def _(large: bool) -> Run:
    j, jnp = jax()
    n, steps = (2048, 50) if large else (64, 4)

    def step(_: int, x: Array) -> Array:
        wide = x.astype(jnp.float64)
        mean = jnp.mean(wide)
        q0 = ((jnp.mean(wide * wide) - mean * mean) / (mean * mean)).astype(jnp.float32)
        e = jnp.pad(x, 1, mode="edge")
        north, south, west, east = e[:-2, 1:-1] - x, e[2:, 1:-1] - x, e[1:-1, :-2] - x, e[1:-1, 2:] - x
        gradient = (north * north + south * south + west * west + east * east) / (x * x)
        lap = (north + south + west + east) / x
        q = (0.5 * gradient - 0.0625 * lap * lap) / (1 + 0.25 * lap) ** 2
        c = jnp.clip(1 / (1 + (q - q0) / (q0 * (1 + q0))), 0, 1)
        e = jnp.pad(c, 1, mode="edge")
        return x + 0.125 * (c * (north + west) + e[2:, 1:-1] * south + e[1:-1, 2:] * east)

    f = j.jit(lambda x: j.lax.fori_loop(0, steps, step, x))
    x = jnp.asarray(uniform(1, (n, n), 1, 2.7).astype(np.float32))
    return lambda: f(x)


@peer("montecarlo", "jax")
def _(large: bool) -> Run:
    j, jnp = jax()
    paths, steps = (1 << 20, 252) if large else (4096, 32)
    drift, shock, discount = (0.05 - 0.02) / steps, 0.2 * math.sqrt(1 / steps), math.exp(-0.05)

    @j.jit
    def f(key: Array) -> Array:
        def step(s: Array, key: Array) -> Array:
            log = s[0] + drift + shock * j.random.normal(key, (paths,), jnp.float32).astype(jnp.float64)
            return (log, s[1] + jnp.exp(log), s[2] + log), None

        zero = jnp.zeros(paths)
        (_, total, logs), _ = j.lax.scan(step, (zero + math.log(100), zero, zero), j.random.split(key, steps), unroll=4)
        geometric = discount * jnp.maximum(jnp.exp(logs / steps) - 100, 0)
        return jnp.stack(
            [discount * jnp.sum(jnp.maximum(total / steps - 100, 0)), jnp.sum(geometric), jnp.sum(geometric**2)]
        )

    key = j.random.PRNGKey(2027)
    return lambda: f(key)


# ---- Short CuPy kernels

THREAD = "\n#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)\n"


@peer("montecarlo", "cupy-kernel")
def _(large: bool) -> Run:
    """Philox4x32-10 with all four words used, through float Box-Muller, as cuRAND's normal4 does."""
    cp = cupy()
    paths, steps = (1 << 20, 252) if large else (4096, 32)
    (k,) = kernels(
        THREAD
        + r"""
    extern "C" __global__ void price(double* out, int paths, int steps) {
        int path = THREAD;
        if (path >= paths) return;
        double drift = (0.05 - 0.02) / steps, shock = 0.2 * sqrt(1.0 / steps), discount = exp(-0.05);
        double x = log(100.0), total = 0, logs = 0;
        for (int t = 0; t < steps; t += 4) {
            unsigned a = path, b = t, c = 0, d = 0, k0 = 2027, k1 = 0;
            #pragma unroll
            for (int r = 0; r < 10; r++) {
                unsigned long long p = 0xD2511F53ull * a, q = 0xCD9E8D57ull * c;
                a = (unsigned) (q >> 32) ^ b ^ k0; b = (unsigned) q;
                c = (unsigned) (p >> 32) ^ d ^ k1; d = (unsigned) p;
                k0 += 0x9E3779B9u; k1 += 0xBB67AE85u;
            }
            const float unit = 1.0f / 16777216;
            float r0 = sqrtf(-2 * logf(((a >> 8) + 1) * unit)), r1 = sqrtf(-2 * logf(((c >> 8) + 1) * unit)), s0, c0, s1, c1;
            sincospif(2 * unit * (b >> 8), &s0, &c0);
            sincospif(2 * unit * (d >> 8), &s1, &c1);
            float z[4] = {r0 * s0, r0 * c0, r1 * s1, r1 * c1};
            #pragma unroll
            for (int i = 0; i < 4; i++) { x += drift + shock * z[i]; total += exp(x); logs += x; }
        }
        double geometric = discount * fmax(exp(logs / steps) - 100, 0.0);
        out[path] = discount * fmax(total / steps - 100, 0.0);
        out[paths + path] = geometric;
        out[2 * paths + path] = geometric * geometric;
    }""",
        "price",
    )
    out = cp.empty((3, paths))

    def run() -> Array:
        k(*blocks(paths, 256), (out, I(paths), I(steps)))
        return cp.stack([out[i].sum() for i in range(3)])

    return run


@peer("binomial", "cupy-kernel")
def _(large: bool) -> Run:
    """A block to each option, with the tree's level in shared memory."""
    cp = cupy()
    count, steps = (8192, 1000) if large else (300, 60)
    (k,) = kernels(
        "#define STEPS %d" % steps
        + r"""
    extern "C" __global__ void price(const double* spots, const double* vols, const double* years, double* out) {
        __shared__ double value[2][STEPS + 1], exercise[2][STEPS + 1];
        int o = blockIdx.x;
        double dt = years[o] / STEPS, move = vols[o] * sqrt(dt), up = exp(move), growth = exp(0.03 * dt);
        double p = (growth - 1 / up) / (up - 1 / up), rise = p / growth, fall = (1 - p) / growth;
        for (int m = threadIdx.x; m <= 2 * STEPS; m += blockDim.x) exercise[m & 1][m >> 1] = 100 - spots[o] * exp(move * (m - STEPS));
        __syncthreads();
        for (int j = threadIdx.x; j <= STEPS; j += blockDim.x) value[STEPS & 1][j] = fmax(exercise[0][j], 0.0);
        for (int t = STEPS - 1; t >= 0; t--) {
            __syncthreads();
            const double* later = value[(t + 1) & 1];
            const double* now = exercise[(STEPS - t) & 1] + ((STEPS - t) >> 1);
            for (int j = threadIdx.x; j <= t; j += blockDim.x) value[t & 1][j] = fmax(rise * later[j + 1] + fall * later[j], now[j]);
        }
        if (threadIdx.x == 0) out[o] = value[0][0];
    }""",
        "price",
    )
    args = tuple(
        cp.asarray(a)
        for a in (80 + 40 * uniform(1, count), 0.1 + 0.4 * uniform(2, count), 0.25 + 2 * uniform(3, count))
    )
    out = cp.empty(count)

    def run() -> Array:
        k((count,), (128,), args + (out,))
        return out

    return run


def columns(large: bool) -> tuple[tuple[int, int], Array, Array]:
    shape = (512 * 512, 128) if large else (900, 40)
    return shape, uniform(1, shape, -0.5, 0.5), uniform(2, shape)


@peer("vadv", "cupy-kernel")
def _(large: bool) -> Run:
    """Thomas with a thread to each column. A warp's 32 columns pass through shared memory, so that accesses coalesce."""
    cp = cupy()
    (count, levels), wind, field = columns(large)
    (k,) = kernels(
        "#define L %d" % levels
        + r"""
    extern "C" __global__ void advect(const double* wind, const double* field, double* next, int count) {
        __shared__ double w[32][9], f[32][9];
        double upper[L], right[L], u = 0, r = 0;
        int first = blockIdx.x * 32, t = threadIdx.x, lane = t % 8;
        for (int k0 = 0; k0 < L; k0 += 8) {
            for (int c = t / 8; c < 32; c += 4) {
                int at = min(first + c, count - 1) * L + k0 + lane;
                w[c][lane] = wind[at];
                f[c][lane] = field[at];
            }
            __syncthreads();
            for (int k = 0; k < 8; k++) {
                double lower = -w[t][k] - 0.5, pivot = 1 / (2.5 - lower * u);
                upper[k0 + k] = u = (w[t][k] - 0.5) * pivot;
                right[k0 + k] = r = (f[t][k] - lower * r) * pivot;
            }
            __syncthreads();
        }
        double x = 0;
        for (int k0 = L - 8; k0 >= 0; k0 -= 8) {
            for (int k = 7; k >= 0; k--) f[t][k] = x = right[k0 + k] - upper[k0 + k] * x;
            __syncthreads();
            for (int c = t / 8; c < 32; c += 4) if (first + c < count) next[(first + c) * L + k0 + lane] = f[c][lane];
            __syncthreads();
        }
    }""",
        "advect",
    )
    wind, field, out = cp.asarray(wind), cp.asarray(field), cp.empty((count, levels))

    def run() -> Array:
        k(*blocks(count, 32), (wind, field, out, I(count)))
        return out

    return run


def batched_jax() -> tuple[Module, Module]:
    """Some versions of JAX call cuSPARSE once for each system, which would take minutes here."""
    j, jnp = jax()
    off, f = jnp.zeros((2048, 16)), j.jit(j.lax.linalg.tridiagonal_solve)
    args = off, off + 1, off, off[..., None]
    f(*args).block_until_ready()
    start = time.perf_counter()
    f(*args).block_until_ready()
    if time.perf_counter() - start > 0.015 and j.default_backend() != "cpu":
        raise RuntimeError("this JAX does not batch tridiagonal_solve")
    return j, jnp


@peer("vadv", "jax-cusparse")
def _(large: bool) -> Run:
    j, jnp = batched_jax()
    _, wind, field = columns(large)

    @j.jit
    def f(wind: Array, field: Array) -> Array:
        lower, upper = (-wind - 0.5).at[:, 0].set(0), (wind - 0.5).at[:, -1].set(0)
        return j.lax.linalg.tridiagonal_solve(lower, jnp.full_like(wind, 2.5), upper, field[..., None])

    wind, field = jnp.asarray(wind), jnp.asarray(field)
    return lambda: f(wind, field)


@peer("adi", "cupy-kernel")
def _(large: bool) -> Run:
    """Thomas with a thread to each column, and a transposition between the sweeps."""
    cp = cupy()
    n, steps = (2048, 5) if large else (64, 3)
    (k,) = kernels(
        THREAD
        + r"""
    extern "C" __global__ void sweep(const double* __restrict__ from, double* __restrict__ to,
                                     double* __restrict__ p, double* __restrict__ q, int n) {
        const double R = 40;
        int line = THREAD + 1;
        if (line >= n - 1) return;
        double a = 0, b = 0, x = 0;
        #pragma unroll 8
        for (int k = 1; k < n - 1; k++) {
            int at = k * n + line;
            double right = R * from[at - 1] + (1 - 2 * R) * from[at] + R * from[at + 1], pivot = 1 / (1 + 2 * R - R * a);
            p[at] = a = R * pivot;
            q[at] = b = (right + R * b) * pivot;
        }
        #pragma unroll 8
        for (int k = n - 2; k >= 1; k--) to[k * n + line] = x = p[k * n + line] * x + q[k * n + line];
    }""",
        "sweep",
    )
    start, v, p, q = cp.asarray(modes(n)), cp.zeros((n, n)), cp.zeros((n, n)), cp.zeros((n, n))

    def run() -> Array:
        u = start
        for _ in range(2 * steps):
            k(*blocks(n - 2, 32), (u, v, p, q, I(n)))
            u = cp.ascontiguousarray(v.T)
        return u

    return run


@peer("adi", "jax-cusparse")
def _(large: bool) -> Run:
    j, jnp = batched_jax()
    n, steps = (2048, 5) if large else (64, 3)

    def sweep(_: int, u: Array) -> Array:
        right = (40 * u[1:-1, :-2] - 79 * u[1:-1, 1:-1] + 40 * u[1:-1, 2:]).T
        off = jnp.full_like(right, -40.0)
        x = j.lax.linalg.tridiagonal_solve(
            off.at[:, 0].set(0), jnp.full_like(right, 81.0), off.at[:, -1].set(0), right[..., None]
        )
        return jnp.pad(x[..., 0], 1)

    f, u = j.jit(lambda u: j.lax.fori_loop(0, 2 * steps, sweep, u)), jnp.asarray(modes(n))
    return lambda: f(u)


@peer("nw", "cupy-kernel")
def _(large: bool) -> Run:
    """Anti-diagonals of 64 by 64 tiles, each solved in shared memory."""
    cp = cupy()
    n = 4096 if large else 128
    (k,) = kernels(
        r"""
    extern "C" __global__ void tiles(const signed char* a, const signed char* b, int* score, int n, int diagonal, int first) {
        __shared__ int s[65][66];
        __shared__ signed char top[64];
        int t = threadIdx.x, w = n + 1, i0 = (first + blockIdx.x) * 64, j0 = diagonal * 64 - i0;
        int mine = a[i0 + t];
        top[t] = b[j0 + t];
        s[0][t + 1] = score[i0 * w + j0 + t + 1];
        s[t + 1][0] = score[(i0 + t + 1) * w + j0];
        if (t == 0) s[0][0] = score[i0 * w + j0];
        __syncthreads();
        for (int d = 0; d < 127; d++) {
            int j = d - t;
            if (j >= 0 && j < 64) s[t + 1][j + 1] = max(s[t][j] + (mine == top[j] ? 3 : -1), max(s[t][j + 1], s[t + 1][j]) - 2);
            __syncthreads();
        }
        for (int i = 1; i <= 64; i++) score[(i0 + i) * w + j0 + t + 1] = s[i][t + 1];
    }""",
        "tiles",
    )
    a, b = [cp.asarray((4 * uniform(s, n)).astype(np.int8)) for s in (1, 2)]
    score, edge, m = cp.zeros((n + 1, n + 1), I), cp.asarray(-2 * np.arange(n + 1, dtype=I)), n // 64

    def run() -> Array:
        score[0, :] = edge
        score[:, 0] = edge
        for d in range(2 * m - 1):
            first = max(0, d - m + 1)
            k((min(d, m - 1) - first + 1,), (64,), (a, b, score, I(n), I(d), I(first)))
        return score

    return run


@peer("md", "cupy-kernel")
def _(large: bool) -> Run:
    cp = cupy()
    side, steps = (64, 5) if large else (10, 2)
    n, box = side**3, side * 1.1
    cells = int(box / 2.5)
    count_cells, place, forces = kernels(
        THREAD
        + "#define N %d\n#define C %d\n#define BOX %r" % (n, cells, box)
        + r"""
    __device__ int cell_of(double x) { return (int) floor(x / BOX * C); }
    __device__ int cell(int i, int j, int k) { return (((i + 2 * C) % C) * C + (j + 2 * C) % C) * C + (k + 2 * C) % C; }
    __device__ double closest(double d) { return d - BOX * rint(d * (1 / BOX)); }
    extern "C" __global__ void count_cells(double* x, const double* v, int* count, int* home, int* rank) {
        int i = THREAD;
        if (i >= N) return;
        for (int d = 0; d < 3; d++) x[3 * i + d] += 0.002 * v[3 * i + d];
        int c = home[i] = cell(cell_of(x[3 * i]), cell_of(x[3 * i + 1]), cell_of(x[3 * i + 2]));
        rank[i] = atomicAdd(count + c + 1, 1);
    }
    extern "C" __global__ void place(const double* x, const int* first, const int* home, const int* rank, int* order, double* sorted) {
        int i = THREAD;
        if (i >= N) return;
        int e = first[home[i]] + rank[i];
        order[e] = i;
        for (int d = 0; d < 3; d++) sorted[3 * e + d] = x[3 * i + d];
    }
    extern "C" __global__ void forces(const double* __restrict__ x, const int* __restrict__ first, const int* order, double* v) {
        int i = THREAD;
        if (i >= N) return;
        double px = x[3 * i], py = x[3 * i + 1], pz = x[3 * i + 2], fx = 0, fy = 0, fz = 0;
        int ci = cell_of(px), cj = cell_of(py), ck = cell_of(pz);
        for (int near = 0; near < 27; near++) {
            int c = cell(ci + near / 9 - 1, cj + near / 3 % 3 - 1, ck + near % 3 - 1);
            for (int e = first[c]; e < first[c + 1]; e++) {
                double dx = closest(px - x[3 * e]), dy = closest(py - x[3 * e + 1]), dz = closest(pz - x[3 * e + 2]);
                double r2 = dx * dx + dy * dy + dz * dz;
                if (e != i && r2 < 6.25) {
                    double s2 = 1 / r2, s6 = s2 * s2 * s2, f = 48 * s2 * s6 * (s6 - 0.5);
                    fx += f * dx; fy += f * dy; fz += f * dz;
                }
            }
        }
        double* mine = v + 3 * order[i];
        mine[0] += 0.002 * fx; mine[1] += 0.002 * fy; mine[2] += 0.002 * fz;
    }""",
        "count_cells",
        "place",
        "forces",
    )
    sites = np.indices((side,) * 3).reshape(3, -1).T + 0.5
    x0 = cp.asarray(np.ascontiguousarray(uniform(1, (n, 3), -0.05, 0.05) + sites * 1.1))
    v0, ordered = cp.asarray(uniform(2, (n, 3), -1, 1)), cp.empty((n, 3))
    home, rank, order = [cp.empty(n, I) for _ in range(3)]

    def run() -> Array:
        x, v = x0.copy(), v0.copy()
        for _ in range(steps):
            count = cp.zeros(cells**3 + 1, I)
            count_cells(*blocks(n, 128), (x, v, count, home, rank))
            first = cp.cumsum(count, dtype=I)
            place(*blocks(n, 128), (x, first, home, rank, order, ordered))
            forces(*blocks(n, 128), (ordered, first, order, v))
        return v

    return run


@peer("azimint", "cupy-kernel")
def _(large: bool) -> Run:
    """A histogram in each block's shared memory."""
    cp = cupy()
    side, bins = (6000, 1000) if large else (150, 50)
    (k,) = kernels(
        THREAD
        + "#define B %d" % bins
        + r"""
    extern "C" __global__ void rings(const float* radius, const float* value, const float* largest, double* sum, int* count, int n) {
        __shared__ double s[B];
        __shared__ int c[B];
        for (int b = threadIdx.x; b < B; b += blockDim.x) { s[b] = 0; c[b] = 0; }
        __syncthreads();
        float scale = B / *largest;
        for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) {
            int b = min((int) (radius[i] * scale), B - 1);
            atomicAdd(s + b, (double) value[i]);
            atomicAdd(c + b, 1);
        }
        __syncthreads();
        for (int b = threadIdx.x; b < B; b += blockDim.x) if (c[b]) { atomicAdd(sum + b, s[b]); atomicAdd(count + b, c[b]); }
    }""",
        "rings",
    )
    y, x = np.arange(side)[:, None] - 0.4 * side, np.arange(side) - 0.55 * side
    radius = cp.asarray(np.sqrt(y * y + x * x).astype(np.float32).ravel())
    value = cp.asarray(uniform(1, side * side, 0, 100).astype(np.float32))

    def run() -> Array:
        total, count = cp.zeros(bins), cp.zeros(bins, I)
        k((1056 if large else 8,), (256,), (radius, value, radius.max().reshape(1), total, count, I(side * side)))
        return total / cp.maximum(count, 1)

    return run


@peer("pic", "cupy-kernel")
def _(large: bool) -> Run:
    cp = cupy()
    n, g = (8000000, 512) if large else (20000, 32)
    (k,) = kernels(
        THREAD
        + "#define G %d" % g
        + r"""
    __device__ int node(int i, int j) { return i % G * G + j % G; }
    __device__ double gather(const double* f, double x, double y) {
        int i = (int) x, j = (int) y;
        double a = x - i, b = y - j;
        return (1 - a) * ((1 - b) * f[node(i, j)] + b * f[node(i, j + 1)]) + a * ((1 - b) * f[node(i + 1, j)] + b * f[node(i + 1, j + 1)]);
    }
    extern "C" __global__ void push_particles(const double* in, const double* ex, const double* ey, double* out, double* rho, int n) {
        int p = THREAD;
        if (p >= n) return;
        double x = in[p], y = in[n + p];
        double vx = in[2 * n + p] + 0.1 * gather(ex, x, y), vy = in[3 * n + p] + 0.1 * gather(ey, x, y);
        x += 0.1 * vx; x -= G * floor(x / G);
        y += 0.1 * vy; y -= G * floor(y / G);
        out[p] = x; out[n + p] = y; out[2 * n + p] = vx; out[3 * n + p] = vy;
        int i = (int) x, j = (int) y;
        double a = x - i, b = y - j;
        atomicAdd(rho + node(i, j), (1 - a) * (1 - b));
        atomicAdd(rho + node(i, j + 1), (1 - a) * b);
        atomicAdd(rho + node(i + 1, j), a * (1 - b));
        atomicAdd(rho + node(i + 1, j + 1), a * b);
    }""",
        "push_particles",
    )
    state = cp.asarray(np.stack([uniform(1, n, 0, g), uniform(2, n, 0, g), uniform(3, n, -1, 1), uniform(4, n, -1, 1)]))
    ex, ey, out = cp.asarray(uniform(5, g * g, -1, 1)), cp.asarray(uniform(6, g * g, -1, 1)), cp.empty((4, n))

    def run() -> Array:
        rho = cp.zeros(g * g)
        k(*blocks(n, 256), (state, ex, ey, out, rho, I(n)))
        return rho

    return run


# ---- Timing


def measure(label: str, run: Run) -> tuple[float, float]:
    """Returns the median in microseconds, and the checksum."""
    if label.startswith("jax"):
        wait, host = jax()[0].block_until_ready, np.asarray
    elif label.startswith("torch"):
        synchronize = torch().cuda.synchronize
        wait, host = lambda _: synchronize(), lambda a: a.cpu().numpy()
    else:
        synchronize = cupy().cuda.runtime.deviceSynchronize
        wait, host = lambda _: synchronize(), cupy().asnumpy

    def once() -> tuple[float, Array]:
        start = time.perf_counter()
        result = run()
        wait(result)
        return time.perf_counter() - start, result

    once()
    seconds, result = once()
    samples = [seconds]
    if seconds < 1 and not os.environ.get("PEERS_ONCE"):
        begin = time.perf_counter()
        while time.perf_counter() - begin < 0.15:
            once()
        samples, begin = [], time.perf_counter()
        while len(samples) < 3 or time.perf_counter() - begin < 0.35:
            seconds, result = once()
            samples.append(seconds)
    a = host(result[0] if isinstance(result, tuple) else result).ravel()
    a = a.astype(np.complex128 if np.iscomplexobj(a) else D, copy=False)
    return 1e6 * statistics.median(samples), np.vdot(a, a).real


def main(args: list[str]) -> None:
    size, names = "small", []
    while args:
        arg = args.pop(0)
        if arg == "--list":
            print("\n".join(PEERS))
            return
        if arg == "--size":
            size = args.pop(0)
        else:
            names.append(SAME.get(arg, arg))
    if size not in ("small", "large") or not set(names) <= set(PEERS):
        sys.exit(__doc__ + "\nNames: " + " ".join(PEERS))
    for name in dict.fromkeys(names or PEERS):
        for label, make in PEERS[name]:
            begin = time.perf_counter()
            try:
                median, checksum = measure(label, make(size == "large"))
                print("%s\t%s\t%s\t%.1f" % (name, size, label, median), flush=True)
                print(
                    "# %s %s checksum %.9e (%.1f s)" % (name, label, checksum, time.perf_counter() - begin),
                    file=sys.stderr,
                    flush=True,
                )
            except Exception:
                traceback.print_exc(limit=-2)
                print("%s\t%s\t%s\tNaN" % (name, size, label), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
