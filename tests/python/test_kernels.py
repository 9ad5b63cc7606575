import subprocess
import sys
import threading
from pathlib import Path

import hone
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def drawn(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def test_sizes_and_types_come_from_the_arrays_and_each_set_is_compiled_once():
    matmul = hone.compile("matmul")
    for m, dtype in [(5, np.float32), (9, np.float64), (5, np.float32), (0, np.float32)]:
        a, b = drawn(m, 7, dtype=dtype), drawn(7, 3, dtype=dtype)
        c = matmul(a, b)
        assert c.dtype == dtype and (m == 0 or c.ctypes.data % 64 == 0)
        np.testing.assert_allclose(c, a @ b, atol=1e-5)
    assert [one["workload"] for one in matmul.descriptions] == [
        "matmul M=5 K=7 N=3",
        "matmul M=9 K=7 N=3 T=f64",
        "matmul M=0 K=7 N=3",
    ]


def test_constants_are_copied_and_outputs_are_written_in_place():
    x, w, bias, y = drawn(4, 6), drawn(6, 5), drawn(5), np.empty((4, 5), np.float32)
    expected = x @ w + bias
    kernels = [hone.compile("linear", constants=[w, bias]), hone.compile("linear M=4", constants=[w, bias])]
    w[:] = 0
    for kernel in kernels:
        assert kernel(x, y) is None
        np.testing.assert_allclose(y, expected, atol=1e-5)


def test_a_file_with_scalars_and_several_outputs(tmp_path):
    path = tmp_path / "it's mine.hone"
    path.write_text("kernel k(x: f32[N], a: f32, n: i32) -> (y: f32[N], s: f32) {\n y[i] = a * x[i] + n\n s = sum[i](x[i])\n}")
    kernel = hone.compile(path)
    y, total = kernel(np.arange(3, dtype=np.float32), 0.5, 2)
    assert y.tolist() == [2, 2.5, 3] and total == 3
    for bad in (2.5, 2**31):
        with pytest.raises(TypeError, match="'n' must be i32"):
            kernel(y, np.float32(1), bad)


def test_wrong_arrays_are_refused_by_name():
    a, b, c = drawn(4, 4), drawn(4, 4), drawn(4, 4)
    frozen = c.copy()
    frozen.flags.writeable = False
    misaligned = np.ndarray((4, 4), np.float32, bytearray(65), 1)
    for kernel in (hone.compile("matmul"), hone.compile("matmul", M=4, N=4, K=4)):
        for arrays, error, message in [
            ((a, b.astype(np.float64)), TypeError, "'b' must be f32, but is f64"),
            ((a, b.astype(">f4")), TypeError, "'b' must be f32"),
            ((a, drawn(5, 4)), ValueError, r"'b' must have shape \[4, 4\], but has \[5, 4\]"),
            ((a.T, b), ValueError, "'a' has strides"),
            ((a, misaligned), ValueError, "'b' is not aligned"),
            ((a, b, a), ValueError, "'c' overlaps 'a'"),
            ((a, b, frozen), ValueError, "'c' is an output, but is read-only"),
            ((a, b, c, c), TypeError, "takes a, b, c"),
            ((a, [1]), TypeError, "is a list, not an array"),
        ]:
            with pytest.raises(error, match=message):
                kernel(*arrays)
        np.testing.assert_allclose(kernel(frozen, frozen), c @ c, atol=1e-5)
    with pytest.raises(ValueError, match="'bias' must have shape"):
        hone.compile("linear M=1", constants=[a, drawn(3)])
    with pytest.raises(hone.Error, match="needs its input 'w'"):
        hone.compile("linear")


def test_pytorch_tensors():
    torch = pytest.importorskip("torch")
    softmax = hone.compile("softmax")
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.randn(3, 9).to(dtype)
        torch.testing.assert_close(softmax(x), torch.softmax(x, 1))
    y = torch.empty(3, 9)
    softmax(torch.zeros(3, 9), y)
    assert y[2, 8] == pytest.approx(1 / 9)
    with pytest.raises(ValueError, match="'x' has strides"):
        softmax(y.T)


def test_jax_arrays_are_read_and_made_but_never_written():
    jax = pytest.importorskip("jax")
    transpose = hone.compile("transpose")
    for dtype in ("float32", "bfloat16"):
        x = jax.numpy.arange(6, dtype=dtype).reshape(2, 3)
        y = transpose(x)
        assert isinstance(y, jax.Array) and y.dtype == x.dtype and (y == x.T).all()
    with pytest.raises(ValueError, match="'y' is an output, but is read-only"):
        transpose(x, y)


def test_the_emulator_takes_host_arrays():
    a, b = drawn(9, 5), drawn(5, 7)
    np.testing.assert_allclose(hone.compile("matmul", target="emulator")(a, b), a @ b, atol=1e-5)


def test_a_running_kernel_lets_other_threads_run(tmp_path):
    (tmp_path / "wait.ll").write_text("""
        define void @wait(ptr %flags) {
          store volatile i32 1, ptr %flags
          br label %loop
        loop:
          %flag = load volatile i32, ptr %flags
          %done = icmp eq i32 %flag, 2
          br i1 %done, label %end, label %loop
        end:
          ret void
        }""")
    (tmp_path / "wait.json").write_text("""{"ConfigurationSpace": {"TuningParameters": []}, "KernelSpecification": {
        "Language": "LLVM", "KernelName": "wait", "KernelFile": "wait.ll",
        "Arguments": [{"Name": "flags", "Type": "int32", "MemoryType": "Vector", "Size": 1}]}}""")
    flags = np.zeros((1, 1), np.int32)
    thread = threading.Thread(target=hone.compile("wait.json"), args=[flags])
    thread.start()
    while flags[0, 0] == 0 and thread.is_alive():
        pass
    assert thread.is_alive()
    flags[0, 0] = 2
    thread.join()


@pytest.mark.parametrize("hone_first", [True, False])
@pytest.mark.parametrize("other", ["torch", "jax", "numba"])
def test_it_works_beside_other_compilers(other, hone_first):
    pytest.importorskip(other)
    theirs = {"torch": "torch.ones(2).sum()", "jax": "jax.jit(lambda x: x + 1)(1)", "numba": "numba.njit(lambda x: x + 1)(1)"}
    parts = [
        f"import hone, numpy; assert hone.compile('softmax')(numpy.zeros((1, 2)))[0, 0] == 0.5;"
        f"hone.compile('{EXAMPLES}/own_source/axpy.json')",
        f"import {other}; assert {theirs[other]} == 2",
    ]
    subprocess.run([sys.executable, "-c", "\n".join((parts if hone_first else parts[::-1]) * 2)], check=True)
