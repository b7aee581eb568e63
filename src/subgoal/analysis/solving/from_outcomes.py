"""Reads the dynamics of a `FiniteEnv` by trying every action in every state that turns up."""

import functools
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from subgoal.analysis.solving.dynamics import ENDED, Dynamics, Move, Numbering, distribution
from subgoal.compiling import jit
from subgoal.errors import SubgoalError, TaskError, UsageError, describe
from subgoal.tasks.jax_env import FiniteEnv

_BATCH = 16
"""States expanded by one call. It is fixed so that there is one program to compile."""


class _Packing:
    """States as bytes, which can be looked up. A float64 holds any 32-bit value exactly."""

    def __init__(self, example: PyTree) -> None:
        leaves, self.structure = jax.tree.flatten(example)
        self.leaves = [np.asarray(leaf) for leaf in leaves]
        self.ends = np.cumsum([leaf.size for leaf in self.leaves]).tolist()

    def pack(self, states: PyTree) -> np.ndarray:
        """One row for each state, whatever the leading axes."""
        leaves = list(zip(jax.tree.leaves(states), self.leaves, strict=True))
        for leaf, like in leaves:
            if not np.can_cast(leaf.dtype, like.dtype, "same_kind"):
                raise TaskError(
                    f"A part of the state starts as {like.dtype} and becomes {leaf.dtype}. "
                    "Give it one type throughout."
                )
        return np.hstack([np.asarray(leaf, float).reshape(-1, like.size) for leaf, like in leaves])

    def unpack(self, keys: list[bytes]) -> PyTree:
        rows = np.frombuffer(b"".join(keys)).reshape(len(keys), -1)
        leaves = [
            rows[:, end - like.size : end].astype(like.dtype).reshape(len(keys), *like.shape)
            for like, end in zip(self.leaves, self.ends, strict=True)
        ]
        return jax.tree.unflatten(self.structure, leaves)


def outcome_dynamics(env: FiniteEnv, choices: int) -> Dynamics:
    if not isinstance(space := env.action_space, gym.spaces.Discrete):
        raise UsageError(f"The solver needs a Discrete action space, not {space}.")
    for name in ("reset", "step"):
        if getattr(type(env), name) is not getattr(FiniteEnv, name):
            raise UsageError(
                f"{type(env).__name__} has its own `{name}`, which may do more than `starts` and "
                "`outcomes` list. Remove it, so that what is solved is what is trained on."
            )
    try:
        return _explore(env, [int(space.start) + index for index in range(space.n)], choices)
    except SubgoalError:
        raise
    except Exception as error:
        raise TaskError(f"The environment raised {describe(error)}") from error


def _explore(env: FiniteEnv, actions: list[int], choices: int) -> Dynamics:
    firsts = [(float(chance), jax.tree.map(jnp.asarray, state)) for chance, state in env.starts()]
    packing = _Packing(firsts[0][1])
    number: Numbering[bytes] = Numbering(max(choices, len(actions)))
    starts = [
        Move(chance, number(packing.pack(state).tobytes()), 0.0)
        for chance, state in firsts
        if chance
    ]

    def outcomes(state: PyTree, action: jax.Array) -> PyTree:
        return jax.tree.map(lambda *leaves: jnp.array(leaves), *env.outcomes(state, action))

    every_action = jax.vmap(outcomes, (None, 0))
    expand = jit(jax.vmap(lambda state: every_action(state, jnp.array(actions))))
    moves: list[list[list[Move]]] = []
    while batch := number.found[len(moves) : len(moves) + _BATCH]:
        padded = batch + batch[:1] * (_BATCH - len(batch))
        chances, (targets, rewards, ends) = expand(packing.unpack(padded))
        rows = packing.pack(targets).reshape(*chances.shape, -1)
        columns = (np.asarray(column)[: len(batch)].tolist() for column in (chances, rewards, ends))
        for by_action in zip(rows, *columns, strict=False):
            moves.append([_moves(number, *listed) for listed in zip(*by_action, strict=True)])

    def describe_state(state: PyTree) -> Any:
        return env.observe(state), env.facts(state)

    leaves, structure = jax.tree.flatten(
        jax.device_get(jit(jax.vmap(describe_state))(packing.unpack(number.found)))
    )
    described = [jax.tree.unflatten(structure, each) for each in zip(*leaves, strict=True)]
    return Dynamics(
        starts=distribution(starts, "`starts`"),
        moves=moves,
        actions=actions,
        observations=[observation for observation, _ in described],
        facts=[facts for _, facts in described],
        time_limit=getattr(env, "max_steps", None),
    )


def _moves(number: Numbering[bytes], *columns: Any) -> list[Move]:
    moves = [
        Move(_as_written(chance), ENDED if ends else number(row.tobytes()), _as_written(reward))
        for row, chance, reward, ends in zip(*columns, strict=True)
        if chance
    ]
    return distribution(moves, "`outcomes`")


@functools.lru_cache(maxsize=4096)
def _as_written(number: float) -> float:
    """JAX holds 0.01 as 0.00999999977; the shortest decimal that rounds to it is what was meant."""
    return float(str(np.float32(number)))
