"""Folds two memory machines, one over the other, into one that picks the same goals."""

from collections.abc import Callable, Sequence

from subgoal.analysis.machines.machine import START, Machine, Response


def under(goal: str | None, state: str) -> str:
    """The symbol that a machine reads in `state`, while the level above it asks for `goal`."""
    return state if goal is None else f"{goal}/{state}"


def fold(
    upper: Machine, lower: Machine, states: Sequence[str], ends: Callable[[str, str], bool]
) -> Machine:
    """A node of the result is a node of each, with the goal that `upper` is holding.

    Args:
        upper: Picks a goal in the first state, and again whenever its goal has ended.
        lower: Picks a goal in every state. It reads `under(goal of upper, state)`.
        ends: Whether a goal of `upper` has ended in a state.
    """
    nodes: list[tuple[int, str | None, int]] = [(upper.start, None, lower.start)]
    numbers = {nodes[0]: START}
    responses: dict[int, dict[str, Response]] = {}
    for number, (upper_node, held, lower_node) in enumerate(nodes):
        responses[number] = {}
        for state in states:
            goal, upper_next = held, upper_node
            if goal is None or ends(goal, state):
                _, _, goal, upper_next, _ = upper.rule(upper_node, state)
            rule = lower.rule(lower_node, under(goal, state))
            following = (upper_next, goal, rule.next)
            if following not in numbers:
                numbers[following] = len(nodes)
                nodes.append(following)
            responses[number][state] = Response(rule.goal, numbers[following])
    return Machine.from_responses(responses)
