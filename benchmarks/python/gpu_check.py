"""Checks and benchmarks hone on a GPU, in parts that can be resumed. scripts/gpu-check starts it.

Each call works for under eight minutes, adds to one JSON file, and exits with 0 once all is done and
right, 1 if something is wrong, and 3 if work remains.
"""

import argparse
import json
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from binding import workloads

HERE = Path(__file__).resolve().parent
PART_SECONDS = 470
# A step gets no longer than this, so none starts later than this before the end of a part.
STEP_SECONDS = 170
# PyTorch takes seconds to start, so one process times several workloads.
WORKLOADS_IN_A_STEP = 6
MOST_RATIO = 4

Step = tuple[str, Callable[[], dict[str, Any]]]


def run(command: list[str]) -> dict[str, Any]:
    """The command's lines of JSON as one object, with "ok", or its last words."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=STEP_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return {"ok": False, "error": f"still running after {STEP_SECONDS} s"}
    if done.returncode != 0:
        return {"ok": False, "error": (done.stdout + done.stderr)[-2000:]}
    objects = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return {"ok": True, **{key: value for one in objects for key, value in one.items()}}


def steps(options: argparse.Namespace, results: dict[str, Any]) -> Iterator[Step]:
    hone = str(HERE / "hone")
    database = str(options.output.with_suffix(".db"))

    def tune(workload: str, *flags: str) -> dict[str, Any]:
        started_at = time.time()
        result = run([hone, "tune", *workload.split(), "--target", options.target, "--json", *flags])
        result["ok"] &= all(entry["failed"] == 0 for entry in result.get("results", []))
        return result | {"started_at": started_at}

    def contest(batch: list[str], peers: str, *runner: str) -> dict[str, Any]:
        script = [sys.executable, str(HERE / "torch_peers.py"), hone, database, options.target]
        result = run([*runner, *script, *batch, "--peers", peers])
        result["ok"] = result["ok"] and all(result[workload]["ok"] for workload in batch)
        return result

    # Every trial is compared with the interpreter, so a random search with no failure is the test.
    flags = ["--strategy", "random", "--trials", str(options.trials), "--db", str(options.output.with_suffix(".checks.db"))]
    yield "check", partial(tune, str(options.checks), *flags)
    tuned = []
    for workload in workloads(options.suite):
        yield f"tune {workload}", partial(tune, workload, "--budget", f"{options.seconds}s", "--db", database)
        tuned += [entry["workload"] for entry in results[f"tune {workload}"].get("results", [])]
    for first in range(0, len(tuned), WORKLOADS_IN_A_STEP):
        yield f"peers {first}", partial(contest, tuned[first : first + WORKLOADS_IN_A_STEP], "all")
    if options.target.startswith("cuda") and shutil.which("compute-sanitizer"):
        sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--target-processes", "application-only"]
        yield "sanitize", partial(contest, tuned, "none", *sanitizer)


def seconds_to_reach(database: Path, step: dict[str, Any], race: dict[str, Any]) -> float | None:
    """How long hone took to be as fast as torch.compile: by compiling its default, or else by tuning."""
    if race["ratios"]["default"] <= race["ratios"]["compile"]:
        return float(race["compile_seconds"]["default"])
    tuning = step["results"][0]
    query = """SELECT min(made_at) FROM trials JOIN contexts ON context = contexts.id JOIN workloads ON workload = workloads.id
               WHERE text = ? AND time_ns <= ? * (SELECT min(time_ns) FROM trials WHERE context = contexts.id)"""
    (made_at,) = sqlite3.connect(database).execute(query, (tuning["workload"], race["ratios"]["compile"])).fetchone()
    return None if made_at is None else float(made_at - step["started_at"])


def print_table(database: Path, results: dict[str, Any]) -> None:
    races = {name: race for step, result in results.items() if step.startswith("peers") for name, race in result.items()}
    print("| workload | us | library | torch.compile | of a copy | trials/s | s to match torch.compile | its s |")
    print("|---|" + "--:|" * 7)
    best = []
    for step in (result for name, result in results.items() if name.startswith("tune") and result.get("results")):
        tuning = step["results"][0]
        if race := races.get(tuning["workload"]):
            ratios, reached = race["ratios"], seconds_to_reach(database, step, race)
            best.append(min(ratios["library"], ratios["compile"], MOST_RATIO))
            print(
                f"| `{tuning['workload']}` | {race['ns']['hone'] / 1e3:.1f} | {ratios['library']:.2f} | {ratios['compile']:.2f} "
                f"| {ratios['copy']:.0%} | {tuning['trials'] / tuning['seconds']:.0f} | {f'{reached:.2f}' if reached else '-'} "
                f"| {race['compile_seconds']['compile']:.1f} |"
            )
    if best:
        print(f"Against the faster peer: geometric mean {statistics.geometric_mean(best):.3f}, least {min(best):.3f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file; databases are kept beside it")
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--checks", type=Path, default=HERE / "gpu_check.suite")
    parser.add_argument("--trials", type=int, default=24, help="random schedules for each check")
    parser.add_argument("--suite", type=Path, default=HERE / "gpu.suite")
    parser.add_argument("--seconds", type=int, default=20, help="of tuning for each line of the suite")
    options = parser.parse_args()

    last_start = time.monotonic() + PART_SECONDS - STEP_SECONDS
    results = json.loads(options.output.read_text()) if options.output.exists() else {}
    for name, step in steps(options, results):
        if name in results:
            continue
        if time.monotonic() > last_start:
            print("Work remains: run the same command again.")
            return 3
        results[name] = step()
        print(name, "ok" if results[name]["ok"] else "FAILED", results[name].get("error", ""), flush=True)
        unfinished = options.output.with_suffix(".part")
        unfinished.write_text(json.dumps(results, indent=1))
        unfinished.replace(options.output)
    print_table(options.output.with_suffix(".db"), results)
    return 0 if all(result["ok"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
