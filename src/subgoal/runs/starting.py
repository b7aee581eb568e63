"""Whether there is room for the states of training, and those of a resumed run."""

from pathlib import Path

import jax
import msgspec

from subgoal.agents.spec import AgentSpec
from subgoal.errors import UsageError
from subgoal.machine import free_bytes
from subgoal.runs import checkpoint
from subgoal.runs.checkpoint import Checkpoint, Metadata
from subgoal.runs.plan import Plan
from subgoal.training.state import State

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
