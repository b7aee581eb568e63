"""Plays one seed's evaluation on Gymnasium environments, within an allowance of steps."""

import math
from typing import Any

import jax
import numpy as np

from subgoal.agents.carry import zero_carry
from subgoal.agents.spec import AgentSpec
from subgoal.networks.trees import zeros_like
from subgoal.tasks.sensing import signal_layout
from subgoal.training.driver import EvaluationRequest, Ticker
from subgoal.training.host_calls import bind, evaluation_tick, first_action, unpack_action
from subgoal.training.keys import env_seeds
from subgoal.training.steps import EvaluationMode

EVALUATED_TOGETHER = 16
_GROWTH = 8
"""A few short episodes say little about the rest, so a round is at most this many times those."""


class HostEvaluation:
    def __init__(
        self,
        agent: AgentSpec,
        request: EvaluationRequest,
        mode: EvaluationMode,
        ticker: Ticker | None,
    ) -> None:
        self._agent, self._request, self._ticker = agent, request, ticker
        self._tick = bind(evaluation_tick, *jax.device_put((agent, request.networks)), mode)
        self._cap, self._ticks = agent.cap or math.inf, 0

    def play(self, batch: Any, width: int) -> np.ndarray:
        """In rounds, each sized by how long the episodes before it were. None is cut short."""
        _, _, wanted, allowance = self._request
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
        agent, stream = self._agent, self._request.stream
        carry = jax.device_put(
            zeros_like(zero_carry(agent, self._request.networks), EVALUATED_TOGETHER)
        )
        left = [len(share) for share in np.array_split(range(episodes), width)]
        batch.seed(env_seeds("evaluation", stream, self._ticks, EVALUATED_TOGETHER))
        action, rows, moved = first_action(width), [], signal_layout(agent.task)["moved"]
        while any(left):
            batch, readings = batch.step(action)
            if self._ticker:
                self._ticker(int(np.count_nonzero(readings.signals[:, moved])))
            if width < EVALUATED_TOGETHER:
                # Repeats fill the batch, so that one compiled program serves every width.
                readings = jax.tree.map(_filled, readings)
            address, self._ticks = np.array([stream, self._ticks], "int32"), self._ticks + 1
            carry, packed, latest = self._tick(carry, readings, address)
            action, over = unpack_action(np.asarray(packed)[:width], agent)
            for index in filter(left.__getitem__, over):
                rows.append(np.array(latest)[index])
                left[index] -= 1
                if rows[-1][0] >= self._cap:
                    # It may never end, and a thousand such episodes would take very long.
                    left = [min(count, other != index) for other, count in enumerate(left)]
            action = action._replace(
                wait=[wait or not n for wait, n in zip(action.wait, left, strict=True)]
            )
        return rows


def _filled(array: np.ndarray) -> np.ndarray:
    return array[np.arange(EVALUATED_TOGETHER) % len(array)]
