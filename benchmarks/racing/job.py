"""What every contestant is told, and how it answers. The peers' Pythons import this too."""

import json
import sys
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class Job:
    task: str
    budget: int
    """For each seed."""
    unit: str = "steps"
    """What `budget` and `spacing` count: steps or episodes."""
    seed: int = 0
    seeds: int = 1
    spacing: int = 0
    """Between greedy evaluations; 0 for none."""
    episodes: int = 0
    """In each evaluation."""
    metric: str = "return"
    threshold: float = 0.0
    agent: str = "default"
    settings: dict = field(default_factory=dict)
    """Changes to the contestant's own settings."""

    def command(self, python, module):
        return [python, "-m", module, json.dumps(asdict(self))]


def given_job():
    return Job(**json.loads(sys.argv[1]))


def report(**fields):
    # One write, so that lines from several processes never mix.
    sys.stdout.write(json.dumps(fields) + "\n")
    sys.stdout.flush()


def report_progress(job, seed, steps, score=None):
    """Returns whether the score of a greedy evaluation solves the task."""
    score = None if score is None else round(float(score), 5)
    solved = score is not None and score >= job.threshold
    report(seed=seed, steps=int(steps), score=score, solved=solved)
    return solved
