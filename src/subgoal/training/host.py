"""The host driver: any Gymnasium environments, with one compiled call per step of the batch."""

import contextlib
import itertools
import math
import threading
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from subgoal import processes
from subgoal.agents.settings import Settings
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.statistics import columns
from subgoal.agents.timestep import BatchedEnv, Readings
from subgoal.compiling import bind, jit
from subgoal.environments.gymnasium_batch import GymnasiumBatch, Recipe
from subgoal.environments.threads import in_threads
from subgoal.environments.workers import WorkerBatch
from subgoal.errors import TaskError, UsageError
from subgoal.machine import cores
from subgoal.tasks.task import Task
from subgoal.training.driver import (
    Budget,
    Chunk,
    EvaluationRequest,
    Group,
    closing,
    ticks_per_chunk,
)
from subgoal.training.host_evaluation import EVALUATED_TOGETHER, HostEvaluation
from subgoal.training.keys import env_seeds
from subgoal.training.learning import LevelSums, learn
from subgoal.training.state import Experience, State, params_of, state_shapes
from subgoal.training.steps import act_to_train, observe_batch

_WORK_PER_MOVE = 1e6
_SECONDS_PER_WORKER = 1e-3
"""A worker pays if it takes this much off each step of the batch."""
_SEEDS_PER_CORE = 4

HostBatch = GymnasiumBatch | WorkerBatch


class HostDriver:
    def __init__(
        self,
        task: Task,
        agent: AgentSpec,
        settings: Settings,
        step_seconds: float,
        rewards: Collection[str] | None = None,
    ) -> None:
        self.agent, self._workers, self._step_seconds = agent, settings.run.workers, step_seconds
        restarts = (agent.envs - agent.from_start, settings.training.excursion)
        self.recipe = Recipe(task, agent.task, agent.scripted, agent.max_steps, *restarts, rewards)
        self.shapes = state_shapes(agent)
        self.chunk_ticks = ticks_per_chunk(agent, self.shapes, _WORK_PER_MOVE)
        self.learn = jit(learn, donate_argnames="states")
        self.single_instance = settings.run.single_instance
        self._turn, self._only = threading.Lock(), list[HostBatch]()
        self._opened = contextlib.ExitStack()

    def groups(self, states: Sequence[State]) -> list[Group]:
        devices = itertools.cycle(jax.local_devices())
        return [HostGroup(self, state, len(states), next(devices)) for state in states]

    def training_batch(self, seeds_at_once: int) -> HostBatch:
        """It stays open as long as the driver does."""
        batch = self.make_batch(self.recipe, self.agent.envs, seeds_at_once)
        return self._opened.enter_context(closing(batch))

    def make_batch(self, recipe: Recipe, count: int, seeds_at_once: int) -> HostBatch:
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
            if workers and not (self.single_instance and self._workers < 0):
                return WorkerBatch(processes.pack(recipe), count, workers)
        except processes.Unsendable as error:
            if self._workers > 0:
                raise UsageError(f"{error} Set run.workers=0.") from error
        return GymnasiumBatch(recipe, count)

    @contextlib.contextmanager
    def borrow_the_instance(self) -> Iterator[HostBatch]:
        """Where only one environment may exist, it is lent out for whole episodes."""
        with self._turn:
            self._only = self._only or [self.training_batch(1)]
            yield self._only[0]

    def evaluate(self, requests: Sequence[EvaluationRequest]) -> list[np.ndarray]:
        width = 1 if self.single_instance else EVALUATED_TOGETHER
        recipe = self.recipe._replace(restarting=0, rewards=None)
        at_once = min(len(requests), cores())

        def play(request: EvaluationRequest) -> np.ndarray:
            with (
                self.borrow_the_instance()
                if self.single_instance
                else closing(self.make_batch(recipe, min(width, request.episodes), at_once))
            ) as batch:
                try:
                    return HostEvaluation(self.agent, request).play(batch, width)
                except TaskError as error:
                    raise TaskError(f"In evaluation: {error}") from error

        return in_threads(play, requests, warm=True)

    def close(self) -> None:
        self._opened.close()


class HostGroup:
    """One seed. Its environments cannot be saved, so episodes in flight start again on a resume."""

    def __init__(self, driver: HostDriver, state: State, seeds_at_once: int, device: Any) -> None:
        self._driver, self.seeds = driver, [int(state.experience.seed)]
        self._steps, self._episodes = map(int, state.experience.progress[:2])
        self._agent, self._state = jax.device_put((driver.agent, state.without_episodes()), device)
        self._resetting = driver.agent.envs
        shared = driver.single_instance
        self._batch = None if shared else self._seeded(driver.training_batch(seeds_at_once))

    def _seeded(self, batch: HostBatch) -> HostBatch:
        ticks = int(self._state.experience.progress.ticks)
        batch.seed(env_seeds("environment", self.seeds[0], ticks, self._agent.envs))
        return batch

    def advance(self, budgets: Sequence[Budget]) -> list[Chunk]:
        self._ended_at, self._metrics = list[int](), list[LevelSums]()
        self._rows = [np.zeros((0, len(columns(self._agent.task))), np.float32)]
        if self._batch:
            self._train(self._batch, *budgets)
        else:
            with self._driver.borrow_the_instance() as batch:
                self._train(self._seeded(batch), *budgets)
                while not self._resetting:
                    self._period(batch, until_an_end=True)
        episodes = np.array(self._ended_at), np.concatenate(self._rows)
        metrics = jax.tree.map(lambda *each: np.sum(each, axis=0, dtype=float), *self._metrics)
        return [Chunk(self._steps, self._episodes, *episodes, metrics)]

    def _train(self, batch: BatchedEnv, budget: Budget) -> None:
        for _ in range(self._driver.chunk_ticks // self._agent.period):
            if self._steps < budget.steps and self._episodes < budget.episodes:
                self._period(batch)

    def _period(self, batch: BatchedEnv, until_an_end: bool = False) -> None:
        agent, (levels, experience, _) = self._agent, self._state
        tick = bind(_tick, (agent, params_of(levels)), donate=True)
        for _ in range(agent.period):
            try:
                batch, readings = batch.step(experience.carry.action.as_lists())
            except TaskError as error:
                step = self._steps + agent.envs - self._resetting
                raise TaskError(f"At step {step:,} of seed {self.seeds[0]}: {error}") from error
            experience, ends = tick(experience, readings)
            (over,) = np.asarray(ends.over).nonzero()
            self._steps, self._resetting = self._steps + readings.moves, len(over)
            if len(over):
                self._rows.append(np.asarray(ends.rows)[over])
                self._ended_at += [self._steps] * len(over)
                self._episodes += len(over)
                if until_an_end:
                    break
        levels, metrics = self._driver.learn(agent, levels, experience)
        self._state = State(levels, experience, None)
        self._metrics.append(metrics)

    def state(self, index: int) -> State:
        return jax.device_get(self._state)


def _tick(agent: AgentSpec, networks: Networks, experience: Experience, readings: Readings) -> Any:
    observed = observe_batch(agent, experience.carry, readings)
    return act_to_train(agent, networks, experience, observed)
