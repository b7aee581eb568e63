"""A task written in JAX, as a batched environment that is traced into the training program."""

import dataclasses
import functools
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray, PyTree, UInt32

from subgoal.agents.spec import AgentSpec
from subgoal.agents.timestep import Action, Readings
from subgoal.compiling import as_key, usual_promotion
from subgoal.errors import FAILURES, SubgoalError, TaskError, describe
from subgoal.networks.distributions import over_actions
from subgoal.networks.trees import select, shapes_of, zeros
from subgoal.tasks.actions import decoder
from subgoal.tasks.fingerprint import edition
from subgoal.tasks.jax_env import JaxEnv
from subgoal.tasks.sensing import Sensor
from subgoal.tasks.spec import ActionSpec, TaskSpec
from subgoal.tasks.task import Task


class World(NamedTuple):
    """One environment. All zeros has not begun."""

    state: PyTree
    """With any random keys as plain numbers, which a checkpoint can hold."""
    moves: Int[Array, ""]
    running: Bool[Array, ""]
    readings: Readings
    scripted_actions: dict[int, PyTree]
    misfits: Bool[Array, " parts"]
    """The parts of the observation that their spaces do not allow."""


class Simulator:
    """Steps one environment, and runs the task's tests on it."""

    def __init__(
        self, task: Task, spec: TaskSpec, scripted: tuple[bool, ...], max_steps: int
    ) -> None:
        assert isinstance(task.env, JaxEnv)
        self.env, self.max_steps, self.sensor = task.env, max_steps, Sensor(task, spec, jnp)
        self._scripts = {goal: each for goal, each in self.sensor.scripts.items() if scripted[goal]}
        self._decode = decoder(spec.actions, _in_32_bits)

        def first(choice: Array) -> World:
            key, action = as_key(jnp.zeros(2, "uint32")), self._decode(choice)
            start = self.env.reset(key)
            # A part that starts as a whole number may become a float.
            state = _same_kind(self.env.step(start, action, key).state, start)
            self._key_types = list(map(_key_type, jax.tree.leaves(state)))
            return self._look(state, state, action, 0.0, False, jnp.int32(0))

        try:
            with usual_promotion():
                self.shapes: World = jax.eval_shape(first, over_actions(spec.actions).zero_choice)
        except SubgoalError:
            raise
        except FAILURES as error:
            raise TaskError(f"The environment cannot be compiled: {describe(error)}") from error

    def reset(self, key: PRNGKeyArray) -> PyTree:
        state = jax.tree.map(_as_numbers, self.env.reset(key))
        return jax.tree.map(_like, self.shapes.state, state)

    def step(self, world: World, action: Action, first: Array, key: PRNGKeyArray) -> World:
        """If it is `first`, the world's state is a new one, and is only looked at."""
        move = self._decode(action.choice)
        for goal, scripted in world.scripted_actions.items():
            move = select(action.goal == goal, scripted, move)
        leaves, structure = jax.tree.flatten(world.state)
        before = jax.tree.unflatten(structure, map(_wrapped, leaves, self._key_types, strict=True))
        state, reward, terminated = self.env.step(before, move, key)
        moved = (state, move, jnp.reshape(reward, ()), jnp.reshape(terminated, ()), world.moves + 1)
        unmoved = (before, jax.tree.map(jnp.zeros_like, move), 0.0, False, 0)
        after = select(action.wait, world, self._look(before, *select(first, unmoved, moved)))
        flags = slice(self.sensor.layout["first"].start, self.sensor.layout["moved"].stop)
        signals = after.readings.signals.at[flags].set(jnp.stack([first, ~first & ~action.wait]))
        return after._replace(readings=after.readings._replace(signals=signals))

    def _look(
        self, before: PyTree, state: PyTree, action: Any, reward: Any, terminated: Any, moves: Any
    ) -> World:
        observation, truncated = self.env.observe(state), moves >= self.max_steps
        previous = {**self.env.facts(before), "action": action, "reward": reward}
        info = {**self.env.facts(state), "previous": previous}
        signals = self.sensor.signals(observation, info, (reward, terminated, truncated))
        raw = [(each, jnp.asarray(each.pick(observation))) for each in self.sensor.converters]
        parts = tuple(converter.convert(value) for converter, value in raw)
        misfits = jnp.array([~jnp.all(converter.fits(value)) for converter, value in raw])
        scripted = {
            goal: jax.tree.map(_like, action, script(observation, info))
            for goal, script in self._scripts.items()
        }
        running, state = ~jnp.logical_or(terminated, truncated), jax.tree.map(_as_numbers, state)
        readings = Readings(parts, jnp.array(signals, float))
        return World(state, moves, running, readings, scripted, misfits)

    def complaint(self, source: int) -> str:
        """About a column of `JaxBatch.faults`."""
        if source < len(parts := self.sensor.converters):
            return parts[source].complaint()
        return self.sensor.complaint(source - len(parts))


class JaxBatch(eqx.Module):
    """Under `vmap`, a reset that only some environments need would be computed for all, on every
    step. So first states are drawn a batch at a time, and each is used at most once."""

    worlds: World
    starts: PyTree
    unused: Int[Array, ""]
    """So many of the first `starts`."""
    key: UInt32[Array, " 2"]
    simulator: Simulator = eqx.field(static=True)

    def seeded(self, key: PRNGKeyArray) -> Self:
        return dataclasses.replace(self, key=jax.random.key_data(key))

    def step(self, action: Action) -> tuple[Self, Readings]:
        simulator, worlds, envs = self.simulator, self.worlds, len(self.worlds.moves)
        keys = jax.random.split(as_key(self.key), envs + 2)
        first = ~action.wait & (action.stop | ~worlds.running)

        def draw(left: Any) -> tuple[PyTree, Array, PRNGKeyArray]:
            own = jax.random.split(left[2], envs + 1)
            return jax.vmap(simulator.reset)(own[:envs]), jnp.int32(envs), own[-1]

        # It runs once or not at all. Under a `vmap` over seeds, a `cond` would always run. So
        # would this, if its key did not change: XLA hoists whatever is constant out of a loop.
        needed, left = first.sum(), (self.starts, self.unused, keys[-2])
        starts, unused, _ = jax.lax.while_loop(lambda left: left[1] < needed, draw, left)
        places = unused - jnp.cumsum(first)
        drawn = jax.tree.map(lambda leaf: leaf.at[places].get(mode="clip"), starts)
        worlds = worlds._replace(state=jax.vmap(select)(first, drawn, worlds.state))
        worlds = jax.vmap(simulator.step)(worlds, action, first, keys[:envs])
        after = dataclasses.replace(self, worlds=worlds, starts=starts, unused=unused - needed)
        return after.seeded(keys[-1]), worlds.readings

    def faults(self) -> Bool[Array, "envs sources"]:
        """What is unusable. The sources are the observation's parts, and then the signals."""
        signals = self.simulator.sensor.faults(self.worlds.readings.signals)
        return jnp.hstack([self.worlds.misfits, signals])


def batch_shapes(task: Task, agent: AgentSpec, envs: int) -> JaxBatch:
    simulator = _simulator(edition(task), task, agent.task, agent.scripted, agent.max_steps)
    worlds = shapes_of(simulator.shapes, envs)
    return JaxBatch(worlds, worlds.state, zeros("int32"), zeros("uint32", 2), simulator)


@functools.lru_cache(maxsize=32)
def _simulator(edition: str, *arguments: Any) -> Simulator:
    """JAX finds a program by its simulator's identity, so an edit in a notebook needs a new one."""
    return Simulator(*arguments)


def _in_32_bits(action: Array, part: ActionSpec) -> Array:
    return action.astype(jnp.float32 if part.dtype.startswith("float") else jnp.int32)


def _like(model: Array, value: Any) -> Array:
    return jnp.asarray(value, model.dtype).reshape(model.shape)


def _key_type(leaf: Any) -> Any:
    is_key = jnp.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)
    return jax.random.key_impl(leaf) if is_key else None


def _as_numbers(leaf: Any) -> Any:
    return jax.random.key_data(leaf) if _key_type(leaf) else leaf


def _wrapped(leaf: Array, kind: Any) -> Array:
    return jax.random.wrap_key_data(leaf, impl=kind) if kind else leaf


def _same_kind(stepped: PyTree, start: PyTree) -> PyTree:
    """A state whose types can hold both."""
    shapes = [jax.tree.map(jnp.shape, state) for state in (start, stepped)]
    if jax.tree.flatten(shapes[0]) != jax.tree.flatten(shapes[1]):
        raise TaskError(
            f"The state has shapes {shapes[0]} after `reset`, and {shapes[1]} after `step`. "
            "Make them the same."
        )
    return select(jnp.bool(True), stepped, start)
