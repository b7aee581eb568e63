"""Explains the meta-controller of a trained run, and saves its machine."""

from pathlib import Path

from subgoal.analysis.machines.explanation import Explanation
from subgoal.analysis.machines.extraction import explain_policy
from subgoal.errors import UsageError
from subgoal.runs.outputs import save_outputs
from subgoal.runs.plan import whole_number
from subgoal.runs.run import Run, reopened
from subgoal.tasks.task import Task

EPISODES = 200
_MAX_EPISODES = 100_000


def explain(
    run: Run | str | Path,
    task: str | Path | Task | None = None,
    *,
    seed: int | None = None,
    episodes: int | None = None,
    level: int | None = None,
) -> Explanation:
    """A trained meta-controller as a grammar and a memory machine, found by watching it play.

    Args:
        run: A run, or its folder. One with components of your own has to come from `load`.
        task: The run's task again, if it is your own and `run` is a folder.
        seed: Selects a trained seed; by default the first.
        episodes: The machine is built from this many, 200 by default, and tested on as many more.
        level: Which level, where the controller is 1; by default the top.

    Example:
        >>> subgoal.explain(subgoal.train("corridor")).needs_memory
        True
    """
    count = whole_number("episodes", EPISODES if episodes is None else episodes, 1, _MAX_EPISODES)
    run = reopened(run, task)
    if not run.settings.goals.hierarchy:
        raise UsageError(
            f"{run.path} holds a flat agent, which has no meta-controller to explain. "
            "Train a hierarchical agent, such as the default one, on a task with goals."
        )
    top = len(run.agent.levels)
    level = whole_number("level", top if level is None else level, 2, top)
    return explain_policy(run.policy(seed), run.task, count, level)


def save_explanation(explanation: Explanation, folder: Path, name: str) -> dict[str, Path]:
    """Write the picture, the Graphviz text and the grammar. Returns their paths by suffix."""
    texts = {"svg": explanation.svg, "dot": explanation.dot, "grammar": explanation.program}
    paths = {suffix: folder / f"{name}.{suffix}" for suffix in texts}
    save_outputs(folder, {paths[suffix].name: text.encode() for suffix, text in texts.items()})
    return paths
