"""The states that training starts from: new, resumed, or with another run's controller."""

from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import msgspec
import numpy as np

from subgoal.agents.spec import AgentSpec
from subgoal.errors import UsageError
from subgoal.machine import free_bytes
from subgoal.networks.trees import shapes_of
from subgoal.runs import checkpoint, folder
from subgoal.runs.checkpoint import Checkpoint, Metadata
from subgoal.runs.plan import Plan
from subgoal.runs.run import Run, load
from subgoal.training.state import State, new_state

_COPIES = 2
"""Starting or resuming copies the state to the device."""


def bytes_needed(shapes: object) -> int:
    return _COPIES * sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def refuse_if_too_large(plan: Plan, shapes: State) -> None:
    def size(tree: object) -> float:
        return bytes_needed(tree) * len(plan.manifest.seeds) / 1e9

    if (needed := size(shapes)) > (free := free_bytes() / 1e9):
        raise UsageError(
            f"This run needs {needed:,.1f} GB of memory, "
            f"{size(shapes.experience.buffers):,.1f} GB of it for replay, "
            f"and {free:,.1f} GB is free. "
            "Lower controller.replay, meta.replay, training.envs or the number of seeds."
        )
    if len(plan.manifest.seeds) > (most := checkpoint.most_seeds(shapes)):
        raise UsageError(
            f"One run of this agent can hold at most {most:,} seeds. Train the rest in another, "
            "with --seed and its own --out."
        )


def find_pretrained(plan: Plan) -> Run | None:
    """The run that `controller.start_from` names."""
    if not (source := plan.settings.controller.start_from):
        return None
    pretrained = load(source, agent=plan.agent_with_code)
    if difference := folder.spec_difference(pretrained.spec, plan.manifest.spec, goals=False):
        raise UsageError(f"The controller in {source} cannot serve this task: {difference}.")
    return pretrained


def with_pretrained_scaling(plan: Plan, pretrained: Run) -> folder.Manifest:
    """A controller must go on reading observations, and scaling actions, as it learned to."""
    learned = {"parts": pretrained.spec.parts, "actions": pretrained.spec.actions}
    spec = msgspec.structs.replace(plan.manifest.spec, **learned)
    return msgspec.structs.replace(plan.manifest, spec=spec)


def new_states(plan: Plan, agent: AgentSpec, shapes: State, pretrained: Run | None) -> list[State]:
    states = [new_state(agent, seed, shapes) for seed in plan.manifest.seeds]
    if pretrained is None:
        return states
    for index, state in enumerate(states):
        own = _with_controller(agent, state.levels[0], pretrained, index)
        states[index] = state._replace(levels=(own, *state.levels[1:]))
    return states


def _with_controller(agent: AgentSpec, own: Any, pretrained: Run, index: int) -> Any:
    given = pretrained.train_states(pretrained.seeds[index % len(pretrained.seeds)])[0]
    shapes = [each and shapes_of(each.params.weights) for each in (given, own)]
    if not (given and eqx.tree_equal(*shapes)):
        raise UsageError(
            f"The controller in {pretrained.path} does not fit this agent. Give the same "
            "controller.* network settings and goals.own_goal as that run has."
        )
    level, earlier = agent.levels[0], pretrained.agent.levels[0].learner
    if type(earlier) is type(level.learner):
        return own._replace(params=given.params, learner_state=given.learner_state)
    # Its own target or averaged network has to start from those weights too.
    params = earlier.eval_params(given)
    kept = jax.tree.map(np.array, level.learner.init(params, level.spec))
    return own._replace(params=params, learner_state=kept)


def resumed_states(
    plan: Plan, path: Path, agent: AgentSpec, shapes: State
) -> tuple[list[State], Metadata]:
    """After an edit to the task, episodes in flight and what was measured on it are given up."""
    seeds, carry = plan.manifest.seeds, shapes.experience.carry
    with Checkpoint(path) as saved:
        if saved.has_episodes and not plan.edited:
            states = [saved.read(seed, shapes, agent, to_device=True) for seed in seeds]
            return states, saved.metadata
        kept = State(shapes.levels, shapes.experience._replace(carry=None), None)  # type: ignore[arg-type]
        states = [
            State(levels, experience._replace(carry=carry), shapes.envs).without_episodes()
            for levels, experience, _ in (saved.read(seed, kept, agent) for seed in seeds)
        ]
    notes = {} if plan.edited else saved.metadata.seeds
    return states, msgspec.structs.replace(saved.metadata, seeds=notes)
