"""The states that training starts from: new, resumed, or with another run's controller."""

from pathlib import Path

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
    same_learner = (
        pretrained.settings.values["controller.learner"]
        == plan.settings.values["controller.learner"]
    )
    for index, state in enumerate(states):
        given, own = (
            pretrained.train_states(pretrained.seeds[index % len(pretrained.seeds)])[0],
            state.levels[0],
        )
        if not (
            given
            and own
            and eqx.tree_equal(*(shapes_of(each.params.weights) for each in (given, own)))
        ):
            raise UsageError(
                f"The controller in {pretrained.path} does not fit this agent. Give the same "
                "controller.* network settings and goals.own_goal as that run has."
            )
        if same_learner:
            own = own._replace(params=given.params, learner_state=given.learner_state)
        else:
            # Its own target or averaged network has to start from those weights too.
            params = pretrained.agent.levels[0].learner.eval_params(given)
            kept = jax.tree.map(
                np.array, agent.levels[0].learner.init(params, agent.levels[0].spec)
            )
            own = own._replace(params=params, learner_state=kept)
        states[index] = state._replace(levels=(own, *state.levels[1:]))
    return states


def resumed_states(
    plan: Plan, path: Path, agent: AgentSpec, shapes: State
) -> tuple[list[State], Metadata]:
    """After an edit to the task, episodes in flight and what was measured on it are given up."""
    seeds, experience = plan.manifest.seeds, shapes.experience
    with Checkpoint(path) as saved:
        if saved.has_episodes and not plan.edited:
            return [
                saved.read(seed, shapes, agent, to_device=True) for seed in seeds
            ], saved.metadata
        kept = State(shapes.levels, experience._replace(carry=None), None)  # type: ignore[arg-type]
        states = [
            State(levels, own._replace(carry=experience.carry), shapes.envs).without_episodes()
            for levels, own, _ in (saved.read(seed, kept, agent) for seed in seeds)
        ]
    return states, msgspec.structs.replace(
        saved.metadata, seeds={} if plan.edited else saved.metadata.seeds
    )
