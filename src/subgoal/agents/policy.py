"""A trained agent, to be used one step at a time."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from subgoal.agents.flat_act import NOTHING_IMPOSED, Answer, FlatAct
from subgoal.agents.options import Ending
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.errors import UsageError, unknown
from subgoal.tasks.actions import env_decoder
from subgoal.tasks.converting import Misfit
from subgoal.tasks.sensing import Sensor
from subgoal.tasks.task import Info, Task

# A row is all that is known of one environment's episode: this flag, each level's slot plus one,
# and the carry. All zeros is a new episode.
_OUT_OF_CHOICES = 0
_MOST_IDLE_CHOICES = 100_000


class Choice(NamedTuple):
    """One decision of a level above the controller."""

    goal: str
    previous: str | None
    ending: str | None
    """How the option for `previous` ended: "reached", "failed" or "timed out"."""
    offered: tuple[str, ...]
    level: int = 2
    """Who chose. The controller is level 1."""
    under: tuple[str, ...] = ()
    """The goals chosen above that level, from the top."""


Steer = Callable[[Choice], str]
Told = Mapping[str, Collection[str] | None] | None


class Policy:
    """Call `reset` when an episode starts, then `act` on every step of it.

    Attributes:
        choices: The goal choices made during the last `act`; usually none or one.
    """

    def __init__(
        self,
        agent: AgentSpec,
        networks: Networks,
        task: Task | None,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.agent, self._names = agent, agent.task.goal_names
        uses_goals = agent.goals.hierarchy or "goals" in agent.levels[0].settings.sees
        self._lacks_tests = task is None and uses_goals and bool(agent.task.goals)
        self._sensor = Sensor(task if uses_goals else None, agent.task)
        self._blind_sensor = Sensor(None, agent.task)
        self._menus = [
            [self._names[goal] for goal in level.spec.goals] for level in agent.levels[:-1]
        ]
        self._pursued, self._scripted = agent.levels[0].spec.goals, agent.scripted
        self._slots = slice(1, len(agent.levels))
        self._flat_act = FlatAct(agent, networks, rng)
        self._decode = env_decoder(agent.task.actions)
        self.reset()

    def reset(self, indices: Sequence[int] | np.ndarray | None = None) -> None:
        """Forget the episode; or, in a batch, the episodes at `indices`."""
        self.choices: list[Choice] = []
        if indices is None:
            self._rows = np.zeros((0, self._slots.stop + self._flat_act.carry_size), np.float32)
        elif len(self._rows) and len(indices):
            self._rows[np.asarray(indices)] = 0

    @property
    def goal(self) -> str | None:
        """The goal being pursued. None before the first step, and for a flat agent."""
        return self._goal_of(self._rows[0]) if len(self._rows) else None

    @property
    def stack(self) -> tuple[str, ...]:
        """The goals of every level, from the top down to `goal`."""
        return self._stack_of(self._rows[0]) if len(self._rows) else ()

    @property
    def goals(self) -> list[str | None]:
        """`goal` for each environment of a batch."""
        return list(map(self._goal_of, self._rows))

    @property
    def out_of_choices(self) -> bool:
        """The task's limit on goal choices has ended the episode. The policy still acts."""
        return bool(len(self._rows) and self._rows[0, _OUT_OF_CHOICES])

    def snapshot(self) -> np.ndarray:
        """The memory and the open option, as one array that `numpy.save` can store."""
        return self._rows.copy()

    def restore(self, snapshot: np.ndarray) -> None:
        """Go back to the memory and the open option of a `snapshot`."""
        if np.shape(snapshot)[1:] != self._rows.shape[1:]:
            raise UsageError("This snapshot comes from a different agent.")
        self._rows = np.array(snapshot, np.float32)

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
            observation: As the environment gave it.
            info: From `Task.make_env`'s environment, for the goals' tests and any action mask.
            steer: Sees each goal choice and returns the goal to pursue in its place.
            reached: The goals that hold now. If given, the task's own tests are not run.
            failed: With `reached`, the goals that have failed.
            available: With `reached`, the goals on offer; by default all.
        """
        told = {"reached": reached, "failed": failed, "available": available}
        return self._act([observation], [info or {}], [None if reached is None else told], steer)[0]

    def act_batch(
        self,
        observations: Sequence[Any],
        infos: Sequence[Info] | None = None,
        *,
        reached: Sequence[Collection[str]] | None = None,
        failed: Sequence[Collection[str]] | None = None,
        available: Sequence[Collection[str]] | None = None,
    ) -> list[Any]:
        """`act` for several environments, each with a memory of its own.

        Each of `observations`, `infos`, `reached`, `failed` and `available` has an entry for each.
        """
        given = {"reached": reached, "failed": failed, "available": available}
        count, lists = len(observations), {k: v for k, v in given.items() if v is not None}
        infos = [{}] * count if infos is None else infos
        if isinstance(infos, Mapping) or any(
            len(each) != count for each in (infos, *lists.values())
        ):
            raise UsageError("Give lists with one entry for each environment.")
        told = [{role: lists[role][n] for role in lists} if lists else None for n in range(count)]
        return self._act(observations, infos, told, None)

    def finish(self, observation: Any, info: Info) -> str | None:
        """How the open option ends, given the episode's last `observation` and `info`."""
        parts, signals = self._read([observation], [info], [None], ended=True)
        (answer,) = self._ask(parts, signals, [NOTHING_IMPOSED] * len(self._menus))
        return Ending(answer.endings[0]).word if self._menus else None

    def _act(
        self,
        observations: Sequence[Any],
        infos: Sequence[Info],
        told: Sequence[Told],
        steer: Steer | None,
    ) -> list[Any]:
        if not (count := len(observations)):
            raise UsageError("The batch has no observations.")
        if len(self._rows) not in (0, count):
            raise UsageError(
                f"The policy holds {len(self._rows)} episodes, and got {count} observations. "
                "Call reset() to change the size of the batch."
            )
        parts, signals = self._read(observations, infos, told)
        if not len(self._rows):
            self._rows = np.zeros((count, self._rows.shape[1]), np.float32)
        self.choices, actions, imposed = [], {}, [NOTHING_IMPOSED] * len(self._menus)
        for _ in range(_MOST_IDLE_CHOICES):
            for index, answer in enumerate(self._ask(parts, signals, imposed)):
                if index not in actions and self._accept(index, answer, imposed, steer):
                    actions[index] = self._action(answer, observations[index], infos[index])
            if len(actions) == count:
                return [actions[index] for index in range(count)]
        raise UsageError("Every goal on offer already holds, so the agent never moves.")

    def _accept(self, index: int, answer: Answer, imposed: list[int], steer: Steer | None) -> bool:
        """Take an answer into its row, or arrange to ask again. True if it is a move."""
        row = self._rows[index]
        if answer.last:
            row[_OUT_OF_CHOICES] = True
            return False
        if any(answer.new):
            choices = self._choices(answer, row) if index == 0 else []
            for choice in choices if steer else ():
                height = choice.level - 2
                if steer and imposed[height] == NOTHING_IMPOSED:
                    imposed[height] = _number(steer(choice), self._menus[height])
                    if imposed[height] != answer.slots[height]:
                        return False
            self.choices += choices
            row[self._slots] = np.add(answer.slots, 1)
            imposed[:] = [NOTHING_IMPOSED] * len(imposed)
        row[self._slots.stop :] = answer.carry
        return not answer.waits

    def _choices(self, answer: Answer, row: np.ndarray) -> list[Choice]:
        """From the top down."""
        before, flags, choices = self._stack_of(row), iter(answer.offered), []
        goals = [menu[slot] for menu, slot in zip(self._menus, answer.slots, strict=True)]
        for height, menu in enumerate(self._menus):
            offered = tuple(name for name in menu if next(flags))
            if answer.new[height] and not row[_OUT_OF_CHOICES]:
                past = before[~height] if before else None, Ending(answer.endings[height]).word
                under = tuple(goals[:height:-1])
                choices.append(Choice(goals[height], *past, offered, height + 2, under))
        return choices[::-1]

    def _ask(self, parts: Any, signals: list[list[Any]], imposed: list[int]) -> list[Answer]:
        beyond = self._rows[:, _OUT_OF_CHOICES].tolist()
        given = [[*own, flag, *imposed] for own, flag in zip(signals, beyond, strict=True)]
        return self._flat_act(parts, self._rows[:, self._slots.stop :], given)

    def _read(
        self,
        observations: Sequence[Any],
        infos: Sequence[Info],
        told: Sequence[Told],
        ended: bool = False,
    ) -> tuple[tuple[np.ndarray, ...], list[list[Any]]]:
        """Bad input is refused here, before it can touch the memory."""
        sensor = self._sensor
        try:
            parts = sensor.parts(list(map(sensor.pick, observations)))
            signals = list(map(self._signals, observations, infos, told))
            if ended:
                signals[0][sensor.layout["truncated"]] = [1]
            if sensor.spec.action_mask:
                sensor.check(np.array(signals, np.float32))
        except Misfit as error:
            raise UsageError(str(error)) from None
        return parts, signals

    def _signals(self, observation: Any, info: Info, told: Told) -> list[Any]:
        if told is None and self._lacks_tests:
            raise UsageError(
                "This agent needs to know which goals are reached. Load it with task=..., "
                "or call act(observation, reached=[...])."
            )
        sensor, goals = self._sensor if told is None else self._blind_sensor, self._names[:-1]
        signals = sensor.signals(observation, info)
        for role, names in (told or {}).items():
            if names is not None:
                numbers = {
                    _number(name, goals) for name in ([names] if isinstance(names, str) else names)
                }
                start = sensor.layout[role].start
                signals[start : start + len(goals)] = [n in numbers for n in range(len(goals))]
        return signals

    def _action(self, answer: Answer, observation: Any, info: Info) -> Any:
        goal = self._pursued[answer.slots[0] if answer.slots else 0]
        if not self._scripted[goal]:
            discrete = self._sensor.spec.actions.kind == "discrete"
            return self._decode(answer.choice[0] if discrete else answer.choice)
        if goal not in self._sensor.scripts:
            raise UsageError(f"Goal {self._names[goal]!r} has a script. Load the run with task=...")
        return self._sensor.scripts[goal](observation, info)

    def _stack_of(self, row: np.ndarray) -> tuple[str, ...]:
        pairs = zip(self._menus, row[self._slots].tolist(), strict=True)
        return tuple(menu[int(slot) - 1] for menu, slot in pairs if slot)[::-1]

    def _goal_of(self, row: np.ndarray) -> str | None:
        return (None, *self._stack_of(row))[-1]


def _number(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise unknown("goal", name, names)
    return names.index(name)
