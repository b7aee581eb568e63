"""The host driver: any Gymnasium environments, with one compiled call per step of the batch."""

import contextlib
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from subgoal.agents.act import Command, Networks
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry, fresh_carry
from subgoal.agents.percept import Sensed
from subgoal.agents.tally import columns
from subgoal.errors import TaskError, UsageError
from subgoal.learners.learner import zeros
from subgoal.tasks.task import Task
from subgoal.training.driver import Budget, Chunk, Group, cores, ticks_per_chunk
from subgoal.training.env_batch import EnvBatch, Order, Recipe
from subgoal.training.state import STREAMS, Experience, State, key_for, state_shapes, widen
from subgoal.training.steps import Manner, act_and_remember, act_to_evaluate, learn
from subgoal.training.workers import WorkerBatch, pack

_EVALUATED_TOGETHER = 16
_WORK_PER_MOVE = 1e6
_SECONDS_PER_WORKER = 1e-3
"""A worker pays if it takes this much off each step of the batch."""
_RESET: Order = (False, False, 0, 0)
_WAIT: Order = (True, False, 0, 0)


class HostDriver:
    def __init__(self, task: Task, agent: Agent, workers: int, step_seconds: float) -> None:
        self.agent, self._workers, self._step_seconds = agent, workers, step_seconds
        self._recipe = Recipe(task, agent.outline, agent.scripted, agent.max_steps)
        self.shapes = state_shapes(agent, None)
        self.chunk_ticks = ticks_per_chunk(agent, self.shapes, _WORK_PER_MOVE)
        # Flattening modules is slow, so the per-step calls take their arrays as a plain list.
        self._fixed = jax.tree.structure((agent, self.shapes.networks))
        self.tick = jax.jit(self._tick, donate_argnames="experience")
        self.learn = jax.jit(learn, donate_argnames="learning")
        self._play_tick = jax.jit(
            self._evaluation_tick, static_argnames="manner", donate_argnames="carry"
        )

    def groups(self, states: Sequence[State]) -> list[Group]:
        devices = jax.local_devices()
        return [
            HostGroup(self, state, len(states), devices[number % len(devices)])
            for number, state in enumerate(states)
        ]

    def make_batch(self, count: int, seeds_at_once: int) -> EnvBatch | WorkerBatch:
        workers = min(self._workers, count)
        if workers < 0:
            worth = int(count * self._step_seconds / _SECONDS_PER_WORKER)
            workers = min(worth, count, math.ceil(cores() / seeds_at_once))
            if self._recipe.task.compiled or workers * seeds_at_once == 1:
                workers = 0
        if workers and (packed := pack(self._recipe)):
            return WorkerBatch(packed, count, workers)
        if self._workers > 0:
            raise UsageError("The task cannot be sent to a worker process. Set run.workers=0.")
        return EnvBatch(self._recipe, count)

    def evaluate(
        self, networks: Sequence[Networks], seeds: Sequence[int], episodes: int, manner: Manner
    ) -> list[np.ndarray]:
        def play(networks: Networks, seed: int) -> np.ndarray:
            batch = self.make_batch(_EVALUATED_TOGETHER, min(len(seeds), cores()))
            with contextlib.closing(batch):
                try:
                    return self._play(batch, networks, seed, episodes, manner)
                except TaskError as error:
                    raise TaskError(f"In evaluation: {error}") from error

        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(play, networks, seeds))

    def _play(
        self, batch: Any, networks: Networks, seed: int, episodes: int, manner: Manner
    ) -> np.ndarray:
        """Each environment plays a fixed share, or short episodes would be over-represented."""
        fixed = jax.device_put(jax.tree.leaves((self.agent, networks)))
        carry = zeros(widen(fresh_carry(self.agent), _EVALUATED_TOGETHER))
        left = [len(share) for share in np.array_split(range(episodes), _EVALUATED_TOGETHER)]
        batch.seed(env_seeds("evaluation", seed, 0, _EVALUATED_TOGETHER))
        orders, rows, ticks = [_RESET] * _EVALUATED_TOGETHER, [], 0
        while any(left):
            address = np.int32([seed, ticks])
            carry, packed, latest = self._play_tick(
                fixed, carry, batch.obey(orders), address, manner
            )
            orders, ticks = _unpack(packed, self.agent), ticks + 1
            for index, (playing, *_) in enumerate(orders):
                if left[index] and not playing:
                    rows.append(np.array(latest)[index])
                    left[index] -= 1
                    if rows[-1][0] >= self._recipe.max_steps > (self.agent.outline.max_steps or 0):
                        # It may never end, and a thousand such episodes would take very long.
                        left = [min(count, int(order[0])) for count, order in zip(left, orders)]  # noqa: B905
            orders = [order if count else _WAIT for order, count in zip(orders, left, strict=True)]
        return np.array(rows)

    def _tick(self, fixed: list[Any], experience: Experience, readings: Any) -> tuple[Any, ...]:
        agent, networks = self._fixed.unflatten(fixed)
        experience, endings = act_and_remember(agent, networks, experience, Sensed(*readings))
        return experience, _pack(experience.command), endings.rows

    def _evaluation_tick(
        self, fixed: list[Any], carry: Carry, readings: Any, address: jax.Array, manner: Manner
    ) -> tuple[Any, ...]:
        agent, networks = self._fixed.unflatten(fixed)
        key = key_for("evaluation", *address)
        carry, command, rows = act_to_evaluate(
            agent, networks, carry, Sensed(*readings), key, manner
        )
        return carry, _pack(command), rows


class HostGroup:
    """One seed. Its environments cannot be saved, so episodes in flight start again on a resume."""

    def __init__(self, driver: HostDriver, state: State, seeds_at_once: int, device: Any) -> None:
        experience, agent = state.experience, driver.agent
        experience = experience._replace(
            carry=zeros(experience.carry),
            command=zeros(experience.command),
            rings=tuple(ring and ring.abandon_episodes() for ring in experience.rings),
        )
        self.seeds = [int(experience.seed)]
        self._steps, self._episodes = map(int, experience.progress[:2])
        self._agent, self._state = jax.device_put(
            (agent, state._replace(experience=experience)), device
        )
        self._driver, self._orders = driver, [_RESET] * agent.envs
        self._batch = driver.make_batch(agent.envs, seeds_at_once)
        ticks = int(experience.progress.ticks)
        self._batch.seed(env_seeds("environment", self.seeds[0], ticks, agent.envs))

    def advance(self, budgets: Sequence[Budget]) -> list[Chunk]:
        driver, (budget,) = self._driver, budgets
        ended_at: list[int] = []
        rows = [np.zeros((0, len(columns(driver.agent.outline))), np.float32)]
        for _ in range(driver.chunk_ticks // driver.agent.period):
            if self._steps >= budget.steps or self._episodes >= budget.episodes:
                break
            learning, experience, _ = self._state
            fixed = jax.tree.leaves((self._agent, self._state.networks))
            for _ in range(driver.agent.period):
                experience, packed, latest = driver.tick(fixed, experience, self._move())
                self._orders = _unpack(packed, driver.agent)
                if over := [index for index, order in enumerate(self._orders) if not order[0]]:
                    rows.append(np.asarray(latest)[over])
                    ended_at += [self._steps] * len(over)
                    self._episodes += len(over)
            self._state = State(driver.learn(self._agent, learning, experience), experience, None)
        return [Chunk(self._steps, self._episodes, np.array(ended_at), np.concatenate(rows))]

    def _move(self) -> Any:
        self._steps += sum(order[1] for order in self._orders)
        try:
            return self._batch.obey(self._orders)
        except TaskError as error:
            raise TaskError(f"At step {self._steps:,} of seed {self.seeds[0]}: {error}") from error

    def state(self, index: int) -> State:
        return jax.device_get(self._state)

    def close(self) -> None:
        self._batch.close()


def env_seeds(stream: str, seed: int, ticks: int, count: int) -> list[int]:
    entropy = np.random.SeedSequence([STREAMS.index(stream), seed, ticks])
    return (entropy.generate_state(count) >> 1).tolist()


def _pack(command: Command) -> jax.Array:
    """One array leaves JAX faster than four."""
    return jnp.column_stack([leaf.reshape(len(leaf), -1) for leaf in command])


def _unpack(packed: jax.Array, agent: Agent) -> list[Order]:
    rows = np.asarray(packed).tolist()
    if agent.outline.actions.kind == "discrete":
        return rows
    return [(row[0], bool(row[1]), int(row[2]), row[3:]) for row in rows]
