"""Wall time to solve the corridor on ten seeds, start-up included, against RecurrentPPO.

python benchmarks/corridor_race.py [PYTHON_WITH_SB3_CONTRIB]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SEEDS, REPEATS = 10, 3
PEER = Path(__file__).parent / "peers" / "sb3_corridor.py"


def race(commands, folder):
    """The seconds until all the commands have ended, and how many seeds they solved."""
    start, environment = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": folder}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    started = [subprocess.Popen(c, cwd=folder, env=environment, **pipes) for c in commands]
    seeds = [seed for process in started for seed in json.loads(process.communicate()[0])["seeds"]]
    return time.perf_counter() - start, sum(seed["return"] == 1 for seed in seeds)


def main(peer_python=sys.executable):
    ours = [[sys.executable, "-m", "subgoal", "train", "corridor", f"--seeds={SEEDS}", "--json"]]
    cores = min(os.cpu_count(), SEEDS)

    def peer(processes):
        shares = (range(first, SEEDS, processes) for first in range(processes))
        return [[peer_python, PEER, *map(str, share)] for share in shares]

    runners = {
        "subgoal, run again": ours,
        "RecurrentPPO, seeds one after another": peer(1),
        f"RecurrentPPO, seeds over {cores} processes": peer(cores),
    }
    with tempfile.TemporaryDirectory() as folder:
        laps = {"subgoal, first run": [race(ours, folder)]} | {name: [] for name in runners}
        for _ in range(REPEATS):
            for name, commands in runners.items():
                laps[name].append(race(commands, folder))
    seconds = {name: statistics.median(lap[0] for lap in laps[name]) for name in laps}
    for name, taken in seconds.items():
        ratio = taken / seconds["subgoal, run again"]
        print(f"{name:42} {taken:6.1f} s {ratio:5.1f}x   {laps[name][-1][1]}/{SEEDS} solved")


if __name__ == "__main__":
    main(*sys.argv[1:])
