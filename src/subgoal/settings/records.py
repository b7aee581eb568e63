"""The settings of training and of a run. A level's are in `agents`, and a learner has its own."""

import copyreg
import functools
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

LONGEST_EPISODE = 10_000_000


def about(description: str, **bounds: Any) -> Meta:
    """A setting's help. Other libraries' names for it go last, in brackets, which finds it too."""
    return Meta(description=description, **bounds)


# A user's learner inherits these, and is sent to workers by value.
copyreg.pickle(Meta, lambda meta: (functools.partial(Meta, **dict(meta.__rich_repr__())), ()))


class Record(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of what is read from a file and checked."""


class TrainingSettings(Record, frozen=True):
    envs: Annotated[int, about("environments per seed (num_envs, n_envs)", ge=1, le=65_536)] = 16
    period: Annotated[
        int, about("steps of each between updates (n_steps, train_freq)", ge=1, le=4096)
    ] = 32
    driver: Annotated[
        Literal["compiled", "host"], about("`compiled` needs a task written in JAX")
    ] = "host"
    as_published: Annotated[
        bool, about("the thesis's own settings for its agents, not the faster ones")
    ] = False
    max_steps: Annotated[
        int, about("an episode is truncated here at the latest", ge=1, le=LONGEST_EPISODE)
    ] = 10_000
    restarts: Annotated[
        float, about("share of environments that restart from places already reached", ge=0, lt=1)
    ] = 0.0
    excursion: Annotated[int, about("most moves after such a restart", ge=1)] = 100


class RunSettings(Record, frozen=True):
    """These do not change what is learned, so they may differ when a run resumes."""

    evaluation_episodes: Annotated[
        int, about("in the final evaluation; 0 for up to 1,000", ge=0, le=10_000_000)
    ] = 0
    evaluations: Annotated[int, about("short ones spread over training", ge=0, le=10_000)] = 10
    interim_episodes: Annotated[
        int, about("in each of those; 0 for 100 in JAX, and otherwise up to 16", ge=0, le=100_000)
    ] = 0
    checkpoint_seconds: Annotated[float, about("time between checkpoints", ge=0)] = 15.0
    workers: Annotated[
        int, about("processes that step a seed's environments; -1 as it pays", ge=-1, le=1024)
    ] = -1
    single_instance: Annotated[
        bool, about("seeds and evaluation share one environment; on if you set training.envs=1")
    ] = False
    allow_changed_task: Annotated[
        bool, about("train on, though the task's code has been edited since the run began")
    ] = False
    tensorboard: Annotated[bool, about("log for TensorBoard in the run folder")] = False
