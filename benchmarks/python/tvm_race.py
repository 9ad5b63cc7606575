"""Tunes each workload with TVM MetaSchedule and with hone, times the winners in turns, and plots both searches."""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from binding import Hone, workloads
from compiler_peers import ROUNDS, SETTLE_SECONDS, aligned, sample
from matplotlib import pyplot

THREADS = len(os.sched_getaffinity(0))
# By default TVM takes half of the CPUs.
os.environ["TVM_NUM_THREADS"] = str(THREADS)

Curve = list[tuple[float, float]]


def tune_with_hone(program: str, workload: str, seconds: int, database: Path) -> tuple[Any, Curve]:
    """The workload's description, and the least time so far against the wall clock."""
    database.unlink(missing_ok=True)
    common = [*workload.split(), "--db", str(database), "--json"]
    start = time.time()
    subprocess.run([program, "tune", *common, "--budget", f"{seconds}s"], check=True, capture_output=True)
    query = "SELECT made_at, min(time_ns) OVER (ORDER BY made_at) FROM trials WHERE time_ns > 0"
    curve = [(made_at - start, least) for made_at, least in sqlite3.connect(database).execute(query)]
    return json.loads(subprocess.check_output([program, "lookup", *common])), [*curve, (seconds, curve[-1][1])]


def race(options: argparse.Namespace, workload: str, folder: Path) -> tuple[float, Curve, Curve]:
    """TVM's time over hone's, and the two searches as shares of the speed of hone's winner."""
    import tvm
    import tvm_peer

    folder.mkdir(parents=True, exist_ok=True)
    rounds, kernel = tvm_peer.tune(workload, THREADS, options.tvm_seconds, folder)
    about, curve = tune_with_hone(str(options.build / "hone"), workload, options.hone_seconds, folder / "hone.db")

    random = np.random.default_rng(0)
    *inputs, output = (aligned(tensor["shape"], random) for tensor in about["arguments"])
    constants = [aligned(tensor["shape"], random) for tensor in about["constants"]]
    hone = Hone(str(options.build / "libhone.so"), str(folder / "hone.db"), "cpu")
    compiled = hone.compile(workload, [array.ctypes.data for array in constants])
    run = partial(hone.bind(compiled, [array.ctypes.data for array in (*inputs, output)]), 0)
    tensors = [tvm.runtime.tensor(array) for array in (*inputs, *constants, output)]
    timer = kernel.time_evaluator("main", tvm.cpu(), number=1, repeat=3, min_repeat_ms=2)
    run()
    timer(*tensors)
    if not np.abs(tensors[-1].numpy() - output).max() <= 1e-4 * np.abs(output).max():
        raise SystemExit(f"{workload}: TVM and hone disagree")

    pairs = []
    for _ in range(ROUNDS):
        time.sleep(SETTLE_SECONDS)
        own = sample(run)
        time.sleep(SETTLE_SECONDS)
        pairs.append((own, timer(*tensors).min / own))
    own, ratio = (statistics.median(column) for column in zip(*pairs, strict=True))
    print(
        f"{workload}  hone_us={own * 1e6:.4g} vs_TVM={ratio:.3f} TVM_trials={rounds[-1][2]} TVM_s={rounds[-1][0]:.0f}", flush=True
    )
    return (
        ratio,
        [(at, curve[-1][1] / least) for at, least in curve],
        [(at, rounds[-1][1] / least / ratio) for at, least, _ in rounds],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("suite", type=Path)
    parser.add_argument("folder", type=lambda text: Path(text).resolve(), help="for the searches and the plot")
    parser.add_argument("--tvm-seconds", type=int, default=300)
    parser.add_argument("--hone-seconds", type=int, default=5)
    options = parser.parse_args()
    lines = workloads(options.suite)
    os.chdir(options.suite.parent)

    figure, charts = pyplot.subplots(
        1, len(lines), figsize=(2.6 * len(lines), 2.7), sharey=True, layout="constrained", squeeze=False
    )
    ratios = []
    for number, (workload, chart) in enumerate(zip(lines, charts[0], strict=True)):
        ratio, *curves = race(options, workload, options.folder / str(number))
        ratios.append(ratio)
        for name, curve in zip(("hone", "TVM MetaSchedule"), curves, strict=True):
            chart.step(*zip(*curve, strict=True), where="post", label=name, marker="o", markevery=[-1])
        chart.set(title=workload.split()[0].split(":")[-1], xscale="log", xlabel="seconds of tuning", ylim=(0, 1.25))
        chart.xaxis.set_major_formatter("{x:g}")
    charts[0][0].set_ylabel("speed, with hone's winner as 1")
    charts[0][0].legend(loc="lower left")
    figure.savefig(options.folder / "race.png", dpi=100)
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}; the plot is {options.folder / 'race.png'}")


if __name__ == "__main__":
    main()
