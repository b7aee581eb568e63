"""Starting from another run: its agent, its way of reading the task, and the weights that fit.

Its experience is never taken, because a reward or a goal's test may have changed unseen.
"""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np

from subgoal.agents.resolution import AgentSource, as_tables, resolve
from subgoal.agents.settings import override
from subgoal.agents.spec import AgentSpec, Level
from subgoal.agents.transfer import axes_of, transfer
from subgoal.errors import UsageError
from subgoal.learners.learner import TrainState
from subgoal.runs import folder
from subgoal.runs.folder import Origin
from subgoal.runs.plan import Plan
from subgoal.runs.run import Run, load
from subgoal.settings.parsing import flatten, is_stand_in
from subgoal.settings.presets import AGENTS, DEFAULT_AGENT, Agent, Changes
from subgoal.training.state import State
from subgoal.training.waiting import excused

_OF_ONE_START = (".start_from", ".frozen", ".ramp", "goals.wait")


def inherited_agent(path: Path, agent: AgentSource, changes: Changes) -> AgentSource:
    """Unless another is named, the agent of the run at `path`, with the settings that it was
    given. The new `changes` go on top."""
    manifest = folder.read_manifest(path)
    if agent not in (DEFAULT_AGENT, manifest.agent):
        return agent
    if manifest.agent not in AGENTS:
        raise UsageError(
            f"{path} has an agent of your own, {manifest.agent}, and a run holds no code. "
            "Name the agent to train: --agent file.py:name, or agent=... in Python."
        )
    usual = flatten(as_tables(resolve(manifest.agent, manifest.spec, {})))
    # A component that is replaced takes its settings with it.
    still_read = override(manifest.settings, changes)
    given = {
        key: value
        for key, value in manifest.settings.items()
        if key in still_read and value != usual.get(key) and not is_stand_in(value)
        if not (key.startswith("task.") or key.endswith(_OF_ONE_START))
    }
    return Agent(manifest.agent, given, name=manifest.agent)


def refuse_to_write_in(source: Path, out: Path | None) -> None:
    if (out or Path("runs/new")).resolve().is_relative_to(source.resolve()):
        raise UsageError(
            f"The run to start from, {source}, has to stay as it is. "
            "Choose a folder outside it with --out."
        )


class Source:
    """The run that `--from` names, or `controller.start_from` for the controller alone."""

    def __init__(self, plan: Plan, path: Path | None) -> None:
        controller = plan.settings.controller.start_from
        if plan.start_from and controller:
            raise UsageError("Give --from or controller.start_from, not both.")
        self.whole = not controller
        self.run: Run = load(plan.start_from or controller, agent=plan.agent_with_code)
        refuse_to_write_in(self.run.path, path)
        difference = folder.spec_difference(self.run.spec, plan.manifest.spec, spaces_only=True)
        if difference:
            raise UsageError(f"The agent in {self.run.path} cannot serve this task: {difference}.")

    def reading_as_it_did(self, plan: Plan) -> Plan:
        """Its weights need observations, and actions, scaled as they were."""
        was = self.run.spec
        learned = {"parts": was.parts, "ignored": was.ignored, "actions": was.actions}
        spec = msgspec.structs.replace(plan.manifest.spec, **learned)
        return dataclasses.replace(plan, manifest=msgspec.structs.replace(plan.manifest, spec=spec))

    def with_its_weights(self, agent: AgentSpec, states: list[State]) -> tuple[list[State], Origin]:
        """Its seeds are taken in turn."""
        seeds, started = self.run.seeds, []
        for index, state in enumerate(states):
            given = self.run.train_states(seeds[index % len(seeds)])
            levels, kept = list(state.levels), dict[int, list[str]]()
            for height, old in self._heights(agent).items():
                if (before := given[old]) and (fresh := levels[height]):
                    same_below = old == height and "memory" in kept.get(height - 1, ())
                    pair = self.run.agent.levels[old], agent.levels[height]
                    levels[height], kept[height] = _start(*pair, before, fresh, same_below)
            has_plan = ["heads" in kept.get(height, ()) for height in range(1, len(levels))]
            progress = excused(agent, state.experience.progress, ~np.array(has_plan, bool))
            experience = state.experience._replace(progress=progress)
            started.append(State(tuple(levels), experience, state.envs))
        self._refuse_if_useless(agent, kept)
        return started, self._record(agent, kept)

    def _heights(self, agent: AgentSpec) -> dict[int, int]:
        """For each level, the one that it starts from. The top always pursues the task."""
        old, new = len(self.run.agent.levels) - 1, len(agent.levels) - 1
        if not (self.whole and old and new):
            return {0: 0}
        return {height: height for height in range(min(old, new))} | {new: old}

    def _refuse_if_useless(self, agent: AgentSpec, kept: dict[int, list[str]]) -> None:
        frozen = agent.levels[0].learns and not agent.levels[0].trains
        if not any(kept.values()) or (frozen and "heads" not in kept.get(0, ())):
            raise UsageError(
                f"The {'agent' if self.whole else 'controller'} in {self.run.path} does not fit "
                "this one. Give the same network settings as that run has."
            )
        old = {self.run.spec.goal_names[goal] for goal in self.run.agent.levels[0].spec.goals}
        if frozen and (unlearned := set(axes_of(agent.levels[0]).goals) - old):
            raise UsageError(
                f"The controller in {self.run.path} has not learned {min(unlearned)!r}. "
                "Remove controller.frozen, so that it can."
            )

    def _record(self, agent: AgentSpec, kept: dict[int, list[str]]) -> Origin:
        was, now = self.run.spec.goal_names, agent.task.goal_names
        return Origin(
            run=str(self.run.path),
            kept={
                height + 1: kept.get(height, [])
                for height, level in enumerate(agent.levels)
                if level.learns
            },
            added=[name for name in now if name not in was],
            removed=[name for name in was if name not in now],
        )


def _start(
    old: Level, new: Level, given: TrainState, fresh: TrainState, same_below: bool
) -> tuple[TrainState, list[str]]:
    was, now = axes_of(old), axes_of(new, None if same_below else "another")
    played, kept = transfer(old.learner.eval_params(given), was, fresh.params, now)
    # Another learner knows nothing of the weights that this one was still moving.
    params = played
    if type(old.learner) is type(new.learner):
        params, _ = transfer(given.params, was, fresh.params, now)
    own: Any = jax.tree.map(np.array, new.learner.init(played, new.spec))
    return fresh._replace(params=params, learner_state=own), kept
