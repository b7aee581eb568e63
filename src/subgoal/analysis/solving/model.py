"""A finite task as tables over the states in which a choice is made."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse import csgraph

from subgoal.tasks.task import Info

Allowed = Bool[np.ndarray, "choices states"]

PRECISION = 1e-9
"""Returns closer than this share of the largest reward count as equal."""
_SWEEP_OVERHEAD = 8_000


@dataclass(frozen=True, eq=False)
class Model:
    choices: tuple[str, ...]
    over_goals: bool
    """Whether the choices are scripted goals, and not actions."""
    horizon: int
    start: Float[np.ndarray, " states"]
    successors: sparse.csr_array
    """Row `choice * states + state`. The chance missing from a row ends the episode."""
    rewards: Float[np.ndarray, "choices states"]
    offered: Allowed
    observations: Int[np.ndarray, " states"]
    """States with one number look the same to the agent."""
    seen: list[tuple[Any, Info]]
    """An observation and `info` of each state."""

    @property
    def states(self) -> int:
        return len(self.start)

    @cached_property
    def first_states(self) -> list[int]:
        return np.flatnonzero(self.start).tolist()

    @cached_property
    def tolerance(self) -> float:
        return PRECISION * float(np.abs(self.rewards).max())

    @cached_property
    def predecessors(self) -> sparse.csr_array:
        return self.successors.T.tocsr()

    @cached_property
    def sweep_work(self) -> int:
        """Roughly the cost of looking one choice ahead. Budgets count this and never time."""
        return _SWEEP_OVERHEAD + self.successors.nnz + self.rewards.size

    def after(self, choice: int, state: int) -> list[tuple[float, int]]:
        """The states that can follow, each with its chance."""
        row, table = choice * self.states + state, self.successors
        entries = slice(table.indptr[row], table.indptr[row + 1])
        return list(zip(table.data[entries].tolist(), table.indices[entries].tolist(), strict=True))

    @cached_property
    def history_determines_state(self) -> bool:
        """It does if states that can follow the same past never look alike."""
        rows, targets = self.successors.nonzero()
        firsts = self.first_states
        pasts = np.concatenate([rows, np.full(len(firsts), -1)]).astype(np.int64)
        looks = self.observations[np.concatenate([targets, firsts])]
        return len(np.unique(pasts * self.states + looks)) == len(pasts)

    def restricted(self, kept: Bool[np.ndarray, " states"]) -> Model:
        """Only these states, and only the choices offered in them."""
        offered = self.offered[:, kept]
        successors = self.successors[np.tile(kept, len(self.choices))][:, kept]
        successors = sparse.csr_array(successors.multiply(offered.reshape(-1, 1)))
        successors.eliminate_zeros()
        return dataclasses.replace(
            self,
            start=self.start[kept],
            successors=successors,
            rewards=self.rewards[:, kept] * offered,
            offered=offered,
            observations=np.unique(self.observations[kept], return_inverse=True)[1],
            seen=[each for each, keep in zip(self.seen, kept, strict=True) if keep],
        )

    def with_memory(self, nodes: int) -> Model:
        """The task for an agent that sees a node and picks the next one with each choice.

        A machine with that many nodes is a memoryless policy for it.
        """
        table, states = self.successors.tocoo(), self.states
        choice, source = np.divmod(table.row.astype(np.int64), states)
        following, node = np.indices((nodes, nodes)).reshape(2, -1, 1)
        rows = ((choice * nodes + following) * nodes + node) * states + source
        columns = following * states + table.col
        successors = sparse.csr_array(
            (np.tile(table.data, nodes**2), (rows.ravel(), columns.ravel())),
            shape=(self.rewards.size * nodes**2, states * nodes),
        )
        looks = self.observations + np.arange(nodes)[:, None] * (self.observations.max() + 1)
        return dataclasses.replace(
            self,
            choices=tuple(choice for choice in self.choices for _ in range(nodes)),
            start=np.pad(self.start, (0, states * (nodes - 1))),
            successors=successors,
            rewards=np.tile(self.rewards.repeat(nodes, axis=0), nodes),
            offered=np.tile(self.offered.repeat(nodes, axis=0), nodes),
            observations=looks.ravel(),
            seen=self.seen * nodes,
        )


def reachable(model: Model) -> Bool[np.ndarray, " states"]:
    """The states in which some agent makes a choice."""
    rows, targets = model.successors.nonzero()
    kept = model.offered.ravel()[rows]
    edges = (rows[kept] % model.states, targets[kept])
    graph = sparse.csr_array((np.ones(kept.sum()), edges), shape=(model.states,) * 2)
    return spread(graph, model.start > 0)


def spread(graph: sparse.sparray, marked: np.ndarray) -> Bool[np.ndarray, " states"]:
    """The marked states, and all that a path from one of them leads to."""
    if not marked.any():
        return marked
    sources = np.flatnonzero(marked)
    return np.isfinite(csgraph.dijkstra(graph, indices=sources, unweighted=True, min_only=True))
