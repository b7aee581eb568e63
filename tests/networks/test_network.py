import equinox as eqx
import jax
import numpy as np
import pytest
from probes import randomised
from scipy import stats

from subgoal import GRU, LSTM, Inputs, InputSpec, Network
from subgoal.networks.distributions import Categorical, Gaussian, mask_logits
from subgoal.networks.encoder import StandardEncoder
from subgoal.networks.layers import Convolution
from subgoal.networks.network import Modules
from subgoal.tasks.spec import ArraySpec

rng, KEY = np.random.default_rng(0), jax.random.key(0)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 4), (3, 2), (8, 4), (4, 4), (1, 1)])
def test_patches_times_a_matrix_is_a_convolution(kernel, stride):
    layer, image = (
        Convolution(3, 5, kernel, stride, key=KEY),
        np.float32(rng.random((2, 17, 22, 3))),
    )
    filters = layer.dense.weight.reshape(kernel, kernel, 3, 5)
    expected = jax.lax.conv_general_dilated(
        image,
        filters,
        (stride, stride),
        [(0, kernel)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    expected = expected[:, : layer.output_side(17), : layer.output_side(22)]
    np.testing.assert_allclose(
        layer(image), np.maximum(expected, 0), atol=1e-2 if jax.default_backend() == "gpu" else 1e-5
    )


@pytest.mark.parametrize("side", [16, 21, 32])
def test_the_default_convolutions_leave_no_pixel_unseen(side):
    part = ArraySpec(path=(), kind="image", shape=(side, side), dtype="float32")
    encoder = jax.tree.map(np.abs, StandardEncoder(InputSpec((part,), 1, 0), layers=(), key=KEY))
    brightness = jax.jit(jax.grad(lambda image: encoder(Inputs((image,), np.zeros(0))).sum()))
    assert brightness(np.ones((1, side, side, 1), np.float32)).min() > 0


def as_equinox(cell, kind, order):
    """Equinox's own cell with the same weights; it lays the gates out in another order."""

    def rearrange(gates):
        blocks = np.split(np.asarray(gates), len(order), axis=-1)
        return np.concatenate([blocks[index] for index in order], axis=-1).T

    weights = map(rearrange, (cell.projection.weight, cell.recurrent, cell.projection.bias))
    theirs = jax.tree.map(np.zeros_like, kind(3, 4, key=jax.random.key(0)))
    return eqx.tree_at(lambda c: (c.weight_ih, c.weight_hh, c.bias), theirs, tuple(weights))


def test_the_cells_agree_with_equinoxs():
    x, output, inner = (np.float32(rng.normal(size=size)) for size in (3, 4, 4))
    gru, lstm = GRU(3, 4, key=KEY), LSTM(3, 4, key=KEY)
    expected = as_equinox(gru, eqx.nn.GRUCell, [1, 0, 2])(x, output)
    np.testing.assert_allclose(gru(output, x)[1], expected, atol=1e-5)
    expected = as_equinox(lstm, eqx.nn.LSTMCell, [1, 0, 3, 2])(x, (output, inner))
    stepped = lstm((output, inner), x)[0]
    np.testing.assert_allclose(stepped, expected, atol=1e-5)


@pytest.mark.parametrize("memory", [GRU, LSTM])
def test_no_memory_crosses_a_first_step(memory):
    encoder = StandardEncoder(InputSpec((), 1, 2), layers=(), key=KEY)
    network = randomised(Network(Modules(encoder, memory(2, 4, key=KEY), None), False, 4))
    inputs, first = np.float32(rng.normal(size=(6, 1, 2))), np.arange(6)[:, None] == 3
    state = jax.tree.map(lambda leaf: leaf[None] + 1, network.initial())
    whole = network.unroll(state, Inputs((), inputs), first)
    alone = network.unroll(None, Inputs((), inputs[3:]), first[:3])
    np.testing.assert_allclose(whole[3:], alone, atol=1e-4)
    assert not np.allclose(whole[3:], network.unroll(state, Inputs((), inputs), first & False)[3:])


def test_a_categorical_samples_its_probabilities_and_never_what_is_ruled_out():
    choices = Categorical(3)
    logits = mask_logits(np.log([0.2, 0.6, 9]), np.array([True, True, False]))
    drawn = choices.sample(logits, rng.random((8000, 3)))
    np.testing.assert_allclose(np.bincount(drawn, minlength=3) / 8000, [0.25, 0.75, 0], atol=0.02)
    assert choices.log_probability(logits, np.array(1)) == pytest.approx(np.log(0.75))
    assert choices.entropy(logits) == pytest.approx(stats.entropy([0.25, 0.75]))


def test_several_categoricals_keep_to_their_own_sizes():
    choices, logits = Categorical((2, 3)), np.zeros(6)
    assert choices.sample(logits, rng.random((500, 6))).max(axis=0).tolist() == [1, 2]
    assert choices.log_probability(logits, np.array([1, 2])) == pytest.approx(np.log(1 / 6))


def test_a_gaussian_has_the_density_of_what_it_samples():
    choices, outputs = Gaussian(1), np.float32([0.4, -0.5])
    drawn = np.asarray(choices.sample(outputs, rng.random((40_000, 1))))
    fitted = stats.norm(drawn.mean(), drawn.std())
    assert choices.mode(outputs)[0] == pytest.approx(fitted.mean(), abs=0.02)
    assert choices.log_probability(outputs, np.ones(1)) == pytest.approx(fitted.logpdf(1), abs=0.03)
    assert choices.entropy(outputs) == pytest.approx(fitted.entropy(), abs=0.02)
