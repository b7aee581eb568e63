import pytest
from studies import made_up

from subgoal import UsageError

SKILL = {"strong": 1.0, "twin": 1.0, "weak": 0.0}


def judged(tmp_path, claim, score=None, **keys):
    score = score or (lambda place, seed: SKILL[place["agent"]] + seed / 100)
    claims = [{"claim": "it is so"} | claim]
    (judgement,) = made_up.study(tmp_path, score, agents=list(SKILL), claims=claims, **keys).claims
    return judgement


def versus(agent, other, **keys):
    return {"of": {"agent": agent}, "than": {"agent": other}} | keys


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (versus("strong", "weak"), "holds"),
        (versus("weak", "strong"), "does not hold"),
        (versus("strong", ["weak", "twin"]), "undecided"),
        (versus("strong", "twin", margin=0.1, **{"is": "ties"}), "undecided"),
        (versus("strong", ["twin", "weak"], margin=0.1, **{"is": "ties"}), "does not hold"),
        (versus("weak", "strong", metric="length", measure="last tenth"), "holds"),
        ({"of": {"agent": "weak"}, "is": "worse", "than": 0.5}, "holds"),
        (versus("strong", "weak", by=21), "undecided"),
    ],
)
def test_a_verdict_comes_from_the_scores(tmp_path, claim, verdict):
    assert judged(tmp_path, claim).verdict == verdict


def test_cells_are_compared_only_with_their_like(tmp_path):
    def score(place, seed):
        return SKILL[place["agent"]] + 10 * place["task.size"]

    judgement = judged(tmp_path, versus("strong", "weak"), score, vary={"task.size": [1, 2]})
    assert [each.difference.value for each in judgement.comparisons] == [1, 1]
    assert [each.chance.value for each in judgement.comparisons] == [1, 1]


def test_an_agent_can_learn_faster_and_end_level(tmp_path):
    def score(place, seed):
        return [0] * (5 if place["agent"] == "strong" else 15) + [1] * (
            15 if place["agent"] == "strong" else 5
        )

    faster = judged(tmp_path, versus("strong", "weak", measure="whole training"), score)
    assert (faster.verdict, faster.comparisons[0].difference.value) == ("holds", 0.5)
    level = judged(tmp_path, versus("strong", "weak", margin=0.1), score, seeds=30)
    assert level.verdict == "does not hold"


@pytest.mark.parametrize(("seeds", "verdict"), [(5, "undecided"), (28, "undecided"), (29, "holds")])
def test_a_tie_takes_enough_seeds_to_rule_out_a_rare_failure(tmp_path, seeds, verdict):
    # One failure in ten goes unseen in 28 seeds 5.2% of the time, and in 29 seeds 4.7%.
    tie = versus("strong", "twin", margin=0.1, **{"is": "ties"})
    assert judged(tmp_path, tie, lambda at, _: SKILL[at["agent"]], seeds=seeds).verdict == verdict


def test_a_strict_study_does_not_count_a_sure_but_tiny_gap(tmp_path):
    def score(place, seed):
        return {"strong": 1.0, "twin": 0.988, "weak": 0.0}[place["agent"]]

    claim = versus("strong", "twin")
    assert judged(tmp_path, claim, score, seeds=400).verdict == "holds"
    assert judged(tmp_path, claim, score, seeds=400, strict=True).verdict == "does not hold"


def test_a_claim_that_compares_nothing_is_refused(tmp_path):
    with pytest.raises(UsageError, match="compares no cells"):
        judged(tmp_path, versus("strong", "strong"))


@pytest.mark.parametrize(("least", "verdict"), [(20, "does not hold"), (21, "undecided")])
def test_a_budget_that_is_too_small_confirms_but_does_not_refute(tmp_path, least, verdict):
    assert judged(tmp_path / "a", versus("weak", "strong"), refutable_from=least).verdict == verdict
    assert judged(tmp_path / "b", versus("strong", "weak"), refutable_from=least).verdict == "holds"
