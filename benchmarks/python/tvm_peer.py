"""Workloads in TVM's tensor expressions, and MetaSchedule with its defaults, stopped by the clock."""

import json
import time
from pathlib import Path
from typing import Any

import tvm
from binding import settings_of
from tvm import te, topi
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule


def tensors_of(workload: str) -> list[Any]:
    """The inputs in hone's order, then the output."""
    name = workload.split()[0].split(":")[-1]
    size = {key: int(value) for key, value in settings_of(workload).items()}

    def given(dimensions: str) -> Any:
        return te.placeholder([size[dimension] for dimension in dimensions])

    if name == "softmax":
        x = given("MN")
        return [x, topi.nn.softmax(x)]
    if name == "conv2d":
        x, w = given("NHWC"), given("RSCK")
        return [x, w, topi.nn.conv2d_nhwc(x, w, size.get("stride", 1), size.get("padding", 0), 1)]
    a, b, k = given("MK"), given("KN"), te.reduce_axis((0, size["K"]))
    terms = {
        "matmul": lambda m, n: te.sum(a[m, k] * b[k, n], axis=k),
        "min_plus": lambda m, n: te.min(a[m, k] + b[k, n], axis=k),
    }
    return [a, b, te.compute((size["M"], size["N"]), terms[name])]


def tune(workload: str, threads: int, seconds: float, folder: Path) -> tuple[list[list[float]], Any]:
    """Returns [wall seconds, best seconds, trials] after each round, and the best kernel.

    The round that passes the limit still counts. A folder that holds a finished search is not searched again.
    """
    function = te.create_prim_func(tensors_of(workload))
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu(), "num-cores": threads})
    rounds: list[list[float]] = []
    times: list[float] = []
    start = time.monotonic()

    @derived_object
    class Clock(meta_schedule.measure_callback.PyMeasureCallback):  # type: ignore[misc]
        def apply(self, _scheduler: Any, _task: int, _candidates: Any, _built: Any, results: Any) -> None:
            times.extend(float(result.run_secs[0]) if result.run_secs else float("inf") for result in results)
            rounds.append([time.monotonic() - start, min(times), len(times)])
            if rounds[-1][0] >= seconds:
                raise RuntimeError("time is up")

    log = folder / "rounds.json"
    if not log.exists():
        callbacks = [*meta_schedule.MeasureCallback.create("default"), Clock()]
        try:
            meta_schedule.tune_tir(function, target, str(folder), max_trials_global=10**6, measure_callbacks=callbacks, seed=1)
        except RuntimeError:
            if not rounds or rounds[-1][0] < seconds:
                raise
        log.write_text(json.dumps(rounds))
    database = meta_schedule.database.JSONDatabase(work_dir=str(folder))
    schedule = meta_schedule.tir_integration.compile_tir(database, function, target)
    return json.loads(log.read_text()), tvm.compile(schedule.mod, target).jit()
