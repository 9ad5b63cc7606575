"""The time of a whole call, from Python, of a kernel that does next to nothing; and of importing hone."""

import importlib
import importlib.util
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable

import hone
import numpy as np


def report(name: str, call: Callable[[], object]) -> None:
    call()
    print(f"{name}: {statistics.median(timeit.repeat(call, number=2000, repeat=25)) / 2000 * 1e9:.0f} ns")


def main() -> None:
    a, b, c = (np.ones((2, 2), np.float32) for _ in range(3))
    fixed, inferring = hone.compile("matmul M=2 N=2 K=2"), hone.compile("matmul")
    report("NumPy, sizes given", lambda: fixed(a, b, c))
    report("NumPy, sizes inferred", lambda: inferring(a, b, c))
    report("NumPy, output made", lambda: inferring(a, b))
    report("numpy.matmul, for scale", lambda: np.matmul(a, b, out=c))
    if importlib.util.find_spec("torch"):
        x, y, z = map(importlib.import_module("torch").from_numpy, (a, b, c))
        report("PyTorch", lambda: inferring(x, y, z))
    if importlib.util.find_spec("jax"):
        u, v = map(importlib.import_module("jax.numpy").asarray, (a, b))
        report("JAX, output made", lambda: inferring(u, v))
    script = "import time; start = time.perf_counter(); import hone; print(time.perf_counter() - start)"
    seconds = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(9)]
    print(f"import: {statistics.median(seconds) * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
