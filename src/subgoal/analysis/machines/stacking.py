"""Folds a stack of memory machines into one that picks the same goals for the controller."""

from collections.abc import Callable, Sequence

from subgoal.analysis.machines.machine import START, Machine, Response
from subgoal.errors import UsageError

MAX_NODES = 100_000

Level = tuple[int, str | None]
"""A machine's node, and the goal that it is holding."""


def under(goal: str | None, state: str) -> str:
    """The symbol that a machine reads in `state`, while the level above it asks for `goal`."""
    return state if goal is None else f"{goal}/{state}"


def fold(
    machines: Sequence[Machine], states: Sequence[str], ends: Callable[[str, str], bool]
) -> Machine:
    """A node of the result is a node of each machine, with the goals that the upper ones hold.

    Args:
        machines: From the top down, as `explain` gives them for each level.
        states: Those in which the lowest machine can be asked for a goal.
        ends: Whether an upper machine's goal has ended in a state. It then picks another, and so
            do those below it.
    """

    def step(stack: tuple[Level, ...], state: str) -> tuple[str, tuple[Level, ...]]:
        asked, choosing, after = None, False, []
        for machine, (node, goal) in zip(machines, stack, strict=True):
            if goal is None or choosing or ends(goal, state):
                rule, choosing = machine.rule(node, under(asked, state)), True
                node, goal = rule.next, rule.goal
            asked = goal
            after.append((node, goal))
        # The lowest chooses every time, so it holds no goal.
        return after[-1][1], (*after[:-1], (after[-1][0], None))

    stacks: list[tuple[Level, ...]] = [tuple((machine.start, None) for machine in machines)]
    numbers = {stacks[0]: START}
    responses: dict[int, dict[str, Response]] = {}
    for number, stack in enumerate(stacks):
        if number == MAX_NODES:
            raise UsageError(f"The folded machine would have over {MAX_NODES:,} nodes.")
        for state in states:
            goal, following = step(stack, state)
            if numbers.setdefault(following, len(stacks)) == len(stacks):
                stacks.append(following)
            responses.setdefault(number, {})[state] = Response(goal, numbers[following])
    return Machine.from_responses(responses)
