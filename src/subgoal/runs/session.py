"""The one loop above the drivers: it records, evaluates, checkpoints and stops."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from subgoal.agents.spec import AgentSpec
from subgoal.agents.statistics import columns
from subgoal.environments.threads import in_threads
from subgoal.runs import checkpoint
from subgoal.runs.checkpoint import Metadata, SeedNotes
from subgoal.runs.monitors import Callback, Monitor, Status
from subgoal.runs.plan import Plan
from subgoal.runs.seed_state import SeedState
from subgoal.runs.tables import EVALUATIONS, TIMING, Tables
from subgoal.training.driver import Budget, Chunk, Driver, EvaluationRequest, Group, Ticker
from subgoal.training.evaluation import Evaluation, Purpose, default_episodes, evaluate

_INTERIM_EPISODES = {"compiled": 100, "host": 16}
_EVALUATION_SHARE = 0.5
"""Of a seed's training steps: for a full evaluation, and for all the short ones together."""
_LEAST_EVALUATION_STEPS = {"compiled": 1_000_000, "host": 2_000}
_SAVING_SHARE = 0.05
"""Large checkpoints are spaced out so that they take no more of the time than this."""


class Session:
    def __init__(
        self,
        plan: Plan,
        path: Path,
        agent: AgentSpec,
        driver: Driver,
        groups: Sequence[Group],
        metadata: Metadata,
    ) -> None:
        self.plan, self.path, self.agent = plan, path, agent
        self.driver, self.groups = driver, groups
        self.seeds = {
            seed: SeedState(group, index, metadata.seeds.get(seed, SeedNotes()))
            for group in groups
            for index, seed in enumerate(group.seeds)
        }
        self._tables = Tables(path, plan.manifest, metadata)
        self._began = time.monotonic() - metadata.seconds
        self._return_column = columns(agent.task).index("return")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def train(
        self,
        monitor: Monitor | None,
        log: Monitor | None,
        callback: Callback | None,
        target: float | None,
    ) -> None:
        """Until every seed has stopped. After Ctrl-C it saves, then raises `KeyboardInterrupt`.

        `log` is told only of what a checkpoint holds, so that a resumed run repeats nothing.
        """
        wanted = math.inf if target is None else target
        for state in self.seeds.values():
            confirmed = state.confirmed_return is not None and state.confirmed_return >= wanted
            if confirmed or state.has_spent(self.plan.budget):
                state.stop()
        marks = self.plan.settings.run.evaluations or 1
        interval = self.plan.settings.run.checkpoint_seconds
        next_save, unsaved, compiled = self.seconds + interval, list[Status](), False
        with _deferred_interrupt() as interrupted:
            while not interrupted.is_set() and (active := self._active()):
                stages = {state.seed: state.next_stage(self.plan.budget, marks) for state in active}
                chunks, compiled = self._advance(stages, compiled), True
                unsaved += (statuses := self._record(chunks, stages))
                if monitor:
                    monitor(statuses)
                self._stop_finished(statuses, callback, wanted)
                if self.seconds >= next_save:
                    spacing = self._save(log, unsaved) / _SAVING_SHARE
                    next_save = self.seconds + (max(interval, spacing) if interval else 0)
            if unsaved:
                self._save(log, unsaved)
        if interrupted.is_set():
            raise KeyboardInterrupt

    def evaluate(
        self, seeds: Sequence[SeedState], purpose: Purpose, ticker: Ticker | None = None
    ) -> dict[int, Evaluation]:
        """In full. Unless the user gave a number of episodes, it costs a share of training."""
        plan, given = self.plan, self.plan.settings.run.evaluation_episodes
        episodes = given or default_episodes(plan.step_seconds, plan.task.compiled)
        least = _LEAST_EVALUATION_STEPS[plan.settings.training.driver]
        requests = {
            state.seed: EvaluationRequest(
                self.agent.eval_params(state.arrays.levels),
                episodes,
                math.inf if given else max(least, _EVALUATION_SHARE * state.steps),
                state.notes.recent_returns if purpose == "final" else (),
                ticker=ticker,
            )
            for state in seeds
        }
        return evaluate(self.driver, self.agent, requests, purpose)

    def _evaluate_briefly(self, seeds: Sequence[SeedState]) -> dict[int, Evaluation]:
        """A seed whose long episodes have used up its allowance is passed over for now."""
        settings, requests = self.plan.settings, {}
        given, driver = settings.run.interim_episodes, settings.training.driver
        episodes = given or _INTERIM_EPISODES[driver]
        for state in seeds:
            allowance = _LEAST_EVALUATION_STEPS[driver] / 2 + _EVALUATION_SHARE * state.steps
            left = math.inf if given else allowance - state.interim_steps
            if left > 0:
                networks = self.agent.eval_params(state.arrays.levels)
                requests[state.seed] = EvaluationRequest(networks, episodes, left)
        found, rows = evaluate(self.driver, self.agent, requests, "interim"), []
        for seed, each in found.items():
            self.seeds[seed].interim_steps += each.length * each.evaluated
            success = math.nan if each.success is None else each.success
            rows.append((*self.seeds[seed].counts, each.mean_return, success))
        self._tables.append(EVALUATIONS, rows)
        return found

    def _active(self) -> list[SeedState]:
        return [state for state in self.seeds.values() if state.active]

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
        seeds = [self.seeds[seed] for seed in chunks]
        for state, chunk in zip(seeds, chunks.values(), strict=True):
            state.record(chunk, self._return_column)
        self._tables.add_episodes(chunks)
        self._tables.add_learning(chunks)
        self._tables.append(TIMING, [(*state.counts, self.seconds) for state in seeds])
        settings = self.plan.settings
        due = [
            state
            for state in seeds
            if settings.run.evaluations and state.has_spent(stages[state.seed])
        ]
        evaluations = self._evaluate_briefly(due)
        return [
            Status(
                *state.counts,
                seconds=self.seconds,
                recent_return=state.recent_return,
                evaluation=evaluations.get(state.seed),
                learning={
                    level: {name: value for name, value in metrics.items() if not math.isnan(value)}
                    for level, metrics in chunks[state.seed].learning.items()
                    if metrics["updates"]
                },
            )
            for state in seeds
        ]

    def _stop_finished(
        self, statuses: Sequence[Status], callback: Callback | None, wanted: float
    ) -> None:
        hopeful = []
        for status in statuses:
            state = self.seeds[status.seed]
            if (callback and callback(status)) or state.has_spent(self.plan.budget):
                state.stop()
            elif status.evaluation and status.evaluation.mean_return >= wanted:
                hopeful.append(state)
        # A short evaluation can be lucky, so a full one has to agree.
        for seed, full in self.evaluate(hopeful, "later").items():
            if full.mean_return >= wanted:
                self.seeds[seed].confirmed_return = full.mean_return
                self.seeds[seed].stop()

    def _save(self, log: Monitor | None, unsaved: list[Status]) -> float:
        """Returns the seconds that it took."""
        start, seeds = self.seconds, self.seeds.items()
        metadata = Metadata(
            self._tables.secure(),
            start,
            {seed: state.notes for seed, state in seeds},
            self._tables.learning_columns,
        )
        checkpoint.save(self.path, {seed: state.arrays for seed, state in seeds}, metadata)
        if log:
            log(unsaved)
        unsaved.clear()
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
