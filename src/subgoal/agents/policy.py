"""A trained agent, to be used one step at a time."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from subgoal.agents import telling
from subgoal.agents.flat_act import FlatAct
from subgoal.agents.options import Ending
from subgoal.agents.program import Program
from subgoal.agents.situation import NOTHING_IMPOSED, Player
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.statistics import EpisodeStatistics
from subgoal.errors import UsageError
from subgoal.tasks.actions import env_decoder
from subgoal.tasks.arguments import argument_row, as_argument
from subgoal.tasks.converting import Misfit
from subgoal.tasks.facts import last_reward
from subgoal.tasks.naming import observation_name
from subgoal.tasks.sensing import Sensor, label_test
from subgoal.tasks.task import Info, Task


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
    argument: Any = None
    """That of `goal`, if it takes one."""


Steer = Callable[[Choice], str | tuple[str, Any]]
Told = Mapping[str, Collection[str] | None] | None
"""The names of the goals that are reached, failed and available, in place of their tests."""


class Given(NamedTuple):
    """For one environment."""

    observation: Any
    info: Info
    told: Told = None
    action_mask: Any = None
    label: str | None = None
    achieved: Mapping[str, Any] | None = None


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
        program: Program | None = None,
    ) -> None:
        self.agent, self._names = agent, agent.task.goal_names
        self._lacks_tests = task is None and agent.reads_goals
        self._sensor = Sensor(task if agent.reads_goals else None, agent.task)
        self._blind_sensor = Sensor(None, agent.task)
        self._depth = len(agent.levels) - 1
        self._flat_act = FlatAct(Player(agent, networks, program), rng)
        self._vocabulary, self._label = program and program.vocabulary, task and label_test(task)
        sights = program.vocabulary.sights if program else ()
        self._sights = {name: number for number, name in enumerate(sights)}
        self._spaces = agent.task.spaces
        self._decode = env_decoder(agent.task.actions)
        self.reset()

    def reset(self, indices: Sequence[int] | np.ndarray | None = None) -> None:
        """Forget the episode; or, in a batch, the episodes at `indices`."""
        self.choices: list[Choice] = []
        self._final: np.void | None = None
        if indices is None:
            self._situations = np.zeros(0, self._flat_act.dtype)
        elif len(self._situations) and len(indices):
            self._situations[np.asarray(indices)] = 0

    @property
    def goal(self) -> str | None:
        """The goal being pursued. None before the first step, and for a flat agent."""
        return (None, *self.stack)[-1]

    @property
    def argument(self) -> Any:
        """That of `goal`: a whole number, a tuple of them, or an array. None if it takes none."""
        return (*self.arguments, None)[0]

    @property
    def arguments(self) -> list[Any]:
        """`argument` for each environment of a batch."""
        return [self._argument_of(each, self._depth - 1) for each in self._situations]

    @property
    def stack(self) -> tuple[str, ...]:
        """The goals of every level, from the top down to `goal`."""
        return self._stack_of(self._situations[0]) if len(self._situations) else ()

    @property
    def goals(self) -> list[str | None]:
        """`goal` for each environment of a batch."""
        return [(None, *self._stack_of(each))[-1] for each in self._situations]

    @property
    def out_of_choices(self) -> bool:
        """The task's limit on goal choices has ended the episode. The policy still acts."""
        return bool(self._situations["out_of_choices"][:1].any())

    def snapshot(self) -> np.ndarray:
        """The memory and the open option, as one array that `numpy.save` can store."""
        return self._situations[:, None].view(np.float32).copy()

    def restore(self, snapshot: np.ndarray) -> None:
        """Go back to the memory and the open option of a `snapshot`."""
        if np.shape(snapshot)[1:] != self.snapshot().shape[1:]:
            raise UsageError("This snapshot comes from a different agent.")
        self._situations = np.array(snapshot, np.float32, order="C").view(self._flat_act.dtype)[
            :, 0
        ]

    def act(
        self,
        observation: Any,
        info: Info | None = None,
        steer: Steer | None = None,
        *,
        reached: Collection[str] | None = None,
        failed: Collection[str] = (),
        available: Collection[str] | None = None,
        action_mask: Any = None,
        label: str | None = None,
        achieved: Mapping[str, Any] | None = None,
    ) -> Any:
        """The action for one environment.

        Args:
            observation: As the environment gave it.
            info: From `Task.make_env`'s environment, for the goals' tests and any action mask.
            steer: Sees each goal choice and returns the goal to pursue in its place: a name, or
                `(name, argument)`. With a name alone, the agent picks any argument.
            reached: The goals that hold now. If given, the task's own tests are not run.
            failed: With `reached`, the goals that have failed.
            available: With `reached`, the goals on offer; by default all.
            action_mask: Which actions are allowed, in place of the mask in `info`.
            label: What a grammar calls this state, in place of the task's `label`.
            achieved: By goal, the argument that holds now. Like `reached`, it replaces the tests.
        """
        told = {"reached": reached, "failed": failed, "available": available}
        tested = reached is None and achieved is None
        given = Given(
            observation, info or {}, None if tested else told, action_mask, label, achieved
        )
        return self._act([given], steer)[0]

    def act_batch(
        self,
        observations: Sequence[Any],
        infos: Sequence[Info] | None = None,
        *,
        reached: Sequence[Collection[str]] | None = None,
        failed: Sequence[Collection[str]] | None = None,
        available: Sequence[Collection[str]] | None = None,
        achieved: Sequence[Mapping[str, Any]] | None = None,
    ) -> list[Any]:
        """`act` for several environments, each with a memory of its own.

        `observations`, `infos`, `reached`, `failed`, `available` and `achieved` each have an entry
        for each.
        """
        given = {"reached": reached, "failed": failed, "available": available}
        count, lists = len(observations), {k: v for k, v in given.items() if v is not None}
        infos = [{}] * count if infos is None else infos
        held: Any = [None] * count if achieved is None else achieved
        lengths = {*map(len, (infos, held, *lists.values()))}
        if isinstance(infos, Mapping) or isinstance(held, Mapping) or lengths != {count}:
            raise UsageError("Give lists with one entry for each environment.")
        tested = not lists and achieved is None
        told = [None if tested else {role: lists[role][n] for role in lists} for n in range(count)]
        each = zip(observations, infos, told, held, strict=True)
        return self._act(
            [Given(seen, info, own, achieved=now) for seen, info, own, now in each], None
        )

    def finish(self, observation: Any, info: Info) -> str | None:
        """How the open option ends, given the episode's last `observation` and `info`."""
        parts, (signals,) = self._read([Given(observation, info)], ended=True)
        (after,) = self._flat_act(
            parts, self._situations, [[*signals, 0, *self._nothing_imposed().flat]]
        )
        self._final = after if self._final is None else self._final
        return Ending(after["endings"][-1]).word if self._depth else None

    def _act(self, batch: list[Given], steer: Steer | None) -> list[Any]:
        if not (count := len(batch)):
            raise UsageError("The batch has no observations.")
        if (held := len(self._situations)) not in (0, count):
            raise UsageError(
                f"The policy holds {held} episodes, and got {count} observations. "
                "Call reset() to change the size of the batch."
            )
        parts, signals = self._read(batch)
        sights = [self._sight(given, parts, index) for index, given in enumerate(batch)]
        if not held:
            self._situations = np.zeros(count, self._flat_act.dtype)
        self.choices, actions, imposed = [], {}, self._nothing_imposed()
        for _ in range(telling.MOST_IDLE_CHOICES):
            pairs = zip(signals, sights, strict=True)
            given = [[*own, self._sights.get(sight, 0), *imposed.flat] for own, sight in pairs]
            afters = self._flat_act(parts, self._situations, given)
            self._refuse_if_stuck(afters, sights)
            for index, after in enumerate(afters):
                if index not in actions and self._accept(index, after, imposed, steer):
                    actions[index] = self._action(after, *batch[index][:2])
            if len(actions) == count:
                return [actions[index] for index in range(count)]
        raise UsageError(telling.NEVER_MOVES)

    def _nothing_imposed(self) -> np.ndarray:
        """As `Player.act` takes it."""
        rows = np.zeros((self._depth, 2 + self.agent.task.argument_size))
        rows[:, 0] = NOTHING_IMPOSED
        return rows

    def _accept(self, index: int, after: np.void, imposed: np.ndarray, steer: Steer | None) -> bool:
        """Go on to the situation `after`, or arrange to ask again. True if it has a move."""
        if after["last"]:
            self._situations["out_of_choices"][index], self._final = True, after
            return False
        if index == 0 and any(after["new"].tolist()):
            for choice in (choices := list(self._choices(self.stack, after))):
                if steer and imposed[height := choice.level - 2, 0] == NOTHING_IMPOSED:
                    goal, argument = _steered(steer, choice)
                    menu = [self._names[each] for each in self.agent.levels[height].spec.goals]
                    number = telling.goal_number(goal, menu)
                    imposed[height] = number, *argument_row(self.agent.task, goal, argument)
                    if goal != choice.goal or argument is not None:
                        return False
            self.choices += choices
            imposed[:] = self._nothing_imposed()
        self._situations[index] = after
        return not after["waits"]

    def _choices(self, before: tuple[str, ...], after: np.void) -> Iterator[Choice]:
        stack = self._stack_of(after)
        for n in np.flatnonzero(after["new"]).tolist():
            past = before[n] if before else None, Ending(after["endings"][n]).word
            offered = tuple(itertools.compress(self._names, after["offered"][n]))
            level, argument = len(stack) + 1 - n, self._argument_of(after, n)
            yield Choice(stack[n], *past, offered, level, stack[:n], argument)

    def _read(
        self, batch: list[Given], ended: bool = False
    ) -> tuple[tuple[np.ndarray, ...], list[list[Any]]]:
        """Bad input is refused here, before it can touch the memory."""
        sensor = self._sensor
        try:
            parts = sensor.parts([sensor.pick(given.observation) for given in batch])
            signals = list(map(self._signals, batch))
            if ended:
                # Before the check, because a mask may then allow nothing.
                signals[0][sensor.layout["truncated"]] = [1]
            if sensor.spec.action_mask:
                sensor.check(np.array(signals, np.float32))
        except Misfit as error:
            raise UsageError(str(error)) from None
        return parts, signals

    def _signals(self, given: Given) -> list[Any]:
        observation, info, told, mask, _, achieved = given
        if told is None and self._lacks_tests:
            raise UsageError(telling.NEEDS_ARGUMENTS if self._spaces else telling.NEEDS_GOALS)
        sensor, goals = self._sensor if told is None else self._blind_sensor, self._names[:-1]
        key, actions = sensor.spec.action_mask, sensor.spec.masked_actions
        if mask is not None or (key and not info):
            info = {**info, str(key): telling.allowed_actions(mask, actions)}
        signals = sensor.signals(observation, info)
        # Only the statistics read this.
        signals[sensor.layout["rewards"].start] = last_reward(info)
        if achieved is not None or (told is not None and self._spaces and self.agent.reads_goals):
            rows = telling.achieved_rows(achieved, self._spaces)
            signals[sensor.layout["achieved"]] = itertools.chain(*rows)
            telling.refuse_as_reached((told or {}).get("reached") or (), self._spaces)
        for role, names in (told or {}).items():
            if names is not None:
                numbers, start = set(telling.goal_numbers(names, goals)), sensor.layout[role].start
                signals[start : start + len(goals)] = [n in numbers for n in range(len(goals))]
        return signals

    def _refuse_if_stuck(self, afters: np.ndarray, sights: list[str]) -> None:
        if self._vocabulary:
            for after, sight in zip(afters, sights, strict=True):
                if after["stuck"]:
                    raise telling.no_rule(
                        self._vocabulary, after["stuck"], after["recalled"], sight
                    )

    def _sight(self, given: Given, parts: tuple[np.ndarray, ...], index: int) -> str:
        """What a grammar calls the state, if there is one."""
        if not self._vocabulary:
            return ""
        if given.label is not None:
            return str(given.label)
        if self._label and (given.info or given.told is None):
            return self._label(given.observation, given.info)
        return observation_name(given.observation, [part[index] for part in parts])

    def _action(self, after: np.void, observation: Any, info: Info) -> Any:
        goal = int(after["goals"][-1]) if self._depth else self.agent.own_goal
        if not self.agent.scripted[goal]:
            return self._decode(after["choice"])
        if goal not in self._sensor.scripts:
            raise UsageError(f"Goal {self._names[goal]!r} has a script. Load the run with task=...")
        return self._sensor.scripts[goal](observation, info)

    def _argument_of(self, situation: np.void, depth: int) -> Any:
        """Of the goal so far down its stack."""
        if not (self._spaces and (stack := self._stack_of(situation))):
            return None
        return as_argument(self._spaces.get(stack[depth]), situation["arguments"][depth])

    def _stack_of(self, situation: np.void) -> tuple[str, ...]:
        goals = situation["goals"] if situation["started"] else ()
        return tuple(self._names[int(goal)] for goal in goals)


def _steered(steer: Steer, choice: Choice) -> tuple[str, Any]:
    match steer(choice):
        case str(goal):
            return goal, None
        case (str(goal), argument):
            return goal, argument
        case other:
            raise UsageError(
                f"`steer` returned {other!r}. Return a goal's name, or (name, argument)."
            )


def final_statistics(policy: Policy) -> EpisodeStatistics:
    """After `finish`, the counts of its episode as training keeps them."""
    assert policy._final is not None
    return policy._flat_act.statistics(policy._final)
