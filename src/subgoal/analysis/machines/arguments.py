"""How a level's arguments are told: as symbols of its machine if the states decide them, and by
what they follow in the observation."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from subgoal.analysis.machines.watching import Moment, WatchedEpisode
from subgoal.tasks.arguments import with_argument
from subgoal.tasks.spaces import path_name
from subgoal.tasks.spec import ArgumentSpec, TaskSpec
from subgoal.tasks.words import words_of

_MOST_SYMBOLS = 64
_DECIDED = 0.95
_MOST_LISTED = 5
_OFTEN, _FEWEST_USES = 0.8, 5
_STANDS_OUT = 0.25
"""A word is reported if it makes a value likelier by so much."""


@dataclass(frozen=True)
class WordRule:
    """With this word in the text, an element of the argument mostly has this value."""

    word: str
    element: int
    value: int
    share: float


@dataclass(frozen=True)
class ArgumentAccount:
    """The arguments that one goal was chosen with."""

    goal: str
    choices: int
    in_machine: bool
    """Whether the machine picks them. If not, it names the goal, and the network the argument."""
    usual: dict[str, float]
    """The commonest, with their shares. Positions within reach of one another count as one."""
    copies: dict[str, float]
    """Parts of the observation that they mostly equal, with how often."""
    words: tuple[WordRule, ...]


class ArgumentSymbols:
    """Writes a goal with its argument, if the states so far nearly always decide that."""

    def __init__(
        self, task: TaskSpec, records: Sequence[WatchedEpisode], state: Callable[[Moment], str]
    ) -> None:
        self._spaces = task.spaces
        self._leaders = dict[str, list[np.ndarray]]()
        for goal, space in self._spaces.items():
            self._leaders[goal] = _leaders(space, _moments(records, goal))
            if len(self._leaders[goal]) > _MOST_SYMBOLS or not self._decided(goal, records, state):
                del self._leaders[goal]

    def __contains__(self, goal: str) -> bool:
        return goal in self._leaders

    def __call__(self, goal: str, moment: Moment) -> str:
        if goal not in self or moment.argument is None:
            return goal
        return _symbol(goal, self._spaces[goal], self._leaders[goal], moment.argument)

    def _decided(
        self, goal: str, records: Sequence[WatchedEpisode], state: Callable[[Moment], str]
    ) -> bool:
        """A history that was met only once would seem to decide anything, so it does not count."""
        after = defaultdict[int, Counter[str]](Counter)
        for record in records:
            histories = itertools.accumulate(
                map(state, record.moments), lambda *p: hash(p), initial=0
            )
            for history, moment, chosen in zip(
                list(histories)[1:], record.moments, record.goals, strict=True
            ):
                if chosen == goal:
                    after[history][self(goal, moment)] += 1
        again = [symbols for symbols in after.values() if symbols.total() > 1]
        agreeing = sum(max(symbols.values()) - 1 for symbols in again)
        return bool(again) and agreeing >= _DECIDED * sum(each.total() - 1 for each in again)


def accounts(
    task: TaskSpec, records: Sequence[WatchedEpisode], symbols: ArgumentSymbols
) -> Iterator[ArgumentAccount]:
    for (goal, space), pointers in zip(task.spaces.items(), task.pointers, strict=True):
        if not (moments := _moments(records, goal)):
            continue
        leaders = _leaders(space, moments)
        counts = Counter(_symbol(goal, space, leaders, moment.argument) for moment in moments)
        usual = {symbol: n / len(moments) for symbol, n in counts.most_common(_MOST_LISTED)}
        copies = dict(_copies(task, space, pointers, moments))
        words = () if space.within else tuple(_word_rules(moments))
        yield ArgumentAccount(goal, len(moments), goal in symbols, usual, copies, words)


def _moments(records: Sequence[WatchedEpisode], goal: str) -> list[Moment]:
    pairs = (pair for record in records for pair in zip(record.moments, record.goals, strict=True))
    return [moment for moment, chosen in pairs if chosen == goal]


def _near(space: ArgumentSpec, one: np.ndarray, other: np.ndarray) -> bool:
    return math.dist(np.ravel(one), np.ravel(other)) <= (space.within or 0)


def _leaders(space: ArgumentSpec, moments: Sequence[Moment]) -> list[np.ndarray]:
    """Each stands for the later arguments that are near it. One too many ends the search."""
    leaders: list[np.ndarray] = []
    for moment in moments:
        if len(leaders) <= _MOST_SYMBOLS and not any(
            _near(space, moment.argument, x) for x in leaders
        ):
            leaders.append(moment.argument)
    return leaders


def _symbol(goal: str, space: ArgumentSpec, leaders: list[np.ndarray], argument: np.ndarray) -> str:
    return with_argument(
        goal, space, next((x for x in leaders if _near(space, argument, x)), argument)
    )


def _copies(
    task: TaskSpec, space: ArgumentSpec, pointers: Sequence[tuple[int, int]], moments: list[Moment]
) -> Iterator[tuple[str, float]]:
    for number, start in pointers:
        stretch, part = slice(start, start + space.size), task.parts[number]
        shown = (np.ravel(moment.seen[number])[stretch] for moment in moments)
        share = np.mean([_near(space, x, m.argument) for x, m in zip(shown, moments, strict=True)])
        whole = math.prod(part.shape) == space.size
        if share >= _OFTEN:
            yield path_name(part.path) + f"[{start}:{stretch.stop}]" * (not whole), float(share)


def _word_rules(moments: list[Moment]) -> Iterator[WordRule]:
    """From each goal's first choice under a text. Later ones are often second guesses."""
    texts = [[x for x in moment.seen if isinstance(x, str)] for moment in moments]
    firsts = [n for n in range(len(moments)) if not n or texts[n] != texts[n - 1]]
    arguments = np.array([np.ravel(moments[n].argument) for n in firsts])
    said = [{word for text in texts[n] for word in words_of(text)} for n in firsts]
    rules = []
    for word in sorted({word for words in said for word in words}):
        uses = np.array([word in words for words in said])
        for element, values in enumerate(arguments.T):
            value, count = Counter(values[uses].tolist()).most_common(1)[0]
            share = count / int(uses.sum())
            stands_out = share - np.mean(values == value) >= _STANDS_OUT
            if uses.sum() >= _FEWEST_USES and share >= _OFTEN and stands_out:
                rules.append(WordRule(word, element, value, share))
    yield from sorted(rules, key=lambda rule: (rule.element, rule.value))
