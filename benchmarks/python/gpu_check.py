"""Checks and benchmarks hone on a GPU, in parts that can be resumed. scripts/gpu-check starts it.

Each call works for under eight minutes, adds to one JSON file, and exits with 0 once all is done and
right, 1 if something is wrong, and 3 if work remains.
"""

import argparse
import json
import shutil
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

Step = tuple[str, Callable[[], dict[str, Any]]]


def run(command: list[str]) -> dict[str, Any]:
    """The command's JSON, with "ok", or its last words."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=STEP_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return {"ok": False, "error": f"still running after {STEP_SECONDS} s"}
    if done.returncode != 0:
        return {"ok": False, "error": (done.stdout + done.stderr)[-2000:]}
    return {"ok": True, **json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))}


def steps(options: argparse.Namespace, results: dict[str, Any]) -> Iterator[Step]:
    hone = str(HERE / "hone")
    database = str(options.output.with_suffix(".db"))

    def tune(workload: str, *flags: str) -> dict[str, Any]:
        result = run([hone, "tune", *workload.split(), "--target", options.target, "--json", *flags])
        result["ok"] &= all(entry["failed"] == 0 for entry in result.get("results", []))
        return result

    # Every trial is compared with the interpreter, so a random search with no failure is the test.
    checks = str(options.output.with_suffix(".checks.db"))
    for line in workloads(options.checks):
        yield f"check {line}", partial(tune, line, "--strategy", "random", "--trials", str(options.trials), "--db", checks)
    for line in workloads(options.suite):
        budget = options.seconds * (line.count(",") + 1)
        yield f"tune {line}", partial(tune, line, "--budget", f"{budget}s", "--db", database)
        for entry in results[f"tune {line}"].get("results", []):
            peers = [sys.executable, str(HERE / "torch_peers.py"), hone, database, options.target, entry["workload"]]
            yield f"peers {entry['workload']}", partial(run, peers)
            if options.target.startswith("cuda") and shutil.which("compute-sanitizer"):
                sanitize = ["compute-sanitizer", "--error-exitcode", "1", *peers, "--hone-only"]
                yield f"sanitize {entry['workload']}", partial(run, sanitize)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file; databases are kept beside it")
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--checks", type=Path, default=HERE / "gpu_check.suite")
    parser.add_argument("--trials", type=int, default=24, help="random schedules for each check")
    parser.add_argument("--suite", type=Path, default=HERE / "gpu.suite")
    parser.add_argument("--seconds", type=int, default=20, help="of tuning for each workload")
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
        print(name, "ok" if results[name]["ok"] else "FAILED", results[name].get("ratios", ""), flush=True)
        unfinished = options.output.with_suffix(".part")
        unfinished.write_text(json.dumps(results, indent=1))
        unfinished.replace(options.output)
    return 0 if all(result["ok"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
