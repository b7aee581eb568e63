"""`train`: from a task to a run folder."""

import contextlib
import dataclasses
import math
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from subgoal.agents.agent import Agent
from subgoal.errors import UsageError, import_extra
from subgoal.garbage import collected_seldom
from subgoal.runs import checkpoint, folder, starting
from subgoal.runs.checkpoint import Bookmark, Checkpoint
from subgoal.runs.curve import draw_curve
from subgoal.runs.monitors import Callback, progress_bar, tensorboard
from subgoal.runs.plan import Plan, continue_plan, make_plan
from subgoal.runs.run import Run, Summary
from subgoal.runs.session import Session
from subgoal.settings.presets import DEFAULT_AGENT
from subgoal.tasks.goal_file import GoalSource
from subgoal.tasks.task import Task
from subgoal.training.runtime import make_driver


@collected_seldom()
def train(
    task: str | Path | Task,
    agent: str = DEFAULT_AGENT,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    seeds: int = 1,
    goals: GoalSource | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    target: float | None = None,
    callback: Callback | None = None,
    progress: bool = True,
) -> Run:
    """Train seeds `seed` to `seed + seeds - 1`, and evaluate them.

    Args:
        task: A `Task`, a built-in name, a Gymnasium id, or `path/to/file.py:name`.
        steps: The budget per seed, in moves. Give this or `episodes`, or neither for the default.
        goals: A goals file, or the `goals` of a discovery, in place of the task's own.
            The run keeps them, so they need not be given again.
        settings: Changes to the agent, such as `{"meta.learning_rate": 3e-4}`.
        out: The run folder. If it already holds this run, training resumes or extends it.
            By default, a new folder under `runs/`.
        target: Stop a seed once its greedy return reaches this.
        callback: Gets each seed's `Status` as training goes; returning True stops that seed.
        progress: Show a progress bar on standard error.
    """
    path = None if out is None else Path(out).expanduser()
    if goals is None and path and checkpoint.find(path):
        goals = folder.read_manifest(path).goals or None
    plan = make_plan(
        task,
        agent,
        goals,
        seed=seed,
        seeds=seeds,
        steps=steps,
        episodes=episodes,
        settings=settings,
    )
    if target is not None and not (math.isfinite(target) and plan.settings.run.evaluations):
        raise UsageError("A target needs to be a number, with run.evaluations above 0.")
    run = carry_out(plan, path, target, callback, progress, _say_how_to_resume)
    draw_curve(run)
    return run


def carry_out(
    plan: Plan,
    path: Path | None,
    target: float | None = None,
    callback: Callback | None = None,
    progress: bool = False,
    on_interrupt: Callable[[Path], None] | None = None,
) -> Run:
    if plan.settings.run.tensorboard:
        import_extra("tensorboardX", "tensorboard")
    donor = None
    if path and checkpoint.find(path):
        plan = continue_plan(plan, path)
    elif donor := starting.find_donor(plan):
        plan = dataclasses.replace(plan, manifest=starting.with_donor_scaling(plan, donor))
    manifest = plan.manifest
    agent = Agent(plan.settings, manifest.outline)
    driver = make_driver(plan.task, agent, plan.settings, plan.step_seconds)
    starting.refuse_if_too_large(plan, driver.shapes)
    states, bookmark = starting.new_states(plan, agent, driver.shapes, donor), Bookmark()

    title = f"{manifest.task} {manifest.agent}"
    path = path or folder.unused_folder(Path("runs"), title)
    with folder.sole_writer(path), contextlib.ExitStack() as stack:
        if checkpoint.find(path):
            saved = Checkpoint(path)
            states = [
                saved.read(driver.shapes, str(seed), to_device=True) for seed in manifest.seeds
            ]
            bookmark = saved.bookmark
        folder.write_description(path, manifest, plan.tables)
        groups = [stack.enter_context(contextlib.closing(g)) for g in driver.groups(states)]
        del states
        session = Session(plan, path, agent, driver, groups, bookmark)
        monitors = [stack.enter_context(tensorboard(path))] if plan.settings.run.tensorboard else []
        if progress:
            monitors.append(
                stack.enter_context(progress_bar(title, plan.budget, len(manifest.seeds)))
            )
        (path / folder.SUMMARY).unlink(missing_ok=True)
        try:
            session.train(monitors, callback, target)
        except KeyboardInterrupt:
            if on_interrupt:
                on_interrupt(path)
            raise
        folder.write_json(path / folder.SUMMARY, _summarise(session))
    return Run(path, plan.task)


def _say_how_to_resume(path: Path) -> None:
    print(f"Stopped. To resume, train the same again with --out {path}", file=sys.stderr)


def _summarise(session: Session) -> Summary:
    lanes, manifest = session.lanes, session.plan.manifest
    seconds = session.seconds
    results = [
        evaluation.of_seed(seed, lanes[seed].steps, lanes[seed].episodes)
        for seed, evaluation in session.evaluate(list(lanes.values()), "final").items()
    ]
    return Summary(task=manifest.task, agent=manifest.agent, seconds=seconds, seeds=results)
