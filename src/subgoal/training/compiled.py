"""The compiled driver: environment, acting and learning in one program."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from subgoal.agents.spec import AgentSpec
from subgoal.compiling import jit
from subgoal.environments.jax_batch import batch_shapes
from subgoal.environments.threads import in_threads
from subgoal.errors import TaskError
from subgoal.learners.spec import Progress
from subgoal.networks.trees import zeros_like
from subgoal.tasks.task import Task
from subgoal.training.driver import Budget, Chunk, EvaluationRequest, Group, ticks_per_chunk
from subgoal.training.programs import Log, play_batch, train_chunk
from subgoal.training.seed_axis import side_by_side, stack, unstack
from subgoal.training.state import State, state_shapes

_EVALUATED_TOGETHER = 100


class CompiledDriver:
    def __init__(self, task: Task, agent: AgentSpec) -> None:
        self.task, self.agent = task, agent
        self.shapes = state_shapes(agent, batch_shapes(task, agent, agent.envs))
        self.chunk_ticks = ticks_per_chunk(agent, self.shapes)
        self.train = jit(train_chunk, donate_argnames="state")
        self.play = jit(play_batch, static_argnames="mode")

    def groups(self, states: Sequence[State]) -> list[Group]:
        devices = itertools.cycle(jax.local_devices())
        return [CompiledGroup(self, some, next(devices)) for some in side_by_side(states)]

    def evaluate(self, requests: Sequence[EvaluationRequest]) -> list[np.ndarray]:
        return [rows for some in in_threads(self._play, side_by_side(requests)) for rows in some]

    def _play(self, requests: Sequence[EvaluationRequest]) -> list[np.ndarray]:
        common, envs = requests[0], batch_shapes(self.task, self.agent, _EVALUATED_TOGETHER)
        seeds = stack([(own.networks, np.int32(own.stream)) for own in requests])
        left = np.array([own.steps for own in requests], float)
        played: list[list[np.ndarray]] = [[] for _ in requests]
        for number in range(math.ceil(common.episodes / _EVALUATED_TOGETHER)):
            rows = np.asarray(self.play(common.mode, self.agent, zeros_like(envs), *seeds, number))
            for index, own in enumerate(unstack(rows, len(requests))):
                # A seed stops by its own allowance, whichever others it is played beside.
                if left[index] > 0:
                    played[index].append(own)
                    left[index] -= own[:, 0].sum()
            if common.ticker:
                common.ticker(int(rows[..., 0].sum()))
            if (left <= 0).all():
                break
        return [np.concatenate(own)[: common.episodes] for own in played]

    def close(self) -> None:
        """It holds nothing but programs."""


class CompiledGroup:
    def __init__(self, driver: CompiledDriver, states: Sequence[State], device: Any) -> None:
        self.seeds = [int(state.experience.seed) for state in states]
        # A compiled call takes NumPy's arrays in much faster than `device_put` would move them.
        self._driver, self._state, self._device = driver, stack(states), device
        self._fetched: list[State] = []

    def advance(self, budgets: Sequence[Budget]) -> list[Chunk]:
        driver, self._fetched = self._driver, []
        budget = stack([jax.tree.map(np.int32, budget) for budget in budgets])
        with jax.default_device(self._device):
            self._state, log = driver.train(driver.agent, self._state, budget, driver.chunk_ticks)
        fetched = jax.tree.map(np.array, (self._state.experience.progress, log))
        pairs = zip(self.seeds, unstack(fetched, len(self.seeds)), strict=True)
        return [self._chunk(seed, *own) for seed, own in pairs]

    def state(self, index: int) -> State:
        if not self._fetched:
            self._fetched = unstack(jax.tree.map(np.asarray, self._state), len(self.seeds))
        return self._fetched[index]

    def _chunk(self, seed: int, progress: Progress, log: Log) -> Chunk:
        for env, source in np.argwhere(log.faults):
            raise TaskError(
                f"By step {progress.steps:,}: {self._state.envs.simulator.complaint(source)} "
                f"That was environment {env} of {self._driver.task.name}, in seed {seed}."
            )
        ended_at, rows = (np.asarray(column[: log.ended]) for column in (log.steps, log.rows))
        return Chunk(int(progress.steps), int(progress.episodes), ended_at, rows, log.metrics)
