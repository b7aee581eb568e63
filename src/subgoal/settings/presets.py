"""`Agent`, and every stock one. Listing them needs no JAX."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, get_args

from subgoal.errors import UsageError, unknown

Changes = Mapping[str, Any]
Trait = Literal[
    "images",
    "compiled",
    "unbounded",
    "no goals",
    "scripted",
    "places",
    "arguments",
    "positions",
    "as published",
]
"""What a task is like. `scripted` means a choice limit and a script for every goal."""

DEFAULT_AGENT = "default"
SUITS_PPO: tuple[Trait, ...] = ("no goals", "scripted", "unbounded")
"""On tasks with these the default is `rh-ppo`. With the first two, no controller learns a goal."""
_NONE: Changes = {}


@dataclass(frozen=True, eq=False)
class Agent:
    """An agent, as changes to another. Give it wherever an agent's name can go.

    Args:
        base: A stock agent's name, another `Agent`, or None for the bare defaults.
        settings: By dotted key, as `train` takes them. `encoder` and `memory` may be a class, or a
            `functools.partial` of one. `learner` and `shaping` may be a class or an instance.
        name: For run folders and reports.
        summary: A line about it.
        when: Further settings for tasks with a trait, applied in this order.
        patience: Multiplies a built-in task's default budget, beyond what `base` does.

    Example:
        >>> agent = subgoal.Agent("rh-q", {"meta.memory": "lstm"}, name="lstm-on-top")
        >>> run = subgoal.train("corridor", agent, episodes=100)
    """

    base: str | Agent | None = "rh-q"
    settings: Changes = field(default_factory=dict)
    _: KW_ONLY
    name: str = ""
    summary: str = ""
    when: Mapping[Trait, Changes] = field(default_factory=dict)
    patience: int = 1

    def __post_init__(self) -> None:
        if not (isinstance(self.base, str | Agent | None) and isinstance(self.settings, Mapping)):
            raise UsageError('Write an agent as Agent("rh-q", {"controller.memory": MyMemory}).')
        if isinstance(self.base, str) and self.base not in AGENTS:
            raise unknown("agent", self.base, AGENTS)
        for trait in self.when.keys() - set(get_args(Trait)):
            raise unknown("trait", trait, get_args(Trait))

    @property
    def lineage(self) -> list[Agent]:
        """From the one with no base to itself."""
        base = AGENTS[self.base] if isinstance(self.base, str) else self.base
        return [*(base.lineage if base else ()), self]


def _meta(**changes: Any) -> dict[str, Any]:
    return {f"meta.{key}": value for key, value in changes.items()}


def _controller(**changes: Any) -> dict[str, Any]:
    return {f"controller.{key}": value for key, value in changes.items()}


def _both(**changes: Any) -> dict[str, Any]:
    return _meta(**changes) | _controller(**changes)


_PPO = _meta(
    gamma=0.99,
    sees=["observation", "choice", "goals", "memory below"],
    trace_length=8,
    batch=32,
    minibatches=1,
    entropy=0.05,
    trace_decay=0.9,
)
_FLAT_WHEN: dict[Trait, Changes] = {
    "compiled": {"training.envs": 64} | _controller(epochs=1, minibatches=4, entropy=0.02),
}
_PPO_WHEN: dict[Trait, Changes] = {
    **_FLAT_WHEN,
    "scripted": {"training.envs": 16, "training.period": 16}
    | _meta(trace_length=16, semi_markov=False, gamma=0.95, learning_rate=0.003, entropy=0.1),
}
_NO_MEMORY = _both(memory="none", sees=["observation", "goals"])
_FLAT = {"goals.hierarchy": False} | _controller(sees=["observation", "choice"])
_FEEDFORWARD = _FLAT | _controller(memory="none", sees=["observation"])
_PUBLISHED_PPO = (
    _FEEDFORWARD
    | {"training.envs": 32, "training.period": 64}
    | _controller(trace_length=64, epochs=10, minibatches=32, learning_rate=0.0003)
    | _controller(gamma=0.99, trace_decay=0.95, adaptive_clip=False, max_gradient=0.0)
    | _controller(entropy=0.0, average=1.0)
    | _controller(layers=[], head_layers=[64, 64], normalise=False)
)

_Q = (
    {"goals.pay": "discounts", "training.period": 8}
    | _both(learner="q-lambda", cell_features=8)
    | _controller(gamma=0.9)
    | _meta(gamma=0.995, sees=["observation", "choice", "goals", "memory below"])
    | _meta(trace_length=12, batch=16, every=4, replay=20_000, replay_start=32)
    | _meta(learning_rate=0.004, weight_decay=0.1, trace_decay=0.5, gap=0.0)
    | _meta(temperature=0.05, epsilon=0.05, variety=0.3, weight_below=0.15)
)
_Q_WHEN: dict[Trait, Changes] = {
    "compiled": _controller(every=32),
    "images": _controller(replay=50_000) | _meta(every=8),
    "arguments": _both(learner="q-hindsight")
    | {"goals.timeout": 24}
    | _meta(nearness=0.7)
    | _controller(gamma=0.93),
    "positions": {"goals.hurry": 0.0}
    | _controller(temperature=0.015, variety=0.02, restlessness=0.02, novelty=0.1)
    | _controller(double=True, learning_rate=0.001, average=100.0, near_events=0.5),
}

_PLAIN = {
    "goals.timeout": 0,
    "goals.own_goal": False,
    "goals.offer_held": True,
} | _both(
    sees=["observation"],
    semi_markov=False,
    normalise=False,
    bypass=False,
    learning_rate=0.001,
    max_gradient=0.0,
    all_goals=False,
    trace_decay=0.0,
)

_PAPER = (
    _PLAIN
    | {"training.envs": 1, "training.period": 1}
    | _both(convolutions=[(32, 8, 4), (64, 4, 2)], memory="none", layers=[], gamma=0.9)
    | _meta(learner="reinforce", layers=[16, 32], head_layers=[])
    | _controller(learner="actor-critic", head_layers=[64, 64], costs=0.0)
)
_PAPER_WHEN: dict[Trait, Changes] = {"images": _meta(layers=[256])}
_PAPER_Q = _both(
    learner="q",
    optimiser="rmsprop",
    huber=True,
    double=False,
    dueling=False,
    trace_length=1,
    batch=64,
    replay_start=64,
    epsilon_end=0.01,
    epsilon_span=15_000,
    epsilon_unit="choices",
)

_THESIS = (
    _PLAIN
    | {"training.envs": 16, "training.period": 4}
    | _both(
        learner="q",
        convolutions=[(32, 3, 4), (32, 3, 2), (32, 3, 1), (256, 3, 1)],
        layers=[64],
        normalise=True,
        memory="lstm",
        head_layers=[],
        stored_states=True,
        target_rate=0.02,
        play_target=True,
        epsilon_span=2_000,
    )
    | _meta(reward="extrinsic", gamma=0.99, semi_markov=True)
    | _meta(trace_length=2, batch=12, replay=5_000, replay_start=100)
    | _controller(clear="option", gamma=0.9, learning_rate=0.002, trace_decay=0.8, all_goals=True)
    | _controller(trace_length=8, batch=32, replay_start=2_000)
)
_THESIS_WIDTHS = _both(layers=[256], memory_size=256)
_SLIDES = (
    _THESIS_WIDTHS
    | {"training.envs": 1, "training.period": 1}
    | _both(gamma=0.99, semi_markov=False, learning_rate=0.001, normalise=False, head_layers=[])
    | _both(stored_states=False, target_rate=0.001, play_target=False, epsilon_span=10_000)
    | _meta(trace_length=1, replay=100_000, replay_start=200)
    | _controller(batch=4, warm_up=4, replay_start=10_000, trace_decay=0.0, all_goals=False)
)
_V2 = _meta(sees=["memory below"], layers=[64, 64, 64]) | _controller(kind="learned")
_THESIS_FLAT = {"goals.hierarchy": False} | _controller(reward="classical", clear="episode")
_ONE_STEP = _controller(trace_length=1, warm_up=0, batch=32) | _meta(replay=20_000)
_STACKED = _both(memory="none", frames=4, head_layers=[64]) | _meta(trace_length=1)


def _thesis(
    summary: str, changes: Changes, wide: Changes = _NONE, slides: Changes = _NONE
) -> Agent:
    """`wide` goes with the thesis's own network, and `slides` with all its settings."""
    images = {**_THESIS_WIDTHS, **_both(learning_rate=0.0005), **wide}
    when: dict[Trait, Changes] = {"images": images, "as published": {**_SLIDES, **wide, **slides}}
    return _stock(f"The thesis: {summary}", {**_THESIS, **changes}, when)


def _stock(summary: str, settings: Changes, when: Any = _NONE, patience: int = 1) -> Agent:
    return Agent(None, settings, summary=summary, when=when, patience=patience)


AGENTS = {
    "rh-q": _stock("Two recurrent levels, Q(λ) from replay, with counts to explore", _Q, _Q_WHEN),
    "h-q": _stock("rh-q without memory", _Q | _NO_MEMORY, _Q_WHEN),
    "r-ppo-shaped": _stock("rh-q without hierarchy", _Q | {"goals.hierarchy": False}, _Q_WHEN),
    "r-q": _stock("rh-q without hierarchy or goals", _Q | _FLAT, _Q_WHEN),
    "q": _stock("rh-q without hierarchy, goals or memory", _Q | _FEEDFORWARD, _Q_WHEN),
    "rh-ppo": _stock("Two recurrent levels, PPO", _PPO, _PPO_WHEN),
    "h-ppo": _stock("rh-ppo without memory", _PPO | _NO_MEMORY, _PPO_WHEN),
    "r-ppo-goals": _stock("rh-ppo without hierarchy", {"goals.hierarchy": False}, _FLAT_WHEN),
    "r-ppo": _stock("rh-ppo without hierarchy or goals", _FLAT, _FLAT_WHEN),
    "ppo": _stock("r-ppo without memory", _FEEDFORWARD, _FLAT_WHEN),
    "ppo-published": _stock("PPO with the loss and settings of Schulman (2017)", _PUBLISHED_PPO),
    "rh-reinforce": _stock(
        "The paper: a GRU meta-controller, REINFORCE",
        _PAPER | _meta(layers=[], memory="gru"),
        {"images": _meta(memory_size=256)},
        patience=4,
    ),
    "h-reinforce": _stock("The paper: the same without memory", _PAPER, _PAPER_WHEN, patience=4),
    "h-dqn": _stock(
        "The paper: two feedforward levels, Q-learning", _PAPER | _PAPER_Q, _PAPER_WHEN, patience=4
    ),
    "hdrqn-v1": _thesis("two LSTM levels on observations", _NONE),
    "hdrqn-v2": _thesis(
        "the meta-controller sees the controller's LSTM", _V2, wide=_meta(layers=[200, 200, 256])
    ),
    "h-dqn-stacked": _thesis("h-DQN on the last four frames", _STACKED, slides=_ONE_STEP),
    "drqn": _thesis("one LSTM level", _THESIS_FLAT),
    "dqn": _thesis("one level on the last four frames", _STACKED | _THESIS_FLAT, slides=_ONE_STEP),
}
AGENTS[DEFAULT_AGENT] = Agent(summary="rh-q; or rh-ppo, where goals are scripted or absent")
AGENTS = {name: replace(agent, name=name) for name, agent in AGENTS.items()}
