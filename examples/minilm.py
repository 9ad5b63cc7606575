"""Takes all-MiniLM-L6-v2 the whole way: extracts its workloads, tunes them, and runs its encoder layers on hone's kernels.

It checks the output against ONNX Runtime's, and times both in turns on the same threads.
It needs: pip install numpy onnx onnxruntime huggingface_hub
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import hone
import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float32]

HEADS = 12
LAYERS = 6
EMBEDDED = "/embeddings/LayerNorm/Add_1_output_0"
# Idle threads of one runtime spin for a while, and would slow the other's.
SETTLE_SECONDS = 0.25


class Layer:
    """One encoder layer. Each kernel infers its sizes from its first call, whose outputs are then used again."""

    def __init__(self, model: Any, number: int, database: Path) -> None:
        stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        nodes = {node.name: node for node in model.graph.node}

        def linear(kernel: str, part: str) -> hone.Kernel:
            weights = stored[nodes[f"/encoder/layer.{number}/{part.replace('.', '/')}/MatMul"].input[1]]
            return hone.compile(kernel, constants=[weights, stored[f"encoder.layer.{number}.{part}.bias"]], db=database)

        def norm(part: str) -> hone.Kernel:
            constants = [stored[f"encoder.layer.{number}.{part}.LayerNorm.{name}"] for name in ("weight", "bias")]
            return hone.compile("add_layer_norm", constants=constants, db=database, epsilon=1e-12)

        self.projections = [linear("linear", f"attention.self.{name}") for name in ("query", "key", "value")]
        self.attend = hone.compile("multi_head_attention", db=database)
        self.merge, self.first_norm = linear("linear", "attention.output.dense"), norm("attention.output")
        self.widen = linear("linear_gelu", "intermediate.dense")
        self.narrow, self.second_norm = linear("linear", "output.dense"), norm("output")

    def __call__(self, x: Array, mask: Array, scratch: dict[str, Array]) -> Array:
        def run(name: str, kernel: hone.Kernel, *inputs: Array) -> Array:
            if name in scratch:
                kernel(*inputs, scratch[name])
            else:
                scratch[name] = kernel(*inputs)
            return scratch[name]

        heads = [run(name, one, x).reshape(*mask.shape, HEADS, -1) for name, one in zip("qkv", self.projections, strict=True)]
        context = run("context", self.attend, *heads, mask).reshape(x.shape)
        x = run("attended", self.first_norm, run("q", self.merge, context), x)
        return run("output", self.second_norm, run("q", self.narrow, run("wide", self.widen, x)), x)


def session(model: Any, inputs: list[str], output: str) -> Any:
    """A part of the model in ONNX Runtime, with all its optimisations, on every usable CPU."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    part = onnx.utils.Extractor(model).extract_model(inputs, [output])
    return onnxruntime.InferenceSession(part.SerializeToString(), options, providers=["CPUExecutionProvider"])


def seconds(run: Callable[[], object]) -> float:
    time.sleep(SETTLE_SECONDS)
    samples = []
    for _ in range(20):
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def compare(path: str, length: int, budget: str, rounds: int, folder: Path) -> None:
    suite, database = folder / "minilm.suite", folder / "minilm.db"
    left_out = hone.extract(path, suite, batch_size=1, sequence_length=length)["left_out"]
    start = time.perf_counter()
    for row in hone.tune(suite, budget=budget, db=database):
        print(
            f"{row['workload']}: {row['status']}, {(row['best_ns'] or 0) / 1e3:.0f} us, {row['share_of_peak'] or 0:.0%} of peak"
        )
    print(f"tuned in {time.perf_counter() - start:.1f} s; left out: {left_out}")

    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, length))
    present = (np.arange(length) < length * 7 // 8).astype(np.int64)[None]
    embed = session(model, ["input_ids", "token_type_ids"], EMBEDDED)
    embedded = embed.run(None, {"input_ids": tokens, "token_type_ids": np.zeros_like(tokens)})[0]
    encoder = session(model, [EMBEDDED, "attention_mask"], "last_hidden_state")
    layers = [Layer(model, number, database) for number in range(LAYERS)]
    scratch: dict[str, Array] = {}

    def with_hone() -> Array:
        x, mask = embedded[0], np.where(present, np.float32(0), np.finfo(np.float32).min)
        for layer in layers:
            x = layer(x, mask, scratch)
        return np.asarray(x)

    def with_onnx_runtime() -> Array:
        return np.asarray(encoder.run(None, {EMBEDDED: embedded, "attention_mask": present})[0][0])

    np.testing.assert_allclose(with_hone(), with_onnx_runtime(), rtol=0, atol=1e-4)
    print(f"the outputs differ by at most {np.abs(with_hone() - with_onnx_runtime()).max():.1e}")
    pairs = [(seconds(with_hone), seconds(with_onnx_runtime)) for _ in range(rounds)]
    ours, theirs = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
    print(f"hone {ours:.2f} ms, ONNX Runtime {theirs:.2f} ms: {statistics.median(b / a for a, b in pairs):.2f}x as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="model.onnx (default: that of Xenova/all-MiniLM-L6-v2, from Hugging Face)")
    parser.add_argument("--length", type=int, default=128)
    parser.add_argument("--budget", default="55s")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--folder", type=Path, help="where the suite and the database are kept (default: nowhere)")
    options = parser.parse_args()
    path = options.model or hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    with tempfile.TemporaryDirectory() as temporary:
        compare(path, options.length, options.budget, options.rounds, options.folder or Path(temporary))


if __name__ == "__main__":
    main()
