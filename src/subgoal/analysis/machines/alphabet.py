"""Decides which symbol stands for the state in which a goal is chosen."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from subgoal.analysis.grammars.trajectories import Trajectory
from subgoal.analysis.machines.arguments import ArgumentSymbols
from subgoal.analysis.machines.stacking import under
from subgoal.analysis.machines.watching import Moment, WatchedEpisode
from subgoal.tasks.arguments import split_goal
from subgoal.tasks.spec import TaskSpec
from subgoal.tasks.task import Task

MOST_OBSERVATIONS = 64
FIRST, TERMINAL = "start", "τ"
_MOST_NOVELTY = 0.02

Source = Literal["label", "observation", "last goal"]


class Alphabet:
    """The task's label; or else the observation, if those are few; or else the last goal."""

    def __init__(self, task: Task, spec: TaskSpec, records: Sequence[WatchedEpisode]) -> None:
        met = Counter(moment.sight for record in records for moment in record.moments)
        # The share seen only once estimates how often a new one turns up (Good, 1953).
        novelty = sum(count == 1 for count in met.values()) / met.total()
        few = len(met) <= MOST_OBSERVATIONS and novelty <= _MOST_NOVELTY
        self.source: Source = "label" if task.label else "observation" if few else "last goal"
        self._asked = dict.fromkeys(m.asked for record in records for m in record.moments)
        self._names, self.arguments = spec.goal_names, ArgumentSymbols(spec, records, self.state)

    def state(self, moment: Moment) -> str:
        if self.source != "last goal":
            return under(moment.asked, moment.sight)
        state = FIRST if moment.previous is None else after(moment.previous, moment.reached)
        return under(moment.asked, state)

    def foreseen(self, goals: Sequence[str]) -> list[str]:
        """The states that are known to be possible, whether or not an episode showed them."""
        if self.source != "last goal":
            return []
        bare = [split_goal(goal, self._names)[0] for goal in goals]
        states = [after(goal, reached) for goal in bare for reached in (True, False)]
        return [under(asked, state) for asked in self._asked for state in states]

    def trajectory(self, record: WatchedEpisode) -> Trajectory:
        goals = map(self.arguments, record.goals, record.moments, strict=True)
        pairs = zip(map(self.state, record.moments), goals, strict=True)
        symbols = [symbol for pair in pairs for symbol in pair]
        return (*symbols, record.last if record.last and self.source != "last goal" else TERMINAL)


def after(goal: str, reached: bool) -> str:
    return f"{goal}:{'reached' if reached else 'missed'}"


def apart_from_goals(state: str) -> str:
    """A grammar needs different names for states and goals, and a label may repeat a goal's."""
    return f"at:{state}"
