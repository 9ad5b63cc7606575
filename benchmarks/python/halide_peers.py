"""The workloads that have no library call, in Halide, under each of its CPU autoschedulers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np

AUTOSCHEDULERS = ("Adams2019", "Mullapudi2016", "Li2018")
for scheduler in AUTOSCHEDULERS:
    hl.load_plugin(str(next(Path(hl.__file__).parent.glob(f"lib*/libautoschedule_{scheduler.lower()}.so"))))


def define(kernel: str, inputs: dict[str, Any], shapes: dict[str, tuple[int, ...]]) -> Any:
    """Halide's first dimension is NumPy's last."""
    i, j, c, n = (hl.Var(name) for name in "ijcn")
    y, total, x = hl.Func("y"), hl.Func("total"), inputs.get("x")
    if kernel == "transpose":
        y[j, i] = inputs["x"][i, j]
    elif kernel == "stencil2d" and x is not None:
        y[j, i] = hl.f32(0.2) * (x[j + 1, i] + x[j, i + 1] + x[j + 1, i + 1] + x[j + 2, i + 1] + x[j + 1, i + 2])
    elif kernel == "pairwise_distance":
        r = hl.RDom([(0, shapes["a"][1])])
        difference = inputs["a"][r.x, i] - inputs["b"][r.x, j]
        y[j, i] = hl.f32(0)
        y[j, i] += difference * difference
    elif kernel == "softmax" and x is not None:
        r = hl.RDom([(0, shapes["x"][1])])
        top, e = hl.Func("top"), hl.Func("e")
        top[i] = hl.Float(32).min()
        top[i] = hl.max(top[i], x[r.x, i])
        e[j, i] = hl.exp(x[j, i] - top[i])
        total[i] = hl.f32(0)
        total[i] += e[r.x, i]
        y[j, i] = e[j, i] / total[i]
    elif kernel == "depthwise_conv2d":
        rows, columns, _ = shapes["w"]
        r = hl.RDom([(0, columns), (0, rows)])
        padded = hl.BoundaryConditions.constant_exterior(x, 0)
        y[c, j, i, n] = hl.f32(0)
        y[c, j, i, n] += padded[c, j + r.x - columns // 2, i + r.y - rows // 2, n] * inputs["w"][c, r.x, r.y]
    else:
        return None
    return y


def peers(kernel: str, inputs: dict[str, Any], output: Any, threads: int) -> dict[str, tuple[Callable[[], Any], None]]:
    shapes = {name: array.shape for name, array in inputs.items()}
    if kernel == "depthwise_conv2d" and output.shape != shapes["x"]:
        return {}
    target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
    found: dict[str, tuple[Callable[[], Any], None]] = {}
    for scheduler in AUTOSCHEDULERS:
        parameters = {name: hl.ImageParam(hl.Float(32), len(shape), name) for name, shape in shapes.items()}
        y = define(kernel, parameters, shapes)
        if y is None:
            break
        for name, shape in shapes.items():
            parameters[name].set_estimates([(0, extent) for extent in reversed(shape)])
        y.set_estimates([(0, extent) for extent in reversed(output.shape)])
        pipeline = hl.Pipeline(y)
        pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(scheduler, {"parallelism": str(threads)}))
        compiled = pipeline.compile_to_callable(list(parameters.values()), target)

        def run(function: Any, buffers: list[Any]) -> Any:
            function(*buffers)
            return output

        buffers = [hl.Buffer(np.asarray(array)) for array in (*inputs.values(), output)]
        found[scheduler] = (partial(run, compiled, buffers), None)
    return found
