import numpy as np
import pytest
from PIL import Image, ImageSequence
from probes import Line, line_task, train

import subgoal


def test_each_frame_shows_the_state_under_its_goal():
    run = train(line_task(), steps=3000)
    with Image.open(subgoal.watch(run)) as gif:
        frames = [np.array(frame.convert("L")) for frame in ImageSequence.Iterator(gif)]
    assert [frame[-1].argmax() * 5 // frame.shape[1] for frame in frames] == [0, 1, 2, 3, 4]
    captions, goals = [frame[:24].tobytes() for frame in frames], [s.goal for s in run.rollout()]
    assert [captions.index(c) for c in captions[:4]] == [goals.index(goal) for goal in goals]


def test_an_environment_that_cannot_render_says_so():
    blind = type("Blind", (Line,), {"render": lambda self: None})
    with pytest.raises(subgoal.TaskError, match="gives an RGB array"):
        subgoal.watch(train(line_task(blind), steps=100))
