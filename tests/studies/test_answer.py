import pytest
from studies import made_up

from subgoal.studies.write_up.conclusion import conclude

CLAIMS = [
    {"claim": name, "about": name, "of": {"agent": "both"}, "than": {"agent": f"no {name}"}}
    for name in ("hierarchy", "memory")
]


@pytest.mark.parametrize(
    ("scores", "seeds", "sentence"),
    [
        ((1, 0, 0), 5, "Hierarchy and memory helped."),
        (
            (1, 1, 0),
            5,
            "Memory helped, and there is no evidence from 5 seeds that hierarchy helped.",
        ),
        ((0, 1, 1), 5, "Hierarchy and memory did not help."),
        ((1, 0, 0), 2, "It takes 5 finished seeds of each agent to tell whether hierarchy or"),
    ],
)
def test_a_report_opens_with_the_answer(tmp_path, scores, seeds, sentence):
    score = dict(zip(["both", "no hierarchy", "no memory"], scores, strict=True))
    study = made_up.study(
        tmp_path, lambda at, _: score[at["agent"]], agents=list(score), claims=CLAIMS, seeds=seeds
    )
    assert study.answer.startswith(sentence)
    assert conclude(study)[0] == study.answer
