"""torch_peers.py HONE DB TARGET WORKLOAD [--hone-only]

Times one built-in workload beside PyTorch's cuBLAS and cuDNN calls and torch.compile, in turns, and
prints JSON. On CUDA each is a graph of several runs, timed with events. With the emulator as the target
everything runs on the CPU, which tries this script but measures nothing.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from binding import Hone, settings_of
from torch.nn import functional

ROUNDS = 15
RUNS_IN_A_GRAPH = 10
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
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(RUNS_IN_A_GRAPH):
            run()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]

    def by_events() -> float:
        for event in events:
            graph.replay()
            event.record()
        events[1].synchronize()
        return float(events[0].elapsed_time(events[1])) * 1e6 / RUNS_IN_A_GRAPH

    return by_events


def main(program: str, database: str, target: str, workload: str, *flags: str) -> None:
    on_card = target.startswith("cuda")
    device = "cuda" if on_card else "cpu"
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    lookup = [program, "lookup", *workload.split(), "--db", database, "--target", target, "--json"]
    about = json.loads(subprocess.check_output(lookup))
    torch.manual_seed(0)
    tensors = {
        tensor["name"]: (torch.rand(tensor["shape"], device=device) * 2 - 1).to(TYPES[tensor["type"]])
        for tensor in about["arguments"] + about["constants"]
    }
    constants = [tensors[tensor["name"]].cpu() for tensor in about["constants"]]
    hone = Hone(str(Path(program).with_name("libhone.so")), database, target)
    kernel = hone.compile(workload, [constant.data_ptr() for constant in constants])
    arguments = [tensors[tensor["name"]] for tensor in about["arguments"]]
    run = hone.bind(kernel, [argument.data_ptr() for argument in arguments])
    contestants: dict[str, Callable[[], Any]] = {"hone": lambda: run(torch.cuda.current_stream().cuda_stream if on_card else 0)}
    contestants["hone"]()
    output = arguments[-1].double().cpu()
    if "--hone-only" in flags:
        print("{}")
        return

    eager = peer(workload, tensors)
    expected = eager().double().cpu()
    tolerance = 64 * torch.finfo(arguments[-1].dtype).eps if arguments[-1].element_size() > 2 else 0.02
    if not (output - expected).abs().max() <= tolerance * expected.abs().max():
        sys.exit(f"hone and PyTorch differ by {(output - expected).abs().max()}")
    half = torch.empty(sum(tensor.nbytes for tensor in tensors.values()) // 2, dtype=torch.uint8, device=device)
    other_half = torch.empty_like(half)
    contestants |= {"library": eager, "copy": lambda: other_half.copy_(half)}
    contestants["compile"] = torch.compile(eager, mode="max-autotune-no-cudagraphs")
    start = time.monotonic()
    contestants["compile"]()
    compile_seconds = time.monotonic() - start

    timers = {name: timer(contestant, on_card) for name, contestant in contestants.items()}
    rounds = [{name: sample() for name, sample in timers.items()} for _ in range(ROUNDS)]
    times = {name: statistics.median(one[name] for one in rounds) for name in timers}
    ratios = {name: round(statistics.median(one[name] / one["hone"] for one in rounds), 3) for name in timers if name != "hone"}
    print(
        json.dumps({"match": hone.describe(kernel)["match"], "ns": times, "ratios": ratios, "compile_seconds": compile_seconds})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
