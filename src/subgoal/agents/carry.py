"""What an agent carries from step to step in one episode. All zeros is a fresh episode."""

from typing import NamedTuple

from jaxtyping import Array, Bool, Float, Int

from subgoal.agents.agent import Agent, Level
from subgoal.agents.tally import Tally, blank_tally
from subgoal.networks.memory import state_size
from subgoal.networks.zeros import zeros


class Earnings(NamedTuple):
    """What a level's open choice has earned so far, toward each of the level's goals."""

    reward: Float[Array, " goals"]
    ended: Bool[Array, " goals"]
    moves: Int[Array, ""]


class LevelCarry(NamedTuple):
    memory: Float[Array, " state"]
    frames: tuple[Array, ...]
    """Empty unless the level sees several."""
    choice: Array
    chose: Bool[Array, ""]
    """Whether `choice` is its own, and not a blank left by a script or a new episode."""
    earnings: Earnings


class Carry(NamedTuple):
    levels: tuple[LevelCarry, ...]
    started: Bool[Array, ""]
    moved: Bool[Array, ""]
    """The next percept is the result of a move."""
    met: Bool[Array, " goals"]
    """The goals that have held at some point in the episode."""
    choices: Int[Array, ""]
    tally: Tally

    def with_level(self, height: int, level: LevelCarry) -> "Carry":
        return self._replace(levels=(*self.levels[:height], level, *self.levels[height + 1 :]))


def fresh_carry(agent: Agent) -> Carry:
    goals = agent.own_goal + 1
    return Carry(
        levels=tuple(map(_fresh_level, agent.levels)),
        started=zeros("bool"),
        moved=zeros("bool"),
        met=zeros("bool", goals),
        choices=zeros("int32"),
        tally=blank_tally(agent.spec),
    )


def no_earnings(level: Level) -> Earnings:
    goals = len(level.goals)
    return Earnings(zeros("float32", goals), zeros("bool", goals), zeros("int32"))


def _fresh_level(level: Level) -> LevelCarry:
    frames = level.settings.frames
    return LevelCarry(
        memory=zeros("float32", state_size(level.settings) * level.learns),
        frames=tuple(zeros(part.dtype, frames, *part.shape) for part in level.parts if frames > 1),
        choice=level.distribution.no_choice,
        chose=zeros("bool"),
        earnings=no_earnings(level),
    )
