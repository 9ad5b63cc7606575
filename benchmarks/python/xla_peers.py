"""Workloads in JAX. Each function takes the kernel's inputs by name, and the workload's settings."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def convolve(x: Any, w: Any, stride: int, padding: int, groups: int = 1, dilation: int = 1) -> Any:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, w, (stride,) * 2, ((padding,) * 2,) * 2, None, (dilation,) * 2, layout, groups)


def standardize(x: Any, axis: int) -> Any:
    return (x - x.mean(axis, keepdims=True)) * jax.lax.rsqrt(x.var(axis, keepdims=True) + 1e-5)


def stencil3d(x: Any) -> Any:
    c = slice(1, -1)
    around = x[:-2, c, c] + x[2:, c, c] + x[c, :-2, c] + x[c, 2:, c] + x[c, c, :-2] + x[c, c, 2:]
    return 0.4 * x[c, c, c] + 0.1 * around


def grouped_conv(x: Any, w: Any) -> Any:
    height, width, groups, channels = x.shape
    weights = w.transpose(0, 1, 3, 2, 4).reshape(3, 3, channels, -1)
    return convolve(x.reshape(1, height, width, -1), weights, 1, 1, groups).reshape(height, width, groups, -1)


def rotary(x: Any, c: Any, s: Any) -> Any:
    low, high = jnp.split(x, 2, -1)
    return jnp.concatenate([low * c[:, None] - high * s[:, None], high * c[:, None] + low * s[:, None]], -1)


def blur(x: Any, w: Any) -> Any:
    taps = len(w)
    across: Any = sum(x[:, t : x.shape[1] - taps + 1 + t] * w[t] for t in range(taps))
    return sum(across[t : x.shape[0] - taps + 1 + t] * w[t] for t in range(taps))


def function_for(kernel: str, settings: dict[str, str]) -> Callable[..., Any] | None:
    stride, padding = int(settings.get("stride", 1)), int(settings.get("padding", 0))
    functions: dict[str, Callable[..., Any]] = {
        "matmul": lambda a, b: a @ b,
        "batch_matmul": lambda a, b: a @ b,
        "linear": lambda x, w, bias: x @ w + bias,
        "linear_gelu": lambda x, w, bias: jax.nn.gelu(x @ w + bias, approximate=False),
        "conv2d": lambda x, w: convolve(x, w, stride, padding),
        "depthwise_conv2d": lambda x, w: convolve(x, w[:, :, None], stride, padding, w.shape[2]),
        "softmax": lambda x: jax.nn.softmax(x),
        "layer_norm": lambda x, gamma, beta: standardize(x, 1) * gamma + beta,
        "transpose": lambda x: x.T,
        "attention": lambda q, k, v: jax.nn.softmax(q @ k.mT * q.shape[2] ** -0.5) @ v,
        "stencil2d": lambda x: 0.2 * (x[:-2, 1:-1] + x[1:-1, :-2] + x[1:-1, 1:-1] + x[1:-1, 2:] + x[2:, 1:-1]),
        "pairwise_distance": lambda a, b: ((a[:, None] - b[None]) ** 2).sum(-1),
        "grouped_conv": grouped_conv,
        "dilated_conv": lambda x, w: jnp.maximum(convolve(x[None], w, 1, 2, dilation=2)[0], 0),
        "stencil3d": stencil3d,
        "four_index": lambda t, v: jnp.einsum("acik,kbcj->abij", t, v),
        "rotary": rotary,
        "gated_mlp": lambda x, gate, up, down: (jax.nn.silu(x @ gate) * (x @ up)) @ down,
        "min_plus": lambda a, b: (a[:, :, None] + b[None]).min(1),
        "gravity": lambda p, mass: (mass * jax.lax.rsqrt(sum((row[:, None] - row) ** 2 for row in p) + 0.01)).sum(1),
        "blur": blur,
        "standardize_columns": lambda x: standardize(x, 0),
    }
    return functions.get(kernel)


def peers(
    kernel: str, settings: dict[str, str], inputs: dict[str, Any]
) -> dict[str, tuple[Callable[[], Any], Callable[[], Any]]]:
    """What runs the workload, beside a call that does nothing but dispatch."""
    function = function_for(kernel, settings)
    if function is None:
        return {}
    arrays = {name: jnp.asarray(array) for name, array in inputs.items()}
    compiled = jax.jit(function).lower(**arrays).compile()
    tiny = jnp.zeros(1)
    idle = jax.jit(jnp.negative).lower(tiny).compile()
    return {"xla": (lambda: compiled(**arrays).block_until_ready(), lambda: idle(tiny).block_until_ready())}
