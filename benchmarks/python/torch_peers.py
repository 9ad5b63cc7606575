"""Times built-in workloads beside PyTorch's cuBLAS and cuDNN calls and torch.compile, in turns.

It prints a line of JSON for each. On CUDA a sample is a graph of several runs, timed with events. With the
emulator as the target everything runs on the CPU, which tries this script but measures nothing.
"""

import argparse
import json
import random
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from binding import Hone, settings_of
from torch.nn import functional

ROUNDS = 15
SAMPLE_NS = 2e6
MOST_RUNS_IN_A_GRAPH = 100
TYPES = {"f32": torch.float32, "f64": torch.float64, "f16": torch.float16, "bf16": torch.bfloat16}


def peer(workload: str, tensors: dict[str, Any]) -> Callable[[], Any]:
    """The workload in PyTorch. Const inputs are laid out ahead, as hone's are."""
    name, t, settings = workload.split()[0], tensors, settings_of(workload)
    if name in ("conv2d", "depthwise_conv2d"):
        weights = t["w"].permute(3, 2, 0, 1) if name == "conv2d" else t["w"].permute(2, 0, 1).unsqueeze(1)
        weights = weights.contiguous(memory_format=torch.channels_last)
        stride, padding = int(settings.get("stride", 1)), int(settings.get("padding", 0))
        groups = 1 if name == "conv2d" else weights.shape[0]
        x = t["x"].permute(0, 3, 1, 2)
        return lambda: functional.conv2d(x, weights, None, stride, padding, 1, groups).permute(0, 2, 3, 1)
    x = t.get("x", torch.empty(0))
    peers: dict[str, Callable[[], Any]] = {
        "matmul": lambda: t["a"] @ t["b"],
        "batch_matmul": lambda: t["a"] @ t["b"],
        "linear": lambda: torch.addmm(t["bias"], x, t["w"]),
        "linear_gelu": lambda: functional.gelu(torch.addmm(t["bias"], x, t["w"])),
        "softmax": lambda: torch.softmax(x, -1),
        "layer_norm": lambda: functional.layer_norm(x, x.shape[-1:], t["gamma"], t["beta"]),
        "rms_norm": lambda: functional.rms_norm(x, x.shape[-1:], t["gamma"], 1e-5),
        "transpose": lambda: x.t().contiguous(),
        "stencil2d": lambda: 0.2 * (x[:-2, 1:-1] + x[1:-1, :-2] + x[1:-1, 1:-1] + x[1:-1, 2:] + x[2:, 1:-1]),
        "pairwise_distance": lambda: (t["a"][:, None] - t["b"][None]).square().sum(-1),
        "attention": lambda: functional.scaled_dot_product_attention(
            t["q"][None], t["k"][None], t["v"][None], is_causal=settings.get("causal", "0") != "0"
        )[0],
    }
    return peers[name]


def timer(run: Callable[[], Any], on_card: bool) -> Callable[[], float]:
    """Returns a function that takes one sample, in nanoseconds."""
    run()
    if not on_card:

        def by_wall_clock() -> float:
            start = time.perf_counter_ns()
            run()
            return time.perf_counter_ns() - start

        return by_wall_clock
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]

    def of_graph(runs: int) -> Callable[[], float]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(runs):
                run()

        def by_events() -> float:
            for event in events:
                graph.replay()
                event.record()
            events[1].synchronize()
            return float(events[0].elapsed_time(events[1])) * 1e6 / runs

        return by_events

    return of_graph(min(max(round(SAMPLE_NS / of_graph(1)()), 2), MOST_RUNS_IN_A_GRAPH))


def seconds_of(action: Callable[[], Any]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def contest(options: argparse.Namespace, workload: str) -> dict[str, Any]:
    on_card = options.target.startswith("cuda")
    device = "cuda" if on_card else "cpu"
    lookup = [options.hone, "lookup", *workload.split(), "--db", options.database, "--target", options.target, "--json"]
    about = json.loads(subprocess.check_output(lookup))
    torch.manual_seed(0)
    tensors = {
        tensor["name"]: (torch.rand(tensor["shape"], device=device) * 2 - 1).to(TYPES[tensor["type"]])
        for tensor in about["arguments"] + about["constants"]
    }
    constants = [tensors[tensor["name"]].cpu() for tensor in about["constants"]]
    arguments = [tensors[tensor["name"]] for tensor in about["arguments"]]
    contestants: dict[str, Callable[[], Any]] = {}

    def enter(name: str, database: str | None) -> None:
        hone = Hone(str(options.hone.with_name("libhone.so")), database, options.target)
        kernel = hone.compile(workload, [constant.data_ptr() for constant in constants])
        run = hone.bind(kernel, [argument.data_ptr() for argument in arguments])
        contestants[name] = lambda: run(torch.cuda.current_stream().cuda_stream if on_card else 0)

    enter("hone", options.database)
    arguments[-1].fill_(torch.nan)
    contestants["hone"]()
    output = arguments[-1].double()
    if options.peers == "none":
        return {"ok": bool(output.isfinite().all())}

    eager = peer(workload, tensors)
    expected = eager().double()
    tolerance = 64 * torch.finfo(arguments[-1].dtype).eps if arguments[-1].element_size() > 2 else 0.02
    difference = float((output - expected).abs().max() / expected.abs().max())
    seconds = {"default": seconds_of(lambda: enter("default", None))}
    half = torch.empty(sum(tensor.nbytes for tensor in tensors.values()) // 2, dtype=torch.uint8, device=device)
    other_half = torch.empty_like(half)
    contestants |= {"library": eager, "copy": lambda: other_half.copy_(half)}
    if options.peers == "all":
        torch.compiler.reset()
        contestants["compile"] = torch.compile(eager, mode="max-autotune-no-cudagraphs", dynamic=False)
        seconds["compile"] = seconds_of(contestants["compile"])

    timers = {name: timer(contestant, on_card) for name, contestant in contestants.items()}
    # A card's clock follows its recent power, so no contestant always comes after the same other.
    orders = [random.Random(seed).sample(list(timers), len(timers)) for seed in range(ROUNDS)]
    rounds = [{name: timers[name]() for name in order} for order in orders]
    return {
        "ok": difference <= tolerance and about["match"] == "exact",
        "difference": difference,
        "ns": {name: statistics.median(one[name] for one in rounds) for name in timers},
        "ratios": {name: round(statistics.median(one[name] / one["hone"] for one in rounds), 3) for name in timers},
        "compile_seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hone", type=Path, help="the program, with libhone.so beside it")
    parser.add_argument("database")
    parser.add_argument("target")
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--peers", choices=["all", "library", "none"], default="all")
    options = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    if options.peers == "all":
        # Starting the compiler is not counted against it.
        torch.compile(torch.sin)(torch.ones(8, device="cuda" if options.target.startswith("cuda") else "cpu"))
    for workload in options.workloads:
        print(json.dumps({workload: contest(options, workload)}), flush=True)


if __name__ == "__main__":
    main()
