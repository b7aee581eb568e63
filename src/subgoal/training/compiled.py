"""The compiled driver: environment, acting and learning in one program."""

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
from subgoal.training.learning import mean_metrics
from subgoal.training.programs import Log, play_batch, train_chunk
from subgoal.training.seed_axis import SeedAxis, seeds_per_program
from subgoal.training.state import State, state_shapes

_EVALUATED_TOGETHER = 100


class CompiledDriver:
    def __init__(self, task: Task, agent: AgentSpec) -> None:
        self.task, self.agent = task, agent
        self.shapes = state_shapes(agent, batch_shapes(task, agent, agent.envs))
        self.chunk_ticks = ticks_per_chunk(agent, self.shapes)
        self.train = jit(train_chunk, static_argnames="seeds", donate_argnames="state")
        self.play = jit(play_batch, static_argnames=("seeds", "mode"))

    def groups(self, states: Sequence[State]) -> list[Group]:
        devices, width = jax.local_devices(), seeds_per_program(len(states))
        return [
            CompiledGroup(self, states[start : start + width], devices[number % len(devices)])
            for number, start in enumerate(range(0, len(states), width))
        ]

    def evaluate(self, requests: Sequence[EvaluationRequest]) -> list[np.ndarray]:
        width, (_, _, episodes, _, mode, ticker) = seeds_per_program(len(requests)), requests[0]
        envs = zeros_like(batch_shapes(self.task, self.agent, _EVALUATED_TOGETHER))

        def play(some: Sequence[EvaluationRequest]) -> list[np.ndarray]:
            together = SeedAxis(len(some))
            given = together.stack([(own.networks, np.int32(own.stream)) for own in some])
            left = np.array([own.steps for own in some], float)
            played: list[list[np.ndarray]] = [[] for _ in some]
            for number in range(math.ceil(episodes / _EVALUATED_TOGETHER)):
                rows = np.asarray(self.play(together, mode, self.agent, envs, given, number))
                # A seed stops by its own allowance, whichever others it is played beside.
                for index in np.flatnonzero(left > 0).tolist():
                    played[index].append(own := together.pick(rows, index))
                    left[index] -= own[:, 0].sum()
                if ticker:
                    ticker(int(rows[..., 0].sum()))
                if (left <= 0).all():
                    break
            return [np.concatenate(own)[:episodes] for own in played]

        shares = [requests[start : start + width] for start in range(0, len(requests), width)]
        return [rows for share in in_threads(play, shares) for rows in share]

    def close(self) -> None:
        """It holds nothing but programs."""


class CompiledGroup:
    def __init__(self, driver: CompiledDriver, states: Sequence[State], device: Any) -> None:
        self.seeds = [int(state.experience.seed) for state in states]
        self._driver, self._together = driver, SeedAxis(len(states))
        # A compiled call takes NumPy's arrays in much faster than `device_put` would move them.
        self._state, self._device = self._together.stack(states), device
        self._fetched: State | None = None

    def advance(self, budgets: Sequence[Budget]) -> list[Chunk]:
        driver, together, self._fetched = self._driver, self._together, None
        budget = together.stack([jax.tree.map(np.int32, budget) for budget in budgets])
        with jax.default_device(self._device):
            self._state, log = driver.train(
                together, driver.agent, self._state, budget, driver.chunk_ticks
            )
        fetched = jax.tree.map(np.array, (self._state.experience.progress, log))
        return [self._chunk(seed, *together.pick(fetched, n)) for n, seed in enumerate(self.seeds)]

    def state(self, index: int) -> State:
        if self._fetched is None:
            self._fetched = jax.tree.map(np.asarray, self._state)
        return self._together.pick(self._fetched, index)

    def close(self) -> None:
        """It holds nothing but arrays."""

    def _chunk(self, seed: int, progress: Progress, log: Log) -> Chunk:
        for env, source in np.argwhere(log.faults):
            raise TaskError(
                f"By step {progress.steps:,}: {self._state.envs[0].simulator.complaint(source)} "
                f"That was environment {env} of {self._driver.task.name}, in seed {seed}."
            )
        ended_at, rows = (np.asarray(column[: log.ended]) for column in (log.steps, log.rows))
        steps, episodes = map(int, progress[:2])
        return Chunk(steps, episodes, ended_at, rows, mean_metrics([log.metrics]))
