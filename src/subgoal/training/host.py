"""The host driver: any Gymnasium environments, with one compiled call per step of the batch."""

import contextlib
import math
import threading
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from subgoal import processes
from subgoal.agents.agent import Agent
from subgoal.agents.tally import columns
from subgoal.compiling import jit
from subgoal.errors import TaskError, UsageError
from subgoal.machine import cores
from subgoal.settings.records import Settings
from subgoal.tasks.task import Task
from subgoal.training.driver import (
    Assessment,
    Budget,
    Chunk,
    Group,
    Ticker,
    closing,
    ticks_per_chunk,
)
from subgoal.training.env_batch import EnvBatch, Recipe
from subgoal.training.host_calls import RESET, bind, ended, env_seeds, training_tick, unpack_orders
from subgoal.training.host_evaluation import EVALUATED_TOGETHER, HostEvaluation
from subgoal.training.state import State, state_shapes
from subgoal.training.steps import EvaluationMode, learn
from subgoal.training.threads import in_threads
from subgoal.training.workers import WorkerBatch

_WORK_PER_MOVE = 1e6
_SECONDS_PER_WORKER = 1e-3
"""A worker pays if it takes this much off each step of the batch."""
_SEEDS_PER_CORE = 4

Batch = EnvBatch | WorkerBatch


class HostDriver:
    def __init__(
        self,
        task: Task,
        agent: Agent,
        settings: Settings,
        step_seconds: float,
        rewards: Collection[str] | None = None,
    ) -> None:
        self.agent, self._workers, self._step_seconds = agent, settings.run.workers, step_seconds
        restarts = (agent.envs - agent.from_start, settings.training.excursion)
        self.recipe = Recipe(task, agent.spec, agent.scripted, agent.max_steps, *restarts, rewards)
        self.shapes = state_shapes(agent, None)
        self.chunk_ticks = ticks_per_chunk(agent, self.shapes, _WORK_PER_MOVE)
        self.learn = jit(learn, donate_argnames="learning")
        self.single_instance = settings.run.single_instance
        self._turn, self._only = threading.Lock(), list[Batch]()

    def groups(self, states: Sequence[State]) -> list[Group]:
        devices = jax.local_devices()
        return [
            HostGroup(self, state, len(states), devices[number % len(devices)])
            for number, state in enumerate(states)
        ]

    def make_batch(self, recipe: Recipe, count: int, seeds_at_once: int) -> Batch:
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
        return EnvBatch(recipe, count)

    @contextlib.contextmanager
    def borrow_the_instance(self) -> Iterator[Batch]:
        """Where only one environment may exist, it is lent out for whole episodes."""
        with self._turn:
            self._only = self._only or [self.make_batch(self.recipe, 1, 1)]
            yield self._only[0]

    def evaluate(
        self, assessments: Sequence[Assessment], mode: EvaluationMode, ticker: Ticker | None = None
    ) -> list[np.ndarray]:
        width = 1 if self.single_instance else EVALUATED_TOGETHER
        recipe = self.recipe._replace(restarting=0, rewards=None)
        at_once = min(len(assessments), cores())

        def play(assessment: Assessment) -> np.ndarray:
            with (
                self.borrow_the_instance()
                if self.single_instance
                else closing(self.make_batch(recipe, min(width, assessment.episodes), at_once))
            ) as batch:
                try:
                    return HostEvaluation(self.agent, assessment, mode, ticker).play(batch, width)
                except TaskError as error:
                    raise TaskError(f"In evaluation: {error}") from error

        return in_threads(play, assessments, warm=True)

    def close(self) -> None:
        while self._only:
            self._only.pop().close()


class HostGroup:
    """One seed. Its environments cannot be saved, so episodes in flight start again on a resume."""

    def __init__(self, driver: HostDriver, state: State, seeds_at_once: int, device: Any) -> None:
        experience, agent = state.experience, driver.agent
        self.seeds = [int(experience.seed)]
        self._steps, self._episodes = map(int, experience.progress[:2])
        self._agent, self._state = jax.device_put((agent, state.without_episodes()), device)
        self._driver, self._orders = driver, [RESET] * agent.envs
        self._batch: Batch | None = None
        if not driver.single_instance:
            self._batch = self._seeded(driver.make_batch(driver.recipe, agent.envs, seeds_at_once))

    def _seeded(self, batch: Batch) -> Batch:
        ticks = int(self._state.experience.progress.ticks)
        batch.seed(env_seeds("environment", self.seeds[0], ticks, len(self._orders)))
        return batch

    def advance(self, budgets: Sequence[Budget]) -> list[Chunk]:
        driver, (budget,) = self._driver, budgets
        self._ended_at: list[int] = []
        self._rows = [np.zeros((0, len(columns(driver.agent.spec))), np.float32)]
        if self._batch:
            self._train(self._batch, budget)
        else:
            with driver.borrow_the_instance() as batch:
                self._train(self._seeded(batch), budget)
                while not ended(self._orders):
                    self._period(batch, until_an_end=True)
        rows = np.concatenate(self._rows)
        return [Chunk(self._steps, self._episodes, np.array(self._ended_at), rows)]

    def _train(self, batch: Batch, budget: Budget) -> None:
        for _ in range(self._driver.chunk_ticks // self._driver.agent.period):
            if self._steps < budget.steps and self._episodes < budget.episodes:
                self._period(batch)

    def _period(self, batch: Batch, until_an_end: bool = False) -> None:
        agent, (learning, experience, _) = self._driver.agent, self._state
        tick = bind(training_tick, self._agent, self._state.networks)
        for _ in range(agent.period):
            experience, packed, latest = tick(experience, self._move(batch))
            self._orders = unpack_orders(packed, agent)
            if over := ended(self._orders[: agent.from_start]):
                self._rows.append(np.asarray(latest)[over])
                self._ended_at += [self._steps] * len(over)
                self._episodes += len(over)
                if until_an_end:
                    break
        self._state = State(self._driver.learn(self._agent, learning, experience), experience, None)

    def _move(self, batch: Batch) -> Any:
        self._steps += sum(order[1] for order in self._orders)
        try:
            return batch.obey(self._orders)
        except TaskError as error:
            raise TaskError(f"At step {self._steps:,} of seed {self.seeds[0]}: {error}") from error

    def state(self, index: int) -> State:
        return jax.device_get(self._state)

    def close(self) -> None:
        if self._batch:
            self._batch.close()
