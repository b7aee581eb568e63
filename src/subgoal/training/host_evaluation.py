"""Plays one seed's evaluation on Gymnasium environments, within an allowance of steps."""

import math
from typing import Any

import jax
import numpy as np

from subgoal.agents.carry import zero_carry
from subgoal.agents.spec import AgentSpec, Networks
from subgoal.compiling import bind
from subgoal.networks.trees import zeros_like
from subgoal.training.driver import EvaluationRequest
from subgoal.training.keys import env_seeds, key_for
from subgoal.training.steps import EvaluationMode, act_to_evaluate, observe_batch

EVALUATED_TOGETHER = 16
_GROWTH = 8
"""A few short episodes say little about the rest, so a round is at most this many times those."""


class HostEvaluation:
    def __init__(self, agent: AgentSpec, request: EvaluationRequest) -> None:
        self._agent, self._request = agent, request
        self._tick = bind(
            _tick, jax.device_put((agent, request.networks)), request.mode, donate=True
        )
        self._cap, self._ticks = agent.cap or math.inf, 0

    def play(self, batch: Any, width: int) -> np.ndarray:
        """In rounds, each sized by how long the episodes before it were. None is cut short."""
        wanted, allowance = self._request.episodes, self._request.steps
        count = max(1, int(min(wanted, allowance / self._agent.max_steps)))
        rows: list[np.ndarray] = []
        while count > 0:
            rows += self._round(batch, count, min(width, count))
            lengths = [float(row[0]) for row in rows]
            affordable = (allowance - sum(lengths)) / max(1, sum(lengths) / len(rows))
            count = int(min(wanted - len(rows), _GROWTH * len(rows), affordable))
            count *= max(lengths) < self._cap
        return np.array(rows)

    def _round(self, batch: Any, episodes: int, width: int) -> list[np.ndarray]:
        """Each environment plays a fixed share, or short episodes would be over-represented."""
        request, rows = self._request, []
        carry = zeros_like(zero_carry(self._agent, request.networks), EVALUATED_TOGETHER)
        carry = jax.device_put(carry)
        left = [len(share) for share in np.array_split(range(episodes), width)]
        batch.seed(env_seeds("evaluation", request.stream, self._ticks, EVALUATED_TOGETHER))
        while any(left):
            action = carry.action.as_lists(width)
            waits = [wait or not count for wait, count in zip(action.wait, left, strict=True)]
            batch, readings = batch.step(action._replace(wait=waits))
            if request.ticker:
                request.ticker(readings.moves)
            if width < EVALUATED_TOGETHER:
                # Repeats fill the batch, so that one compiled program serves every width.
                readings = jax.tree.map(_filled, readings)
            carry, ends = self._tick(
                carry, readings, np.array([request.stream, self._ticks], "int32")
            )
            self._ticks += 1
            for index in filter(left.__getitem__, np.flatnonzero(np.asarray(ends.over)[:width])):
                rows.append(np.array(ends.rows)[index])
                left[index] -= 1
                if rows[-1][0] >= self._cap:
                    # It may never end, and a thousand such episodes would take very long.
                    left = [min(count, other != index) for other, count in enumerate(left)]
        return rows


def _tick(mode: EvaluationMode, agent: AgentSpec, networks: Networks, *given: Any) -> Any:
    carry, readings, address = given
    observed = observe_batch(agent, carry, readings)
    return act_to_evaluate(agent, networks, mode, observed, key_for("evaluation", *address))


def _filled(array: np.ndarray) -> np.ndarray:
    return array[np.arange(EVALUATED_TOGETHER) % len(array)]
