"""The one loop above the drivers: it records, evaluates, checkpoints and stops."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from subgoal.agents.agent import Agent
from subgoal.agents.tally import columns
from subgoal.runs import checkpoint
from subgoal.runs.checkpoint import Bookmark
from subgoal.runs.lane import Lane
from subgoal.runs.monitors import Callback, Monitor, Status
from subgoal.runs.plan import Plan
from subgoal.runs.tables import EVALUATIONS, METRICS, TIMING, EpisodeTable, Table
from subgoal.training.driver import Budget, Chunk, Driver, Group, in_threads
from subgoal.training.evaluation import Evaluation, Occasion, default_episodes, evaluate

_INTERIM_EPISODES = {"compiled": 100, "host": 16}
_SAVING_SHARE = 0.05
"""Large checkpoints are spaced out so that they take no more of the time than this."""


class Session:
    def __init__(
        self,
        plan: Plan,
        path: Path,
        agent: Agent,
        driver: Driver,
        groups: Sequence[Group],
        bookmark: Bookmark,
    ) -> None:
        self.plan, self.path, self.agent = plan, path, agent
        self.driver, self.groups = driver, groups
        lanes = (Lane(group, index) for group in groups for index in range(len(group.seeds)))
        self.lanes = {lane.seed: lane for lane in lanes}
        saved = {name: bookmark.table_bytes.get(name, 0) for name in (METRICS, EVALUATIONS, TIMING)}
        counts = ["seed", "steps", "episodes"]
        self._episodes = EpisodeTable(path / METRICS, agent, saved[METRICS])
        self._evaluations = Table(
            path / EVALUATIONS, [*counts, "return", "success"], saved[EVALUATIONS]
        )
        self._timing = Table(path / TIMING, [*counts, "seconds"], saved[TIMING])
        self._began = time.monotonic() - bookmark.seconds
        self._return_column = columns(agent.outline).index("return")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def train(
        self, monitors: Sequence[Monitor], callback: Callback | None, target: float | None
    ) -> None:
        """Until every seed has stopped. After Ctrl-C it saves, then raises `KeyboardInterrupt`."""
        for lane in self.lanes.values():
            if lane.has_spent(self.plan.budget):
                lane.stop()
        marks = self.plan.settings.run.evaluations or 1
        interval = self.plan.settings.run.checkpoint_seconds
        next_save, unsaved, compiled = self.seconds + interval, False, False
        with _deferred_interrupt() as interrupted:
            while not interrupted.is_set() and (active := self._active()):
                stages = {lane.seed: lane.next_stage(self.plan.budget, marks) for lane in active}
                chunks, compiled, unsaved = self._advance(stages, compiled), True, True
                statuses = self._record(chunks, stages)
                for monitor in monitors:
                    monitor(statuses)
                self._stop_finished(statuses, callback, target)
                if self.seconds >= next_save:
                    spacing, unsaved = self._save() / _SAVING_SHARE, False
                    next_save = self.seconds + (max(interval, spacing) if interval else 0)
            if unsaved:
                self._save()
        if interrupted.is_set():
            raise KeyboardInterrupt

    def evaluate(
        self, lanes: Sequence[Lane], occasion: Occasion, episodes: int = 0
    ) -> dict[int, Evaluation]:
        plan = self.plan
        episodes = episodes or plan.settings.run.evaluation_episodes
        episodes = episodes or default_episodes(plan.step_seconds, plan.task.compiled)
        networks = {lane.seed: self.agent.deployed(lane.state.learning) for lane in lanes}
        return evaluate(self.driver, self.agent, networks, episodes, occasion) if lanes else {}

    def _note_evaluations(self, evaluations: dict[int, Evaluation]) -> None:
        self._evaluations.append(
            (*self.lanes[seed].counts, e.mean_return, math.nan if e.success is None else e.success)
            for seed, e in evaluations.items()
        )

    def _active(self) -> list[Lane]:
        return [lane for lane in self.lanes.values() if lane.active]

    def _advance(self, stages: dict[int, Budget], compiled: bool) -> dict[int, Chunk]:
        def advance(group: Group) -> dict[int, Chunk]:
            chunks = group.advance([stages.get(seed, Budget()) for seed in group.seeds])
            return dict(zip(group.seeds, chunks, strict=True))

        groups = [group for group in self.groups if not stages.keys().isdisjoint(group.seeds)]
        results = in_threads(advance, groups, warm=compiled)
        return {
            seed: chunk for result in results for seed, chunk in result.items() if seed in stages
        }

    def _record(self, chunks: dict[int, Chunk], stages: dict[int, Budget]) -> list[Status]:
        lanes = [self.lanes[seed] for seed in chunks]
        for lane, chunk in zip(lanes, chunks.values(), strict=True):
            lane.record(chunk, self._return_column)
        self._episodes.add(chunks)
        self._timing.append((*self.lanes[seed].counts, self.seconds) for seed in chunks)
        settings = self.plan.settings
        due = [
            lane for lane in lanes if settings.run.evaluations and lane.has_spent(stages[lane.seed])
        ]
        evaluations = self.evaluate(due, "interim", _INTERIM_EPISODES[settings.training.driver])
        self._note_evaluations(evaluations)
        return [
            Status(
                *lane.counts,
                seconds=self.seconds,
                recent_return=lane.recent_return,
                evaluation=evaluations.get(lane.seed),
            )
            for lane in lanes
        ]

    def _stop_finished(
        self, statuses: Sequence[Status], callback: Callback | None, target: float | None
    ) -> None:
        hopeful, wanted = [], math.inf if target is None else target
        for status in statuses:
            lane = self.lanes[status.seed]
            if (callback and callback(status)) or lane.has_spent(self.plan.budget):
                lane.stop()
            elif status.evaluation and status.evaluation.mean_return >= wanted:
                hopeful.append(lane)
        # A short evaluation can be lucky, so a full one has to agree.
        for seed, full in self.evaluate(hopeful, "later").items():
            if full.mean_return >= wanted:
                self.lanes[seed].stop()

    def _save(self) -> float:
        """Returns the seconds that it took."""
        start = self.seconds
        tables = (self._episodes, self._evaluations, self._timing)
        bookmark = Bookmark({table.path.name: table.secure() for table in tables}, start)
        checkpoint.save(
            self.path, {seed: lane.state for seed, lane in self.lanes.items()}, bookmark
        )
        return self.seconds - start


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that the chunk in hand can finish."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)
