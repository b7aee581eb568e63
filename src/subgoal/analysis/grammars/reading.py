"""Reads a file of rules or of trajectories, and names each line that is wrong."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from subgoal.analysis.grammars.grammar import (
    ACT,
    ARROW,
    META,
    Arrive,
    Choose,
    End,
    Grammar,
    Rule,
    Start,
    Stuck,
    states_named,
)
from subgoal.analysis.grammars.symbols import (
    Line,
    Mistake,
    Punctuation,
    Token,
    refuse,
    spell,
    split_lines,
)
from subgoal.analysis.grammars.trajectories import Trajectory, as_trajectory
from subgoal.errors import UsageError
from subgoal.settings.parsing import read_text

MAX_CHARACTERS = 20_000_000


def read_rules_or_trajectories(path: str | Path) -> Grammar | dict[int, Trajectory]:
    """A file with an arrow or a nonterminal is a grammar. Trajectories come by line number."""
    source = str(path)
    lines, mistakes = _split(read_text(path), source)
    if any(isinstance(token, Punctuation) for line in lines for token in line.tokens):
        return _grammar(lines, mistakes, source)
    return _trajectories(lines, mistakes, source)


def read_grammar(path: str | Path) -> Grammar:
    """Read a grammar from a file.

    Args:
        path: It has one rule to a line.
    """
    return parse_grammar(read_text(path), str(path))


def parse_grammar(text: str, source: str = "The grammar") -> Grammar:
    """Read a grammar from a string.

    Args:
        text: One rule to a line.
        source: What errors call it.
    """
    return _grammar(*_split(text, source), source)


def _split(text: str, source: str) -> tuple[list[Line], list[Mistake]]:
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{source} is past the limit of {MAX_CHARACTERS:,} characters. Split it.")
    lines, mistakes = split_lines(text)
    if not (lines or mistakes):
        raise UsageError(
            f"{source} is empty. Write rules such as `S -> s3 <META>`, "
            "or trajectories such as `s3 g6 s6 g0 s0`, one to a line."
        )
    return lines, mistakes


def _grammar(lines: list[Line], mistakes: list[Mistake], source: str) -> Grammar:
    numbers: dict[Rule, int] = {}
    for number, tokens in lines:
        try:
            numbers.setdefault(_rule(tokens), number)
        except UsageError as error:
            mistakes.append(Mistake(number, str(error)))
    grammar = Grammar(tuple(numbers), numbers)
    mistakes += _rival_choices(grammar)
    states = [(numbers[rule], state) for rule in numbers for state in states_named(rule)]
    states += [(numbers[rule], rule.result) for rule in grammar.rules_of(End)]
    goals = [(numbers[rule], rule.goal) for rule in numbers if not isinstance(rule, Start)]
    refuse([*mistakes, *_mixed_roles(states, goals)], source)
    if not grammar.rules_of(Start):
        raise UsageError(f"{source} has no start rule. Add one such as `S -> s3 <META>`.")
    return grammar


def _rule(tokens: list[Token]) -> Rule:
    if tokens.count(ARROW) != 1:
        raise UsageError("a rule has exactly one arrow (->), and a line has one rule.")
    arrow = tokens.index(ARROW)
    left, right = tokens[:arrow], tokens[arrow + 1 :]
    match left:
        case ["S"]:
            return _start_rule(right)
        case [str(state), Punctuation.META, *history] if META not in history and ACT not in history:
            return _choose_rule(state, tuple(map(str, history)), right)
        case [str(state), str(goal), Punctuation.ACT]:
            return _act_rule(state, goal, right)
    raise UsageError(
        "the left side of a rule is `S`, or `state <META>` and any earlier states, "
        "or `state goal <ACT>`."
    )


def _start_rule(right: list[Token]) -> Start:
    match right:
        case [str(state), Punctuation.META]:
            return Start(state)
    raise UsageError("a start rule has the form `S -> state <META>`.")


def _choose_rule(state: str, history: tuple[str, ...], right: list[Token]) -> Choose:
    match right:
        case [first, str(goal), Punctuation.ACT, *kept]:
            rule = Choose(state, history, goal)
            if first != state:
                condition = "keeps its state"
            elif kept != [state, *history]:
                condition = "puts its state, then the history that it read, after <ACT>"
            else:
                return rule
            raise UsageError(f"a choose rule {condition}. Write `{spell(rule.tokens())}`.")
    raise UsageError("a choose rule has the form `s <META> h -> s goal <ACT> s h`.")


def _act_rule(state: str, goal: str, right: list[Token]) -> Arrive | End | Stuck:
    pair = spell([state, goal])
    if right[:2] != [state, goal]:
        raise UsageError(f"a rule for <ACT> keeps its state and goal. Put `{pair}` after ->.")
    match right[2:]:
        case [str(result), Punctuation.META]:
            return Arrive(state, goal, result)
        case [str(result)]:
            return End(state, goal, result)
        case [Punctuation.ACT]:
            return Stuck(state, goal)
    raise UsageError(
        f"`{pair} <ACT>` becomes `{pair} state <META>` (arrive), `{pair} τ` (end) "
        f"or `{pair} <ACT>` (stuck)."
    )


def _rival_choices(grammar: Grammar) -> Iterator[Mistake]:
    first: dict[tuple[str, ...], Choose] = {}
    for rule in grammar.rules_of(Choose):
        rival = first.setdefault(states_named(rule), rule)
        if rival is not rule:
            yield Mistake(
                grammar.lines[rule],
                f"`{spell([rule.state, META, *rule.history])}` already chooses "
                f"{spell([rival.goal])} on line {grammar.lines[rival]}. "
                "Each state and history has at most one choose rule.",
            )


def _trajectories(lines: list[Line], mistakes: list[Mistake], source: str) -> dict[int, Trajectory]:
    found = {}
    for number, tokens in lines:
        try:
            found[number] = as_trajectory(map(str, tokens))
        except UsageError as error:
            mistakes.append(Mistake(number, str(error)))
    states = ((number, state) for number in found for state in found[number][::2])
    goals = ((number, goal) for number in found for goal in found[number][1::2])
    refuse([*mistakes, *_mixed_roles(states, goals)], source)
    return found


def _mixed_roles(
    states: Iterable[tuple[int, str]], goals: Iterable[tuple[int, str]]
) -> Iterator[Mistake]:
    """A name used both ways is a slip, as in the paper's own `s0` for `g0`."""
    as_state, as_goal = _first_lines(states), _first_lines(goals)
    for name in as_state.keys() & as_goal.keys():
        uses = sorted([(as_state[name], "state"), (as_goal[name], "goal")])
        (earlier, earlier_role), (later, role) = uses
        yield Mistake(
            later,
            f"{spell([name])} is a {role} here but a {earlier_role} on line {earlier}. "
            "States and goals need different names.",
        )


def _first_lines(uses: Iterable[tuple[int, str]]) -> dict[str, int]:
    lines: dict[str, int] = {}
    for line, name in uses:
        if line < lines.get(name, line + 1):
            lines[name] = line
    return lines
