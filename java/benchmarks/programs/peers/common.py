"""What the peers share: CUDA kernels from source, and the same made-up data as the Java programs have."""

from collections.abc import Callable
from typing import Any, TypeAlias

import cupy as cp
import numpy as np
from numpy.typing import NDArray

Host: TypeAlias = NDArray[Any]
Run = Callable[[], cp.ndarray]  # does the whole job on the device, and returns the first result

PRELUDE = r"""
#define KERNEL extern "C" __global__ void
#define TID ((int) (blockIdx.x * blockDim.x + threadIdx.x))
#define LANE ((int) (threadIdx.x & 31))
#define ALL 0xffffffffu
#define UNROLL _Pragma("unroll")
typedef unsigned char u8;
typedef long long i64;
typedef unsigned long long u64;
"""

DRAW = r"""
__device__ float draw(int seed, i64 index) {
    u64 z = (((u64) seed << 40) + index + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return (float) (int) ((z ^ (z >> 31)) >> 40) * (1.0f / 16777216.0f);
}
"""

WARP_TOTAL = r"""
template <typename T> __device__ T warp_total(T value) {
    UNROLL for (int d = 16; d > 0; d /= 2) value += __shfl_xor_sync(ALL, value, d);
    return value;
}
"""


class Kernels:
    """CUDA source with integer constants, launched in one-dimensional blocks."""

    def __init__(self, source: str, **constants: int) -> None:
        head = "".join(f"constexpr int {name} = {int(value)};\n" for name, value in constants.items())
        self.module: Any = cp.RawModule(code=PRELUDE + head + source, options=("--std=c++17",))
        self.functions: dict[str, Any] = {}

    def __call__(self, name: str, threads: int, *args: object, block: int = 256) -> None:
        if name not in self.functions:
            self.functions[name] = self.module.get_function(name)
        self.functions[name](((threads + block - 1) // block,), (block,), args)


def bits(seed: int, index: Host) -> Host:
    z = index.astype(np.uint64)
    z += np.uint64((seed << 40) + 1)
    z *= np.uint64(0x9E3779B97F4A7C15)
    z ^= z >> np.uint64(30)
    z *= np.uint64(0xBF58476D1CE4E5B9)
    z ^= z >> np.uint64(27)
    z *= np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    return z


def unit(seed: int, index: Host) -> Host:
    return (bits(seed, index) >> np.uint64(40)).astype(np.float32) * np.float32(2.0**-24)


def unit64(seed: int, index: Host) -> Host:
    return unit(seed, index).astype(np.float64)


def below(seed: int, index: Host, bound: int) -> Host:
    return ((bits(seed, index) >> np.uint64(33)).astype(np.int32) % np.int32(bound)).astype(np.int64)


def iota(*shape: int) -> Host:
    return np.arange(int(np.prod(shape)), dtype=np.int64).reshape(shape)


def device(array: Host, dtype: type) -> cp.ndarray:
    return cp.asarray(np.ascontiguousarray(array, dtype=dtype))


def network(n: int, per_vertex: int) -> tuple[Host, Host, Host]:
    """Row starts, and the source and target of each directed edge."""
    e = iota(n * per_vertex)
    u = e // per_vertex
    v = np.where(e % 2 == 0, (u + 1 + below(1, e, 32)) % n, below(2, e, n) * below(3, e, n) // n)
    u, v = u[u != v], v[u != v]
    keys = np.sort(np.concatenate([u * n + v, v * n + u]))
    keys = keys[np.concatenate([[True], keys[1:] != keys[:-1]])]
    return np.searchsorted(keys, iota(n + 1) * n), keys // n, keys % n
