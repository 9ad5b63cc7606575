import subprocess
import sys
from pathlib import Path

import hone
import numpy as np
import onnx
import pytest

ROOT = Path(__file__).parents[2]


def saved(signature, body, opset=17, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> g {signature} {{ {body} }}')
    for name, value in constants.items():
        array = np.zeros(value, np.float32) if isinstance(value, tuple) else np.asarray(value)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, "model.onnx")
    return "model.onnx"


def weights(extraction):
    return {row["workload"]: row["weight"] for row in extraction["workloads"]}


def test_dynamic_sizes_flow_through_computed_shapes_into_fused_kernels():
    model = saved(
        "(float[batch, length, 24] x) => (float[batch, length, 24] y)",
        """s = Shape(x) rows = Slice(s, zero, two) to = Concat<axis = 0>(rows, split) r = Reshape(x, to)
           q = Transpose<perm = [0, 2, 1, 3]>(r) k = Transpose<perm = [0, 2, 3, 1]>(r) v = Transpose<perm = [0, 2, 1, 3]>(r)
           scores = MatMul(q, k) p = Softmax(scores) o = MatMul(p, v) t = Transpose<perm = [0, 2, 1, 3]>(o) c = Reshape(t, s)
           sum = Add(c, x) n = LayerNormalization(sum, gamma, gamma)
           m = MatMul(n, up) biased = Add(m, bias) g = Gelu(biased) d = MatMul(g, down) h = Tanh(d)
           square = Pow(h, second) mean = ReduceMean(square, last) e = Add(mean, epsilon)
           root = Sqrt(e) u = Div(h, root) y = Mul(u, gamma)""",
        opset=20,
        zero=[0],
        two=[2],
        split=[3, -1],
        last=[-1],
        second=np.float32(2),
        epsilon=np.float32(1e-6),
        gamma=(24,),
        up=(24, 96),
        bias=(96,),
        down=(96, 24),
    )
    with pytest.raises(hone.Error, match="give its dynamic sizes: batch=2 length=N"):
        hone.extract(model, batch=2)
    extraction = hone.extract(model, "model.suite", batch=2, length=5)
    assert weights(extraction) == {
        "multi_head_attention B=2 L=5 S=5 H=3 D=8": 1,
        "add_layer_norm M=10 N=24": 1,
        "rms_norm M=10 N=24 epsilon=1e-06": 1,
        "linear_gelu M=10 N=96 K=24": 1,
        "linear M=10 N=24 K=96": 1,
    }
    assert extraction["left_out"] == {"Tanh": 1}
    assert [row["failed"] for row in hone.tune("model.suite", trials=2)] == [0] * 5


def test_convolutions_and_what_is_left_out():
    model = saved(
        "(float[1, 8, 12, 12] x) => (float y)",
        """a = Conv<pads = [1, 1, 1, 1]>(x, w) b = Conv<pads = [1, 1, 1, 1]>(a, w) c = Conv<group = 2>(b, half)
           d = Conv<group = 8, strides = [2, 2], auto_pad = "SAME_UPPER">(c, each) e = Mystery(d) y = MatMul(e, e)""",
        w=(8, 8, 3, 3),
        half=(8, 4, 1, 1),
        each=(8, 1, 3, 3),
    )
    extraction = hone.extract(model, T="bf16")
    assert weights(extraction) == {
        "conv2d N=1 H=12 W=12 C=8 K=8 R=3 S=3 padding=1 T=bf16": 2,
        "depthwise_conv2d N=1 H=13 W=13 C=8 R=3 S=3 stride=2 T=bf16": 1,
    }
    assert extraction["left_out"] == {"Conv (grouped)": 1, "Mystery": 1, "MatMul (its shape is not known)": 1}
    Path(model).write_bytes(Path(model).read_bytes()[:-50])
    with pytest.raises(hone.Error, match="cut short"):
        hone.extract(model)


def test_resnet_50():
    found = weights(hone.extract(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"))
    assert sum(weight for workload, weight in found.items() if workload.startswith("conv2d")) == 53
    assert found["conv2d N=1 H=224 W=224 C=3 K=64 R=7 S=7 stride=2 padding=3"] == found["linear M=1 N=1000 K=2048"] == 1


def test_benchdnn_descriptors():
    Path("shapes").write_bytes(
        b'\xef\xbb\xbf# comment\r\nic4ih8oc6kh3ph1n"a*3" IC4_IH8_OC6_OH8_KH3\r\n\r\ng4mb1ic4ih9iw7oc4oh5ow4kh3kw3sh2sw2ph1pw1\r\n'
        b'ic4ih8oc4kh3dh1\r\nmb3ic5oc7\r\n2x3x4:2x4x5_n"b*2"\r\n2x3x4:1x4x5:2x3x5\r\n'
    )
    extraction = hone.extract("shapes")
    assert weights(extraction) == {
        "conv2d N=2 H=8 W=8 C=4 K=6 R=3 S=3 padding=1": 4,
        "depthwise_conv2d N=1 H=9 W=7 C=4 R=3 S=3 stride=2 padding=1": 1,
        "linear M=3 N=7 K=5": 1,
        "batch_matmul B=2 M=3 N=5 K=4": 2,
        "matmul M=6 N=5 K=4": 1,
    }
    assert extraction["left_out"] == {"convolution (dilated)": 1}
    Path("shapes").write_text("ic4oc4\nhello\n")
    with pytest.raises(hone.Error, match="shapes:2: 'hello' is no part"):
        hone.extract("shapes")


def test_the_minilm_example_agrees_with_onnx_runtime():
    hub = pytest.importorskip("huggingface_hub")
    try:
        model = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"the model cannot be fetched: {error}")
    command = [sys.executable, ROOT / "examples/minilm.py", "--model", model, "--length", "16", "--budget", "4s", "--rounds", "1"]
    assert "the outputs differ by at most" in subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
