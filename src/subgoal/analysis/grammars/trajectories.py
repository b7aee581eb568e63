"""How much memory a set of trajectories needs, and a grammar that derives them."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from subgoal.analysis.grammars.grammar import Arrive, Choose, End, Grammar, Rule, Start
from subgoal.analysis.grammars.symbols import spell
from subgoal.errors import UsageError

Trajectory = tuple[str, ...]
"""States and goals in turn, from a start state to a terminal state."""

MAX_COMPARISONS = 20_000_000


@dataclass(frozen=True)
class Place:
    """One goal choice. Both numbers count from 0."""

    trajectory: int
    choice: int
    goal: str
    before: Trajectory
    """The trajectory up to and including the state in which the goal is chosen."""


@dataclass(frozen=True)
class Clash:
    """One state followed by two different goals."""

    state: str
    first: Place
    second: Place

    def __str__(self) -> str:
        first, second = (
            f"{spell([place.goal])} in `{abridged((*place.before, place.goal))}`"
            for place in (self.first, self.second)
        )
        return f"{spell([self.state])} is followed by {first}, but by {second}"


def abridged(symbols: Trajectory, most: int = 16) -> str:
    """The last symbols, for a message."""
    return "... " * (len(symbols) > most) + spell(symbols[-most:])


def as_trajectory(symbols: str | Iterable[str]) -> Trajectory:
    trajectory = tuple(symbols.split() if isinstance(symbols, str) else map(str, symbols))
    if len(trajectory) < 3 or len(trajectory) % 2 == 0:
        raise UsageError(
            f"`{abridged(trajectory)}` is not a trajectory. Give states and goals in turn, "
            "from a start state to a terminal state, as in `s3 g6 s6 g0 s0`."
        )
    return trajectory


def find_clash(trajectories: Iterable[str | Sequence[str]]) -> Clash | None:
    """The proof that no agent without memory produces these (Theorem 1), if there is one.

    Args:
        trajectories: Each is a sequence of names, or a string of them separated by spaces.
    """
    return _first_clash(list(map(as_trajectory, trajectories)), remember=False)


def find_contradiction(trajectories: Iterable[str | Sequence[str]]) -> Clash | None:
    """Two goals after the very same states, which no deterministic agent produces."""
    return _first_clash(list(map(as_trajectory, trajectories)), remember=True)


def _first_clash(trajectories: list[Trajectory], remember: bool) -> Clash | None:
    def place(index: int, at: int) -> Place:
        return Place(index, at // 2, trajectories[index][at + 1], trajectories[index][: at + 1])

    first_met: dict[Hashable, tuple[int, int]] = {}
    for index, trajectory in enumerate(trajectories):
        earlier = None
        for at in range(0, len(trajectory) - 1, 2):
            # Where a history was first met identifies it, so no key grows with its length.
            key = (earlier if remember else None, trajectory[at])
            earlier = first_met.setdefault(key, (index, at))
            if trajectories[earlier[0]][earlier[1] + 1] != trajectory[at + 1]:
                return Clash(trajectory[at], place(*earlier), place(index, at))
    return None


def grammar_for(trajectories: Iterable[str | Sequence[str]]) -> Grammar:
    """A grammar that derives the trajectories, with the least possible `k`.

    Args:
        trajectories: Each is a sequence of names, or a string of them separated by spaces.

    Example:
        >>> subgoal.grammar_for(["s3 g6 s6 g5 s5 g6 s6 g0 s0"]).k
        1
    """
    distinct = list(dict.fromkeys(map(as_trajectory, trajectories)))
    if not distinct:
        raise UsageError("There are no trajectories. Give at least one.")
    if contradiction := find_contradiction(distinct):
        raise UsageError(f"No deterministic agent produces these trajectories: {contradiction}.")
    rules: list[Rule] = [Start(trajectory[0]) for trajectory in distinct]
    rules += _choose_rules(distinct)
    steps = dict.fromkeys(
        step for t in distinct for step in zip(t[:-3:2], t[1::2], t[2::2], strict=False)
    )
    rules += [Arrive(*step) for step in steps]
    rules += [End(*trajectory[-3:]) for trajectory in distinct]
    return Grammar(tuple(dict.fromkeys(rules)))


def _choose_rules(trajectories: list[Trajectory]) -> Iterator[Choose]:
    """Group the choices by state, then split each group by earlier states until it has one goal.

    A group is split only when two of its choices differ, so no rule reads more than it must.
    """
    by_state = defaultdict(list)
    for trajectory in trajectories:
        for at in range(0, len(trajectory) - 1, 2):
            by_state[trajectory[at]].append((trajectory, at))
    groups = deque((0, group) for group in by_state.values())
    comparisons = 0
    while groups:
        depth, group = groups.popleft()
        settled = group
        if len({trajectory[at + 1] for trajectory, at in group}) > 1:
            # Those with no earlier state left keep the short rule; longer rules override it.
            settled = []
            by_earlier: dict[str, list[tuple[Trajectory, int]]] = defaultdict(list)
            for choice in group:
                trajectory, at = choice
                earlier = at - 2 * depth - 2
                (by_earlier[trajectory[earlier]] if earlier >= 0 else settled).append(choice)
            groups.extend((depth + 1, smaller) for smaller in by_earlier.values())
        if settled:
            trajectory, at = settled[0]
            history = trajectory[at - 2 * depth : at : 2][::-1]
            yield Choose(trajectory[at], history, trajectory[at + 1])
        comparisons += len(group) + depth
        if comparisons > MAX_COMPARISONS:
            raise UsageError(
                f"The least k is at least {depth:,}, and finding it is past the limit of "
                f"{MAX_COMPARISONS:,} comparisons. Give fewer or shorter trajectories."
            )
