"""An agent's greedy step as an ONNX model, with all that its runner needs to know."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from onnx import ModelProto, helper

from subgoal.agents import options
from subgoal.agents.situation import Player, Situation
from subgoal.agents.timestep import TimeStep
from subgoal.exporting.nodes import INPUT, Node, Value, ancestors, look_up, node
from subgoal.exporting.translation import translate
from subgoal.exporting.writing import branching_model, plain_model
from subgoal.networks.trees import as_real, from_real, select, zeros, zeros_like
from subgoal.tasks.arguments import Achieved
from subgoal.tasks.spec import ActionSpec, TaskSpec


class Step(NamedTuple):
    """What one run of the graph gives."""

    results: dict[str, Any]
    state: Situation


def to_onnx(player: Player) -> ModelProto:
    given = _inputs(_zero_given(player), "")
    state = _inputs(as_real(player.new_situation()), "state/")
    steady, steps = translate(functools.partial(_step, player), given, _tabulated(player, state))
    outputs = {name: tuple(step.results[name] for step in steps) for name in steps[0].results}
    inputs = {x: x.attributes["name"] for x in jax.tree.leaves(given)}

    # Most of a carry serves training. Only what bears on a result, now or later, is kept.
    leaves = (jax.tree.leaves(each) for each in (state, *(step.state for step in steps)))
    following = {x: tuple(each) for x, *each in zip(*leaves, strict=True)}
    twins: dict[Any, str] = {}
    while needed := [
        x
        for x in ancestors(jax.tree.leaves((steady, outputs)))
        if x in following and x not in inputs
    ]:
        for x in needed:
            inputs[x] = twins.setdefault(_identity(*following[x]), x.attributes["name"])
            outputs.setdefault(f"next_{inputs[x]}", following[x])

    if steady is None:
        model = plain_model(inputs, {name: only for name, (only,) in outputs.items()})
    else:
        model = branching_model(inputs, steady, outputs)
    helper.set_model_props(model, {"subgoal": msgspec.json.encode(_description(player)).decode()})
    return model


def _step(player: Player, given: dict[str, Any], state: Situation) -> tuple[Any, list[Step]]:
    """Most steps only carry an option on. Told so, `act` needs far fewer nodes, so it is traced
    both ways, after the test for which applies. A flat agent has no options, and no test."""
    limited = player.agent.task.choice_limit is not None
    before = from_real(player.new_situation(), state)
    before = before._replace(
        waits=before.waits & limited, out_of_choices=before.out_of_choices & limited
    )
    timestep = _timestep(player, given)

    def finish(situation: Situation, timestep: TimeStep) -> Step:
        after = player.act(situation, timestep, given.get("sight", 0))
        results = {"choice": after.choice} | ({"goals": after.goals} if after.goals.size else {})
        if player.agent.chooses_arguments:
            results["argument"] = after.arguments[-1]
        if player.program:
            results |= {"stuck": after.stuck, "recalled": after.recalled}
        if limited:
            results["again"] = after.last | after.waits
            after = select(after.last, before._replace(out_of_choices=jnp.bool(True)), after)
        return Step(results, as_real(after))

    full = finish(*player.observe(before, timestep))
    if not before.carry.endings:
        return None, [full]
    started = tuple(level._replace(started=jnp.bool(True)) for level in before.carry.levels)
    under_way = before._replace(started=jnp.bool(True), waits=jnp.bool(False))
    observed, moved = player.observe(
        under_way._replace(carry=before.carry._replace(levels=started)), timestep
    )
    endings = observed.carry.endings
    steady = before.started & ~before.waits & (sum(endings) == options.Ending.OPEN.value)
    observed = observed._replace(carry=observed.carry._replace(endings=zeros_like(endings)))
    return steady, [finish(observed, moved), full]


def _zero_given(player: Player) -> dict[str, Any]:
    task = player.agent.task
    given: dict[str, Any] = {"observation": [zeros(part.dtype, *part.shape) for part in task.parts]}
    if player.agent.reads_goals:
        given |= _nothing_told(task)
    if task.action_mask:
        given["action_mask"] = zeros("bool", task.masked_actions)
    return given | ({"sight": zeros("int32")} if player.program else {})


def _nothing_told(task: TaskSpec) -> dict[str, Any]:
    flags = dict.fromkeys(("reached", "failed", "available"), zeros("bool", len(task.goal_names)))
    rows = zeros("float32", len(task.arguments), 1 + task.argument_size)
    return flags | ({"achieved": rows} if task.arguments else {})


def _timestep(player: Player, given: dict[str, Any]) -> TimeStep:
    """An episode goes on for as long as the caller asks, and no network sees a reward."""
    no, task = jnp.bool(False), player.agent.task
    given = _nothing_told(task) | given
    return TimeStep(
        tuple(given["observation"]),
        first=no,
        moved=no,
        terminated=no,
        truncated=no,
        success=no,
        rewards=jnp.zeros(len(task.rewards)),
        reached=options.holds(given["reached"], given["failed"]),
        failed=given["failed"],
        available=given["available"],
        goal_rewards=jnp.zeros(len(task.goal_names)),
        action_mask=given.get("action_mask"),
        achieved=Achieved.from_rows(given["achieved"]) if task.arguments else None,
    )


def _inputs(tree: Any, prefix: str) -> Any:
    def named(path: Any, x: np.ndarray) -> Value:
        name = jax.tree_util.keystr(path, simple=True, separator="/").removeprefix("carry/")
        return node(INPUT, [], x.shape, x.dtype, name=prefix + name)

    return jax.tree.map_with_path(named, tree)


def _tabulated(player: Player, state: Situation) -> Situation:
    """A level's last choice is one of few, if it is a whole number."""
    carry = state.carry
    for height, (level, held) in enumerate(zip(player.agent.levels, carry.levels, strict=True)):
        if not held.choice.shape:
            every = np.arange(level.spec.distribution.width, dtype="int32")
            carry = carry.with_level(height, held._replace(choice=look_up(every, held.choice)))
    return state._replace(carry=carry)


def _identity(*values: Value) -> tuple[Any, ...]:
    """All state starts at zero, so two arrays that get the same values are the same."""
    return tuple(x if isinstance(x, Node) else (x.dtype, x.shape, x.tobytes()) for x in values)


def _description(player: Player) -> dict[str, Any]:
    agent, task = player.agent, player.agent.task

    def sized(actions: ActionSpec) -> dict[str, Any]:
        parts = list(map(sized, actions.parts))
        return msgspec.structs.asdict(actions) | {"size": actions.size, "parts": parts}

    return {
        "parts": [msgspec.structs.replace(part, frequencies=()) for part in task.parts],
        "actions": sized(task.actions),
        "masked_actions": task.masked_actions,
        "goals": task.goal_names,
        "arguments": list(task.spaces.items()),
        "scripted": agent.scripted,
        "reads_goals": agent.reads_goals,
        "vocabulary": player.program and player.program.vocabulary,
    }
