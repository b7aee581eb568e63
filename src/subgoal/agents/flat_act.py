"""`act` between two flat vectors, which cross into and out of JAX much faster than trees."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from subgoal.agents.act import act
from subgoal.agents.carry import observe, zero_carry
from subgoal.agents.choice_limit import lift_limit
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.agents.timestep import Readings, unpack
from subgoal.compiling import bind
from subgoal.networks.trees import zeros
from subgoal.tasks.sensing import signal_layout

NOTHING_IMPOSED = -1


class Situation(NamedTuple):
    """Where one environment's episode stands. All zeros is a new episode.

    Outside JAX it is a NumPy record of floats. The last four fields have an entry for each level
    that picks goals, from the top down.
    """

    carry: Any
    choice: Any
    started: Any = False
    last: Any = False
    waits: Any = False
    out_of_choices: Any = False
    goals: Any = ()
    """By number in the task."""
    new: Any = ()
    """Whether that goal has just been chosen."""
    endings: Any = ()
    offered: Any = ()
    """Which of the task's goals were on offer."""


class FlatAct:
    def __init__(
        self, agent: AgentSpec, networks: Networks, rng: np.random.Generator | None
    ) -> None:
        """With no `rng`, it is greedy."""
        # The agent's numbers are compiled in, because passing each would slow every step.
        (numbers, structure), weights = jax.tree.flatten(agent), jax.device_put(networks)
        flat_agent = structure, tuple(numbers)
        self._step = bind(_step, (weights,), flat_agent, rng is not None, donate=False)
        self._rng, self._noise_width = rng, sum(agent.noise_widths)
        zero = _zero_situation(agent, networks)
        zero = zero._replace(carry=np.zeros(sum(map(np.size, jax.tree.leaves(zero.carry)))))
        self.dtype = np.dtype([(name, "f4", np.shape(x)) for name, x in zero._asdict().items()])

    def __call__(
        self, parts: tuple[np.ndarray, ...], situations: np.ndarray, given: Sequence[list[Any]]
    ) -> np.ndarray:
        """The next situations. For each environment, it is `given` the signals, and then the
        choice imposed on each level above the controller, from the lowest."""
        columns: list[Any] = [situations[:, None].view(np.float32), given]
        if self._rng:
            columns.append(self._rng.uniform(1e-7, 1 - 1e-7, (len(given), self._noise_width)))
        packed = np.concatenate(columns, axis=1, dtype=np.float32)
        return np.asarray(self._step(parts, packed)).view(self.dtype)[:, 0]


def _zero_situation(agent: AgentSpec, networks: Networks) -> Situation:
    carry, depth = zero_carry(agent, networks), len(agent.levels) - 1
    each, offered = zeros("int32", depth), zeros("bool", depth, agent.own_goal + 1)
    options = {"goals": each, "new": each, "endings": each, "offered": offered}
    return Situation(_real(carry), carry.action.choice, **options)


def _step(flat_agent: Any, sample: bool, networks: Networks, parts: Any, packed: Any) -> jax.Array:
    agent: AgentSpec = jax.tree.unflatten(*flat_agent)
    flat, unravel = ravel_pytree(_zero_situation(agent, networks))
    sizes = [len(flat), signal_layout(agent.task)["mask"].stop, len(agent.levels) - 1]

    def one(parts: tuple[jax.Array, ...], packed: jax.Array) -> jax.Array:
        flat, signals, imposed, noise = jnp.split(packed, np.cumsum(sizes))
        before = unravel(flat)
        carry = jax.tree.map(_complex_like, zero_carry(agent, networks), before.carry)
        timestep = unpack(agent.task, Readings(parts, signals))
        timestep = timestep._replace(first=~before.started, moved=before.started & ~before.waits)
        carry = observe(agent, carry, timestep)
        carry, timestep = lift_limit(carry, timestep, before.out_of_choices)
        orders, given = list(imposed.astype(int)[:, None]), noise if sample else None
        carry, decision = act(agent, networks, carry, timestep, given, orders=orders)

        def option(height: int) -> tuple[Any, ...]:
            above: Any = decision.transitions[height + 1]
            is_goal = np.eye(agent.own_goal + 1)[list(agent.levels[height].spec.goals)]
            new = decision.written[height + 1] & ~before.out_of_choices
            offered = above.available[above.goal] @ is_goal
            return carry.goal(agent, height), new, carry.endings[height], offered

        options = zip(*map(option, reversed(range(len(carry.endings)))), strict=True)
        flags = True, decision.last, carry.action.wait, before.out_of_choices
        return ravel_pytree(Situation(_real(carry), carry.action.choice, *flags, *options))[0]

    return jax.vmap(one)(parts, packed)


def _real(tree: Any) -> Any:
    """The state of a linear recurrent memory is often complex."""
    return jax.tree.map(lambda x: (x.real, x.imag) if np.iscomplexobj(x) else x, tree)


def _complex_like(model: Any, real: Any) -> Any:
    return jax.lax.complex(*real) if np.iscomplexobj(model) else real
