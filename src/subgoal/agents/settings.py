"""An agent's settings. A level's are its own fields and those of its components, side by side."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from subgoal.errors import UsageError
from subgoal.learners.learner import Learner
from subgoal.learners.policy_gradient import ActorCritic, Reinforce
from subgoal.learners.ppo import PPO
from subgoal.learners.q_hindsight import QHindsight
from subgoal.learners.q_lambda import QLambda
from subgoal.learners.q_learning import QLearning
from subgoal.learners.rewards import Reward
from subgoal.networks.encoder import Encoder, StandardEncoder
from subgoal.networks.layers import Width
from subgoal.networks.memory import GRU, LSTM, Memory
from subgoal.settings.component import Component
from subgoal.settings.deleted import refuse_if_deleted
from subgoal.settings.parsing import Declared, checked, declared, flatten, is_code, unknown_setting
from subgoal.settings.records import RunSettings, TrainingSettings, about

Input = Literal["observation", "choice", "goals", "memory below"]


class LevelSettings(Component):
    """One level of the stack. Each of `SLOTS` is given as a name or a class, and is built here."""

    learner: Annotated[
        Any, about("the algorithm: ppo, reinforce, actor-critic, q, q-lambda or q-hindsight")
    ] = "ppo"
    reward: Annotated[str, about("`task`, or a key of info['rewards'] to learn from")] = "task"
    shaping: Annotated[Any, about("a Reward of your own, to change that")] = "none"
    gamma: Annotated[float, about("per step (discount)", ge=0, le=1)] = 0.97
    semi_markov: Annotated[bool, about("discount per move, not once per choice")] = True
    sees: Annotated[
        tuple[Input, ...],
        about("inputs: the observation, its last choice, goals held, the memory below"),
    ] = ("observation", "choice", "goals")
    weight_below: Annotated[float, about("scales the memory below, as an input", gt=0)] = 1.0
    frames: Annotated[int, about("latest observations seen (frame_stack)", ge=1, le=64)] = 1
    encoder: Annotated[Any, about("from those inputs to features")] = "standard"
    memory: Annotated[Any, about("the recurrent cell: gru, lstm or none")] = "gru"
    memory_size: Annotated[Width, about("its width (hidden_size)")] = 64
    forgets: Annotated[
        bool, about("keep the network's size, and blank its memory and last choice on every step")
    ] = False
    bypass: Annotated[bool, about("the heads also see the memory's input")] = True

    @property
    def remembers(self) -> bool:
        """Whether a level above the controller is told anything of the past."""
        recalls = self.memory is not None or bool({"choice", "memory below"} & {*self.sees})
        return self.frames > 1 or (recalls and not self.forgets)


class ControllerSettings(LevelSettings):
    """The bottom level, which in a flat agent is the only one."""

    kind: Annotated[
        Literal["scripted", "learned"], about("use the goals' scripts, or learn every goal")
    ] = "learned"
    clear: Annotated[Literal["episode", "option"], about("when its memory clears")] = "episode"
    repeat: Annotated[int, about("moves that an action is held for (frame_skip)", ge=1, le=64)] = 1
    costs: Annotated[float, about("weight of the task's costs on the way to a goal", ge=0)] = 1.0
    start_from: Annotated[str, about("a run folder whose controller to start with")] = ""
    frozen: Annotated[bool, about("do not train that controller further")] = False


class GoalSettings(Component):
    hierarchy: Annotated[bool, about("a meta-controller chooses among the goals")] = True
    nested: Annotated[bool, about("goals over goals get levels of their own")] = True
    timeout: Annotated[
        int, about("moves before an option gives up, times 4 per level up; 0 for never", ge=0)
    ] = 64
    own_goal: Annotated[bool, about("one more choice pursues the task's own reward")] = True
    pay: Annotated[
        Literal["plain", "discounts"], about("whether discounts steer the levels too")
    ] = "plain"
    mishap: Annotated[float, about("what a mishap takes off a log value", ge=0)] = 0.5
    per_choice: Annotated[float, about("a discount for each goal chosen", gt=0, le=1)] = 0.9
    hurry: Annotated[float, about("how far the time limit discounts", ge=0)] = 4.0
    wait: Annotated[
        int, about("most steps to wait for the level below; 0 as the start needs", ge=0, le=10**9)
    ] = 0
    offer_held: Annotated[bool, about("offer a goal that already holds")] = False


class Settings(NamedTuple):
    controller: ControllerSettings
    meta: LevelSettings
    goals: GoalSettings
    training: TrainingSettings
    run: RunSettings
    values: dict[str, Any]
    """Every setting that is read, by dotted key."""
    declarations: Declared
    """Their types and descriptions."""

    @property
    def code(self) -> dict[str, Any]:
        """The values that a run folder cannot hold."""
        return {key: value for key, value in self.values.items() if is_code(value)}


class Slot(NamedTuple):
    """A place in a level for a component."""

    base: type
    stock: Mapping[str, type | None]
    prefix: str = ""
    """Of the component's settings."""
    sizes: int = 0
    """So many first arguments of a layer are sizes, and not settings."""


class Blueprint(NamedTuple):
    """A layer's class with its settings. Each seed builds its own, with sizes and a key."""

    kind: type
    settings: tuple[tuple[str, Any], ...]

    def __call__(self, *sizes: Any, key: Any) -> Any:
        return self.kind(*sizes, **dict(self.settings), key=key)


LEARNERS = {
    "ppo": PPO,
    "reinforce": Reinforce,
    "actor-critic": ActorCritic,
    "q": QLearning,
    "q-lambda": QLambda,
    "q-hindsight": QHindsight,
}
SLOTS = {
    "learner": Slot(Learner, LEARNERS),
    "shaping": Slot(Reward, {"none": None}, "shaping_"),
    "encoder": Slot(Encoder, {"standard": StandardEncoder}, sizes=1),
    "memory": Slot(Memory, {"gru": GRU, "lstm": LSTM, "none": None}, "memory_", sizes=2),
}
PAYS = {
    "plain": ("controller.costs",),
    "discounts": ("goals.mishap", "goals.per_choice", "goals.hurry"),
}
"""The settings that only one value of `goals.pay` reads."""
_SECTIONS = dict(list(Settings.__annotations__.items())[:5])


def override(values: Mapping[str, Any], *layers: Mapping[str, Any]) -> dict[str, Any]:
    """`values` under each layer in turn. A component that comes with its settings becomes its
    class, and a key for each. One that is replaced takes the settings that only it had with it."""
    merged = dict(values)
    for layer in map(flatten, layers):
        for key, value in layer.items():
            section, _, name = key.partition(".")
            if name == "reward" and is_code(value):
                raise UsageError(f"{key} is the name of a reward. Give yours as {section}.shaping.")
            if slot := SLOTS.get(name):
                prefix, (kind, own) = f"{section}.{slot.prefix}", _split(value)
                for gone in _names(merged.get(key), slot) - _names(kind, slot):
                    merged.pop(prefix + gone, None)
                merged |= {key: kind} | {prefix + field: own[field] for field in own}
        merged |= {key: layer[key] for key in layer if key.partition(".")[2] not in SLOTS}
    return merged


def _split(component: Any) -> tuple[Any, Mapping[str, Any]]:
    if isinstance(component, functools.partial):
        return component.func, component.keywords
    return (
        (type(component), vars(component)) if isinstance(component, Component) else (component, {})
    )


def _names(kind: Any, slot: Slot) -> set[str]:
    kind = slot.stock.get(kind) if isinstance(kind, str) else kind
    return set(declared(kind, slot.sizes)) if isinstance(kind, type) else set()


def readers_of(key: str) -> list[str]:
    """The stock components, or the ways to pay, that have this setting."""
    section, _, name = key.partition(".")
    return [pay for pay in PAYS if key in PAYS[pay]] + [
        word
        for slot in (SLOTS.values() if section in ("meta", "controller") else ())
        for word in slot.stock
        if name in _names(word, slot)
    ]


def build_settings(given: Mapping[str, Any]) -> Settings:
    """From dotted keys. It skips the task's, and those of stock components that are not in use."""
    values: dict[str, Any] = {}
    declarations: Declared = {}

    def read(kind: type, prefix: str, sizes: int = 0) -> dict[str, Any]:
        for name, parameter in declared(kind, sizes).items():
            if (key := prefix + name) in values:
                raise UsageError(f"{kind.__name__} has a setting {key}, which is taken. Rename it.")
            declarations[key] = parameter
            values[key] = checked(key, given[key], parameter) if key in given else parameter.default
            if values[key] is parameter.empty:
                raise UsageError(f"{kind.__name__} needs {key}. Set it, or give it a default.")
        return {name: values[prefix + name] for name in declared(kind, sizes)}

    def component(key: str, slot: Slot) -> Any:
        if (kind := _class_for(key, values[key], slot)) is None:
            return None
        values[key] = next((word for word in slot.stock if slot.stock[word] is kind), kind)
        own = read(kind, f"{key.partition('.')[0]}.{slot.prefix}", slot.sizes)
        return Blueprint(kind, tuple(own.items())) if slot.sizes else kind(**own)

    records = []
    for section, record in _SECTIONS.items():
        own = read(record, f"{section}.")
        own |= {name: component(f"{section}.{name}", SLOTS[name]) for name in SLOTS if name in own}
        records.append(record(**own))
    for key in (key for pay in PAYS if pay != values["goals.pay"] for key in PAYS[pay]):
        del values[key], declarations[key]
    for key in given:
        if not (key in values or key.startswith("task.") or readers_of(key)):
            refuse_if_deleted(key)
            raise unknown_setting(key, declarations)
    return Settings._make([*records, values, declarations])


def _class_for(key: str, value: Any, slot: Slot) -> type | None:
    if isinstance(value, str) and value in slot.stock:
        return slot.stock[value]
    if not (isinstance(value, type) and issubclass(value, slot.base)):
        given = f"a built {type(value).__name__}" if isinstance(value, slot.base) else repr(value)
        raise UsageError(
            f"{key} cannot be {given}. Give one of {', '.join(sorted(slot.stock))}; or, in "
            f"Python, a subclass of subgoal.{slot.base.__name__}."
        )
    if missing := sorted(getattr(value, "__abstractmethods__", ())):
        raise UsageError(f"{value.__name__}, given as {key}, needs the method `{missing[0]}`.")
    return value
