"""A small machine that repeats most choices, where the states do not explain them all."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, Int

from subgoal.analysis.grammars.trajectories import Trajectory
from subgoal.analysis.machines.machine import START, Machine, Response

MOST_NODES = 6
LEAST_GAIN = 0.01
"""The share of choices that one more node must explain."""
_RULE_COST = 2
"""Choices that a rule must explain. Any rule can be fitted to one."""
_RESTARTS = 6
_MOST_CHOICES = 64
_MOST_TRIES = 400

NextNodes = Int[np.ndarray, "nodes states"]


class _Sample:
    """Trajectories as padded arrays. Once the next nodes are fixed, the best goals are a count."""

    def __init__(self, trajectories: Iterable[Trajectory]) -> None:
        repeats = Counter(trajectory[:-1][: 2 * _MOST_CHOICES] for trajectory in trajectories)
        self.state_names = list(dict.fromkeys(state for each in repeats for state in each[::2]))
        self.goal_names = list(dict.fromkeys(goal for each in repeats for goal in each[1::2]))
        state_codes = {name: code for code, name in enumerate(self.state_names)}
        shape = (max(map(len, repeats)) // 2, len(repeats))
        self.states, self.goals, self.weights = np.zeros((3, *shape), int)
        for column, (trajectory, count) in enumerate(repeats.items()):
            rows = slice(len(trajectory) // 2)
            self.states[rows, column] = [state_codes[state] for state in trajectory[::2]]
            self.goals[rows, column] = [self.goal_names.index(goal) for goal in trajectory[1::2]]
            self.weights[rows, column] = count

    def counts(self, next_nodes: NextNodes) -> Float[np.ndarray, "nodes states goals"]:
        nodes = np.full_like(self.states, START)
        for row in range(1, len(nodes)):
            nodes[row] = next_nodes[nodes[row - 1], self.states[row - 1]]
        shape = (*next_nodes.shape, len(self.goal_names))
        cells = (nodes * shape[1] + self.states) * shape[2] + self.goals
        return np.bincount(cells.ravel(), self.weights.ravel(), np.prod(shape)).reshape(shape)

    def score(self, next_nodes: NextNodes) -> float:
        explained = self.counts(next_nodes).max(axis=-1)
        return (explained.sum() - _RULE_COST * np.count_nonzero(explained)) / self.weights.sum()


def closest_machine(trajectories: Iterable[Trajectory], most_nodes: int = MOST_NODES) -> Machine:
    """Adds nodes for as long as they explain more choices."""
    sample, random = _Sample(trajectories), np.random.default_rng(0)
    best = np.zeros((1, len(sample.state_names)), int)
    for nodes in range(2, most_nodes + 1):
        # Some behaviour needs two more nodes before it gains from either, but seldom three.
        if nodes > len(best) + 2:
            break
        grown = best[np.arange(nodes) % len(best)]
        starts = [grown, *random.integers(nodes, size=(_RESTARTS, *grown.shape))]
        found = max((_climb(sample, start, random) for start in starts), key=sample.score)
        if sample.score(found) > sample.score(best) + LEAST_GAIN * (nodes - len(best)):
            best = found
    responses: dict[int, dict[str, Response]] = {}
    counts = sample.counts(best)
    for node, state in np.argwhere(counts.any(axis=-1)).tolist():
        response = Response(sample.goal_names[counts[node, state].argmax()], int(best[node, state]))
        responses.setdefault(node, {})[sample.state_names[state]] = response
    return Machine.from_responses(responses)


def _climb(sample: _Sample, next_nodes: NextNodes, random: np.random.Generator) -> NextNodes:
    """Change one next node at a time, until no change helps."""
    nodes = len(next_nodes)
    changes = random.permutation(np.argwhere(np.ones((*next_nodes.shape, nodes))))
    score, last_gain = sample.score(next_nodes), 0
    for attempt in range(_MOST_TRIES):
        if attempt > last_gain + len(changes):
            break
        node, state, following = changes[attempt % len(changes)]
        if next_nodes[node, state] != following:
            changed = next_nodes.copy()
            changed[node, state] = following
            if (new_score := sample.score(changed)) > score:
                next_nodes, score, last_gain = changed, new_score, attempt
    return next_nodes
