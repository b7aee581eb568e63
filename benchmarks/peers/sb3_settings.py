"""RecurrentPPO's tuned settings for each task. docs/speed.md lists what else was tried."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    envs: int
    period: int
    batch: int
    epochs: int
    learning_rate: float
    gamma: float
    trace_decay: float
    entropy: float
    normalise_advantages: bool = True

    dense: int = 64
    """The width of the layer before the LSTM."""
    memory: int = 32
    shared_memory: bool = True
    """The value reads the policy's LSTM, and has none of its own."""
    head_layers: tuple[int, ...] = (64,)
    keep_bias: float = 0.0
    """Biases up to this on the forget gates let a new LSTM hold things for longer."""
    value_gain: float = 1.0
    """Scales the first weights of the value, whose noise can drown a rare reward."""
    onednn: bool = False

    context: bool = True
    """See the last action and the goal tests."""
    standardise: bool = False
    """Observations, by their running statistics."""
    bonus: float = 0.5
    reward_scale: float = 1.0
    cost_weight: float = 1.0
    bootstrap: bool = True
    """Past a time limit, which costs a call of the network each time."""


_SMALL = {"dense": 32, "head_layers": (), "context": False}
_RARE_REWARD = {"value_gain": 0.0, "normalise_advantages": False}
# The numbers are environments, period, batch, epochs, learning rate, γ, λ and entropy.
TUNED = {
    "corridor": Settings(64, 8, 512, 4, 0.02, 0.95, 0.95, 0.02, **_SMALL),
    "landmark-grid": Settings(
        32, 16, 512, 4, 0.01, 0.9, 0.95, 0.01, **_SMALL, keep_bias=3, value_gain=0.0
    ),
    "gridworld": Settings(
        *(128, 16, 1024, 2, 0.005, 0.99, 0.95, 0.01),
        shared_memory=False,
        keep_bias=3,
        bonus=0.0,
        cost_weight=0.2,
        bootstrap=False,
    ),
    "doorkey.py:task": Settings(
        32, 8, 256, 2, 0.002, 0.97, 0.9, 0.003, **_RARE_REWARD, standardise=True
    ),
    "minigrid_tasks.py:key_corridor": Settings(
        16, 16, 256, 4, 0.002, 0.97, 0.9, 0.02, standardise=True
    ),
    "taxi.py:task": Settings(
        *(64, 8, 256, 2, 0.004, 0.93, 0.8, 0.002),
        **_RARE_REWARD,
        shared_memory=False,
        context=False,
        reward_scale=0.05,
        cost_weight=0.0,
        bootstrap=False,
    ),
    # Not tuned to learn: these are our network and updates.
    "pixels": Settings(
        *(64, 32, 512, 1, 0.002, 0.97, 0.8, 0.02),
        memory=64,
        onednn=True,
        context=False,
        bonus=0.0,
        bootstrap=False,
    ),
}
