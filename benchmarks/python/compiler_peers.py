"""compiler_peers.py BUILD_FOLDER DB TARGET SUITE

Runs each f32 workload through hone_run, XLA and Halide in turns, after checking that they agree, and
prints each peer's time over hone's. The cost of XLA's dispatch is taken out of its times.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from binding import Hone, settings_of, workloads

ROUNDS = 15
SAMPLE_SECONDS = 2e-3
SETTLE_SECONDS = 0.02


def aligned(shape: list[int], random: Any) -> Any:
    count = int(np.prod(shape))
    memory = np.empty(count + 16, np.float32)
    array = memory[-memory.ctypes.data % 64 // 4 :][:count].reshape(shape)
    array[...] = random.uniform(-1, 1, shape)
    return array


def sample(run: Callable[[], Any]) -> float:
    """Seconds for one run: the best of three samples, after a warm-up."""
    times = []
    for _ in range(4):
        start, runs = time.perf_counter(), 0
        while time.perf_counter() - start < SAMPLE_SECONDS:
            run()
            runs += 1
        times.append((time.perf_counter() - start) / runs)
    return min(times[1:])


def compare(hone: Hone, about: Any, threads: int) -> str:
    # These start their thread pools when imported, which must follow the choice of CPUs.
    import halide_peers
    import xla_peers

    workload = about["workload"]
    random = np.random.default_rng(0)
    arrays = {tensor["name"]: aligned(tensor["shape"], random) for tensor in about["constants"] + about["arguments"]}
    kernel = hone.compile(workload, [arrays[tensor["name"]].ctypes.data for tensor in about["constants"]])
    run = partial(hone.bind(kernel, [arrays[tensor["name"]].ctypes.data for tensor in about["arguments"]]), 0)
    run()
    output = arrays.pop(about["arguments"][-1]["name"])
    name = workload.split()[0].split(":")[-1]
    peers = xla_peers.peers(name, settings_of(workload), arrays) | halide_peers.peers(
        name, arrays, aligned(output.shape, random), threads
    )
    for peer, (run_peer, _) in peers.items():
        if not np.abs(np.asarray(run_peer()) - output).max() <= 1e-4 * np.abs(output).max():
            sys.exit(f"{workload}: {peer} and hone disagree")

    own = []
    ratios: dict[str, list[float]] = {peer: [] for peer in peers}
    for _ in range(ROUNDS):
        for peer, (run_peer, idle) in peers.items():
            time.sleep(SETTLE_SECONDS if threads > 1 else 0)
            own.append(sample(run))
            time.sleep(SETTLE_SECONDS if threads > 1 else 0)
            ratios[peer].append((sample(run_peer) - (sample(idle) if idle else 0)) / own[-1])
    figures = " ".join(f"vs_{peer}={statistics.median(values):.3f}" for peer, values in ratios.items())
    return f"{workload}  hone_us={statistics.median(own) * 1e6:.4g} {figures}" if peers else f"{workload}  no peer"


def main(build: str, database: str, target: str, suite: str) -> None:
    def look_up(line: str) -> Any:
        command = [
            str(Path(build, "hone").resolve()),
            "lookup",
            *line.split(),
            "--db",
            str(Path(database).resolve()),
            "--target",
            target,
            "--json",
        ]
        return json.loads(subprocess.check_output(command, cwd=Path(suite).parent))

    described = [look_up(line) for line in workloads(Path(suite))]
    target = described[0]["target"]
    threads = int(settings_of(target.replace(",", " "))["threads"])
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ |= {"HL_NUM_THREADS": str(threads), "JAX_PLATFORMS": "cpu", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0"}
    hone = Hone(str(Path(build, "libhone.so").resolve()), database, target)
    os.chdir(Path(suite).parent)
    for about in described:
        if all(tensor["type"] == "f32" for tensor in about["arguments"]):
            print(compare(hone, about, threads), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
