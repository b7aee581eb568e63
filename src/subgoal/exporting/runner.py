"""A trained subgoal agent. It needs NumPy, onnxruntime, and policy.onnx beside it.

from policy import Policy

policy = Policy()
policy.reset()  # when an episode starts
action = policy.act(observation, reached=["key"])
"""

import functools
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from subgoal.agents.telling import (
    MOST_IDLE_CHOICES,
    NEEDS_GOALS,
    NEVER_MOVES,
    Vocabulary,
    achieved_rows,
    allowed_actions,
    goal_numbers,
    no_rule,
    refuse_as_reached,
)
from subgoal.errors import UsageError
from subgoal.settings.parsing import with_tuples
from subgoal.tasks.actions import env_decoder
from subgoal.tasks.arguments import as_argument
from subgoal.tasks.converting import Misfit, converter_for
from subgoal.tasks.naming import observation_name

_MOST_REMEMBERED = 1024


class Policy:
    """Call `reset` when an episode starts, then `act` on every step of it. It plays greedily."""

    def __init__(self, path: str | Path | None = None) -> None:
        path = path or Path(__file__).with_name("policy.onnx")
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        # Optimising the graph again would double the time to load it, and gain nothing.
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
        text = self._session.get_modelmeta().custom_metadata_map["subgoal"]
        self._agent = agent = json.loads(text, object_hook=_Record)
        self._decode = env_decoder(agent.actions)
        self._spaces = dict(agent.arguments)
        self._vocabulary = agent.vocabulary and Vocabulary(*agent.vocabulary)
        self._sights = (
            {name: n for n, name in enumerate(self._vocabulary.sights)} if agent.vocabulary else {}
        )

        # The graph reads and writes these arrays in place. Two sets of state take turns.
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self._arrays = arrays = {port.name: _zeros(port) for port in (*inputs, *outputs)}
        self._flags = np.zeros((3, len(agent.goals)), bool)
        self._flags_of = functools.lru_cache(_MOST_REMEMBERED)(
            functools.partial(_flags, agent.goals)
        )
        arrays.update(zip(("reached", "failed", "available"), self._flags, strict=True))
        states = [name for name in arrays if name.startswith("state/")]
        swapped = {name: f"next_{name}" for name in states}
        swapped |= {following: name for name, following in swapped.items()}
        self._bindings = [self._session.io_binding() for _ in range(2)]
        for binding, names in zip(self._bindings, ({}, swapped), strict=True):
            for ports, bind in (
                (inputs, binding.bind_ortvalue_input),
                (outputs, binding.bind_ortvalue_output),
            ):
                for port in ports:
                    array = arrays[names.get(port.name, port.name)]
                    bind(port.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
        self._state = [arrays[name] for name in swapped]
        self._parts = [arrays[f"observation/{n}"] for n in range(len(agent.parts))]
        self._readers = list(zip(map(converter_for, agent.parts), self._parts, strict=True))
        self.reset()

    def reset(self) -> None:
        """Forget the episode."""
        self.stack: tuple[str, ...] = ()
        """The goals of every level, from the top down to `goal`."""
        for array in self._state:
            array.fill(0)

    @property
    def goal(self) -> str | None:
        """The goal being pursued. None before the first step, and for a flat agent."""
        return self.stack[-1] if self.stack else None

    @property
    def argument(self) -> Any:
        """That of `goal`: a whole number, a tuple of them, or an array. None if it takes none."""
        return as_argument(self._spaces.get(self.goal), self._arrays.get("argument"))

    def act(
        self,
        observation: Any,
        reached: Collection[str] | None = None,
        *,
        failed: Collection[str] = (),
        available: Collection[str] | None = None,
        action_mask: Any = None,
        label: str | None = None,
        achieved: Mapping[str, Any] | None = None,
    ) -> Any:
        """The action. None means that `goal` has a script, so this move is yours to make.

        Args:
            observation: As the environment gave it.
            reached: The goals that hold now.
            failed: The goals that have failed.
            available: The goals on offer; by default all.
            action_mask: Which actions are allowed, if the task has masks.
            label: What a grammar calls this state, if it goes by the task's labels.
            achieved: By goal, the argument that holds now, if goals have arguments.
        """
        agent, arrays = self._agent, self._arrays
        if achieved is not None or (self._spaces and agent.reads_goals):
            rows, reached = achieved_rows(achieved, self._spaces), reached or ()
            refuse_as_reached(reached, self._spaces)
            if "achieved" in arrays:
                arrays["achieved"][...] = rows
        try:
            self._read(observation, reached, failed, available, action_mask)
        except Misfit as error:
            raise UsageError(str(error)) from None
        if self._vocabulary:
            sight = observation_name(observation, self._parts) if label is None else str(label)
            arrays["sight"][...] = self._sights.get(sight, 0)
        for _ in range(MOST_IDLE_CHOICES):
            self._session.run_with_iobinding(self._bindings[0])
            if self._vocabulary and arrays["stuck"]:
                raise no_rule(self._vocabulary, arrays["stuck"], arrays["recalled"], sight)
            self._bindings.reverse()
            if not arrays.get("again"):
                break
        else:
            raise UsageError(NEVER_MOVES)
        if "goals" in arrays:
            goals = arrays["goals"].tolist()
            self.stack = tuple([agent.goals[goal] for goal in goals])
            if agent.scripted[goals[-1]]:
                return None
        return self._decode(arrays["choice"])

    def _read(self, observation: Any, reached: Any, failed: Any, available: Any, mask: Any) -> None:
        agent = self._agent
        for converter, part in self._readers:
            part[...] = converter.read([converter.pick(observation)])
        if reached is None and agent.reads_goals:
            raise UsageError(NEEDS_GOALS)
        if mask is not None or agent.masked_actions:
            self._arrays["action_mask"][...] = allowed_actions(mask, agent.masked_actions)
        if reached is not None:
            self._flags[...] = self._flags_of(_listed(reached), _listed(failed), _listed(available))


def _listed(names: Any) -> Any:
    """In a form that a cache can look up."""
    return names if names is None or isinstance(names, str) else tuple(names)


def _flags(goals: tuple[str, ...], reached: Any, failed: Any, available: Any) -> np.ndarray:
    """A row for each. The last goal is the task's own reward, which is always on offer."""
    flags = np.zeros((3, len(goals)), bool)
    flags[2] = available is None
    flags[2, -1] = True
    for row, names in zip(flags, (reached, failed, available), strict=True):
        row[goal_numbers(() if names is None else names, goals[:-1])] = True
    return flags


class _Record:
    def __init__(self, fields: dict[str, Any]) -> None:
        vars(self).update({name: with_tuples(value) for name, value in fields.items()})


def _zeros(port: Any) -> np.ndarray:
    name = port.type.removeprefix("tensor(").removesuffix(")")
    return np.zeros(port.shape, "float32" if name == "float" else name)
