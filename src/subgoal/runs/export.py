"""`export`: a trained agent as two files that run without subgoal."""

from pathlib import Path

from subgoal.agents.resolution import AgentSource
from subgoal.analysis.machines.programming import GrammarSource
from subgoal.exporting.bundling import bundle
from subgoal.exporting.model import to_onnx
from subgoal.runs.outputs import save_outputs
from subgoal.runs.run import Run, player_of, reopened
from subgoal.tasks.task import Task

MODEL, RUNNER = "policy.onnx", "policy.py"


def export(
    run: Run | str | Path,
    out: str | Path,
    *,
    task: str | Path | Task | None = None,
    agent: AgentSource | None = None,
    seed: int | None = None,
    grammar: GrammarSource | None = None,
) -> Path:
    """Write `policy.onnx`, and `policy.py` to play it with only NumPy and onnxruntime.

    Args:
        run: A run, or its folder.
        out: The folder for the two files. It is returned.
        task: The run's task, to check against it. The files hold none of its code.
        agent: The run's agent again, if it has components of your own.
        seed: A trained seed; by default the first.
        grammar: A grammar, or its file, to choose the goals in place of the meta-controller.

    Example:
        >>> folder = subgoal.export(subgoal.train("corridor"), "exported")
        >>> sorted(path.name for path in folder.glob("policy.*"))
        ['policy.onnx', 'policy.py']
    """
    model = to_onnx(player_of(reopened(run, task, agent), seed, grammar))
    runner = bundle("subgoal.exporting.runner", "Policy")
    folder = Path(out).expanduser()
    save_outputs(folder, {MODEL: model.SerializeToString(), RUNNER: runner.encode()})
    return folder
