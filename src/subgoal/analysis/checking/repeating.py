"""Finds an environment that its seed does not determine, so that no run of it repeats."""

import random
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from subgoal.analysis.checking.findings import Finding
from subgoal.analysis.checking.trial import Attempt, Trial

_STEPS_REPLAYED = 2_000


def unseeded(trial: Trial, attempts: Sequence[Attempt], seconds: float) -> Iterator[Finding]:
    deadline, steps, generators = time.monotonic() + seconds, 0, _global_generators()
    for seed, samples in attempts:
        replayed = trial.play(seed, [sample.action for sample in samples[1:]])
        for step, (first, again) in enumerate(zip(samples, replayed, strict=False)):
            if (first.view, first.reward, first.ended) != (again.view, again.reward, again.ended):
                used = [
                    name for name, now in _global_generators().items() if now != generators[name]
                ]
                cause = (
                    f"draws from the global {used[0]}"
                    if used
                    else "has a generator or a counter of its own"
                )
                yield Finding(
                    "unseeded",
                    f"Under seed {seed} and the same actions, two episodes differ at step {step}, "
                    f"so one seed will not give one run. The environment or a wrapper {cause}. "
                    "Call super().reset(seed=seed), and draw only from self.np_random.",
                )
                return
            if (steps := steps + 1) > _STEPS_REPLAYED or time.monotonic() > deadline:
                return


def _global_generators() -> dict[str, Any]:
    state: Any = np.random.get_state()
    return {"np.random": (state[1].tobytes(), state[2:]), "random module": random.getstate()}
