"""Hierarchical reinforcement learning with memory."""

import importlib
from typing import Any

from subgoal.errors import SubgoalError, TaskError, UsageError
from subgoal.tasks.registration import register_with_gymnasium
from subgoal.tasks.task import Goal, Task

__version__ = "0.1.0"

# These import JAX, which takes a second, so they are loaded when first used.
_LAZY = {
    "FiniteEnv": "subgoal.tasks.jax_env",
    "JaxEnv": "subgoal.tasks.jax_env",
    "Outcome": "subgoal.tasks.jax_env",
    "find_task": "subgoal.tasks.lookup",
    "Policy": "subgoal.agents.policy",
    "Grammar": "subgoal.analysis.grammars.grammar",
    "derive": "subgoal.analysis.grammars.derivation",
    "derives": "subgoal.analysis.grammars.derivation",
    "parse_grammar": "subgoal.analysis.grammars.reading",
    "read_grammar": "subgoal.analysis.grammars.reading",
    "find_clash": "subgoal.analysis.grammars.trajectories",
    "grammar_for": "subgoal.analysis.grammars.trajectories",
    "Machine": "subgoal.analysis.machines.machine",
    "MachineRule": "subgoal.analysis.machines.machine",
    "fold": "subgoal.analysis.machines.stacking",
    "solve": "subgoal.analysis.solving.solver",
    "explain": "subgoal.runs.explanation",
    "Run": "subgoal.runs.run",
    "check": "subgoal.runs.check",
    "discover": "subgoal.runs.discovery",
    "watch": "subgoal.reports.animation",
    "load": "subgoal.runs.run",
    "train": "subgoal.runs.train",
    "Study": "subgoal.studies.findings",
    "load_study": "subgoal.studies.findings",
    "study": "subgoal.studies.study",
    "reproduce": "subgoal.studies.study",
    "compare": "subgoal.studies.compare",
    "report": "subgoal.studies.write_up.report",
}

__all__ = ["Goal", "SubgoalError", "Task", "TaskError", "UsageError"]
__all__ += _LAZY


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'subgoal' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)


register_with_gymnasium()
