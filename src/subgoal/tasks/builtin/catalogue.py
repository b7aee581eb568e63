"""The built-in tasks by name, with their settings and default budgets."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from subgoal.settings.records import Record

Limit = Annotated[int, Meta(ge=1, le=10_000, description="goal choices in an episode")]
Moves = Annotated[int, Meta(ge=1, le=100_000, description="moves in an episode")]
Slip = Annotated[float, Meta(ge=0, lt=1, description="chance that a right move goes left")]


class CorridorSettings(Record, frozen=True):
    length: Annotated[int, Meta(ge=3, le=200, description="cells")] = 7
    visits: Annotated[int, Meta(ge=0, le=100, description="entries into the last cell")] = 2
    slip: Slip = 0.0
    limit: Limit = 20


class StochasticCorridorSettings(CorridorSettings, frozen=True):
    slip: Slip = 0.5


class DoomSettings(CorridorSettings, frozen=True):
    length: Annotated[int, Meta(ge=3, le=7, description="cells")] = 7
    size: Annotated[int, Meta(ge=16, le=320, description="side of the frame, in pixels")] = 100
    live: Annotated[bool, Meta(description="ask the engine for every frame")] = False


class LandmarkGridSettings(Record, frozen=True):
    limit: Limit = 60


class GridSettings(Record, frozen=True):
    goals: Annotated[int, Meta(ge=2, le=3, description="goals to collect")] = 2
    view: Annotated[Literal[0, 3, 5], Meta(description="side of the window; 0 shows all")] = 5
    observation: Annotated[Literal["symbolic", "pixels"], Meta(description="what is seen")] = (
        "symbolic"
    )
    max_steps: Moves = 50
    mask_collected: Annotated[bool, Meta(description="stop offering a collected goal")] = False
    cued: Annotated[bool, Meta(description="draw the order, and show it once")] = False


class MontezumaSettings(Record, frozen=True):
    view: Annotated[int, Meta(ge=0, le=420, description="side of the window; 0 shows all")] = 70
    noops: Annotated[int, Meta(ge=0, le=1000, description="most idle moves before a start")] = 30
    sticky: Annotated[
        float, Meta(ge=0, lt=1, description="chance that a frame repeats the last action")
    ] = 0.0
    max_steps: Moves = 600


class CraftingSettings(Record, frozen=True):
    items: Annotated[int, Meta(ge=1, le=100, description="items in the order")] = 3
    max_steps: Moves = 80


class ErrandsSettings(Record, frozen=True):
    stops: Annotated[int, Meta(ge=1, le=5, description="stations in an order")] = 3
    hold_out: Annotated[
        bool, Meta(description="never ask for stations whose sum is a multiple of 5")
    ] = False
    order: Annotated[tuple[int, ...], Meta(description="always ask for these stations")] = ()
    max_steps: Moves = 50


class OfficeSettings(Record, frozen=True):
    max_steps: Moves = 100


class CraftSettings(Record, frozen=True):
    side: Annotated[int, Meta(ge=7, le=199, description="of the field, in cells")] = 39
    map: Annotated[int, Meta(ge=0, le=1_000_000, description="seeds where things lie")] = 0
    max_steps: Moves = 200


def _grid_patience(settings: GridSettings) -> int:
    return (1 + settings.cued) * (settings.goals - 1)


class BuiltInTask(NamedTuple):
    summary: str
    builder: str
    """`module:function`, named and not imported so that listing tasks needs no JAX."""
    settings: type[Record]
    gymnasium_id: str
    steps: int = 0
    episodes: int = 0
    patience: Callable[[Any], int] = lambda _: 1
    """Multiplies the budget for settings that make the task harder."""


TASKS = {
    "corridor": BuiltInTask(
        "Walk to the far end twice, then leave",
        "subgoal.tasks.builtin.corridor:corridor",
        CorridorSettings,
        "subgoal/Corridor-v0",
        episodes=1_000,
    ),
    "stochastic-corridor": BuiltInTask(
        "The corridor, where half of the right moves slip",
        "subgoal.tasks.builtin.corridor:corridor",
        StochasticCorridorSettings,
        "subgoal/StochasticCorridor-v0",
        episodes=5_000,
    ),
    "doom-corridor": BuiltInTask(
        "The corridor, seen from inside Doom (extra: doom)",
        "subgoal.tasks.builtin.doom_corridor:doom_corridor",
        DoomSettings,
        "subgoal/DoomCorridor-v0",
        episodes=1_000,
    ),
    "landmark-grid": BuiltInTask(
        "Tour three landmarks in order, going home after each",
        "subgoal.tasks.builtin.landmark_grid:landmark_grid",
        LandmarkGridSettings,
        "subgoal/LandmarkGrid-v0",
        episodes=5_000,
    ),
    "gridworld": BuiltInTask(
        "Find coloured goals and collect them in order, seeing a window",
        "subgoal.tasks.builtin.gridworld:gridworld",
        GridSettings,
        "subgoal/Gridworld-v0",
        steps=1_000_000,
        patience=_grid_patience,
    ),
    "four-rooms": BuiltInTask(
        "The gridworld, divided into four rooms",
        "subgoal.tasks.builtin.gridworld:four_rooms",
        GridSettings,
        "subgoal/FourRooms-v0",
        steps=5_000_000,
        patience=_grid_patience,
    ),
    "crafting": BuiltInTask(
        "Three levels: walk to stations, to make items, to fill an order",
        "subgoal.tasks.builtin.crafting:crafting",
        CraftingSettings,
        "subgoal/Crafting-v0",
        steps=1_000_000,
    ),
    "errands": BuiltInTask(
        "Visit three of eight stations in the order asked",
        "subgoal.tasks.builtin.job_worlds:errands",
        ErrandsSettings,
        "subgoal/Errands-v0",
        steps=200_000,
    ),
    "office": BuiltInTask(
        "Deliver coffee or mail, or patrol, and keep off the plants",
        "subgoal.tasks.builtin.job_worlds:office",
        OfficeSettings,
        "subgoal/Office-v0",
        steps=300_000,
    ),
    "craft": BuiltInTask(
        "Gather materials and use workshops, for one of ten recipes",
        "subgoal.tasks.builtin.job_worlds:craft",
        CraftSettings,
        "subgoal/Craft-v0",
        steps=1_000_000,
    ),
    "montezuma": BuiltInTask(
        "Montezuma's Revenge: take the key and open a door (extra: atari)",
        "subgoal.tasks.builtin.montezuma:montezuma",
        MontezumaSettings,
        "subgoal/Montezuma-v0",
        steps=1_000_000,
    ),
}
