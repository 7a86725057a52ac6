#!/usr/bin/env python3
"""What a competent Python user would run on an H100 for each program of the package `applications`.

Usage: applications.py [--size small|large] [names...]
"""

import argparse
import importlib
import pkgutil
import statistics
import sys
import time

import cupy as cp
import numpy as np
import peers
from peers.common import Run

NAMES = [module.name for module in pkgutil.iter_modules(peers.__path__) if module.name != "common"]


def timings(run: Run) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + 0.3
    while not times or time.perf_counter() < end:
        before = time.perf_counter()
        run()
        cp.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - before)
    return times


def measure(name: str, size: str) -> None:
    run = importlib.import_module(f"peers.{name}").peer(size == "large")
    result = cp.asnumpy(run()).astype(np.float64)
    print(f"# {name} checksum {float(np.square(result).sum()):.9e}", file=sys.stderr, flush=True)
    timings(run)
    print(f"{name}\t{size}\tcupy\t{statistics.median(timings(run)) * 1e6:.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=("small", "large"), default="large")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    for name in options.names or NAMES:
        measure(name, options.size)
        cp.get_default_memory_pool().free_all_blocks()


if __name__ == "__main__":
    main()
