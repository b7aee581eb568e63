"""Each function gives the same in onnxruntime as in JAX."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from onnx import checker
from probes import slow

from subgoal.exporting.nodes import INPUT, node, stored_type
from subgoal.exporting.translation import translate
from subgoal.exporting.writing import branching_model

onnxruntime = pytest.importorskip("onnxruntime")

KEY = jax.random.key(0)
WEIGHTS = np.random.default_rng(0).standard_normal((4, 3, 2)).astype("float32")


def activations(x, _):
    names = "relu softplus sigmoid gelu silu elu leaky_relu hard_tanh softmax log_softmax"
    each = [getattr(jax.nn, name)(x) for name in names.split()]
    return each, jax.nn.gelu(x, False), jax.nn.standardize(x), jax.nn.standardize(x[0])


def arithmetic(x, n):
    curves = jnp.expm1(x), jnp.log1p(x**2), jnp.asinh(x), jnp.exp2(x), abs(x) ** 0.3, x**-3
    return curves, jnp.round(3 * x), x % 0.7, jnp.clip(x, -0.5, x[0]), n % 5, n // 3, n[0] % 7, -n


def logic(x, n):
    a, b = x > 0, x[::-1] <= 0.3
    flags = a & b, a | ~b, a ^ b, a > b, a == b, jnp.where(a[0], a, b), jnp.isfinite(1 / (x * a))
    return flags, a.any(axis=0), a.all(), a.argmax(axis=1), n != 2, n & 6, a * x


def overflow(_, n):
    codes = n.astype("uint32") * np.uint32([4_000_000_001, 3, 2_654_435_761])
    return codes.sum() >> 15, codes - 7, (codes + codes).astype("int32")


def rearranging(x, _):
    joined = jnp.stack([x, x * 2], axis=1), jnp.hstack([x, x[:, :0], x]), jnp.tile(x, (2, 1))
    spread = jnp.broadcast_to(x[0], (2, 4, 3)), x[:, None] + x[None], jnp.pad(x, (1, 2))
    return joined, spread, jnp.split(x, [1, 3]), jnp.unstack(x), x.T, x[::2, 1:], jnp.roll(x, 1)


def reductions(x, _):
    products = x @ x.T, x[0] @ WEIGHTS, jnp.einsum("ij,ijk->ki", x, WEIGHTS), x @ x[1]
    return products, x.sum(0), x.max(), x.min(1), x.prod(1), x.argmin(0), x.cumsum(1), x.var()


def reading(x, n):
    filled = x.at[n].get(mode="fill", fill_value=9.0)
    window = jax.lax.dynamic_slice(x, (n[0], n[1]), (2, 2))
    each = jnp.take_along_axis(x, n[None] % 4, axis=0)
    return x[n[0]], x.at[n, n[::-1]].get(mode="clip"), filled, window, each, x[:, np.array([2, 0])]


def writing(x, n):
    window = jax.lax.dynamic_update_slice(x, x[:2, :2] * 2, (n[0], n[1]))
    return x.at[n].add(x[:3]), x.at[n[0], 1].set(5), x.at[1:3].set(0), window


def tables(x, _):
    best = x[0].argmax()
    return jnp.array([5, 5, 7])[best] * 2, jax.nn.one_hot(best, 3), x[best + 1], best * 0


def control(x, n):
    total, steps = jax.lax.scan(lambda a, b: (a / 2 + b, a), x[0], x, reverse=True)
    chosen = jax.lax.switch(n[0], [jnp.sin, jnp.cos, jnp.tanh], x)
    return total, steps, chosen, jax.lax.cond(n[1] > 0, jnp.exp, jnp.negative, x)


def waves(x, _):
    z = jnp.exp(x * 1j - 0.1) * (x + 2j)
    return [(w.real, w.imag, abs(w)) for w in (z[1:].conj() / (z[0] + 9), z.sum(0), z @ z.T)]


def layers(x, _):
    image = jnp.tile(x, (2, 2, 2)) * np.arange(6)
    convolution = eqx.nn.Conv2d(2, 3, 3, stride=(2, 1), padding=1, key=KEY)
    attention = eqx.nn.MultiheadAttention(1, 3, key=KEY)
    pools = eqx.nn.MaxPool2d(2, 2)(image), eqx.nn.AvgPool2d(3, padding=1)(image)
    cell = eqx.nn.GRUCell(3, 3, key=KEY)(x[0], x[1])
    return convolution(image), pools, attention(x, x, x), cell, eqx.nn.LayerNorm(3)(x[0])


@pytest.mark.parametrize(
    "function",
    [
        activations,
        arithmetic,
        logic,
        overflow,
        rearranging,
        reductions,
        reading,
        writing,
        tables,
        control,
        waves,
        slow(layers),
    ],
)
def test_it_gives_what_jax_gives(function):
    x, n = node(INPUT, [], (4, 3), "float32"), node(INPUT, [], (3,), "int32")
    side = node(INPUT, [], (), bool)
    outputs = {f"y{k}": (y, y) for k, y in enumerate(jax.tree.leaves(translate(function, x, n)))}
    model = branching_model({x: "x", n: "n", side: "side"}, side, outputs)
    checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    rng, truth = np.random.default_rng(1), jax.jit(function)
    for trial in range(20):
        given = rng.standard_normal((4, 3), "float32"), rng.integers(-6, 7, 3, "int32")
        found = session.run(None, {"x": given[0], "n": given[1], "side": np.array(trial % 2 > 0)})
        for ours, theirs in zip(found, jax.tree.leaves(truth(*given)), strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, stored_type(theirs.dtype))
            assert np.allclose(ours, theirs, 1e-4 * (ours.dtype.kind == "f"), 1e-4)
