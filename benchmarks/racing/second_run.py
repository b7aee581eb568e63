"""The row that times a command, run again, to its first update."""

from racing.laps import run_lap
from racing.table import Line, median_of
from racing.track import DOORKEY

# A budget this small makes the first line of progress follow the first update.
_BRIEF = ["--steps=1", "--set=run.evaluations=0", "--set=run.evaluation_episodes=1"]
# Each turn has a value of its own, or the turn before would have compiled it.
_CHANGES = {
    "the same": lambda turn: [],
    "another seed": lambda turn: [f"--seed={turn}"],
    "another budget": lambda turn: [f"--steps={1 + turn}"],
    "another learning rate": lambda turn: [f"--set=controller.learning_rate={turn}e-4"],
}


def _is_progress(line):
    return " rh-ppo: " in line or " rh-q: " in line


def _lines(track, name, task):
    work, folder = f"`train` {name} again, to the first update", track.folder()
    command = track.subgoal("train", task, *_BRIEF)
    first = run_lap(command, folder, until=_is_progress)
    for side, change in _CHANGES.items():
        turns = range(1, len(track.seeds) + 1)
        laps = [run_lap([*command, *change(turn)], folder, until=_is_progress) for turn in turns]
        line = Line(
            work,
            side,
            [lap.seconds for lap in laps],
            "s",
            cold_start=first.seconds if side == "the same" else None,
            peak_bytes=median_of(laps, "peak_bytes"),
        )
        yield line.under(3)


def second_run(track):
    return [*_lines(track, "`gridworld`", "gridworld"), *_lines(track, "DoorKey-8x8", DOORKEY)]


ROWS = {"second-run": second_run}
