"""Components as a user would write them. Tests load this file by path, and run it as a script."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

import subgoal

LEAK = 0.5


class Stock(subgoal.Encoder):
    """Equinox's own layers hold functions and numbers as well as arrays."""

    mlp: eqx.nn.MLP
    size: int

    def __init__(self, inputs, width=8, *, key):
        self.mlp = eqx.nn.MLP(inputs.size, width, 8, 1, lambda x: jnp.tanh(x), key=key)
        self.size = width

    def __call__(self, inputs):
        return self.mlp(inputs.flat())


class Spinning(subgoal.Memory):
    """Its state is a dict, with a complex part that starts from learned weights, and a count."""

    write: eqx.nn.Linear
    start: jax.Array
    turn: float = eqx.field(static=True)

    def __init__(self, inputs, size, turn=0.1, *, key):
        self.write, self.start, self.turn = (
            eqx.nn.Linear(inputs, size, key=key),
            jnp.ones(size),
            turn,
        )

    def initial(self):
        return {"wave": self.start * 1j, "steps": jnp.int32(0)}

    def __call__(self, state, x):
        wave = LEAK * jnp.exp(1j * self.turn) * state["wave"] + self.write(x)
        return {"wave": wave, "steps": state["steps"] + 1}, jnp.tanh(wave.real + wave.imag)


class Counting(subgoal.Reward):
    """Turns the reward over, and counts its calls."""

    sign: float = 1.0

    def init(self, key, spec):
        return jnp.int32(0), eqx.nn.MLP(1, 1, 1, 1, key=key)

    def __call__(self, state, batch, progress):
        reward = -batch.reward if self.sign < 0 else batch.reward
        return (state[0] + 1, state[1]), reward, {"calls": state[0] + 1}


class Vanilla(subgoal.Learner):
    """One-step policy gradient from replay, with a head of its own."""

    traces: int = 16

    def sampler(self, spec):
        return subgoal.Replay(size=64, length=2, batch=self.traces, updates=2)

    def heads(self, key, features, spec):
        return eqx.nn.Linear(features, len(spec.goals) * spec.distribution.outputs, key=key), len(
            spec.goals
        )

    def logits(self, heads, features):
        layer, goals = heads
        return (features @ layer.weight.T + layer.bias).reshape(*features.shape[:-1], goals, -1)

    def update(self, state, batch, key):
        def loss(params):
            chosen = batch.log_probability(self.logits(params.heads, self.features(params, batch)))
            return -batch.mean(jnp.exp(chosen) * batch.reward), {"paid": batch.mean(batch.reward)}

        return self.apply_gradients(state, loss)


def everything(level):
    return {
        f"{level}.encoder": functools.partial(Stock, width=6),
        f"{level}.memory": Spinning,
        f"{level}.memory_size": 4,
        f"{level}.shaping": Counting(),
        f"{level}.learner": Vanilla(learning_rate=optax.linear_schedule(0.05, 0.01, 100)),
    }


SMALL = {"training.envs": 4, "training.period": 4}
flat = subgoal.Agent("r-ppo", everything("controller") | SMALL, name="flat")
agent = subgoal.Agent("rh-ppo", everything("meta") | SMALL)
