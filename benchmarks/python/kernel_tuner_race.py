"""Tunes the C kernels of problem files with hone and with Kernel Tuner, and compares their rates and searches.

Each tuner first measures the whole space, which gives its rate, and the speeds by which its searches are judged.
Kernel Tuner's searches replay those results, and are charged the time that each point took and their own.
"""

import argparse
import contextlib
import json
import os
import random
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy as np

NEAR = 0.95
LEADERS = 32
STRATEGIES = ("brute_force", "random_sample", "genetic_algorithm", "simulated_annealing", "dual_annealing", "bayes_opt")
# Kernel Tuner takes a C function's time from the function itself.
TIMER = """
#include <time.h>
float timed({parameters}) {{
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  {kernel}({arguments});
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) * 1e-6;
}}
"""

Point = tuple[int, ...]
Visits = list[tuple[float, Point, float]]  # seconds from the start, the point, and its time


def confirmed(whole: Visits, measure: Callable[[list[Point]], Visits]) -> dict[Point, float]:
    """Each point's time. The leaders are measured anew, since the best of one pass is a lucky one."""
    times = {point: measured for _, point, measured in whole}
    leaders = sorted(times, key=times.__getitem__)[:LEADERS]
    passes = [{point: measured for _, point, measured in measure(leaders)} for _ in range(3)]
    return {point: statistics.median(one[point] for one in passes) if point in leaders else float("inf") for point in times}


def seconds_to_near_best(visits: Visits, times: dict[Point, float]) -> float:
    best = min(times.values())
    return min((at for at, point, _ in visits if times[point] * NEAR <= best), default=float("inf"))


def tune_with_hone(program: str, problem: Path, *options: str) -> tuple[Visits, float]:
    with tempfile.TemporaryDirectory() as folder:
        start = time.time()
        subprocess.run([program, "tune", problem, "--db", f"{folder}/hone.db", *options], check=True, capture_output=True)
        seconds = time.time() - start
        rows = sqlite3.connect(f"{folder}/hone.db").execute(
            "SELECT made_at, schedule, (SELECT min(time_ns) FROM trials WHERE object_hash = t.object_hash) FROM trials t"
        )
        return [(at - start, tuple(json.loads(text).values()), ns or float("inf")) for at, text, ns in rows], seconds


class KernelTuner:
    def __init__(self, program: str, problem: Path, folder: str) -> None:
        def ask(command: str) -> Any:
            return json.loads(subprocess.run([program, command, problem, "--json"], check=True, capture_output=True).stdout)

        described = json.loads(problem.read_text())
        kernel = described["KernelSpecification"]
        tensors = ask("lookup")["arguments"]
        self.parameters = {knob["name"]: knob["values"] for knob in ask("space")["knobs"]}
        self.conditions = [one["Expression"] for one in described["ConfigurationSpace"].get("Conditions", [])]
        self.arguments = [np.random.default_rng(i).random(one["shape"], np.float32) for i, one in enumerate(tensors)]
        self.outputs = [one["role"] != "input" for one in tensors]
        self.source = (problem.parent / kernel["KernelFile"]).read_text() + TIMER.format(
            parameters=", ".join(f"float* {one['name']}" for one in tensors),
            kernel=kernel["KernelName"],
            arguments=", ".join(one["name"] for one in tensors),
        )
        self.common = {
            "lang": "C",
            "compiler_options": ["-O3", "-march=native", "-fno-math-errno", "-Drestrict=__restrict__"],
            "quiet": True,
        }
        self.cache = f"{folder}/cache.json"
        self.costs: dict[Point, float] = {}

    def tune(self, **options: Any) -> Any:
        options = {"restrictions": self.conditions or None, "cache": self.cache, **options}
        return kernel_tuner.tune_kernel("timed", self.source, 1, self.arguments, self.parameters, **self.common, **options)[0]

    def visits(self, results: Any, overhead: float) -> Visits:
        visits: Visits = []
        for point, measured in {tuple(one[name] for name in self.parameters): one["time"] for one in results}.items():
            at = (visits[-1][0] if visits else 0) + self.costs[point] + overhead
            visits.append((at, point, measured if isinstance(measured, float) else float("inf")))
        return visits

    def whole(self) -> tuple[Visits, float]:
        start = time.time()
        first = {name: values[0] for name, values in self.parameters.items()}
        right = kernel_tuner.run_kernel("timed", self.source, 1, self.arguments, first, **self.common)
        results = self.tune(answer=[one if output else None for one, output in zip(right, self.outputs, strict=True)], atol=1e-3)
        seconds = time.time() - start
        for one in results:
            spent = sum(one[part] for part in ("compile_time", "verification_time", "benchmark_time", "framework_time"))
            self.costs[tuple(one[name] for name in self.parameters)] = spent / 1e3
        return self.visits(results, 0), seconds

    def measure(self, points: list[Point]) -> Visits:
        rule = " or ".join(" and ".join(f"{n} == {v}" for n, v in zip(self.parameters, point, strict=True)) for point in points)
        return self.visits(self.tune(restrictions=[rule], cache=None, iterations=30), 0)

    def search(self, strategy: str, seed: int, trials: int) -> Visits:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 - its strategies use the global generator.
        start = time.time()
        limit = {} if strategy == "brute_force" else {"strategy_options": {"max_fevals": trials}}
        results = self.tune(strategy=strategy, simulation_mode=True, **limit)
        return self.visits(results, (time.time() - start) / len(results))


def race(program: str, problem: Path, seeds: int, trials: int) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        peer = KernelTuner(program, problem, folder)
        theirs, their_seconds = peer.whole()
        ours, our_seconds = tune_with_hone(program, problem, "--strategy", "exhaustive", "--trials", str(len(theirs)))
        rate, their_rate = len(ours) / our_seconds, len(theirs) / their_seconds
        print(f"{problem.name}: {len(theirs)} points")
        print(f"  candidates a second: hone {rate:.1f}, Kernel Tuner {their_rate:.1f}, {rate / their_rate:.2f}x")

        def measure(points: list[Point]) -> Visits:
            schedules = [json.dumps(dict(zip(peer.parameters, point, strict=True))) for point in points]
            return tune_with_hone(program, problem, *(f"--schedule={one}" for one in schedules))[0]

        our_times, their_times = confirmed(ours, measure), confirmed(theirs, peer.measure)
        print(f"  best: hone {min(our_times.values()) / 1e3:.0f} us, Kernel Tuner {min(their_times.values()) * 1e3:.0f} us")
        searches = [tune_with_hone(program, problem, "--seed", str(seed), "--trials", str(trials))[0] for seed in range(seeds)]
        own = statistics.median(seconds_to_near_best(visits, our_times) for visits in searches)
        print(f"  median seconds to {NEAR:.0%} of the best: hone {own:.2f}")
        for strategy in STRATEGIES:
            other = statistics.median(
                seconds_to_near_best(peer.search(strategy, seed, len(theirs)), their_times) for seed in range(seeds)
            )
            print(f"    {strategy} {other:.2f}, of which hone takes {own / other:.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("problems", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=11)
    parser.add_argument("--trials", type=int, default=60, help="of each of hone's searches")
    options = parser.parse_args()
    for problem in options.problems:
        race(os.path.abspath(options.program), problem.resolve(), options.seeds, options.trials)


if __name__ == "__main__":
    main()
