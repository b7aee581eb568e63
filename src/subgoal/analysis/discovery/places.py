"""Reads a map off a recording, where some variables say which of a fixed set of places it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int
from scipy.sparse import csgraph

from subgoal.analysis.discovery.bottlenecks import find_passages
from subgoal.analysis.discovery.candidates import Candidate
from subgoal.analysis.discovery.recording import Recording, number_rows
from subgoal.analysis.discovery.variables import Variable

_MOST_PLACES = 2_000
_FEWEST_VISITS = 5
_MOST_CHANGES = 4
"""In a view that moves with the agent, one step changes far more variables than this."""
_MOST_CONDITIONS = 4


@dataclass(frozen=True)
class Map:
    variables: list[Variable]
    codes: Int[np.ndarray, "places variables"]
    route: Int[np.ndarray, " rows"]
    """The place on each row."""

    def places(self) -> Iterator[Candidate]:
        return filter(None, (self._candidate([place]) for place in range(len(self.codes))))

    def passages(self, recording: Recording) -> Iterator[tuple[Candidate, tuple[int, int]]]:
        """Each with the sizes of the regions that it joins."""
        rows = np.flatnonzero(recording.changes(self.route) & ~recording.terminated)
        links = np.zeros((len(self.codes),) * 2, bool)
        links[self.route[rows - 1], self.route[rows]] = True
        links |= links.T
        labels = csgraph.connected_components(links, directed=False)[1]
        shares = np.bincount(labels[self.route]) / len(self.route)
        # A goal on a part of the map that most episodes cannot enter would mislead.
        if shares.max() > 0.5:
            main = np.flatnonzero(labels == shares.argmax())
            for nodes, sides in find_passages(links[np.ix_(main, main)]):
                if found := self._candidate(main[nodes]) or self._candidate(main[nodes[:1]]):
                    yield found, sides

    def _candidate(self, places: Sequence[int] | np.ndarray) -> Candidate | None:
        """The places by as few variables as tell them from all others, if a few do."""
        allowed = (self.codes[:, None] == self.codes[places]).any(axis=1)
        matching, chosen = np.ones(len(self.codes), bool), list[int]()
        while matching.sum() > len(places) and len(chosen) < _MOST_CONDITIONS:
            chosen.append(int(allowed[matching].sum(axis=0).argmin()))
            matching &= allowed[:, chosen[-1]]
        if matching.sum() > len(places):
            return None
        conditions = []
        for column in sorted(chosen):
            source, values, _ = self.variables[column]
            wanted = tuple(values[code] for code in np.unique(self.codes[places, column]))
            test = {"one_of": wanted} if wanted[1:] else {"equals": wanted[0]}
            conditions.append(source.where(**test))
        return Candidate(tuple(conditions), matching[self.route])


def find_map(variables: list[Variable], recording: Recording) -> Map | None:
    """The finer of those that the facts and the observation make. Named facts win a tie."""
    moving = [
        variable
        for variable in variables
        if recording.changes(variable.codes)[~recording.terminated].any()
        and all(isinstance(value, bool | int | float | str) for value in variable.values)
    ]
    maps = []
    for from_facts in (True, False):
        if view := [v for v in moving if (v.source.fact is not None) == from_facts]:
            table = np.stack([variable.codes for variable in view], axis=1)
            route, changed = number_rows(table), recording.changes(table).sum(axis=1)
            few = route.max() < min(_MOST_PLACES, len(route) / _FEWEST_VISITS)
            if few and np.median(changed[changed > 0]) <= _MOST_CHANGES:
                maps.append(Map(view, table[np.unique(route, return_index=True)[1]], route))
    return max(maps, key=lambda found: len(found.codes), default=None)
