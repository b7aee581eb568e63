import pytest
from studies.made_up import cells

from subgoal import UsageError
from subgoal.studies.design import Layer


def test_the_grid_is_tasks_by_agents_by_variants_by_varied_settings():
    variants = {"thin": {"controller": {"layers": [4]}}, "wide": {"controller.layers": [99]}}
    found = cells(
        tasks=["a", "b"], agents=["x", "y"], variants=variants, vary={"task": {"view": [3, 5, 0]}}
    )
    assert len({cell.label() for cell in found}) == len(found) == 24
    assert found[-1].settings == {"controller.layers": [99], "task.view": 0}
    assert (found[-1].problem, found[-1].entrant) == ("b, view=0", "y, wide")


def test_a_when_table_sets_and_varies_only_the_cells_that_it_picks():
    when = [{"where": {"agent": "x"}, "vary": {"meta.gamma": [0.5, 0.9]}, "steps": 7}]
    found = cells(agents=["x", "y"], episodes=3, when=when)
    assert [(cell.agent, cell.settings, cell.budget, cell.unit) for cell in found] == [
        ("x", {"meta.gamma": 0.5}, 7, "steps"),
        ("x", {"meta.gamma": 0.9}, 7, "steps"),
        ("y", {}, 3, "episodes"),
    ]


def test_the_full_scale_overrides_the_file_and_the_command_line_overrides_both():
    keys = {
        "seeds": 2,
        "settings": {"a.b": 1, "a.c": 1},
        "full": {"seeds": 3, "settings": {"a.b": 2}},
    }
    found = [*cells(**keys), *cells("full", **keys), *cells("full", Layer(seeds=4), **keys)]
    assert [(cell.seeds, *cell.settings.values()) for cell in found] == [
        (2, 1, 1),
        (3, 2, 1),
        (4, 2, 1),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"agnets": ["x"]}, "'agnets'. Did you mean 'agents'"),
        ({"when": [{"step": 1}]}, r"Did you mean 'when\[0\].steps'"),
        ({"seeds": 0}, "seeds is wrong"),
        ({"seeds": True}, "seeds is wrong"),
        ({"tasks": []}, "tasks is wrong"),
        ({"agents": ["x", "x"]}, "agents has 'x' 2 times"),
        ({"steps": 1, "episodes": 1}, "steps and episodes"),
        ({"threshold": float("nan")}, "threshold cannot be nan"),
        ({"measure": "gredy"}, "measure 'gredy'. Did you mean 'greedy'"),
        ({"vary": {"meta.gamma": 0.9}}, "vary.meta.gamma is 0.9. Give a list"),
        ({"vary": {"meta.gamma": [0.9, 0.9]}}, "vary.meta.gamma has"),
        ({"vary": {"agent": ["x"]}}, "Use `agents`"),
        ({"vary": {"a.b": [1]}, "settings": {"a.b": 1}}, "a.b is in both"),
        ({"when": [{"where": {"task": "mase"}}]}, r"when\[0\].where.task 'mase'. Did you mean"),
        ({"when": [{"where": {"tsak": "maze"}}]}, "'tsak'. Did you mean 'task'"),
        ({"claims": [{"claim": "c"}]}, r"claims\[0\].than is missing"),
        ({"claims": [{"claim": "c", "than": 1, "is": "ties"}]}, r"claims\[0\].margin"),
        ({"claims": [{"claim": "c", "than": 1, "is": "beter"}]}, "Did you mean 'better'"),
        ({"vary": {f"a.{key}": list(range(99)) for key in "bcdefgh"}}, "over 10,000 cells"),
        ({"vary": {"a.b": list(range(11))}, "seeds": 10_000}, "110,000 runs"),
    ],
)
def test_a_mistake_is_refused_by_its_key(keys, message):
    with pytest.raises(UsageError, match=message):
        cells(**keys)
