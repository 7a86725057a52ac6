#!/usr/bin/env python3
"""data.py [--size small|large] [--list] [--digest] [names...]: the problems of the package programs.data, on the same data, in torch and CuPy.

Prints `name size peer median_us`: wall time around one call and a device synchronisation, with inputs resident.
Each program is a generator of (peer, function); a function returns the figure that programs.Main prints as `# digest`.
"""

import argparse
import functools
import math
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

# The GPU libraries are not installed where this file is checked, so their types are opaque.
Array = Any
Run = Callable[[], Array]
Peers = Iterator[tuple[str, Run, Callable[[Array], object]]]

DEVICE = "cuda"
torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True
torch.set_grad_enabled(False)


# ---- Data, bit for bit as Gen.java makes it


def signed64(x: int) -> int:
    return x - (1 << 64) if x >> 63 else x


def shr(x: Array, n: int) -> Array:
    return (x >> n) & ((1 << 64 - n) - 1)


def mix(z: Array) -> Array:
    z = (z ^ shr(z, 30)) * signed64(0xBF58476D1CE4E5B9)
    z = (z ^ shr(z, 27)) * signed64(0x94D049BB133111EB)
    return z ^ shr(z, 31)


def iota(n: int) -> Array:
    return torch.arange(n, dtype=torch.int64, device=DEVICE)


def zeros(n: int | tuple[int, int], dtype: Array) -> Array:
    return torch.zeros(n, dtype=dtype, device=DEVICE)


def bits(seed: int, n: int) -> Array:
    return mix((iota(n) + ((seed << 32) + 1)) * signed64(0x9E3779B97F4A7C15))


def below(seed: int, n: int, bound: int | Array) -> Array:
    return shr(bits(seed, n), 32) * bound >> 32


def floats(seed: int, *shape: int, scale: float = 1.0) -> Array:
    return ((shr(bits(seed, math.prod(shape)), 40).float() * 2.0**-23 - 1) * scale).view(*shape)


def text_of(n: int) -> Array:
    words = bits(1, (n + 15) // 16).view(torch.uint8)
    return (torch.stack([words & 15, words >> 4], 1).view(-1) + 97)[:n]


def prefixed(counts: Array) -> Array:
    return torch.cat([zeros(1, torch.int64), counts.cumsum(0)]).int()


# ---- Kernels and graphs

PRELUDE = r"""
typedef long long i64; typedef unsigned long long u64; typedef unsigned char u8; typedef unsigned int u32;
#define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)
#define KERNEL extern "C" __global__ void
template <class V> __device__ void warp_add(V* to, V v) {
    for (int d = 16; d; d >>= 1) v += __shfl_down_sync(0xffffffffu, v, d);
    if (threadIdx.x % 32 == 0 && v != 0) atomicAdd(to, v);
}
"""
RESIDENT = 132 * 8 * 256  # threads that fill an H100, for kernels that end with a reduction


def kernel(name: str, source: str) -> Callable[..., None]:
    """A function (threads, *tensors and ints) that launches on the default stream, which torch uses too."""
    import cupy

    raw = cupy.RawKernel(PRELUDE + source, name)

    def launch(threads: int, *args: Array, rows: int = 1) -> None:
        raw(
            ((threads + 255) // 256, rows),
            (256,),
            tuple(np.uint64(a.data_ptr()) if torch.is_tensor(a) else np.int32(a) for a in args),
        )

    return launch


def graphed(step: Run) -> Run:
    """`step` as a CUDA graph, captured at the first call."""
    state: list[Any] = []

    def replay() -> Array:
        if DEVICE != "cuda":
            return step()
        if not state:
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(3):
                    step()
            torch.cuda.synchronize()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                result = step()
            state.extend([graph, result])
        state[0].replay()
        return state[1]

    return replay


# ---- Programs. What a function returns is reduced to the digest, outside the timing, by the third item.


def total(x: Array) -> Array:
    return x.sum().item()


def magnitude(x: Array) -> Array:
    return x.double().abs().sum().item()


def in_order(x: Array) -> bool:
    return bool((x[1:] >= x[:-1]).all())


def sort_ints(n: int) -> Peers:
    keys = (bits(1, n) >> 32).int()

    def with_cupy() -> Array:
        import cupy

        return cupy.sort(cupy.asarray(keys))

    yield "cupy.sort", with_cupy, in_order
    yield "torch.sort", lambda: torch.sort(keys).values, in_order


def sort_pairs(large: bool) -> Peers:
    n = 1 << (26 if large else 14)
    keys, values = (bits(1, n) >> 32).int(), iota(n).int()

    def run() -> Array:
        ordered, order = torch.sort(keys, stable=True)
        return ordered, values[order]

    yield "torch.sort+gather", run, lambda r: in_order(r[0])


def lineitem(large: bool, real: bool) -> tuple[Array, ...]:
    n = 59_986_052 if large else 100_003
    ship = below(1, n, 2526).int()
    quantity, price, discount, tax = (
        1 + below(2, n, 50),
        90_000 + below(3, n, 10_000_000),
        below(4, n, 11),
        below(5, n, 9),
    )
    if real:
        quantity, price, discount, tax = (
            quantity.double(),
            price.double() / 100,
            discount.double() / 100,
            tax.double() / 100,
        )
    flag, status = torch.where(ship > 1248, 1, 2 * below(6, n, 2)).to(torch.uint8), (ship > 1263).to(torch.uint8)
    return n, ship, quantity, price, discount, tax, flag, status


def q6(large: bool, real: bool) -> Peers:
    n, ship, quantity, price, discount, *_ = lineitem(large, real)
    low, high = (0.045, 0.075) if real else (5, 7)
    out = zeros(1, price.dtype)
    scan = kernel(
        "scan",
        f"typedef {'double' if real else 'u64'} T;\n#define LOW {low}\n#define HIGH {high}\n"
        + r"""
        KERNEL scan(int n, const int* ship, const T* quantity, const T* price, const T* discount, T* out) {
            T sum = 0;
            EACH(i, n) if (ship[i] >= 730 && ship[i] < 1095 && discount[i] >= LOW && discount[i] <= HIGH && quantity[i] < 24)
                sum += price[i] * discount[i];
            warp_add(out, sum);
        }""",
    )

    def raw() -> Array:
        scan(RESIDENT, n, ship, quantity, price, discount, out.zero_())
        return out

    yield "rawkernel", raw, total
    yield (
        "torch",
        lambda: (
            price
            * discount
            * ((ship >= 730) & (ship < 1095) & (discount >= low) & (discount <= high) & (quantity < 24))
        ).sum(),
        total,
    )


def q1(large: bool, real: bool) -> Peers:
    n, ship, quantity, price, discount, tax, flag, status = lineitem(large, real)
    out = zeros(36, price.dtype)
    scan = kernel(
        "scan",
        f"typedef {'double' if real else 'u64'} T;\n#define ONE {1 if real else 100}\n"
        + r"""
        KERNEL scan(int n, const int* ship, const u8* flag, const u8* status, const T* quantity, const T* price,
                    const T* discount, const T* tax, T* out) {
            T sums[36] = {};
            EACH(i, n) {
                int group = flag[i] * 2 + status[i];
                T discounted = price[i] * (ONE - discount[i]);
                T terms[6] = {quantity[i], price[i], discounted, discounted * (ONE + tax[i]), discount[i], 1};
                if (ship[i] > 2436) group = -1;
                #pragma unroll
                for (int k = 0; k < 36; k++) sums[k] += group == k / 6 ? terms[k % 6] : 0;
            }
            #pragma unroll
            for (int k = 0; k < 36; k++) warp_add(out + k, sums[k]);
        }""",
    )

    def raw() -> Array:
        scan(RESIDENT, n, ship, flag, status, quantity, price, discount, tax, out.zero_())
        return out

    yield "rawkernel", raw, lambda r: r[21].item()


TABLE = r"""
__device__ int home(u64 key, int mask) { return (int) (key * 0x9e3779b97f4a7c15ull >> 32) & mask; }
__device__ int insert(u64* table, int mask, u64 key) {
    for (int slot = home(key, mask);; slot = (slot + 1) & mask) {
        u64 found = atomicCAS(table + slot, 0ull, key);
        if (found == 0 || found == key) return slot;
    }
}
"""


def groupby(large: bool) -> Peers:
    n = 1 << (26 if large else 16)
    slots = n // 8
    keys, values = mix(1 + below(1, n, n // 16)), below(2, n, 1000)
    table, sums, counts = zeros(slots, torch.int64), zeros(slots, torch.int64), zeros(slots, torch.int32)
    aggregate = kernel(
        "aggregate",
        TABLE
        + r"""
        KERNEL aggregate(int n, const u64* keys, const u64* values, int mask, u64* table, u64* sums, int* counts) {
            EACH(i, n) { int slot = insert(table, mask, keys[i]); atomicAdd(sums + slot, values[i]); atomicAdd(counts + slot, 1); }
        }""",
    )

    def raw() -> Array:
        aggregate(n, n, keys, values, slots - 1, table.zero_(), sums.zero_(), counts.zero_())
        return sums

    def by_sorting() -> Array:
        distinct, group, _ = torch.unique(keys, return_inverse=True, return_counts=True)
        return torch.zeros_like(distinct).index_add_(0, group, values)

    yield "rawkernel", raw, lambda r: r.max().item()
    yield "torch.unique", by_sorting, lambda r: r.max().item()


def hashjoin(large: bool) -> Peers:
    n = 1 << (26 if large else 16)
    m = n // 8
    primary, foreign = mix(1 + iota(m)), mix(1 + below(1, n, 2 * m))
    table, rows = zeros(2 * m, torch.int64), zeros(2 * m, torch.int32)
    left, right, matches = zeros(n, torch.int32), zeros(n, torch.int32), zeros(1, torch.int32)
    build = kernel(
        "build",
        TABLE
        + r"""
        KERNEL build(int n, const u64* keys, int mask, u64* table, int* rows) { EACH(i, n) rows[insert(table, mask, keys[i])] = i; }""",
    )
    probe = kernel(
        "probe",
        TABLE
        + r"""
        KERNEL probe(int n, const u64* keys, int mask, const u64* table, const int* rows, int* left, int* right, int* matches) {
            EACH(i, n) {
                u64 key = keys[i], found;
                int slot = home(key, mask);
                while ((found = table[slot]) != 0 && found != key) slot = (slot + 1) & mask;
                if (found) { int place = atomicAdd(matches, 1); left[place] = rows[slot]; right[place] = i; }
            }
        }""",
    )

    def raw() -> Array:
        build(m, m, primary, 2 * m - 1, table.zero_(), rows)
        probe(n, n, foreign, 2 * m - 1, table, rows, left, right, matches.zero_())
        return matches

    yield "rawkernel", raw, total


def knn(large: bool, batch: int) -> Peers:
    vectors, queries = floats(1, 1 << (20 if large else 13), 128), floats(2, batch, 128)

    def search() -> Array:
        return torch.topk(queries @ vectors.T, 10)

    yield "torch.mm+topk", search, lambda r: magnitude(r.values)
    if batch == 1:
        yield "torch.mm+topk,graph", graphed(search), lambda r: magnitude(r.values)


def bm25(large: bool) -> Peers:
    docs, batch = 1 << (22 if large else 13), 16
    sizes = docs // (iota(64) + 2)
    start, term = prefixed(sizes), torch.repeat_interleave(iota(64), sizes)
    n = term.numel()
    postings = ((iota(n) - start[term]) * (term + 2) + below(1, n, term + 2)).int()
    frequencies, idf, lengths = (
        (1 + below(2, n, 8)).to(torch.uint8),
        (iota(64) + 2).double().log().float(),
        (20 + below(3, docs, 500)).int(),
    )
    queries, scores = (iota(batch * 6) % 6 * 10 + below(4, batch * 6, 10)).int(), zeros(batch * docs, torch.float32)
    score = kernel(
        "score",
        r"""
        KERNEL score(const int* queries, const int* start, const int* postings, const u8* frequencies, const float* idf,
                     const int* lengths, int docs, float* scores) {
            int term = queries[blockIdx.y], from = start[term], n = start[term + 1] - from;
            EACH(i, n) {
                int doc = postings[from + i];
                float f = frequencies[from + i];
                atomicAdd(scores + blockIdx.y / 6 * docs + doc, idf[term] * f * 2.2f / (f + 1.2f * (0.25f + 0.75f * lengths[doc] / 270.f)));
            }
        }""",
    )

    def run() -> Array:
        score(1 << 16, queries, start, postings, frequencies, idf, lengths, docs, scores.zero_(), rows=batch * 6)
        return torch.topk(scores.view(batch, docs), 10)

    yield "rawkernel+topk", run, lambda r: magnitude(r.values)


def substring(large: bool) -> Peers:
    n, word = (1 << 29, b"badged") if large else (1 << 18, b"bad")
    text, needle, out = text_of(n), torch.tensor(list(word), dtype=torch.uint8, device=DEVICE), zeros(1, torch.int32)
    count = kernel(
        "count",
        f"#define M {len(word)}\n"
        + r"""
        KERNEL count(int n, const u8* __restrict__ text, const u8* __restrict__ needle, int* out) {
            int found = 0;
            #pragma unroll 4
            EACH(i, n - M + 1) {
                bool same = true;
                for (int j = 0; j < M; j++) same &= text[i + j] == needle[j];
                found += same;
            }
            warp_add(out, found);
        }""",
    )

    def raw() -> Array:
        count(RESIDENT, n, text, needle, out.zero_())
        return out

    yield "rawkernel", raw, total


def grep(large: bool) -> Peers:
    lines = 1 << (22 if large else 12)
    offsets = prefixed(16 + below(2, lines, 225))
    text, found = text_of(offsets[-1].item()), zeros(lines, torch.uint8)
    table = torch.zeros(5, 256, dtype=torch.int32)
    table[:4, 97], table[1:3, 98], table[2, 99], table[3, 100:103], table[4] = 1, 2, 3, 4, 4
    table = table.to(DEVICE)
    scan = kernel(
        "scan",
        r"""
        KERNEL scan(int lines, const u8* __restrict__ text, const int* __restrict__ offsets, const int* __restrict__ table, u8* found) {
            EACH(line, lines) {
                int state = 0;
                for (int i = offsets[line], end = offsets[line + 1]; i < end; i++) state = table[state * 256 + text[i]];
                found[line] = state == 4;
            }
        }""",
    )

    def raw() -> Array:
        scan(lines, lines, text, offsets, table, found)
        return found

    yield "rawkernel", raw, total


def sha256(large: bool) -> Peers:
    messages = 1 << (21 if large else 10)
    data, digests = text_of(messages * 256), zeros(messages * 8, torch.int32)
    primes = [p for p in range(2, 312) if all(p % q for q in range(2, p))]

    def fractions(values: Iterable[float]) -> str:
        return ",".join(f"{int(v * 2**32) & 0xFFFFFFFF}u" for v in values)

    constants = f"__constant__ u32 ROUND[64] = {{{fractions(p ** (1 / 3) for p in primes)}}};\n#define INITIAL {{{fractions(p**0.5 for p in primes[:8])}}}\n"
    digest = kernel(
        "digest",
        constants
        + r"""
        #define R(x, n) ((x) >> (n) | (x) << (32 - (n)))
        KERNEL digest(int messages, const uint4* __restrict__ data, u32* out) {
            EACH(m, messages) {
                u32 state[8] = INITIAL;
                #pragma unroll 1
                for (int block = 0; block < 5; block++) {
                    u32 w[64] = {0x80000000u};
                    w[15] = 2048;
                    if (block < 4) {
                        #pragma unroll
                        for (int t = 0; t < 4; t++) {
                            uint4 v = data[m * 16 + block * 4 + t];
                            w[4 * t] = __byte_perm(v.x, 0, 0x0123); w[4 * t + 1] = __byte_perm(v.y, 0, 0x0123);
                            w[4 * t + 2] = __byte_perm(v.z, 0, 0x0123); w[4 * t + 3] = __byte_perm(v.w, 0, 0x0123);
                        }
                    }
                    u32 a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
                    #pragma unroll
                    for (int t = 0; t < 64; t++) {
                        if (t >= 16) {
                            u32 x = w[t - 15], y = w[t - 2];
                            w[t] = w[t - 16] + (R(x, 7) ^ R(x, 18) ^ x >> 3) + w[t - 7] + (R(y, 17) ^ R(y, 19) ^ y >> 10);
                        }
                        u32 p = h + (R(e, 6) ^ R(e, 11) ^ R(e, 25)) + ((e & f) ^ (~e & g)) + ROUND[t] + w[t];
                        u32 q = (R(a, 2) ^ R(a, 13) ^ R(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
                        h = g; g = f; f = e; e = d + p; d = c; c = b; b = a; a = p + q;
                    }
                    state[0] += a; state[1] += b; state[2] += c; state[3] += d; state[4] += e; state[5] += f; state[6] += g; state[7] += h;
                }
                for (int k = 0; k < 8; k++) out[m * 8 + k] = state[k];
            }
        }""",
    )

    def raw() -> Array:
        digest(messages, messages, data, digests)
        return digests

    yield "rawkernel", raw, total


def forest(large: bool) -> Peers:
    n, trees = (1 << 20, 200) if large else (1 << 10, 20)
    size = trees * 511
    i, local = iota(size), iota(size) % 511
    leaf = (local >= 255) | (local >= 15) & (below(1, size, 10) == 0)
    nodes = torch.stack(
        [
            torch.where(leaf, -1, below(2, size, 32)).int(),
            floats(3, size, scale=0.5).view(torch.int32),
            (i + local + 1).int(),
            (i + local + 2).int(),
        ],
        1,
    ).contiguous()
    rows, out = floats(4, n, 32), zeros(n, torch.float32)
    predict = kernel(
        "predict",
        r"""
        struct alignas(16) Node { int feature; float value; int left, right; };
        KERNEL predict(int n, int trees, const Node* __restrict__ nodes, const float* __restrict__ rows, float* out) {
            EACH(row, n) {
                float x[32], sum = 0;
                for (int f = 0; f < 32; f++) x[f] = rows[row * 32 + f];
                for (int t = 0; t < trees; t++) {
                    Node node = nodes[t * 511];
                    while (node.feature >= 0) node = nodes[x[node.feature] < node.value ? node.left : node.right];
                    sum += node.value;
                }
                out[row] = sum;
            }
        }""",
    )

    def raw() -> Array:
        predict(n, n, trees, nodes, rows, out)
        return out

    yield "rawkernel", raw, magnitude


@functools.cache
def rmat(large: bool) -> tuple[int, Array, Array, Array]:
    """(vertices, offsets, each edge's source, each edge's target), as Graph.rmat."""
    scale = 21 if large else 12
    n = 1 << scale
    u = v = random = zeros(16 * n, torch.int64)
    for level in range(scale):
        random = bits(1 + level // 8, 16 * n) if level % 8 == 0 else random >> 8
        draw = random & 255
        b, c, d = draw > 145, draw > 194, draw > 243
        u, v = 2 * u + c, 2 * v + (b ^ c ^ d)
    ends = torch.stack([u, v], 1) * 0x2545F491 & n - 1
    ends = (ends ^ ends >> 7).int()
    sources, order = torch.sort(ends.view(-1), stable=True)
    return n, torch.searchsorted(sources, iota(n + 1).int()).int(), sources, ends.view(-1)[order ^ 1]


def bfs(large: bool) -> Peers:
    n, _, sources, targets = rmat(large)
    source, edges, depth, changed = targets[0].item(), sources.numel(), zeros(n, torch.int32), zeros(1, torch.int32)
    expand = kernel(
        "expand",
        r"""
        KERNEL expand(int edges, const int* sources, const int* targets, int level, int* depth, int* changed) {
            EACH(e, edges) if (depth[sources[e]] == level && depth[targets[e]] < 0) { depth[targets[e]] = level + 1; *changed = 1; }
        }""",
    )

    def raw() -> Array:
        depth.fill_(-1)[source : source + 1].zero_()
        for level in range(n):
            expand(edges // 8, edges, sources, targets, level, depth, changed.zero_())
            if not changed.item():
                return depth

    yield "rawkernel,by-edge", raw, total


def pagerank(large: bool) -> Peers:
    n, offsets, _, targets = rmat(large)
    degree, ones = offsets.diff().clamp(min=1).float(), torch.ones(targets.numel(), device=DEVICE)
    matrix = torch.sparse_csr_tensor(offsets, targets, ones, (n, n), check_invariants=False)
    base = torch.full((n,), 0.15, device=DEVICE)

    def run() -> Array:
        rank = torch.ones(n, device=DEVICE)
        for _ in range(20):
            rank = torch.addmv(base, matrix, rank / degree, alpha=0.85)
        return rank

    yield "torch.sparse", run, lambda r: r[0].item()

    import cupy
    import cupyx.scipy.sparse

    other = cupyx.scipy.sparse.csr_matrix(
        (cupy.asarray(ones), cupy.asarray(targets), cupy.asarray(offsets)), shape=(n, n)
    )
    other.has_canonical_format = True  # keeps repeated edges, as the Java does
    divisor = cupy.asarray(degree)

    def with_cupy() -> Array:
        rank = cupy.ones(n, cupy.float32)
        for _ in range(20):
            rank = 0.15 + 0.85 * (other @ (rank / divisor))
        return rank

    yield "cupy.sparse", with_cupy, lambda r: r[0].item()


def components(large: bool) -> Peers:
    n, _, sources, targets = rmat(large)
    edges, identity, label, changed = sources.numel(), iota(n).int(), zeros(n, torch.int32), zeros(1, torch.int32)
    lower = kernel(
        "lower",
        r"""
        KERNEL lower(int edges, const int* sources, const int* targets, int* label, int* changed) {
            EACH(e, edges) {
                int v = sources[e], least = label[targets[e]];
                if (least < label[v]) { atomicMin(label + v, least); *changed = 1; }
            }
        }""",
    )

    def raw() -> Array:
        label.copy_(identity)
        while True:
            lower(edges // 8, edges, sources, targets, label, changed.zero_())
            if not changed.item():
                return label

    yield "rawkernel,by-edge", raw, total


def kmeans(large: bool) -> Peers:
    n, k, dim = 1 << (20 if large else 12), 64, 32
    points = floats(2, n, dim) + floats(1, k, dim)[below(3, n, k)]
    assign = kernel(
        "assign",
        r"""
        KERNEL assign(int n, const float* __restrict__ points, const float* __restrict__ given, int* labels, float* totals, int* moved) {
            __shared__ float centres[64 * 32], sums[64 * 33];
            for (int i = threadIdx.x; i < 64 * 32; i += blockDim.x) centres[i] = given[i];
            for (int i = threadIdx.x; i < 64 * 33; i += blockDim.x) sums[i] = 0;
            __syncthreads();
            int changes = 0;
            EACH(p, n) {
                float x[32], least = 3e38f;
                int best = 0;
                #pragma unroll
                for (int d = 0; d < 32; d++) x[d] = points[p * 32 + d];
                #pragma unroll 4
                for (int c = 0; c < 64; c++) {
                    float distance = 0;
                    #pragma unroll
                    for (int d = 0; d < 32; d++) { float difference = x[d] - centres[c * 32 + d]; distance += difference * difference; }
                    if (distance < least) { least = distance; best = c; }
                }
                changes += labels[p] != best;
                labels[p] = best;
                #pragma unroll
                for (int d = 0; d < 32; d++) atomicAdd(sums + best * 33 + d, x[d]);
                atomicAdd(sums + best * 33 + 32, 1.f);
            }
            warp_add(moved, changes);
            __syncthreads();
            for (int i = threadIdx.x; i < 64 * 33; i += blockDim.x) atomicAdd(totals + i, sums[i]);
        }""",
    )

    def raw() -> Array:
        centres, labels = points[:k], zeros(n, torch.int32) - 1
        totals, moved = zeros((k, dim + 1), torch.float32), zeros(1, torch.int32)
        for iteration in range(1, 51):
            assign(RESIDENT // 2, n, points, centres, labels, totals.zero_(), moved.zero_())
            centres = torch.where(totals[:, dim:] > 0, totals[:, :dim] / totals[:, dim:], centres).contiguous()
            if moved.item() <= n // 200:
                break
        return iteration

    def with_torch() -> Array:
        centres, labels = points[:k], zeros(n, torch.int64) - 1
        for iteration in range(1, 51):
            nearest = torch.addmm(centres.square().sum(1), points, centres.T, alpha=-2).argmin(1)
            moved, labels = (nearest != labels).sum(), nearest
            sizes = torch.bincount(labels, minlength=k)[:, None]
            centres = torch.where(
                sizes > 0, zeros((k, dim), torch.float32).index_add_(0, labels, points) / sizes, centres
            )
            if moved.item() <= n // 200:
                break
        return iteration

    yield "rawkernel", raw, str
    yield "torch", with_torch, str


def linear(seed: int, inputs: int, outputs: int) -> tuple[Array, Array]:
    return floats(seed, outputs, inputs, scale=math.sqrt(3 / inputs)), floats(seed + 1, outputs, scale=0.1)


def norm(seed: int, width: int) -> tuple[tuple[int], Array, Array]:
    return (width,), floats(seed, width, scale=1.5), floats(seed + 1, width, scale=0.1)


def mlp(large: bool) -> Peers:
    batch, inputs, hidden = (4096, 784, 1024) if large else (64, 48, 64)
    layers = linear(10, inputs, hidden), linear(20, hidden, hidden), linear(30, hidden, 10)
    x, target = floats(1, batch, inputs), F.one_hot(below(2, batch, 10), 10).float()

    def step() -> Array:
        h1 = F.linear(x, *layers[0]).relu_()
        h2 = F.linear(h1, *layers[1]).relu_()
        d3 = F.linear(h2, *layers[2]).softmax(1) - target
        d2 = torch.ops.aten.threshold_backward(d3 @ layers[2][0], h2, 0)
        d1 = torch.ops.aten.threshold_backward(d2 @ layers[1][0], h1, 0)
        return [
            (torch.addmm(w, d.T, h, alpha=-0.1 / batch), b.add(d.sum(0), alpha=-0.1 / batch))
            for (w, b), h, d in zip(layers, (x, h1, h2), (d1, d2, d3), strict=True)
        ]

    yield "torch", step, lambda r: magnitude(r[0][1])
    yield "torch,graph", graphed(step), lambda r: magnitude(r[0][1])


def encoder(large: bool) -> Peers:
    batch, tokens, width = (32, 128, 768) if large else (2, 16, 128)
    qkv, projection, first = linear(10, width, 3 * width), linear(12, width, width), norm(14, width)
    up, down, second = linear(16, width, 4 * width), linear(18, 4 * width, width), norm(20, width)
    x = floats(1, batch, tokens, width)

    def step() -> Array:
        q, k, v = F.linear(x, *qkv).view(batch, tokens, 3, width // 64, 64).permute(2, 0, 3, 1, 4)
        context = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(batch, tokens, width)
        normed = F.layer_norm(F.linear(context, *projection) + x, *first)
        return F.layer_norm(F.linear(F.gelu(F.linear(normed, *up), approximate="tanh"), *down) + normed, *second)

    yield "torch.sdpa", step, magnitude
    yield "torch.sdpa,graph", graphed(step), magnitude


def causal(large: bool, dtype: Array) -> Peers:
    shape = (1, 16, 4096, 64) if large else (1, 2, 128, 64)
    q, k, v = (floats(seed, *shape, scale=scale).to(dtype) for seed, scale in ((1, 2), (2, 2), (3, 1)))

    def step() -> Array:
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)

    yield "torch.sdpa", step, magnitude
    yield "torch.sdpa,graph", graphed(step), magnitude


def gpt2(large: bool) -> Peers:
    width, context, vocabulary, depth = (768, 1024, 50257, 12) if large else (128, 64, 5003, 2)
    heads, position, token = width // 64, context // 2 - 1, 42

    def cache(seed: int) -> Array:
        return floats(seed, context, heads, 64).transpose(0, 1).contiguous()

    blocks = [
        (
            norm(s, width),
            linear(s + 2, width, 3 * width),
            linear(s + 4, width, width),
            norm(s + 6, width),
            linear(s + 8, width, 4 * width),
            linear(s + 10, 4 * width, width),
            cache(s + 12),
            cache(s + 13),
        )
        for s in range(100, 100 + 20 * depth, 20)
    ]
    embedding, positions, final = linear(1, width, vocabulary), floats(3, context, width, scale=0.1), norm(4, width)

    def step(sdpa: bool) -> Array:
        x = (embedding[0][token] + positions[position])[None]
        for first, qkv, projection, second, up, down, keys, values in blocks:
            q, k, v = F.linear(F.layer_norm(x, *first), *qkv).view(3, heads, 1, 64)
            keys[:, position : position + 1], values[:, position : position + 1] = k, v
            k, v = keys[:, : position + 1], values[:, : position + 1]
            attended = (
                F.scaled_dot_product_attention(q[None], k[None], v[None])
                if sdpa
                else (q @ k.mT * 0.125).softmax(-1) @ v
            )
            x = x + F.linear(attended.reshape(1, width), *projection)
            x = x + F.linear(F.gelu(F.linear(F.layer_norm(x, *second), *up), approximate="tanh"), *down)
        return F.linear(F.layer_norm(x, *final), *embedding).argmax()

    yield "torch.sdpa", lambda: step(True), total
    yield "torch.sdpa,graph", graphed(lambda: step(True)), total
    yield "torch.bmm,graph", graphed(lambda: step(False)), total


def cnn(large: bool) -> Peers:
    batch, channels, side = (32, 64, 56) if large else (2, 16, 12)
    for name, layout in ("cudnn,nchw", torch.contiguous_format), ("cudnn,nhwc", torch.channels_last):
        x = floats(1, batch, channels, side, side).contiguous(memory_format=layout)
        first, second = [
            (
                floats(seed, channels, channels, 3, 3, scale=math.sqrt(3 / (channels * 9))).contiguous(
                    memory_format=layout
                ),
                floats(seed + 1, channels, scale=0.1),
            )
            for seed in (10, 20)
        ]
        yield (
            name,
            lambda: F.max_pool2d(
                F.conv2d(F.conv2d(x, *first, padding=1).relu_(), *second, padding=1).add_(x).relu_(), 2
            ),
            magnitude,
        )


PROGRAMS: dict[str, Callable[[bool], Peers]] = {
    "sort_jdk": lambda large: sort_ints(1 << (16 if large else 12)),
    "sort_bitonic": lambda large: sort_ints(1 << (26 if large else 14)),
    "sort_radix": lambda large: sort_ints(1 << (26 if large else 18)),
    "sort_pairs": sort_pairs,
    "q6_long": lambda large: q6(large, False),
    "q6_double": lambda large: q6(large, True),
    "q1_long": lambda large: q1(large, False),
    "q1_double": lambda large: q1(large, True),
    "groupby": groupby,
    "hashjoin": hashjoin,
    "knn1": lambda large: knn(large, 1),
    "knn256": lambda large: knn(large, 256 if large else 16),
    "knn256_fused": lambda large: knn(large, 256 if large else 16),
    "knn256_after1": lambda large: knn(large, 256 if large else 16),
    "bm25": bm25,
    "bm25_inturn": bm25,
    "substring": substring,
    "grep": grep,
    "sha256": sha256,
    "forest": forest,
    "bfs": bfs,
    "pagerank": pagerank,
    "components": components,
    "kmeans": kmeans,
    "mlp": mlp,
    "encoder": encoder,
    "causal": lambda large: causal(large, torch.float32),
    "causal_half": lambda large: causal(large, torch.float16),
    "gpt2": gpt2,
    "gpt2_tasks": gpt2,
    "cnn": cnn,
}


def timed(function: Run) -> float:
    start = time.perf_counter()
    function()
    if DEVICE == "cuda":
        torch.cuda.synchronize()  # the whole device, so CuPy's work too
    return time.perf_counter() - start


def median_us(function: Run) -> float:
    timed(function)
    for seconds in 0.15, 0.35:  # warm up, then sample
        samples: list[float] = []
        end = time.perf_counter() + seconds
        while len(samples) < 3 or time.perf_counter() < end:
            samples.append(timed(function))
    return 1e6 * statistics.median(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=["small", "large"], default="small")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--digest", action="store_true", help="print the digests, and time nothing")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    if options.list:
        print("\n".join(PROGRAMS))
        return

    def failed(name: str, peer: str) -> None:
        print(f"# {name} {peer}: {traceback.format_exc(limit=-2)[-500:]}", file=sys.stderr, flush=True)
        print(f"{name}\t{options.size}\t{peer}\tNaN", flush=True)

    for name in options.names or PROGRAMS:
        try:
            for peer, function, digest in PROGRAMS[name](options.size == "large"):
                try:
                    print(f"# {name} {peer} digest {digest(function())}", file=sys.stderr, flush=True)
                    if not options.digest:
                        print(f"{name}\t{options.size}\t{peer}\t{median_us(function):.1f}", flush=True)
                except Exception:
                    failed(name, peer)
        except Exception:
            failed(name, "set-up")


if __name__ == "__main__":
    main()
