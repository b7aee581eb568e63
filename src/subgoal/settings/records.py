"""Every setting of an agent and its training. The defaults are those of the default agent."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct


class Record(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of what is read from a file and checked."""


def _about(description: str, **bounds: Any) -> Meta:
    return Meta(description=description, **bounds)


LONGEST_EPISODE = 10_000_000

Width = Annotated[int, Meta(ge=1, le=8192)]
Input = Literal["observation", "choice", "goals", "memory below"]


class LevelSettings(Record, frozen=True):
    """One level of the stack. Numbers with a decimal point can change without recompiling."""

    learner: Annotated[
        Literal["ppo", "reinforce", "actor-critic", "q"], _about("the learning algorithm")
    ] = "ppo"
    reward: Annotated[str, _about("`task`, or a key of info['rewards'] to learn from")] = "task"
    gamma: Annotated[float, _about("discount", ge=0, le=1)] = 0.97
    semi_markov: Annotated[bool, _about("discount per move, not once per choice")] = True

    sees: Annotated[
        tuple[Input, ...],
        _about("inputs: the observation, its last choice, the goal tests, the memory below"),
    ] = ("observation", "choice", "goals")
    frames: Annotated[int, _about("latest observations seen together", ge=1, le=64)] = 1
    convolutions: Annotated[
        tuple[tuple[Width, Width, Width], ...], _about("[channels, kernel, stride] for images")
    ] = ((16, 4, 4), (32, 3, 2), (32, 3, 2))
    layers: Annotated[tuple[Width, ...], _about("dense layers before the memory")] = (64,)
    normalise: Annotated[bool, _about("layer normalisation in those layers")] = True
    memory: Annotated[Literal["none", "gru", "lstm"], _about("the recurrent cell")] = "gru"
    memory_size: Annotated[int, _about("its width", ge=1, le=8192)] = 64
    forgets: Annotated[
        bool, _about("keep the network's size, and blank its memory and last choice on every step")
    ] = False
    bypass: Annotated[bool, _about("the heads also see the memory's input")] = True
    head_layers: Annotated[tuple[Width, ...], _about("dense layers in each head")] = (64,)

    optimiser: Annotated[Literal["adam", "rmsprop"], _about("the optimiser")] = "adam"
    learning_rate: Annotated[float, _about("its step size", gt=0, le=1)] = 0.002
    max_gradient: Annotated[float, _about("largest gradient norm; 0 for any", ge=0)] = 1.0

    trace_length: Annotated[int, _about("steps unrolled when learning", ge=1, le=4096)] = 32
    batch: Annotated[
        int, _about("ppo: new steps that start an update; q: runs per update", ge=1, le=1 << 20)
    ] = 64
    epochs: Annotated[int, _about("passes over a batch", ge=1, le=1000)] = 4
    minibatches: Annotated[int, _about("updates per pass", ge=1, le=1000)] = 2
    clip: Annotated[float, _about("how far a probability ratio may leave 1", gt=0)] = 0.2
    adaptive_clip: Annotated[
        bool, _about("widen that for rare choices, and slow down for narrow Gaussians")
    ] = True
    entropy: Annotated[float, _about("weight of the entropy bonus", ge=0)] = 0.04
    barrier: Annotated[float, _about("weight that keeps every choice a little likely", ge=0)] = 0.01
    trace_decay: Annotated[float, _about("λ: how far targets look past one step", ge=0, le=1)] = 0.8
    average: Annotated[
        float, _about("evaluate weights averaged over up to this many updates", ge=1)
    ] = 30.0
    foresight: Annotated[
        float, _about("how much a goal's pay depends on the task's value where it ends", ge=0, lt=1)
    ] = 0.5
    highlights: Annotated[
        int, _about("traces that beat expectations, kept to imitate; 0 for none", ge=0, le=100_000)
    ] = 0
    all_goals: Annotated[bool, _about("learn about every goal from each step")] = True

    random_episodes: Annotated[int, _about("episodes of uniform choices first", ge=0)] = 0

    replay: Annotated[int, _about("steps kept for replay", ge=2, le=2_000_000_000)] = 100_000
    replay_start: Annotated[int, _about("random steps stored before learning", ge=0)] = 1_000
    updates: Annotated[int, _about("updates per training period", ge=1, le=10_000)] = 1
    warm_up: Annotated[int, _about("first steps of a run left out of the loss", ge=0)] = 0
    stored_states: Annotated[bool, _about("unroll from the stored memory, not zeros")] = False
    double: Annotated[bool, _about("double Q-learning")] = True
    dueling: Annotated[bool, _about("a dueling head")] = True
    huber: Annotated[bool, _about("Huber loss, not squared")] = False
    target_rate: Annotated[float, _about("rate of the soft target update", gt=0, le=1)] = 0.001
    play_target: Annotated[bool, _about("evaluate the target network, an average")] = False
    epsilon_end: Annotated[float, _about("ε falls from 1 to this", ge=0, le=1)] = 0.1
    epsilon_span: Annotated[float, _about("how long that takes", gt=0)] = 10_000.0
    epsilon_unit: Annotated[Literal["choices", "episodes"], _about("what the span counts")] = (
        "episodes"
    )


class ControllerSettings(LevelSettings, frozen=True):
    """The bottom level, which in a flat agent is the only one."""

    kind: Annotated[
        Literal["scripted", "learned"], _about("use the goals' scripts, or learn every goal")
    ] = "learned"
    clear: Annotated[Literal["episode", "option"], _about("when its memory clears")] = "episode"
    costs: Annotated[float, _about("weight of the task's costs on the way to a goal", ge=0)] = 1.0
    start_from: Annotated[str, _about("a run folder whose controller to start with")] = ""
    frozen: Annotated[bool, _about("do not train that controller further")] = False


class GoalSettings(Record, frozen=True):
    hierarchy: Annotated[bool, _about("a meta-controller chooses among the goals")] = True
    nested: Annotated[bool, _about("goals over goals get levels of their own")] = True
    timeout: Annotated[
        int, _about("moves before an option gives up, times 4 per level up; 0 for never", ge=0)
    ] = 64
    own_goal: Annotated[bool, _about("one more choice pursues the task's own reward")] = True
    reluctance: Annotated[
        float, _about("cost of that choice while a named goal is on offer", ge=0)
    ] = 0.01
    offer_held: Annotated[bool, _about("offer a goal that already holds")] = False
    bonus: Annotated[float, _about("paid when a goal is first met in an episode", ge=0)] = 0.5
    ease_costs: Annotated[bool, _about("the task's costs start out light, given goals")] = True
    fade: Annotated[
        float, _about("rewarded episodes over which the bonus fades and costs come in", gt=0)
    ] = 500.0


class TrainingSettings(Record, frozen=True):
    envs: Annotated[int, _about("environments per seed", ge=1, le=65_536)] = 16
    period: Annotated[int, _about("steps of each between updates", ge=1, le=4096)] = 32
    driver: Annotated[
        Literal["compiled", "host"], _about("`compiled` needs a task written in JAX")
    ] = "host"
    as_published: Annotated[
        bool, _about("the thesis's own settings for its agents, not the faster ones")
    ] = False
    max_steps: Annotated[
        int, _about("an episode is truncated here at the latest", ge=1, le=LONGEST_EPISODE)
    ] = 10_000
    restarts: Annotated[
        float, _about("share of environments that restart from places already reached", ge=0, lt=1)
    ] = 0.0
    excursion: Annotated[int, _about("most moves after such a restart", ge=1)] = 100


class RunSettings(Record, frozen=True):
    """These do not change what is learned, so they may differ when a run resumes."""

    evaluation_episodes: Annotated[
        int, _about("in the final evaluation; 0 for up to 1,000", ge=0, le=10_000_000)
    ] = 0
    evaluations: Annotated[int, _about("short ones spread over training", ge=0, le=10_000)] = 10
    interim_episodes: Annotated[
        int, _about("in each of those; 0 for 100 in JAX, and otherwise up to 16", ge=0, le=100_000)
    ] = 0
    checkpoint_seconds: Annotated[float, _about("time between checkpoints", ge=0)] = 15.0
    workers: Annotated[
        int, _about("processes that step a seed's environments; -1 as it pays", ge=-1, le=1024)
    ] = -1
    single_instance: Annotated[
        bool, _about("seeds and evaluation share one environment; on if you set training.envs=1")
    ] = False
    allow_changed_task: Annotated[
        bool, _about("train on, though the task's code has been edited since the run began")
    ] = False
    tensorboard: Annotated[bool, _about("log for TensorBoard in the run folder")] = False


class Settings(Record, frozen=True):
    controller: ControllerSettings
    meta: LevelSettings
    goals: GoalSettings
    training: TrainingSettings
    run: RunSettings


SECTIONS: dict[str, type[Record]] = dict(Settings.__annotations__)

_SHARED = {"trace_length", "trace_decay", "batch", "all_goals"}
LEARNER_SETTINGS: dict[str, set[str]] = {
    "ppo": _SHARED
    | {
        "epochs",
        "minibatches",
        "clip",
        "adaptive_clip",
        "entropy",
        "barrier",
        "average",
        "foresight",
        "highlights",
    },
    "reinforce": {"random_episodes"},
    "actor-critic": set(),
    "q": _SHARED
    | {
        "replay",
        "replay_start",
        "updates",
        "warm_up",
        "stored_states",
        "target_rate",
        "play_target",
    }
    | {"double", "dueling", "huber", "epsilon_end", "epsilon_span", "epsilon_unit"},
}
"""The settings that only some learners read."""
