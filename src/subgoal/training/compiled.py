"""The compiled driver: environment, acting and learning in one program."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree

from subgoal.agents.act import Networks
from subgoal.agents.agent import Agent
from subgoal.agents.carry import Carry, fresh_carry
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import columns
from subgoal.errors import TaskError
from subgoal.tasks.task import Task
from subgoal.training.driver import Budget, Chunk, Group, cores, ticks_per_chunk
from subgoal.training.side_by_side import SideBySide
from subgoal.training.state import State, key_for, reset_command, state_shapes, widen
from subgoal.training.steps import (
    Endings,
    Manner,
    act_and_remember,
    act_to_evaluate,
    current_dials,
    learn,
)
from subgoal.training.world import Simulator, World

_EVALUATED_TOGETHER = 100
_LOG_SLACK = 512


class Log(NamedTuple):
    """The episodes that ended during a chunk."""

    count: Int[Array, ""]
    steps: Int[Array, " capacity"]
    rows: Float[Array, "capacity columns"]
    sound: Bool[Array, " sources"]
    """Whether every observation, and every reward, was finite."""

    def extend(self, endings: Endings, sound: Array) -> "Log":
        over = endings.over.ravel()
        slots = jnp.where(over, self.count + jnp.cumsum(over) - 1, len(self.steps))
        return Log(
            self.count + over.sum(),
            self.steps.at[slots].set(endings.steps.ravel(), mode="drop"),
            self.rows.at[slots].set(endings.rows.reshape(len(over), -1), mode="drop"),
            self.sound & sound,
        )


Loop = tuple[State, Log]


class CompiledDriver:
    def __init__(self, task: Task, agent: Agent) -> None:
        self.agent, self.simulator = agent, Simulator(task, agent)
        self._world = self.simulator.shapes()
        self.shapes = state_shapes(agent, self._world)
        self.chunk_ticks = ticks_per_chunk(agent, self.shapes)
        self.train = jax.jit(self._train, static_argnames="together", donate_argnames="state")
        self._play = jax.jit(self._play_together, static_argnames=("together", "manner"))

    def groups(self, states: Sequence[State]) -> list[Group]:
        devices = jax.local_devices()
        width = self._width(len(states))
        return [
            CompiledGroup(self, states[start : start + width], devices[number % len(devices)])
            for number, start in enumerate(range(0, len(states), width))
        ]

    def _width(self, seeds: int) -> int:
        """Seeds share a program where one alone would leave the hardware idle."""
        if jax.default_backend() != "cpu":
            return math.ceil(seeds / jax.local_device_count())
        return 1

    def evaluate(
        self, networks: Sequence[Networks], seeds: Sequence[int], episodes: int, manner: Manner
    ) -> list[np.ndarray]:
        together = SideBySide(1 if jax.default_backend() == "cpu" else len(seeds))

        def play(start: int) -> list[np.ndarray]:
            some = slice(start, start + together.width)
            given = together.stack(list(zip(networks[some], np.int32(seeds[some]), strict=True)))
            given = jax.device_put(given)
            waves = [
                self._play(self.agent, *given, wave, together=together, manner=manner)
                for wave in range(math.ceil(episodes / _EVALUATED_TOGETHER))
            ]
            rows = np.concatenate(waves, axis=-2)[..., :episodes, :]
            return [together.pick(rows, index) for index in range(together.width)]

        first, *others = range(0, len(seeds), together.width)
        played = [play(first)]
        with ThreadPoolExecutor(cores()) as pool:
            played += pool.map(play, others)
        return [rows for group in played for rows in group]

    def _train(self, agent: Agent, state: State, budget: Budget, together: SideBySide) -> Loop:
        capacity = agent.envs * agent.period + _LOG_SLACK
        rows = jnp.zeros((capacity, len(columns(agent.outline))))
        empty = Log(jnp.int32(0), jnp.zeros(capacity, int), rows, jnp.ones(2, bool))
        last_tick = state.experience.progress.ticks + self.chunk_ticks

        def unfinished(loop: Loop) -> Array:
            progress, log = loop[0].experience.progress, loop[1]
            funded = (progress.steps < budget.steps) & (progress.episodes < budget.episodes)
            room = (progress.ticks < last_tick) & (log.count <= _LOG_SLACK)
            return jnp.all(funded & room) & log.sound.all()

        cycle = together.map(lambda loop: self._cycle(agent, loop))
        return jax.lax.while_loop(unfinished, cycle, (state, together.repeat(empty)))

    def _cycle(self, agent: Agent, loop: Loop) -> Loop:
        """A period; or, for a learner that waits for it, periods up to an episode's end."""
        if not any(level.learns and level.learner.episodic for level in agent.levels):
            return self._period(agent, loop)
        before = loop[1].count
        state, log = jax.lax.while_loop(
            lambda loop: loop[1].count == before, lambda loop: self._period(agent, loop), loop
        )
        learning = learn(agent, state.learning, state.experience, lambda which: which.episodic)
        return state._replace(learning=learning), log

    def _period(self, agent: Agent, loop: Loop) -> Loop:
        state, log = loop

        def tick(moving: tuple[Any, World], _: None) -> tuple[Any, tuple[Endings, Array]]:
            experience, worlds = moving
            progress = experience.progress
            key = key_for("environment", experience.seed, progress.ticks)
            dials = current_dials(agent, experience)
            worlds, carry, coasted = self._obey(
                agent, dials, worlds, experience.carry, experience.command, key
            )
            progress = progress._replace(steps=progress.steps + coasted.sum())
            experience = experience._replace(carry=carry, progress=progress)
            experience, endings = act_and_remember(agent, state.networks, experience, worlds.sensed)
            return (experience, worlds), (endings, _finite(worlds.sensed))

        (experience, worlds), (endings, sound) = jax.lax.scan(
            tick, (state.experience, state.worlds), length=agent.period
        )
        learning = learn(agent, state.learning, experience, lambda which: not which.episodic)
        return State(learning, experience, worlds), log.extend(endings, sound.all(axis=0))

    def _obey(
        self, agent: Agent, dials: Dials, worlds: World, carry: Carry, command: Any, key: Array
    ) -> tuple[World, Carry, Array]:
        keys = jax.random.split(key, len(worlds.moves))
        obey: Callable[..., Any] = lambda *each: self.simulator.obey(agent, dials, *each)  # noqa: E731
        return jax.vmap(obey)(worlds, carry, command, keys)

    def _play_together(
        self,
        agent: Agent,
        networks: Networks,
        seed: Array,
        wave: Array,
        together: SideBySide,
        manner: Manner,
    ) -> Array:
        return together.map(lambda *each: self._play_wave(agent, *each, wave, manner))(
            networks, seed
        )

    def _play_wave(
        self, agent: Agent, networks: Networks, seed: Array, wave: Array, manner: Manner
    ) -> Float[Array, "episodes columns"]:
        """One episode in each of a batch of environments."""
        dials, key = Dials((0.0,) * len(networks)), key_for("evaluation", seed, wave)

        def tick(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            ticks, (worlds, carry, command), rows, finished = loop
            world_key, acting_key = jax.random.split(jax.random.fold_in(key, ticks))
            worlds, carry, _ = self._obey(agent, dials, worlds, carry, command, world_key)
            carry, command, latest = act_to_evaluate(
                agent, networks, carry, worlds.sensed, acting_key, manner
            )
            rows = jnp.where(finished[:, None], rows, latest)
            return ticks + 1, (worlds, carry, command), rows, finished | ~command.playing

        one = (self._world, fresh_carry(agent), reset_command(agent))
        playing = jax.tree.map(jnp.zeros_like, widen(one, _EVALUATED_TOGETHER))
        rows = jnp.zeros((_EVALUATED_TOGETHER, len(columns(agent.outline))))
        start = (0, playing, rows, jnp.zeros(_EVALUATED_TOGETHER, bool))
        return jax.lax.while_loop(lambda loop: ~loop[-1].all(), tick, start)[2]


class CompiledGroup:
    def __init__(self, driver: CompiledDriver, states: Sequence[State], device: Any) -> None:
        self.seeds = [int(state.experience.seed) for state in states]
        self._train, self._together = driver.train, SideBySide(len(states))
        self._agent, self._state = jax.device_put(
            (driver.agent, self._together.stack(states)), device
        )
        self._fetched: State | None = None

    def advance(self, budgets: Sequence[Budget]) -> list[Chunk]:
        together, self._fetched = self._together, None
        budget = together.stack([Budget(*np.int32(budget)) for budget in budgets])
        self._state, log = self._train(self._agent, self._state, budget, together=together)
        fetched = jax.tree.map(np.array, (self._state.experience.progress, log))
        return [self._chunk(*together.pick(fetched, index)) for index in range(together.width)]

    def _chunk(self, progress: Any, log: Log) -> Chunk:
        for source, sound in zip(("observation", "reward"), log.sound, strict=True):
            if not sound:
                raise TaskError(f"By step {progress.steps:,}: The {source} was NaN or infinite.")
        new: Any = slice(log.count)
        return Chunk(int(progress.steps), int(progress.episodes), log.steps[new], log.rows[new])  # type: ignore[arg-type]

    def state(self, index: int) -> State:
        if self._fetched is None:
            self._fetched = jax.device_get(self._state)
        return self._together.pick(self._fetched, index)

    def close(self) -> None:
        pass


def _finite(sensed: PyTree) -> Bool[Array, " sources"]:
    observed = jnp.array([jnp.isfinite(part).all() for part in sensed.parts])
    return jnp.stack([observed.all(), jnp.isfinite(sensed.signals).all()])
