"""What can be said of a machine for certain, on a task whose dynamics are known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from subgoal.analysis.grammars.trajectories import Trajectory
from subgoal.analysis.machines.exact import history_tree
from subgoal.analysis.machines.machine import START, Machine
from subgoal.analysis.solving.model import Model


def exact_return(machine: Machine, model: Model, names: Sequence[str]) -> float:
    """What the machine earns on average. `names` has the symbol of each of the model's states."""
    chances = {(state, machine.start): model.start[state] for state in model.first_states}
    total = 0.0
    for _ in range(model.horizon):
        following: dict[tuple[int, int], float] = defaultdict(float)
        for (state, node), chance in chances.items():
            rule = machine.rule(node, names[state])
            choice = model.choices.index(rule.goal)
            if not model.offered[choice, state]:
                choice = int(model.offered[:, state].argmax())
            total += chance * model.rewards[choice, state]
            for step_chance, target in model.after(choice, state):
                following[target, rule.next] += chance * step_chance
        chances = following
    return float(total)


def cover_every_history(
    trajectories: Iterable[Trajectory], model: Model, names: Sequence[str]
) -> bool:
    """Whether the agent that played these can meet nothing that they do not show."""
    if len(set(zip(names, model.observations, strict=True))) > len(set(names)):
        return False  # The agent can tell apart states that share a name.
    tree = history_tree(trajectories)
    reached = {(state, START) for state in model.first_states}
    for _ in range(model.horizon):
        following = set()
        for state, history in reached:
            if (response := tree[history].get(names[state])) is None:
                return False
            after = model.after(model.choices.index(response.goal), state)
            following |= {(target, response.next) for _, target in after}
        reached = following
    return True
