"""The smallest machine that repeats every choice of some trajectories.

The trajectories form a tree, which is a machine with a node for each history. Merging its nodes
greedily (RPNI; Oncina and García, 1992) gives a small machine, and backtracking over the merges
gives the smallest. That is NP-hard, so the search has a budget.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from subgoal.analysis.grammars.trajectories import Trajectory
from subgoal.analysis.machines.machine import START, Machine, Response

MAX_WORK = 1_500_000
"""Pairs of nodes compared, before the search settles for the best machine so far."""
_MAX_GREEDY_WORK = 10_000_000
"""Past this, even the first machine keeps the rest of its nodes unmerged."""
_CANDIDATES_COMPARED = 8
_HISTORIES_COMPARED = 300

Tree = list[dict[str, Response]]
Edge = tuple[int, str]


class Fit(NamedTuple):
    machine: Machine
    least_nodes: int
    """No machine with fewer nodes repeats the trajectories."""


def smallest_machine(trajectories: Iterable[Trajectory]) -> Fit:
    """The trajectories must not contradict each other."""
    tree = history_tree(trajectories)
    least = _mutually_distinct(tree)
    merger = _Merger(tree)
    # Each generator makes one decision at a time, and takes it back when it is next resumed.
    decisions = [merger.decide()]
    while decisions and merger.most_nodes >= least:
        if merger.best and merger.work > MAX_WORK:
            return Fit(merger.best, least)
        if next(decisions[-1], False):
            decisions.append(merger.decide())
        else:
            decisions.pop()
    assert merger.best is not None
    return Fit(merger.best, merger.best.nodes)


def history_tree(trajectories: Iterable[Trajectory]) -> Tree:
    tree: Tree = [{}]
    for trajectory in trajectories:
        node = START
        for state, goal in zip(trajectory[::2], trajectory[1::2], strict=False):
            node = tree[node].setdefault(state, Response(goal, len(tree))).next
            if node == len(tree):
                tree.append({})
    return tree


def _mutually_distinct(tree: Tree) -> int:
    """The size of a set of histories of which no two can share a node: a lower bound."""
    nodes = range(min(len(tree), _HISTORIES_COMPARED))
    rivals: list[set[int]] = [set() for _ in nodes]

    def differ(first: int, second: int) -> bool:
        pairs = [(first, second)]
        while pairs:
            one, other = (tree[node] for node in pairs.pop())
            for state in one.keys() & other.keys():
                (goal, left), (other_goal, right) = one[state], other[state]
                known = left in nodes and right in nodes
                if goal != other_goal or (known and left in rivals[right]):
                    return True
                if not known:
                    pairs.append((left, right))
        return False

    # A child's number is above its parent's, so this order settles children first.
    for node, other in itertools.combinations(reversed(nodes), 2):
        if differ(node, other):
            rivals[node].add(other)
            rivals[other].add(node)
    size, candidates = 0, set(nodes)
    while candidates:
        candidates &= rivals[max(candidates, key=lambda node: len(rivals[node] & candidates))]
        size += 1
    return size


class _Merger:
    """Grows a set of kept nodes. Each node next to them is either merged into one, or kept too."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.kept = tree, [START]
        self.best: Machine | None = None
        self.most_nodes = len(tree)
        self.work = 0

    def decide(self) -> Iterator[bool]:
        """Yield with each way to settle one more node. With none left, record the machine."""
        if not (edges := self._unsettled()):
            self._record()
            return
        # The node with the fewest options fails soonest.
        options = {edge: self._hosts(edge) for edge in edges[:_CANDIDATES_COMPARED]}
        edge = min(options, key=lambda edge: len(options[edge]))
        source, state = edge
        original = self.tree[source][state]
        for host in options[edge]:
            if len(self.kept) <= self.most_nodes:
                _, added = self._merge(edge, host)
                yield True
                self._undo(edge, original, added)
        if len(self.kept) < self.most_nodes:
            self.kept.append(original.next)
            yield True
            self.kept.pop()

    def _unsettled(self) -> list[Edge]:
        """Edges from a kept node to one that is not kept and still has choices to explain."""
        kept = set(self.kept)
        return [
            (node, state)
            for node in self.kept
            for state, response in self.tree[node].items()
            if response.next not in kept and self.tree[response.next]
        ]

    def _hosts(self, edge: Edge) -> list[int]:
        """The kept nodes that the edge could lead to. Its own comes first: it reads best."""
        source, state = edge
        original, hosts = self.tree[source][state], []
        for host in sorted(self.kept, key=lambda node: node != source):
            if self.work > _MAX_GREEDY_WORK:
                break
            fits, added = self._merge(edge, host)
            self._undo(edge, original, added)
            if fits:
                hosts.append(host)
        return hosts

    def _merge(self, edge: Edge, host: int) -> tuple[bool, list[Edge]]:
        """Point the edge at `host`, and fold in the subtree that hung from it."""
        source, state = edge
        goal, subtree = self.tree[source][state]
        self.tree[source][state] = Response(goal, host)
        pairs, added = [(host, subtree)], list[Edge]()
        while pairs:
            self.work += 1
            target, folded = pairs.pop()
            for state, response in self.tree[folded].items():
                if (present := self.tree[target].get(state)) is None:
                    self.tree[target][state] = response
                    added.append((target, state))
                elif present.goal == response.goal:
                    pairs.append((present.next, response.next))
                else:
                    return False, added
        return True, added

    def _undo(self, edge: Edge, original: Response, added: list[Edge]) -> None:
        for node, state in added:
            del self.tree[node][state]
        self.tree[edge[0]][edge[1]] = original

    def _record(self) -> None:
        # Nothing follows an edge into a leaf, so it may as well stay where it is.
        responses = {
            node: {
                state: response if response.next in self.kept else Response(response.goal, node)
                for state, response in self.tree[node].items()
            }
            for node in self.kept
        }
        self.best, self.most_nodes = Machine.from_responses(responses), len(self.kept) - 1
