"""The rows that train with ten times the steps, seeds or goals."""

from dataclasses import replace

from racing.job import Job
from racing.laps import ROOT, run_lap
from racing.table import Line, timed

MANY_GOALS = f"{ROOT}/benchmarks/racing/many_goals.py"
_MOST_TIME, _MOST_MEMORY = 11, 1.1


def _grow(track, work, jobs):
    folder = track.folder()

    def run(some, whole_machine=False):
        commands = [track.ours(job) for job in some]
        return track.side_by_side(lambda each: run_lap(each, folder), commands, whole_machine)

    run(Job(task, budget=1) for task in {job.task for job in jobs.values()})
    small, large = (
        timed(work, side, run(track.turns(job), job.seeds > 1)) for side, job in jobs.items()
    )
    return [small, large.with_ratio(large, small, most=_MOST_TIME)]


def steps(track):
    fewer = track.size(150_000, 5_000)
    jobs = {f"{count:,}": Job("gridworld", count) for count in (fewer, 10 * fewer)}
    times = _grow(track, "10× the steps", jobs)
    small, large = (
        Line("10× the steps, memory", line.side, [line.peak_bytes / 1e6], "MB") for line in times
    )
    return [*times, small, large.with_ratio(large, small, most=_MOST_MEMORY)]


def seeds(track):
    job = Job("gridworld", track.size(65_536, 1))
    return _grow(track, "10× the seeds", {f"{n}": replace(job, seeds=n) for n in (3, 30)})


def goals(track):
    budget = track.size(100_000, 10_000)
    jobs = {f"{count}": Job(f"{MANY_GOALS}:goals_{count}", budget) for count in (3, 30)}
    return _grow(track, "10× the goals", jobs)


ROWS = {"steps": steps, "seeds": seeds, "goals": goals}
