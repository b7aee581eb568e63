"""A task written in JAX, as one traced function from a command to the next percept."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from subgoal.agents import options
from subgoal.agents.act import Command, select
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry
from subgoal.agents.percept import Sensed, perceive
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import Ending
from subgoal.tasks.actions import decoder
from subgoal.tasks.jax_env import JaxEnv
from subgoal.tasks.sensing import Sensor
from subgoal.tasks.task import Task


class World(NamedTuple):
    state: PyTree
    moves: Int[Array, ""]
    sensed: Sensed
    scripted_actions: dict[int, Array]


class Simulator:
    def __init__(self, task: Task, agent: Agent) -> None:
        assert isinstance(task.env, JaxEnv)
        self.env, self.agent, self.outline = task.env, agent, agent.outline
        self.sensor = Sensor(task, agent.outline, traced=True)
        self.scripts = {g: script for g, script in self.sensor.scripts.items() if agent.scripted[g]}
        self.idles = agent.choice_limit is not None
        # Between a script's moves there is nothing to decide or to remember.
        self.coasts = not agent.levels[0].learns and agent.levels[1].settings.frames == 1
        self._blank_choice = agent.levels[0].distribution.no_choice

    def shapes(self) -> World:
        def first(key: PRNGKeyArray) -> World:
            state = self.env.reset(key)
            action = self._decode(self._blank_choice)
            return self._look(state, state, action, 0.0, False, jnp.int32(0))

        return jax.eval_shape(lambda: first(jax.random.key(0)))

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
            percept = perceive(self.outline, world.sensed)
            carry = select(carry.moved, options.credit(agent, carry, percept, dials), carry)
            still_open = options.endings(agent, carry, percept)[0] == Ending.OPEN.value
            return world, carry, moves + carry.moved, carry.moved & still_open

        start = (world, carry, jnp.int32(0), jnp.bool(True))
        world, carry, moves, _ = jax.lax.while_loop(lambda loop: loop[-1], move, start)
        return world, carry._replace(moved=jnp.bool(False)), moves

    def _advance(self, world: World, command: Command, key: PRNGKeyArray) -> World:
        action = self._decode(command.choice)
        for goal, scripted in world.scripted_actions.items():
            action = jnp.where(command.goal == goal, scripted, action)
        state, reward, terminated = self.env.step(world.state, action, key)
        start = self.env.reset(key)
        moved = (state, world.state, action, reward, terminated, world.moves + 1)
        reset = (start, start, jnp.zeros_like(action), 0.0, False, 0)
        after = self._look(*select(command.playing, moved, reset))
        return select(command.playing & ~command.moves, world, after) if self.idles else after

    def _decode(self, choice: Any) -> Array:
        return jnp.asarray(decoder(self.outline.actions)(choice))

    def _look(
        self, state: PyTree, before: PyTree, action: Any, reward: Any, terminated: Any, moves: Any
    ) -> World:
        observation = self.env.observe(state)
        previous = {**self.env.facts(before), "action": action, "reward": reward}
        info = {**self.env.facts(state), "previous": previous}
        signals = self.sensor.signals(
            observation, info, (reward, terminated, moves >= self.agent.max_steps)
        )
        parts = zip(self.sensor.parts(observation), self.outline.parts, strict=True)
        sensed = Sensed(
            tuple(jnp.asarray(value, part.dtype) for value, part in parts),
            jnp.array(signals, jnp.float32),
        )
        scripted = {
            goal: jnp.asarray(script(observation, info), action.dtype)
            for goal, script in self.scripts.items()
        }
        return World(state, moves, sensed, scripted)
