"""A task written in JAX, as one traced function from a command to the next percept."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray, PyTree

from subgoal.agents import options
from subgoal.agents.act import Command, select
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry
from subgoal.agents.percept import Sensed, perceive
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import Ending
from subgoal.compiling import KEY_TYPE, usual_promotion
from subgoal.errors import FAILURES, SubgoalError, TaskError, describe
from subgoal.tasks.actions import decoder
from subgoal.tasks.jax_env import JaxEnv
from subgoal.tasks.sensing import Sensor
from subgoal.tasks.spec import ActionSpec
from subgoal.tasks.task import Task


class World(NamedTuple):
    state: PyTree
    """With any random keys as plain numbers, which a checkpoint can hold."""
    moves: Int[Array, ""]
    sensed: Sensed
    scripted_actions: dict[int, PyTree]
    misfits: Bool[Array, " parts"]
    """The parts of the observation that their spaces do not allow."""


class Simulator:
    def __init__(self, task: Task, agent: Agent) -> None:
        assert isinstance(task.env, JaxEnv)
        self.env, self.agent, self.spec = task.env, agent, agent.spec
        self.sensor = Sensor(task, agent.spec, traced=True)
        self.scripts = {g: script for g, script in self.sensor.scripts.items() if agent.scripted[g]}
        self.idles = agent.choice_limit is not None
        # Between a script's moves there is nothing to decide or to remember.
        self.coasts = not agent.levels[0].learns and agent.levels[1].settings.frames == 1
        self._blank_choice = agent.levels[0].distribution.no_choice
        self._decode = decoder(agent.spec.actions, _in_32_bits)

    def shapes(self) -> World:
        def first(key: PRNGKeyArray) -> World:
            start, action = self.env.reset(key), self._decode(jnp.asarray(self._blank_choice))
            # A part that starts as a whole number may become a float.
            state = _same_kind(self.env.step(start, action, key).state, start)
            return self._look(state, state, action, 0.0, False, jnp.int32(0))

        try:
            with usual_promotion():
                return jax.eval_shape(lambda: first(jax.random.key(0, impl=KEY_TYPE)))
        except SubgoalError:
            raise
        except FAILURES as error:
            raise TaskError(f"The environment cannot be compiled: {describe(error)}") from error

    def faults(self, worlds: World) -> Bool[Array, "envs sources"]:
        """The sources are the observation's parts, and then the signals."""
        return jnp.hstack([worlds.misfits, self.sensor.faults(worlds.sensed.signals)])

    def complaint(self, source: int) -> str:
        parts = self.sensor.converters
        if source < len(parts):
            return parts[source].complaint()
        return self.sensor.complaint(source - len(parts))

    def obey(
        self,
        dials: Dials,
        world: World,
        carry: Carry,
        command: Command,
        key: PRNGKeyArray,
    ) -> tuple[World, Carry, Int[Array, ""]]:
        """Carry out a command. Also returns the moves that `act` will not see, already credited."""
        if not self.coasts:
            return self._advance(world, command, key), carry, jnp.int32(0)

        agent = self.agent

        def move(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            world, carry, moves, _ = loop
            world = self._advance(world, command, jax.random.fold_in(key, moves))
            percept = perceive(self.spec, world.sensed)
            carry = select(carry.moved, options.credit(agent, carry, percept, dials), carry)
            still_open = options.endings(agent, carry, percept)[0] == Ending.OPEN.value
            return world, carry, moves + carry.moved, carry.moved & still_open

        start = (world, carry, jnp.int32(0), jnp.bool(True))
        world, carry, moves, _ = jax.lax.while_loop(lambda loop: loop[-1], move, start)
        return world, carry._replace(moved=jnp.bool(False)), moves

    def _advance(self, world: World, command: Command, key: PRNGKeyArray) -> World:
        action = self._decode(command.choice)
        for goal, scripted in world.scripted_actions.items():
            action = select(command.goal == goal, scripted, action)
        start = self.env.reset(key)
        before = jax.tree.map(_as_key_if, world.state, start)
        state, reward, terminated = self.env.step(before, action, key)
        reward, terminated = jnp.reshape(reward, ()), jnp.reshape(terminated, ())
        moved = (state, before, action, reward, terminated, world.moves + 1)
        reset = (start, start, jax.tree.map(jnp.zeros_like, action), 0.0, False, 0)
        after = self._look(*select(command.playing, moved, reset))
        return select(command.playing & ~command.moves, world, after) if self.idles else after

    def _look(
        self, state: PyTree, before: PyTree, action: Any, reward: Any, terminated: Any, moves: Any
    ) -> World:
        observation = self.env.observe(state)
        previous = {**self.env.facts(before), "action": action, "reward": reward}
        info = {**self.env.facts(state), "previous": previous}
        signals = self.sensor.signals(
            observation, info, (reward, terminated, moves >= self.agent.max_steps)
        )
        raw = [(each, jnp.asarray(each.pick(observation))) for each in self.sensor.converters]
        parts = tuple(converter.convert(value) for converter, value in raw)
        misfits = jnp.array([~jnp.all(converter.fits(value)) for converter, value in raw])
        scripted = {
            goal: jax.tree.map(_like, action, script(observation, info))
            for goal, script in self.scripts.items()
        }
        sensed = Sensed(parts, jnp.array(signals, jnp.float32))
        return World(jax.tree.map(_as_numbers, state), moves, sensed, scripted, misfits)


def _in_32_bits(action: Array, part: ActionSpec) -> Array:
    return action.astype(jnp.float32 if part.dtype.startswith("float") else jnp.int32)


def _like(model: Array, value: Any) -> Array:
    return jnp.asarray(value, model.dtype).reshape(model.shape)


def _is_key(leaf: Any) -> bool:
    return jnp.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)


def _as_numbers(leaf: Any) -> Any:
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf


def _as_key_if(leaf: Array, model: Any) -> Array:
    return (
        jax.random.wrap_key_data(leaf, impl=jax.random.key_impl(model)) if _is_key(model) else leaf
    )


def _same_kind(stepped: PyTree, start: PyTree) -> PyTree:
    """A state whose types can hold both."""
    shapes = [jax.tree.map(jnp.shape, state) for state in (start, stepped)]
    if jax.tree.flatten(shapes[0]) != jax.tree.flatten(shapes[1]):
        raise TaskError(
            f"The state has shapes {shapes[0]} after `reset`, and {shapes[1]} after `step`. "
            "Make them the same."
        )
    return select(jnp.bool(True), stepped, start)
