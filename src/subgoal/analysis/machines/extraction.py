"""Turns a meta-controller's behaviour into a machine and a grammar, and tests the machine."""

import functools
from collections import Counter, defaultdict
from statistics import fmean

from subgoal.agents.policy import Policy
from subgoal.agents.spec import AgentSpec
from subgoal.analysis.grammars.grammar import Choose, Grammar
from subgoal.analysis.grammars.trajectories import (
    Trajectory,
    find_clash,
    find_contradiction,
    grammar_for,
)
from subgoal.analysis.machines.alphabet import Alphabet, apart_from_goals
from subgoal.analysis.machines.approximate import MOST_NODES, closest_machine
from subgoal.analysis.machines.arguments import accounts
from subgoal.analysis.machines.exact import Fit, smallest_machine
from subgoal.analysis.machines.explanation import Counterexample, Explanation, Score
from subgoal.analysis.machines.machine import Machine
from subgoal.analysis.machines.naming import named_moves, unasked_shares
from subgoal.analysis.machines.proofs import cover_every_history, exact_return
from subgoal.analysis.machines.watching import Chooser, Moment, WatchedEpisode, look, watch
from subgoal.analysis.solving.folding import build_model
from subgoal.analysis.solving.model import Model
from subgoal.analysis.solving.planning import plan
from subgoal.errors import UsageError
from subgoal.tasks.sensing import Sensor
from subgoal.tasks.task import Task


def explain_policy(policy: Policy, task: Task, episodes: int, level: int = 2) -> Explanation:
    """The machine is built from `episodes` episodes, and tested on as many others."""
    records = watch(policy, task, level, range(episodes))
    alphabet = Alphabet(task, policy.agent.task, records)
    played = list(map(alphabet.trajectory, records))
    fit = _fit(played, policy.agent.levels[1].settings.remembers)
    machine = fit.machine

    fresh_seeds = range(episodes, 2 * episodes)
    fresh = watch(policy, task, level, fresh_seeds)
    alone = watch(policy, task, level, fresh_seeds, functools.partial(_chooser, machine, alphabet))
    tested, own = list(map(alphabet.trajectory, fresh)), list(map(alphabet.trajectory, alone))
    agreement, counterexample = _compare(machine, tested)
    fits = _compare(machine, played)[1] is None
    described = _with_own_names(played if fits else own)

    states = [state for each in (*played, *tested, *own) for state in each[:-1:2]]
    states += alphabet.foreseen([rule.goal for rule in machine.rules])
    minimal, earned, optimal = False, None, None
    if alphabet.source != "last goal" and (model := _known_dynamics(task, policy.agent)):
        sensor = Sensor(task, policy.agent.task)
        names = [look(task, sensor, *seen) for seen in model.seen]
        states += names
        earned = exact_return(machine, model, names)
        minimal = fits and fit.least_nodes == machine.nodes
        minimal = minimal and cover_every_history(played, model, names)
        optimal = plan(model, model.offered).value if model.history_determines_state else None
    trajectories, grammar = Counter(played), grammar_for(described)
    return Explanation(
        level=level,
        symbols=alphabet.source,
        trajectories=trajectories,
        machine=machine.completed(states),
        fits=fits,
        minimal=minimal,
        grammar=grammar,
        guesses=_guesses(grammar, machine, states) if 1 in trajectories.values() else (),
        clash=find_clash(described),
        needs_memory=_needs_memory(records, played, alphabet, policy.agent),
        agreement=agreement,
        choices_compared=sum(len(record.goals) for record in fresh),
        counterexample=counterexample,
        named_moves=named_moves(tallies := [record.tally for record in fresh]),
        unasked=unasked_shares(tallies),
        network=_score(fresh),
        machine_alone=_score(alone),
        exact_return=earned,
        optimal=optimal,
        arguments=tuple(accounts(policy.agent.task, records, alphabet.arguments)),
    )


def _needs_memory(
    records: list[WatchedEpisode], played: list[Trajectory], alphabet: Alphabet, agent: AgentSpec
) -> bool | None:
    goals_after = defaultdict(set)
    for record in records:
        for moment, goal in zip(record.moments, record.goals, strict=True):
            goals_after[moment.view].add(alphabet.arguments(goal, moment))
    if not agent.levels[1].settings.remembers:
        return False
    if any(len(goals) > 1 for goals in goals_after.values()):
        return True
    # If views seldom recur, memory would not show. Names may recur, but the last goal is a memory.
    told_by_names = alphabet.source == "label" and not find_clash(played)
    return False if alphabet.source == "observation" or told_by_names else None


def _fit(played: list[Trajectory], remembers: bool) -> Fit:
    """Where names hide what the network sees, nodes could pass that off as memory that it lacks."""
    if find_contradiction(played) if remembers else find_clash(played):
        return Fit(closest_machine(played, MOST_NODES if remembers else 1), least_nodes=1)
    return smallest_machine(played)


def _chooser(machine: Machine, alphabet: Alphabet) -> Chooser:
    node = machine.start

    def choose(moment: Moment) -> str:
        nonlocal node
        rule = machine.rule(node, alphabet.state(moment))
        node = rule.next
        return rule.goal

    return choose


def _compare(machine: Machine, played: list[Trajectory]) -> tuple[float, Counterexample | None]:
    """The machine follows the network's episodes, and says what it would pick at each choice."""
    choices, wrong, earliest = 0, 0, None
    for trajectory in played:
        for index, goal in enumerate(machine.run(trajectory[:-1:2])):
            choices, at = choices + 1, 2 * index + 1
            if goal != trajectory[at]:
                wrong += 1
                if earliest is None or at < len(earliest.before):
                    earliest = Counterexample(trajectory[:at], trajectory[at], goal)
    return 1 - wrong / choices, earliest


def _with_own_names(played: list[Trajectory]) -> list[Trajectory]:
    goals = {goal for trajectory in played for goal in trajectory[1::2]}
    return [
        tuple(
            apart_from_goals(name) if at % 2 == 0 and name in goals else name
            for at, name in enumerate(each)
        )
        for each in played
    ]


def _guesses(grammar: Grammar, machine: Machine, states: list[str]) -> tuple[Choose, ...]:
    """Where an episode was played only once, others are likely that were never played."""
    settled = {rule.state for rule in grammar.rules_of(Choose) if not rule.history}
    goals = {*grammar.goals, *(rule.goal for rule in machine.rules)}
    names = {state: apart_from_goals(state) if state in goals else state for state in states}
    return tuple(
        Choose(name, (), machine.habit(state))
        for state, name in names.items()
        if name not in settled
    )


def _known_dynamics(task: Task, agent: AgentSpec) -> Model | None:
    """The solver's model, if this agent's options work just as the solver takes them to."""
    settings = agent.goals
    as_modelled = settings.offer_held and not settings.own_goal and not settings.timeout
    if not (as_modelled and all(agent.scripted[:-1])):
        return None
    try:
        return build_model(task)
    except UsageError:
        return None


def _score(records: list[WatchedEpisode]) -> Score:
    successes = [record.success for record in records if record.success is not None]
    mean_return = fmean(record.total_reward for record in records)
    return Score(len(records), mean_return, fmean(successes) if successes else None)
