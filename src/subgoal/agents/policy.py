"""A trained agent, to be used one step at a time."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from subgoal.agents.act import Networks, act
from subgoal.agents.agent import Agent
from subgoal.agents.carry import fresh_carry
from subgoal.agents.percept import Sensed, perceive
from subgoal.agents.schedule import Dials
from subgoal.agents.tally import Ending
from subgoal.errors import UsageError, unknown
from subgoal.tasks.actions import to_env_action
from subgoal.tasks.observations import path_name
from subgoal.tasks.sensing import Sensor
from subgoal.tasks.task import Info, Task

# A lane is all that is known of one environment's episode. It starts with these numbers.
_GOAL, _OUT_OF_CHOICES, _HEADER = range(3)
# `_step` answers with these, then the offered goals, the action, and the new carry.
_PLAYING, _MOVES, _NEW_GOAL, _CHOSE, _ENDING, _ANSWER = range(6)
_MOST_IDLE_CHOICES = 100_000


class Choice(NamedTuple):
    """One decision of the meta-controller."""

    goal: str
    previous: str | None
    ending: str | None
    """How the option for `previous` ended: "reached", "failed" or "timed out"."""
    offered: tuple[str, ...]


Steer = Callable[[Choice], str]


class Policy:
    """Call `reset` when an episode starts, then `act` on every step of it.

    Attributes:
        choices: The goal choices made during the last `act`; usually none or one.
    """

    def __init__(
        self, agent: Agent, networks: Networks, task: Task | None, sample: bool = False
    ) -> None:
        self.agent, self._names = agent, agent.outline.goal_names
        uses_goals = agent.goals.hierarchy or "goals" in agent.levels[0].settings.sees
        self._needs_task = task is None and uses_goals and bool(agent.outline.goals)
        self._sensor = Sensor(task, agent.outline)
        self._blind = Sensor(None, agent.outline)
        self._reader = self._sensor if uses_goals else self._blind
        weights, self._structure = jax.tree.flatten(networks)
        self._weights = jax.device_put(weights)
        self._carry_size = sum(np.size(leaf) for leaf in jax.tree.leaves(fresh_carry(agent)))
        self._choice_count = len(agent.levels[0].goals)
        self._rng = np.random.default_rng(0) if sample else None
        self._step = jax.jit(jax.vmap(self._step_one, in_axes=(None, 0, 0)))
        self.reset()

    def reset(self, indices: Sequence[int] | None = None) -> None:
        """Forget the episode; or, in a batch, the episodes at `indices`."""
        self.choices: list[Choice] = []
        if indices is None:
            self._lanes = np.zeros((0, _HEADER + self._carry_size), np.float32)
        elif len(self._lanes):
            self._lanes[np.asarray(indices) if len(indices) else []] = 0

    @property
    def goal(self) -> str | None:
        """The goal being pursued. None before the first step, and for a flat agent."""
        return self.goals[0] if len(self._lanes) else None

    @property
    def goals(self) -> list[str | None]:
        """`goal` for each environment of a batch."""
        return [self._name(number) for number in self._lanes[:, _GOAL]]

    @property
    def out_of_choices(self) -> bool:
        """The task's limit on goal choices has ended the episode. The policy still acts."""
        return bool(self._lanes[:1, _OUT_OF_CHOICES].any())

    def snapshot(self) -> np.ndarray:
        """The memory and the open option, as one array that `numpy.save` can store."""
        return self._lanes.copy()

    def restore(self, snapshot: np.ndarray) -> None:
        if np.shape(snapshot)[1:] != self._lanes.shape[1:]:
            raise UsageError("This snapshot comes from a different agent.")
        self._lanes = np.array(snapshot, np.float32)

    def act(
        self,
        observation: Any,
        info: Info | None = None,
        steer: Steer | None = None,
        *,
        reached: Collection[str] | None = None,
        failed: Collection[str] = (),
        available: Collection[str] | None = None,
    ) -> Any:
        """The action for one environment.

        Args:
            steer: Sees each goal choice and returns the goal to pursue in its place.
            reached: The goals that hold now. If given, the task's own tests are not run, and
                `failed` and `available` (by default, every goal) stand in for the others.
        """
        told = None
        if reached is not None:
            told = {"reached": reached, "failed": failed, "available": available}
        return self._act([observation], [info or {}], [told], steer)[0]

    def act_batch(
        self,
        observations: Sequence[Any],
        infos: Sequence[Info] | None = None,
        *,
        reached: Sequence[Collection[str]] | None = None,
    ) -> list[Any]:
        """One action per environment, each with a memory of its own."""
        count = len(observations)
        told = [None] * count if reached is None else [{"reached": names} for names in reached]
        return self._act(observations, [{}] * count if infos is None else infos, told, None)

    def finish(self, observation: Any, info: Info) -> str | None:
        """How the open option ends, given the episode's last step."""
        parts, signals = self._read([observation], [info], [None])
        signals[:, self._sensor.layout["truncated"]] = 1
        ending = Ending(int(self._ask(parts, signals, np.full(1, -1))[0, _ENDING]))
        return ending.word if ending else None

    def _act(
        self,
        observations: Sequence[Any],
        infos: Sequence[Info],
        told: Sequence[Any],
        steer: Steer | None,
    ) -> list[Any]:
        count = len(observations)
        if not len(self._lanes):
            self._lanes = np.zeros((count, self._lanes.shape[1]), np.float32)
        if not len(self._lanes) == count == len(infos) == len(told):
            raise UsageError(
                f"The policy holds {len(self._lanes)} episodes, and got {count} observations and "
                f"{len(infos)} infos. Call reset() to change the size of the batch."
            )
        parts, signals = self._read(observations, infos, told)
        self.choices, actions, imposed = [], {}, np.full(count, -1)
        for _ in range(_MOST_IDLE_CHOICES):
            answers = self._ask(parts, signals, imposed)
            for index in set(range(count)) - set(actions):
                lane, answer = self._lanes[index], answers[index]
                if not answer[_PLAYING]:
                    lane[_OUT_OF_CHOICES] = True
                    continue
                if answer[_CHOSE] and index == 0 and not lane[_OUT_OF_CHOICES]:
                    choice = self._describe(lane, answer)
                    if steer and imposed[0] < 0 and (wanted := steer(choice)) != choice.goal:
                        imposed[0] = self._number(wanted, self._names[: self._choice_count])
                        continue
                    self.choices.append(choice)
                lane[_GOAL], lane[_HEADER:] = answer[_NEW_GOAL] + 1, answer[-self._carry_size :]
                imposed[index] = -1
                if answer[_MOVES]:
                    actions[index] = self._action(answer, observations[index], infos[index])
            if len(actions) == count:
                return [actions[index] for index in range(count)]
        raise UsageError("Every goal on offer already holds, so the agent never moves.")

    def _read(
        self, observations: Sequence[Any], infos: Sequence[Info], told: Sequence[Any]
    ) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        signals = np.array(list(map(self._signals, observations, infos, told)), np.float32)
        columns = zip(*map(self._sensor.parts, observations), strict=True)
        parts = []
        for part, values in zip(self.agent.outline.parts, columns, strict=True):
            parts.append(np.array(values, part.dtype))
            if (shape := parts[-1].shape[1:]) != part.shape:
                raise UsageError(f"The {path_name(part.path)} has shape {shape}, not {part.shape}.")
        return tuple(parts), signals

    def _signals(self, observation: Any, info: Info, told: Mapping[str, Any] | None) -> list[Any]:
        if told is None:
            if self._needs_task:
                raise UsageError(
                    "This agent needs to know which goals are reached. Load it with task=..., "
                    "or call act(observation, reached=[...])."
                )
            return self._reader.signals(observation, info)
        signals, goals = self._blind.signals(observation, info), self._names[:-1]
        for role, names in told.items():
            if names is not None:
                listed = [names] if isinstance(names, str) else names
                numbers = {self._number(name, goals) for name in listed}
                signals[self._blind.layout[role]] = [goal in numbers for goal in range(len(goals))]
        return signals

    def _ask(self, parts: Any, signals: np.ndarray, imposed: np.ndarray) -> np.ndarray:
        given = [self._lanes, signals, imposed[:, None]]
        if self._rng:
            shape = (len(signals), sum(self.agent.noise_widths))
            given.append(self._rng.uniform(1e-7, 1 - 1e-7, shape))
        return np.asarray(self._step(self._weights, parts, np.hstack(given, dtype=np.float32)))

    def _step_one(self, weights: list[Any], parts: Any, given: jax.Array) -> jax.Array:
        """`act` between two flat vectors, which cross into and out of JAX much faster than trees."""
        agent = self.agent
        sizes = [_HEADER, self._carry_size, self._sensor.layout["mask"].stop, 1]
        header, flat, signals, imposed, noise = jnp.split(given, np.cumsum(sizes))
        carry = ravel_pytree(fresh_carry(agent))[1](flat)
        percept = perceive(agent.outline, Sensed(parts, signals))
        # Past the limit nothing would stop it from choosing, for ever, a goal that holds.
        beyond = header[_OUT_OF_CHOICES] > 0
        carry = carry._replace(choices=carry.choices * ~beyond)
        percept = percept._replace(available=percept.available & ~(beyond & percept.reached))
        dials, networks = Dials((0.0,) * len(agent.levels)), self._structure.unflatten(weights)
        carry, decision = act(
            agent,
            networks,
            carry,
            percept,
            dials,
            noise if self._rng else None,
            imposed.astype(int),
        )
        command, meta = decision.command, (False, 0, jnp.ones(1))
        if agent.goals.hierarchy:
            meta = (decision.writes[1], decision.endings[0], decision.rows[1].available)  # type: ignore[assignment,union-attr]
        return ravel_pytree((command[:3], meta, command.choice, carry))[0]

    def _describe(self, lane: np.ndarray, answer: np.ndarray) -> Choice:
        offered = np.flatnonzero(answer[_ANSWER : _ANSWER + self._choice_count])
        return Choice(
            goal=self._names[int(answer[_NEW_GOAL])],
            previous=self._name(lane[_GOAL]),
            ending=Ending(int(answer[_ENDING])).word if answer[_ENDING] else None,
            offered=tuple(self._names[number] for number in offered),
        )

    def _action(self, answer: np.ndarray, observation: Any, info: Info) -> Any:
        goal, actions = int(answer[_NEW_GOAL]), self.agent.outline.actions
        if not self.agent.scripted[goal]:
            choice = answer[_ANSWER + self._choice_count : -self._carry_size]
            return to_env_action(actions, choice[0] if actions.kind == "discrete" else choice)
        if goal not in self._sensor.scripts:
            raise UsageError(f"Goal {self._names[goal]!r} has a script. Load the run with task=...")
        return self._sensor.scripts[goal](observation, info)

    def _name(self, goal_plus_one: float) -> str | None:
        known = goal_plus_one and self.agent.goals.hierarchy
        return self._names[int(goal_plus_one) - 1] if known else None

    @staticmethod
    def _number(name: str, names: Sequence[str]) -> int:
        if name not in names:
            raise unknown("goal", name, names)
        return names.index(name)
