import numpy as np
import pytest
from gymnasium import spaces
from probes import features

from subgoal import Task, UsageError
from subgoal.tasks.actions import read_actions, to_env_action
from subgoal.tasks.inference import infer_spec
from subgoal.tasks.observations import describe_part, read_space


def read(space, samples=None):
    space.seed(0)
    return read_space(space, samples or [space.sample() for _ in range(50)], space.sample)[0]


def test_blackjack_gives_45_features():
    parts = infer_spec(Task("Blackjack-v1")).spec.parts
    assert np.flatnonzero(features(parts, (14, 3, 1))).tolist() == [14, 32 + 3, 43 + 1]
    assert len(features(parts, (14, 3, 1))) == 45


def test_offsets_of_discrete_spaces_are_honoured():
    assert features(read(spaces.Discrete(3, start=-1)), -1).tolist() == [1, 0, 0]
    both = read(spaces.MultiDiscrete([2, 3], start=[10, -1]))
    assert features(both, np.array([11, 0])).tolist() == [0, 1, 0, 1, 0]
    assert to_env_action(read_actions(spaces.Discrete(3, start=5)), 0) == 5
    assert to_env_action(
        read_actions(spaces.MultiDiscrete([2, 3], start=[7, -1])), [1, 0]
    ).tolist() == [8, -1]


def test_continuous_choices_are_scaled_and_kept_in_bounds():
    space = spaces.Box(np.float32([0, -np.inf, 2]), np.float32([10, np.inf, np.inf]))
    actions = read_actions(space)
    far = np.arcsinh(1000)
    assert to_env_action(actions, [0.5, far, far]) == pytest.approx([7.5, 1000, 1003])
    assert to_env_action(actions, [9, -far, -far]) == pytest.approx([10, -1000, 2])
    assert space.contains(to_env_action(actions, [0, 0, 0]))


def test_minigrid_is_read_as_categories_and_its_mission_is_reported():
    spec = infer_spec(Task("minigrid:MiniGrid-Empty-5x5-v0")).spec
    assert [part.kind for part in spec.parts] == ["categories", "categories"]
    assert spec.ignored == ("observation['mission']",)


def test_a_code_that_random_play_never_met_is_still_told_apart():
    grid = lambda code: np.full((2, 2), code, np.uint8)  # noqa: E731
    parts = read(spaces.Box(0, 255, (2, 2), np.uint8), [grid(1), grid(2)])
    assert len({features(parts, grid(code)).tobytes() for code in range(0, 256, 5)}) == 52


@pytest.mark.parametrize(
    ("shape", "reading"),
    [
        ((32, 48, 3), "32×48 image (3 channels, last)"),
        ((3, 32, 48), "32×48 image (3 channels, first)"),
        ((32, 48), "32×48 image (grey)"),
        ((4, 32, 48), "32×48 image (4 channels, first)"),
        ((4, 32, 48, 3), "32×48 image (12 channels, first)"),
    ],
)
def test_images_are_read_in_any_layout(shape, reading):
    (part,) = read(spaces.Box(0, 255, shape, np.uint8))
    assert reading in describe_part(part)
    image, top_row = np.zeros(shape, np.uint8), (slice(None),) * part.rows_axis + (0,)
    image[top_row] = 255
    assert (features([part], image).reshape(32, -1) > 0).mean(axis=1).tolist() == [1] + [0] * 31


def test_badly_scaled_numbers_come_out_near_one():
    rng = np.random.default_rng(0)
    samples = list(rng.normal([1e5, 0, -3], [10, 1e-5, 0], (50, 3)))
    parts = read(spaces.Box(-np.inf, np.inf, (3,), np.float64), samples)
    seen = np.array([features(parts, sample) for sample in samples[:20]])
    assert np.abs(seen).max() < 2.5
    assert seen.std(axis=0)[:2].min() > 0.4
    assert np.abs(features(parts, np.full(3, 1e12))).max() < 50


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Sequence(spaces.Discrete(2)), "no fixed size"),
        (spaces.Discrete(10**9), "the limit is"),
    ],
)
def test_what_cannot_be_read_is_refused(space, message):
    with pytest.raises(UsageError, match=message):
        read(space)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Text(4), "is not supported"),
        (spaces.Dict(), "is empty"),
        (spaces.Discrete(10**6), "over 100,000 choices"),
        (spaces.Box(2**60, 2**60 + 1000, (1,), np.int64), "past the limit"),
        (spaces.Dict({frozenset(): spaces.Discrete(2)}), "cannot store"),
    ],
)
def test_what_cannot_be_played_is_refused(space, message):
    with pytest.raises(UsageError, match=message):
        read_actions(space)
