"""When an option toward a position ends. The weights are random, and the agent is steered."""

import numpy as np
import pytest
from probes import randomised
from with_arguments import field

import subgoal
from subgoal.agents.policy import final_statistics
from subgoal.agents.spec import AgentSpec
from subgoal.runs.plan import make_plan
from subgoal.training.state import new_train_states, params_of

WANTED = (5, 105)


@pytest.fixture(scope="module")
def policy():
    plan = make_plan(task := field(), "rh-q", settings={"goals.timeout": 3})
    agent = AgentSpec(plan.settings, plan.manifest.spec)
    return subgoal.Policy(agent, randomised(params_of(new_train_states(agent, 0))), task)


def endings(policy, distances):
    policy.reset()
    found = []
    for distance in distances:
        at = np.float32([5 + distance, 105])
        policy.act(np.tile(at, 2), {"at": at, "there": False}, lambda choice: ("go", WANTED))
        assert np.array_equal(policy.argument, WANTED)
        found.append(policy.choices[0].ending if policy.choices else None)
    return found[1:]


def test_it_is_reached_on_coming_within_the_distance(policy):
    assert endings(policy, [3, 1.01, 1]) == [None, "reached"]


def test_one_that_already_holds_is_kept_until_the_time_is_up(policy):
    assert endings(policy, [0, 0, 2, 0.5, 0, 0, 2]) == [
        None,
        None,
        "reached",
        None,
        None,
        "timed out",
    ]


def test_the_distances_at_which_options_end_are_summed(policy):
    assert endings(policy, [4, 4, 4, 3, 2]) == [None, None, "timed out", None]
    policy.finish(np.float32([7, 105, 0, 100]), {"at": [7, 105], "there": False})
    assert final_statistics(policy).misses.tolist() == pytest.approx([3 + 2])
