"""A puppet stands in for a trained network, so that the right answer is known beforehand."""

import dataclasses
import functools
import random

import pytest
from analysis import brute_force

import subgoal
from subgoal.agents.policy import Policy
from subgoal.analysis.machines.extraction import explain_policy


class Puppet(Policy):
    """Its meta-controller is `decide`, a function of the cells in which it has chosen so far."""

    def reset(self, indices=None):
        super().reset(indices)
        self.cells = []

    def act(self, observation, info=None, steer=None):
        def overrule(choice):
            self.cells.append(int(observation.argmax()))
            return steer(choice._replace(goal=f"g{self.decide(self.cells)}"))

        return super().act(observation, info, overrule)


@pytest.fixture(scope="module")
def explain(tmp_path_factory):
    @functools.cache
    def puppet(agent):
        settings = {"run.evaluation_episodes": 1, "run.evaluations": 0}
        out = tmp_path_factory.mktemp(agent)
        run = subgoal.train("corridor", agent=agent, steps=1, settings=settings, out=out)
        networks = tuple(level and level.params for level in run.train_states())
        return Puppet(run.agent, networks, run.task)

    def explain(decide, task="corridor", agent="rh-ppo", episodes=30, **changes):
        puppet(agent).decide = decide
        task = dataclasses.replace(subgoal.find_task(task), **changes)
        return explain_policy(puppet(agent), task, episodes)

    return explain


def twice(cells):
    return 6 if cells[-1] < 6 else 5 if cells.count(6) < 2 else 0


def test_an_optimal_agent_gives_a_minimal_machine_that_earns_the_optimum(explain):
    found = explain(twice, "stochastic-corridor")
    assert (found.k, found.machine.nodes, found.minimal, found.agreement) == (1, 2, True, 1)
    assert found.clash.state == "s6" and not found.grammar.deterministic
    assert found.exact_return == pytest.approx(0.4225) == found.optimal


def test_goals_that_are_passed_on_the_way_to_another_are_reported(explain):
    # It walks 4 5 (6), (5), (6), 5 4 3 2 1 (0), and pursues the cells in brackets.
    found = explain(twice, episodes=2)
    shares = [found.unasked[f"g{cell}"] for cell in range(7)]
    assert (found.named_moves, shares) == (1, pytest.approx([0, 1, 1, 1, 1, 2 / 3, 0]))


def test_the_machine_is_the_agents_even_where_the_solver_knows_a_better_one(explain):
    found = explain(lambda cells: [4, 5, 4, 3, 4, 0][len(cells) - 1], episodes=2)
    assert (found.machine.nodes, found.minimal, found.exact_return) == (3, True, 0.01)


def test_an_agent_without_memory_gives_one_node_and_the_return_of_its_policy(explain):
    def loop(cells):
        return 4 if cells[-1] == 6 else 6

    found = explain(loop, "stochastic-corridor", episodes=3)
    assert (found.k, found.machine.nodes, found.needs_memory) == (0, 1, False)
    plain = brute_force.corridor(slip=0.5)
    truth = brute_force.value(plain, lambda _, state: [(loop([state[0]]), 0)])
    assert found.exact_return == pytest.approx(truth)
    # No episode lasted to the limit, so nothing is proved of the histories that do.
    assert max(map(len, found.trajectories)) < 2 * 20 and not found.minimal


def test_without_a_label_few_observations_name_themselves(explain):
    found = explain(twice, episodes=3, label=None)
    assert [" ".join(each) for each in found.trajectories] == ["s3 g6 s6 g5 s5 g6 s6 g0 s0"]


def test_labels_that_repeat_the_goals_names_still_give_a_readable_grammar(explain):
    found = explain(twice, episodes=2, label=lambda observation, _: f"g{observation.argmax()}")
    assert subgoal.derives(
        subgoal.parse_grammar(str(found.grammar)), "g3 g6 at:g6 g5 at:g5 g6 at:g6 g0 at:g0"
    )


def test_a_coarse_label_does_not_make_a_memoryless_network_seem_to_remember(explain):
    once = lambda cells: 0 if cells[-1] == 6 else 6  # noqa: E731
    found = explain(once, agent="h-ppo", episodes=2, label=lambda *_: "somewhere")
    assert (found.machine.nodes, found.k, found.agreement, found.fits) == (1, 0, 0.5, False)


def test_memory_is_claimed_only_where_one_observation_is_followed_by_two_goals(explain):
    once = lambda cells: 0 if cells[-1] == 6 else 6  # noqa: E731
    coarse = {"episodes": 2, "label": lambda *_: "somewhere"}
    assert explain(once, **coarse).needs_memory is None
    assert explain(twice, **coarse).needs_memory is True


def test_choices_that_no_machine_explains_give_poor_agreement_and_a_counterexample(explain):
    rng = random.Random(0)
    found = explain(lambda cells: rng.choice([2, 4]) if len(cells) < 4 else 0)
    wrong = found.counterexample
    assert found.agreement < 0.8 and not found.fits and not found.minimal
    assert (
        list(found.machine.run(wrong.before[::2]))[-1] == wrong.machine_goal != wrong.network_goal
    )
