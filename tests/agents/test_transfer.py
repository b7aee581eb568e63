"""Weights that are carried over give each goal, by name, the outputs that it had."""

import jax
import numpy as np
import own_parts
import pytest
from probes import Line, randomised, slow

import subgoal
from subgoal.agents.act import act
from subgoal.agents.carry import observe, zero_carry
from subgoal.agents.spec import AgentSpec
from subgoal.agents.timestep import TimeStep
from subgoal.agents.transfer import axes_of, transfer
from subgoal.runs.plan import make_plan
from subgoal.training.state import new_train_states, params_of

STEPS = [(0, ""), (1, ""), (2, "a"), (3, "b"), (1, "a"), (2, "b")]
BARE = {f"{level}.layers": [] for level in ("controller", "meta")}


def agent_with(names, agent="rh-q", settings=()):
    goals = [subgoal.Goal(name, lambda *_: False) for name in names]
    plan = make_plan(subgoal.Task(Line, goals), agent, settings=dict(settings))
    built = AgentSpec(plan.settings, plan.manifest.spec)
    return built, randomised(params_of(new_train_states(built, 0)), seed=len(names))


def carried(old, new):
    pairs = zip(
        old[1], map(axes_of, old[0].levels), new[1], map(axes_of, new[0].levels), strict=True
    )
    return zip(*(transfer(*each) for each in pairs), strict=True)


def outputs(agent, networks):
    """Along STEPS, asking for a and b in turn: each level's outputs, as `act` feeds it."""
    names, carry, found = agent.task.goal_names, zero_carry(agent, networks), []
    for time, (cell, reached) in enumerate(STEPS):
        flags = np.array([time == 0, time > 0, False, False, False])
        holds, none = np.isin(names, [reached]), np.zeros(len(names), "float32")
        timestep = TimeStep(
            (np.int32(cell),), *flags, none[:1], holds, none > 0, none == 0, none, None
        )
        asked = names.index("b" if reached == "a" else "a")
        carry = observe(agent, carry, timestep)
        carry, decision = act(
            agent, networks, carry, timestep, None, overrule=lambda *_, n=asked: np.int32(n)
        )
        for level, network, seen in zip(agent.levels, networks, decision.transitions, strict=True):
            _, features = network.step(
                seen.memory, level.spec.inputs.read(seen.frames, seen.context)
            )
            logits = level.learner.logits(network.heads, features)
            found.append(dict(zip(names, logits[0] if level.spec.height else logits, strict=False)))
    return found


@pytest.mark.parametrize(
    ("goals", "agent", "settings"),
    [
        ("bda", "rh-q", {}),
        slow("cba", "rh-q", {}),
        slow("dbace", "rh-q", {}),
        slow("ba", "rh-ppo", BARE),
    ],
)
def test_goals_keep_their_outputs_when_others_come_and_go(goals, agent, settings):
    old, new = agent_with("abc", agent, settings), agent_with(goals, agent, settings)
    networks, kept = carried(old, new)
    assert kept == (["encoder", "memory", "heads"],) * 2
    for before, after in zip(outputs(*old), outputs(new[0], networks), strict=True):
        for name in before.keys() & after.keys():
            assert np.allclose(before[name], after[name], atol=1e-4), name


def test_a_new_goal_is_never_the_best_choice_at_first():
    new = agent_with("bda")
    networks, _ = carried(agent_with("abc"), new)
    assert all(max(each, key=each.get) != "d" for each in outputs(new[0], networks)[1::2])


def test_what_follows_a_misfit_starts_anew():
    old, new = agent_with("ab"), agent_with("ab", settings={"controller.memory": "lstm"})
    (controller, _), kept = carried(old, new)
    assert kept == (["encoder"], ["encoder", "memory", "heads"])
    assert jax.tree.all(jax.tree.map(np.array_equal, controller.heads, new[1][0].heads))


def test_components_of_unknown_layout_are_kept_only_while_the_goals_stay():
    old = agent_with("ab", own_parts.agent)
    assert list(carried(old, old))[1][1] == ["encoder", "memory", "heads"]
    assert list(carried(old, agent_with("ba", own_parts.agent)))[1][1] == []
