#!/usr/bin/env python3
"""Times the peers of routines.Main: NVIDIA's libraries through PyTorch and CuPy, at the same sizes and precision.

Prints `name size peer median_us`: wall time around one call and a device synchronisation, with inputs resident.
A name may bring a size of its own, as in `cholesky:10000x16`.
"""

import argparse
import contextlib
import fcntl
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cupy
import torch

# The GPU libraries are not installed where this file is checked, so their types are opaque.
Array = Any
Peers = dict[str, Callable[[], object]]


def ints(*shape: int) -> Array:
    return torch.randint(-(2**31), 2**31 - 1, shape, dtype=torch.int32, device="cuda")


def uniform(*shape: int, dtype: Array = torch.float64) -> Array:
    return 2 * torch.rand(shape, dtype=dtype, device="cuda") - 1


def matrices(count: int, rows: int, columns: int) -> Array:
    """One matrix has no batch axis, which would select the libraries' batched routines."""
    return uniform(count, rows, columns).squeeze(0)


def dominant(count: int, n: int) -> Array:
    return matrices(count, n, n) + (n + 1) * torch.eye(n, dtype=torch.float64, device="cuda")


def sort(*shape: int) -> Peers:
    keys = ints(*shape)
    shared = cupy.from_dlpack(keys)
    return {"torch": lambda: torch.sort(keys), "cupy": lambda: cupy.sort(shared)}


def sort_pairs(n: int) -> Peers:
    keys, values = ints(n), ints(n)

    def by_key() -> object:
        ordered, places = torch.sort(keys, stable=True)
        return ordered, values[places]

    return {"torch": by_key}


def top(rows: int, length: int, k: int) -> Peers:
    scores = uniform(rows, length, dtype=torch.float32)
    return {"torch": lambda: torch.topk(scores, k)}


def select(n: int) -> Peers:
    values = ints(n)
    return {"torch": values.median}


def scan(n: int) -> Peers:
    terms = ints(n)
    return {"torch": lambda: terms.cumsum(0, dtype=torch.int32)}


def keep_positive(n: int) -> Peers:
    values = ints(n)
    return {"torch": lambda: values[values > 0]}


def fft(count: int, n: int) -> Peers:
    signals = uniform(count, n, dtype=torch.complex128)
    return {"cufft": lambda: torch.fft.fft(signals)}


def fft2d(n: int) -> Peers:
    plane = uniform(n, n, dtype=torch.complex128)
    return {"cufft": lambda: torch.fft.fft2(plane)}


def multiply(n: int) -> Peers:
    a, b = uniform(n, n), uniform(n, n)
    return {"cublas": lambda: a @ b}


def cholesky(count: int, n: int) -> Peers:
    a = dominant(count, n)
    return {"cusolver": lambda: torch.linalg.cholesky_ex(a)}


def lu(count: int, n: int) -> Peers:
    a = matrices(count, n, n)
    return {"cusolver": lambda: torch.linalg.lu_factor_ex(a)}


def qr(count: int, rows: int, columns: int) -> Peers:
    a = matrices(count, rows, columns)
    return {"cusolver": lambda: torch.linalg.qr(a)}


def triangular(count: int, n: int, sides: int) -> Peers:
    a, b = dominant(count, n), matrices(count, n, sides)
    return {"cublas": lambda: torch.linalg.solve_triangular(a, b, upper=False)}


def solve(count: int, n: int) -> Peers:
    a, b = matrices(count, n, n), matrices(count, n, 1)
    return {"torch": lambda: torch.linalg.solve_ex(a, b)}


# Each routine's peers, and its large size. `sort_jdk` is a row of programs.Main.
ROUTINES: dict[str, tuple[Callable[..., Peers], str]] = {
    "sort": (sort, "67108864"),
    "sort_pairs": (sort_pairs, "67108864"),
    "sort_jdk": (sort, "65536"),
    "sort_rows": (sort, "65536x1000"),
    "top": (top, "256x1048576x10"),
    "select": (select, "67108864"),
    "scan": (scan, "67108864"),
    "filter": (keep_positive, "67108864"),
    "fft1d": (fft, "6000x4096"),
    "fft2d": (fft2d, "4096"),
    "fft_odd": (fft, "8000x3003"),
    "fft_prime": (fft, "6000x1009"),
    "multiply": (multiply, "2048"),
    "cholesky": (cholesky, "1x2048"),
    "lu": (lu, "1x2048"),
    "qr": (qr, "1x4096x512"),
    "trsv": (lambda n: triangular(1, n, 1), "8192"),
    "trsm": (triangular, "1x2048x2048"),
    "solve": (solve, "1000000x8"),
}


def micros(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    torch.cuda.synchronize()
    return 1e6 * (time.perf_counter() - start)


def median_micros(function: Callable[[], object], seconds: float) -> float:
    micros(function)
    for span in seconds / 2, seconds:  # warm up, then sample
        samples: list[float] = []
        end = time.perf_counter() + span
        while not samples or time.perf_counter() < end:
            samples.append(micros(function))
    return statistics.median(samples)


@contextlib.contextmanager
def turn(lock: Path | None) -> Iterator[None]:
    """Holds the lock that routines.Main takes with the same option."""
    with contextlib.ExitStack() as stack:
        if lock:
            fcntl.lockf(stack.enter_context(lock.open("a")), fcntl.LOCK_EX)
        yield


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="sample for this long")
    parser.add_argument("--lock", type=Path, help="use the device only while holding this file's lock")
    parser.add_argument("names", nargs="*", type=str.lower, default=list(ROUTINES))
    options = parser.parse_args()
    if unknown := [name for name in options.names if name.partition(":")[0] not in ROUTINES]:
        parser.error(f"there is no routine {unknown[0]}; choose from {' '.join(ROUTINES)}")
    torch.manual_seed(1)
    for name in options.names:
        routine, _, size = name.partition(":")
        peers, large = ROUTINES[routine]
        with turn(options.lock):
            for peer, function in peers(*map(int, (size or large).split("x"))).items():
                print(f"{name}\tlarge\t{peer}\t{median_micros(function, options.seconds):.1f}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
