"""`train`: from a task to a run folder."""

import contextlib
import dataclasses
import math
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from subgoal.agents.resolution import AgentSource
from subgoal.agents.spec import AgentSpec
from subgoal.analysis.checking.findings import unread_text
from subgoal.errors import UsageError, import_extra
from subgoal.runs import checkpoint, folder, migration, outputs, starting
from subgoal.runs.checkpoint import Metadata
from subgoal.runs.curve import draw_curve
from subgoal.runs.monitors import Callback, evaluation_progress, progress_bar, tensorboard
from subgoal.runs.plan import Plan, continue_plan, make_plan
from subgoal.runs.run import Run, Summary
from subgoal.runs.session import Session
from subgoal.runs.source import Source, inherited_agent, refuse_to_write_in
from subgoal.settings.parsing import flatten
from subgoal.settings.presets import DEFAULT_AGENT
from subgoal.tasks.fingerprint import fingerprint, steady
from subgoal.tasks.goal_file import GoalSource
from subgoal.tasks.lookup import find_task
from subgoal.tasks.observations import describe_part
from subgoal.tasks.spaces import path_name
from subgoal.tasks.task import Task
from subgoal.training.driver import closing
from subgoal.training.runtime import make_driver
from subgoal.training.state import new_state


def train(
    task: str | Path | Task,
    agent: AgentSource = DEFAULT_AGENT,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    seeds: int = 1,
    goals: GoalSource | None = None,
    settings: Mapping[str, Any] | None = None,
    start_from: Run | str | Path | None = None,
    out: str | Path | None = None,
    target: float | None = None,
    callback: Callback | None = None,
    progress: bool = True,
) -> Run:
    """Train an agent on a task, evaluate it, and save it in a run folder.

    Args:
        task: A `Task`, a built-in name, a Gymnasium id, or `path/to/file.py:name`.
        agent: A stock agent's name, an `Agent`, or `path/to/file.py:name`.
        steps: The budget per seed, in moves. Give this or `episodes`, or neither for the default.
        episodes: The budget per seed, in episodes.
        seed: The first seed.
        seeds: How many seeds to train, counting up from that.
        goals: A goals file, or the `goals` of a discovery, in place of the task's own. The run
            keeps them, so they need not be given again.
        settings: Changes to the agent, such as `{"meta.learning_rate": 3e-4}`.
        start_from: A run, or its folder, whose weights to start with. Goals are matched by name.
            Unless you name another agent, its agent and settings are taken too.
        out: The run folder. If it already holds this run, training resumes or extends it. By
            default, a new folder under `runs/`.
        target: Stop a seed once its greedy return reaches this.
        callback: Gets each seed's `Status` as training goes; returning True stops that seed.
        progress: Show a progress bar on standard error.

    Example:
        >>> run = subgoal.train("corridor", out="runs/corridor")
        >>> run.summary.seeds[0].mean_return
        1.0
    """
    path = None if out is None else Path(out).expanduser()
    resumed = path if path and checkpoint.find(path) else None
    source = start_from.path if isinstance(start_from, Run) else start_from
    source = None if source is None else Path(source).expanduser()
    agent, settings = migration.as_it_was_meant(path, agent, flatten(settings or {}))
    if source:
        refuse_to_write_in(source, path)
        agent = inherited_agent(resumed or source, agent, settings)
    if goals is None and (earlier := resumed or source):
        manifest = folder.read_manifest(earlier)
        if manifest.goals and (resumed or manifest.task == find_task(task).name):
            goals = manifest.goals
    plan = make_plan(
        task,
        agent,
        goals,
        source,
        seed=seed,
        seeds=seeds,
        steps=steps,
        episodes=episodes,
        settings=settings,
    )
    if target is not None and not (math.isfinite(target) and plan.settings.run.evaluations):
        raise UsageError("A target needs to be a number, with run.evaluations above 0.")
    for finding in unread_text(plan.manifest.spec):
        _say(finding.message)
    for part in plan.manifest.spec.parts:
        if progress and part.kind == "words":
            _say(f"The {path_name(part.path)} is read as {describe_part(part)}.")
    run = carry_out(plan, path, target, callback, progress, _say)
    try:
        draw_curve(run)
    except UsageError as error:
        _say(f"The learning curve is not drawn. {error}")
    return run


def carry_out(
    plan: Plan,
    path: Path | None,
    target: float | None = None,
    callback: Callback | None = None,
    progress: bool = False,
    say: Callable[[object], None] = lambda _: None,
) -> Run:
    if plan.settings.run.tensorboard:
        import_extra("tensorboardX", "tensorboard")
    source = None
    if path and checkpoint.find(path):
        plan = continue_plan(plan, path)
    elif plan.start_from or plan.settings.controller.start_from:
        source = Source(plan, path)
        plan = source.reading_as_it_did(plan)
    agent = AgentSpec(plan.settings, plan.manifest.spec)
    manifest = msgspec.structs.replace(plan.manifest, parameters=agent.count_weights())
    driver = make_driver(
        plan.task, agent, plan.settings, plan.step_seconds, plan.rewards + manifest.spec.rewards
    )
    starting.refuse_if_too_large(plan, driver.shapes)
    states = [new_state(agent, seed, driver.shapes) for seed in manifest.seeds]
    if source:
        states, manifest.origin = source.with_its_weights(agent, states)
        say(manifest.origin)
    plan, metadata = dataclasses.replace(plan, manifest=manifest), Metadata()

    title = f"{manifest.task} {manifest.agent}"
    path = path or folder.unused_folder(Path("runs"), title)
    with folder.sole_writer(path), closing(driver), contextlib.ExitStack() as stack:
        if saved := checkpoint.find(path):
            states, metadata = starting.resumed_states(plan, path, agent, driver.shapes)
            outputs.save_outputs(path, {})
            migration.keep_originals(path, saved)
        elif (path / folder.SUMMARY).exists():
            raise UsageError(
                f"{path} holds a finished run whose checkpoints are gone, so it cannot go on. "
                "Choose another folder with --out."
            )
        else:
            folder.write_description(path, manifest, plan.tables)
        groups = driver.groups(states)
        del states
        session = Session(plan, path, agent, driver, groups, metadata)
        # Only now is it sure that the run can go on.
        (path / folder.SUMMARY).unlink(missing_ok=True)
        folder.write_description(path, manifest, plan.tables)
        stack.callback(_forget_what_training_changed, plan, path)
        log = stack.enter_context(tensorboard(path)) if plan.settings.run.tensorboard else None
        bar = progress_bar(title, plan.budget, len(manifest.seeds)) if progress else None
        try:
            with bar or contextlib.nullcontext() as monitor:
                session.train(monitor, log, callback, target)
        except KeyboardInterrupt:
            say(f"Stopped. To resume, train the same again with --out {path}")
            raise
        folder.write_json(path / folder.SUMMARY, _summarise(session, progress))
    return Run(path, plan.task, agent=plan.agent_with_code)


def _forget_what_training_changed(plan: Plan, path: Path) -> None:
    """In a notebook, a counter or a log in the task's code would otherwise pass for an edit."""
    before, now = plan.manifest.fingerprint, fingerprint(plan.task, plan.settings.code)
    if len(kept := steady(now, before)) < len(before):
        manifest = msgspec.structs.replace(plan.manifest, fingerprint=kept)
        folder.write_json(path / folder.MANIFEST, manifest)


def _say(message: object) -> None:
    print(message, file=sys.stderr)


def _summarise(session: Session, progress: bool) -> Summary:
    seeds, manifest = session.seeds, session.plan.manifest
    seconds, ticker = session.seconds, evaluation_progress() if progress else None
    results = [
        evaluation.of_seed(seed, seeds[seed].steps, seeds[seed].episodes)
        for seed, evaluation in session.evaluate(list(seeds.values()), "final", ticker).items()
    ]
    findings = list(unread_text(manifest.spec))
    return Summary(manifest.task, manifest.agent, seconds, results, findings)
