"""The host driver: any Gymnasium environments, with one compiled call per step of the batch."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from subgoal import processes
from subgoal.agents.act import Networks
from subgoal.agents.agent import Agent
from subgoal.agents.carry import fresh_carry
from subgoal.agents.tally import columns
from subgoal.compiling import jit
from subgoal.errors import TaskError, UsageError
from subgoal.networks.blanks import blanks_like, widen
from subgoal.settings.records import Settings
from subgoal.tasks.task import Task
from subgoal.training.driver import Budget, Chunk, Group, cores, in_threads, ticks_per_chunk
from subgoal.training.env_batch import EnvBatch, Order, Recipe
from subgoal.training.host_calls import (
    bind,
    evaluation_tick,
    training_tick,
    unpack_orders,
)
from subgoal.training.state import STREAMS, State, state_shapes
from subgoal.training.steps import Manner, learn
from subgoal.training.workers import WorkerBatch

_EVALUATED_TOGETHER = 16
_WORK_PER_MOVE = 1e6
_SECONDS_PER_WORKER = 1e-3
"""A worker pays if it takes this much off each step of the batch."""
_SEEDS_PER_CORE = 4
_RESET: Order = (False, False, 0, 0)
_WAIT: Order = (True, False, 0, 0)


class HostDriver:
    def __init__(self, task: Task, agent: Agent, settings: Settings, step_seconds: float) -> None:
        self.agent, self._workers, self._step_seconds = agent, settings.run.workers, step_seconds
        restarts = (agent.envs - agent.from_start, settings.training.excursion)
        self.recipe = Recipe(task, agent.outline, agent.scripted, agent.max_steps, *restarts)
        self.shapes = state_shapes(agent, None)
        self.chunk_ticks = ticks_per_chunk(agent, self.shapes, _WORK_PER_MOVE)
        self.learn = jit(learn, donate_argnames="learning")

    def groups(self, states: Sequence[State]) -> list[Group]:
        devices = jax.local_devices()
        return [
            HostGroup(self, state, len(states), devices[number % len(devices)])
            for number, state in enumerate(states)
        ]

    def make_batch(self, recipe: Recipe, count: int, seeds_at_once: int) -> EnvBatch | WorkerBatch:
        # Environments that restart share one archive, and so one process.
        most = 1 if recipe.restarting else count
        workers = min(self._workers, most)
        if workers < 0:
            worth = int(count * self._step_seconds / _SECONDS_PER_WORKER)
            workers = min(worth, most, math.ceil(cores() / seeds_at_once))
            crowded = seeds_at_once > _SEEDS_PER_CORE * cores()
            # One worker for one seed saves no time, but turns an engine's crash into an error.
            if recipe.task.compiled or crowded or worth * seeds_at_once == 1:
                workers = 0
        try:
            packed = workers and processes.pack(recipe)
        except processes.UNSENDABLE as error:
            if self._workers < 0:
                return EnvBatch(recipe, count)
            raise UsageError(
                f"The task cannot be sent to a worker process ({error}). Set run.workers=0."
            ) from error
        if packed:
            return WorkerBatch(packed, count, workers)
        return EnvBatch(recipe, count)

    def evaluate(
        self, networks: Sequence[Networks], seeds: Sequence[int], episodes: int, manner: Manner
    ) -> list[np.ndarray]:
        def play(pair: tuple[Networks, int]) -> np.ndarray:
            recipe = self.recipe._replace(restarting=0)
            batch = self.make_batch(recipe, _EVALUATED_TOGETHER, min(len(seeds), cores()))
            with contextlib.closing(batch):
                try:
                    return self._play(batch, *pair, episodes, manner)
                except TaskError as error:
                    raise TaskError(f"In evaluation: {error}") from error

        return in_threads(play, list(zip(networks, seeds, strict=True)), warm=True)

    def _play(
        self, batch: Any, networks: Networks, seed: int, episodes: int, manner: Manner
    ) -> np.ndarray:
        """Each environment plays a fixed share, or short episodes would be over-represented."""
        tick = bind(evaluation_tick, *jax.device_put((self.agent, networks)), manner)
        carry = jax.device_put(blanks_like(widen(fresh_carry(self.agent), _EVALUATED_TOGETHER)))
        left = [len(share) for share in np.array_split(range(episodes), _EVALUATED_TOGETHER)]
        batch.seed(env_seeds("evaluation", seed, 0, _EVALUATED_TOGETHER))
        orders, rows, ticks = [_RESET] * _EVALUATED_TOGETHER, [], 0
        cap = self.agent.cap or math.inf
        while any(left):
            address = np.array([seed, ticks], "int32")
            carry, packed, latest = tick(carry, batch.obey(orders), address)
            orders, ticks = unpack_orders(packed, self.agent), ticks + 1
            for index in filter(left.__getitem__, _ended(orders)):
                rows.append(np.array(latest)[index])
                left[index] -= 1
                if rows[-1][0] >= cap:
                    # It may never end, and a thousand such episodes would take very long.
                    left = [min(count, other != index) for other, count in enumerate(left)]
            orders = [order if count else _WAIT for order, count in zip(orders, left, strict=True)]
        return np.array(rows)


class HostGroup:
    """One seed. Its environments cannot be saved, so episodes in flight start again on a resume."""

    def __init__(self, driver: HostDriver, state: State, seeds_at_once: int, device: Any) -> None:
        experience, agent = state.experience, driver.agent
        experience = experience._replace(
            carry=blanks_like(experience.carry),
            command=blanks_like(experience.command),
            rings=tuple(ring and ring.abandon_episodes() for ring in experience.rings),
        )
        self.seeds = [int(experience.seed)]
        self._steps, self._episodes = map(int, experience.progress[:2])
        self._agent, self._state = jax.device_put(
            (agent, state._replace(experience=experience)), device
        )
        self._driver, self._orders = driver, [_RESET] * agent.envs
        self._batch = driver.make_batch(driver.recipe, agent.envs, seeds_at_once)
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
            tick = bind(training_tick, self._agent, self._state.networks)
            for _ in range(driver.agent.period):
                experience, packed, latest = tick(experience, self._move())
                self._orders = unpack_orders(packed, driver.agent)
                if over := _ended(self._orders[: driver.agent.from_start]):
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


def _ended(orders: Sequence[Order]) -> list[int]:
    return [index for index, (playing, *_) in enumerate(orders) if not playing]
