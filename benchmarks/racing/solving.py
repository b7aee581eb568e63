"""The rows that time a task from process start until it is solved."""

import math
import statistics
from dataclasses import dataclass, field, replace

from racing.job import Job
from racing.laps import is_report, run_lap
from racing.table import Line, median_of
from racing.track import DOORKEY, EXAMPLES

PEERS = {"sb3": "RecurrentPPO", "memorax": "memorax"}
_MARGIN = 1.1
"""A peer is stopped this far past the time that decides the target."""
_MOST_SECONDS = 150


@dataclass(frozen=True)
class Race:
    work: str
    job: Job
    targets: dict[str, float]
    """How many times faster than each peer we should be."""
    cache: str = "warm"
    """Ours, in the laps that count. A peer that compiles always starts cold."""
    for_peers: dict = field(default_factory=dict)
    """Changes to the job."""

    def __call__(self, track):
        commands = [track.ours(job) for job in self._jobs(track, self.job)]
        limit = math.inf if track.patient else _MOST_SECONDS
        if self.cache == "warm":
            folder = track.folder()
            cold = self._run(track, [(commands[0], folder, limit)])
            warm = self._run(track, [(command, folder, limit) for command in commands])
        else:
            entries = [(command, track.folder(), limit) for command in commands]
            cold, warm = self._run(track, entries), self._start_again(track, entries)
        ours = self._line(f"subgoal, {self.cache} cache", warm if self.cache == "warm" else cold)
        lines = [_with_starts(ours, cold, warm), *self._peers(track, ours)]
        if self.cache == "warm":
            first = self._line("subgoal, cold cache", cold)
            lines.append(first.with_ratio(lines[1], first))
        return lines

    def _peers(self, track, ours):
        jobs, entries = self._jobs(track, replace(self.job, **self.for_peers)), {}
        for peer, target in self.targets.items():
            limit = (
                math.inf if track.patient else min(_MARGIN * target * ours.result, _MOST_SECONDS)
            )
            commands = [job.command(track.python(peer), f"peers.{peer}_ppo") for job in jobs]
            entries[peer] = [(command, track.folder(), limit) for command in commands]
        # One queue for all the peers leaves no core idle between them.
        laps = iter(self._run(track, [entry for own in entries.values() for entry in own]))
        for peer, target in self.targets.items():
            cold = [next(laps) for _ in jobs]
            warm = self._start_again(track, entries[peer]) if peer == "memorax" else []
            line = _with_starts(self._line(PEERS[peer], cold), cold, warm)
            yield line.with_ratio(line, ours, least=target)

    def _jobs(self, track, job):
        if track.quick:
            job = replace(job, budget=2 * job.spacing, seeds=min(job.seeds, 2))
        return track.turns(job)

    def _run(self, track, entries):
        return track.side_by_side(lambda entry: run_lap(*entry), entries, self.job.seeds > 1)

    def _start_again(self, track, entries):
        """Only as far as the first report, with the cache that the first entry has filled."""
        return self._run(track, [(*entries[0], is_report)])

    def _line(self, side, laps):
        samples, unfinished, solved = [], [], 0
        for lap in laps:
            times = [report["at"] for report in lap.reports if report["solved"]]
            solved += len(times)
            if len(times) == self.job.seeds:
                samples.append(max(times))
            else:
                samples.append(lap.seconds)
                unfinished.append(lap.seconds)
        # The median is only a bound if it would rise had those laps gone on.
        over = min(unfinished, default=math.inf) <= statistics.median_high(samples)
        note = f"{solved} of {self.job.seeds * len(laps)} solved" if unfinished else ""
        return Line(self.work, side, samples, "s", over, note).with_costs(laps)


def _with_starts(line, cold, warm):
    return replace(
        line, cold_start=median_of(cold, "start_up"), warm_start=median_of(warm, "start_up")
    )


def _stepped(task, spacing, threshold, episodes=16, metric="return"):
    return Job(
        task, 300 * spacing, spacing=spacing, episodes=episodes, metric=metric, threshold=threshold
    )


def _paper(task, seeds, target):
    job = Job(task, 20_000, "episodes", seeds=seeds, spacing=100, episodes=100, threshold=1)
    # Nothing in these tasks is random, so one episode says as much as our hundred. That is cheap
    # enough to play after every update.
    for_peers = {"unit": "steps", "budget": 200_000, "spacing": 1, "episodes": 1}
    return Race(f"`{task}`, {seeds} seeds", job, {"sb3": target}, for_peers=for_peers)


ROWS = {
    "gridworld": Race(
        "`gridworld` to 95% success",
        _stepped("gridworld", 32_768, 0.95, episodes=100, metric="success"),
        {"sb3": 10, "memorax": 2},
        cache="cold",
    ),
    "corridor-10": _paper("corridor", seeds=10, target=3),
    "corridor-100": _paper("corridor", seeds=100, target=10),
    "landmark-grid-10": _paper("landmark-grid", seeds=10, target=3),
    "landmark-grid-100": _paper("landmark-grid", seeds=100, target=10),
    "doorkey": Race("DoorKey-8x8", _stepped(DOORKEY, 16_384, 0.9), {"sb3": 3}),
    "key-corridor": Race(
        "KeyCorridorS3R1",
        _stepped(f"{EXAMPLES}/minigrid_tasks.py:key_corridor", 8_192, 0.9),
        {"sb3": 3},
    ),
    "taxi": Race("Taxi", _stepped(f"{EXAMPLES}/taxi.py:task", 16_384, 6), {"sb3": 3}),
}
