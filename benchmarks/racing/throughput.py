"""The rows that measure a rate once start-up is over."""

from dataclasses import replace

from racing.job import Job
from racing.laps import ROOT, LapError, run_lap
from racing.table import Line
from racing.track import DOORKEY, EXAMPLES

_RESETS = f"{ROOT}/benchmarks/racing/costly_reset.py"
_PIXELS = {"task.observation": "pixels"}
# What `sb3_settings.py` gives RecurrentPPO for pixels.
_AS_THE_PEER = {
    "training.envs": 64,
    "training.period": 32,
    "controller.sees": ["observation"],
    "controller.convolutions": [[16, 4, 4], [32, 3, 2], [32, 3, 2]],
    "controller.layers": [64],
    "controller.normalise": False,
    "controller.memory": "lstm",
    "controller.memory_size": 64,
    "controller.bypass": False,
    "controller.head_layers": [64],
    "controller.trace_length": 32,
    "controller.epochs": 1,
    "controller.minibatches": 4,
}
_ONE_UPDATE_PER_STEP = {
    "training.envs": 1,
    "training.period": 1,
    "controller.batch": 32,
    "controller.trace_length": 8,
    "controller.replay": 20_000,
    "controller.replay_start": 16,
}


def _rates(track, work, sides, least=None, unit="steps/s"):
    """`sides` maps a name to its job, Python and module, with ours first."""
    lines = []
    for side, (job, python, module) in sides.items():
        # The seeds share a cache, because compiling is no part of a rate.
        folder = track.folder()
        commands = [turn.command(python, module) for turn in track.turns(job)]
        laps = track.side_by_side(lambda command, at=folder: run_lap(command, at), commands)
        if not all(lap.rate for lap in laps):
            raise LapError(f"{side} reported too seldom to give a rate. Raise the row's budget.")
        line = Line(work, side, [lap.rate for lap in laps], unit).with_costs(laps)
        lines.append(replace(line, steps=None, rate=None))
    ours, peer = lines
    return [ours, peer.with_ratio(ours, peer, least)]


def _ours(track, job):
    return job, track.python("subgoal"), "racing.our_training"


def host_driver(track):
    steps = track.size(60_000, 20_000)
    bare = Job("minigrid:MiniGrid-DoorKey-8x8-v0", steps)
    sides = {
        "subgoal": _ours(track, Job(DOORKEY, steps)),
        "bare environments": (bare, track.python("subgoal"), "peers.bare_envs"),
    }
    return _rates(track, "Host driver on DoorKey-8x8", sides, least=0.5)


def pixels(track):
    steps = track.size(65_536, 16_384)
    ours = Job("gridworld", steps, agent="r-ppo", settings=_PIXELS | _AS_THE_PEER)
    sides = {
        "subgoal": _ours(track, ours),
        "RecurrentPPO": (Job("pixels", steps), track.python("sb3"), "peers.sb3_ppo"),
    }
    return _rates(track, "Pixel training", sides, least=2)


def resets(track):
    job = Job("", track.size(400_000, 40_000), agent="ppo")
    tasks = {"the work of 20 steps": "costly", "free": "free"}
    sides = {
        side: _ours(track, replace(job, task=f"{_RESETS}:{name}")) for side, name in tasks.items()
    }
    return _rates(track, "Episodes of 200 steps, by the cost of a reset", sides, least=0.7)


def pixel_update(track):
    """Ours is timed inside real training, so it also pays for a move, acting and storing."""
    job = Job("gridworld", track.size(120, 50), agent="drqn")
    sides = {
        "subgoal": _ours(track, replace(job, settings=_PIXELS | _ONE_UPDATE_PER_STEP)),
        "PyTorch": (job, track.python("sb3"), "peers.torch_pixel_update"),
    }
    return _rates(track, "The thesis's pixel update", sides, unit="updates/s")


def act(track):
    job = Job(f"{EXAMPLES}/two_doors.py:task", track.size(5000, 100))
    job = replace(job, seed=track.seeds[0], seeds=len(track.seeds))
    lap = run_lap(job.command(track.python("subgoal"), "racing.our_acting"), track.folder())
    samples = [report["seconds"] * 1e6 for report in lap.reports]
    return [Line("`Policy.act`", "two levels, a vector", samples, "µs").under(100)]


ROWS = {
    "host-driver": host_driver,
    "resets": resets,
    "pixels": pixels,
    "pixel-update": pixel_update,
    "act": act,
}
