import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from minigrid.core.mission import MissionSpace
from probes import ROOT, Line, line_task, train

import subgoal
from subgoal import Goal


def kinds(*goals, env=Line):
    return [finding.kind for finding in subgoal.check(line_task(env, goals=goals)).findings]


def at(cell):
    return lambda seen, _: seen == cell


class Lava(Line):
    def step(self, action):
        seen, _, *rest = super().step(action)
        return seen, 0.0, *rest


def test_sound_goals_have_no_findings():
    assert kinds(Goal("middle", at(2)), Goal("end", at(4))) == []


def test_each_kind_of_faulty_goal_is_found():
    found = kinds(
        Goal("always", lambda *_: True),
        Goal("never", at(9)),
        Goal("locked", at(1), available=at(9)),
        Goal("lava", at(4)),
        Goal("twin", at(2)),
        Goal("other twin", lambda _, info: info["cell"] == 2),
        env=Lava,
    )
    assert found == ["always", "never", "unavailable", "losing", "twins"]
    assert kinds(Goal("late", lambda seen, _: 1 / (3 - int(seen)))) == ["raises"]


@pytest.mark.slow
def test_a_goal_that_gives_a_memory_tasks_answer_away_is_found_and_fair_ones_are_not():
    fair = subgoal.find_task(f"{ROOT}/examples/minigrid_tasks.py:memory")

    def facts(env):
        right_side = env.success_pos[1] - 3
        facing = env.agent_pos[0] == 5 and env.dir_vec[1] == right_side
        return fair.facts(env) | {"facing_match": bool(facing)}

    goals = [*fair.goals, Goal("face the match", "facing_match")]
    findings = subgoal.check(dataclasses.replace(fair, facts=facts, goals=goals)).findings
    (leak,) = [finding.message for finding in findings if finding.kind == "leak"]
    assert "goal 'face the match' leaks hidden state" in leak


def test_a_known_solution_shows_which_goals_fire_when():
    result = subgoal.check(line_task(), actions=[1, 1, 0, 1, 1, 1])
    firings = [(f.step, f.goals, f.reward) for f in result.solution.firings]
    assert firings == [(2, ["middle"], 0), (4, ["middle"], 0), (6, [], 1)]
    # The chance that a walk of 20 fair steps from a reflecting wall never gets two cells away.
    never = 17711 / 2**20
    assert result.goals[0].episodes == pytest.approx(1 - never, abs=0.015)
    with pytest.raises(subgoal.UsageError, match="Action 2 is 5"):
        subgoal.check(line_task(), actions=[1, 5])


def test_an_environment_that_ignores_its_seed_is_found_with_the_cause():
    class Gusty(Line):
        def step(self, action):
            return super().step(np.random.randint(2))

    (finding,) = subgoal.check(line_task(Gusty)).findings
    assert (finding.kind, "the global np.random" in finding.message) == ("unseeded", True)


def test_text_that_never_changes_is_a_finding_of_check_and_of_train(capsys):
    class Instructed(Line):
        observation_space = gym.spaces.Dict(
            cell=Line.observation_space, say=MissionSpace(lambda: "right")
        )

        def observe(self):
            return {"cell": self.cell, "say": "right"}

    task = line_task(Instructed)
    (finding,) = subgoal.check(task).findings
    assert "observation['say']" in finding.message
    assert train(task, steps=100).summary.findings == [finding]
    assert finding.message in capsys.readouterr().err


def test_what_would_stop_training_is_found():
    only = Line()
    (finding,) = subgoal.check(line_task(lambda: only)).findings
    assert "same environment object" in finding.message
