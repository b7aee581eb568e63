"""The states that training starts from: new, resumed, or with another run's controller."""

from pathlib import Path

import equinox as eqx
import jax
import msgspec

from subgoal.agents.agent import Agent
from subgoal.errors import UsageError
from subgoal.machine import free_bytes
from subgoal.networks.zeros import widen, zeros_like
from subgoal.runs import checkpoint, folder
from subgoal.runs.checkpoint import Checkpoint, Metadata
from subgoal.runs.plan import Plan
from subgoal.runs.run import Run, load
from subgoal.training.state import State, controller_from, new_state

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
            f"{size(shapes.experience.rings):,.1f} GB of it for replay, "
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
    pretrained = load(Path(source).expanduser())
    if difference := folder.spec_difference(pretrained.spec, plan.manifest.spec, goals=False):
        raise UsageError(f"The controller in {source} cannot serve this task: {difference}.")
    return pretrained


def with_pretrained_scaling(plan: Plan, pretrained: Run) -> folder.Manifest:
    """A controller must go on reading observations, and scaling actions, as it learned to."""
    learned = {"parts": pretrained.spec.parts, "actions": pretrained.spec.actions}
    spec = msgspec.structs.replace(plan.manifest.spec, **learned)
    return msgspec.structs.replace(plan.manifest, spec=spec)


def new_states(plan: Plan, agent: Agent, shapes: State, pretrained: Run | None) -> list[State]:
    states = [new_state(agent, seed, shapes) for seed in plan.manifest.seeds]
    if pretrained is None:
        return states
    for index, state in enumerate(states):
        given, own = (
            pretrained.learning(pretrained.seeds[index % len(pretrained.seeds)])[0],
            state.learning[0],
        )
        if not (given and own and eqx.tree_equal(widen(given.network), widen(own.network))):
            raise UsageError(
                f"The controller in {pretrained.path} does not fit this agent. Give the same "
                "controller.* network settings and goals.own_goal as that run has."
            )
        if pretrained.settings.controller.learner == plan.settings.controller.learner:
            own = own._replace(network=given.network, extra=given.extra)
        else:
            # Its own target or averaged network has to start from the pretrained's too.
            own = controller_from(agent, pretrained.agent.levels[0].learner.deployed(given))
        states[index] = state._replace(learning=(own, *state.learning[1:]))
    return states


def resumed_states(plan: Plan, path: Path, shapes: State) -> tuple[list[State], Metadata]:
    """After an edit to the task, episodes in flight and what was measured on it are given up."""
    seeds = plan.manifest.seeds
    with Checkpoint(path) as saved:
        if not plan.edited:
            return [saved.read(shapes, str(seed), to_device=True) for seed in seeds], saved.metadata
        states = [saved.read(shapes._replace(worlds=None), str(seed)) for seed in seeds]
    states = [each.without_episodes()._replace(worlds=zeros_like(shapes.worlds)) for each in states]
    return states, msgspec.structs.replace(saved.metadata, seeds={})
