"""What the rows share: the cores, the Pythons, scratch folders and the user's choices."""

import os
import queue
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from racing.laps import ROOT, run_lap
from racing.pythons import python_for

EXAMPLES = ROOT / "examples"
DOORKEY = f"{EXAMPLES}/doorkey.py:task"

_WARM_UPS = {
    "sb3": ["-c", "import peers.sb3_ppo, torch._dynamo, minigrid"],
    "memorax": ["-c", "import peers.memorax_ppo"],
    "subgoal": ["-m", "racing.warm_up"],
}


@dataclass
class Track:
    scratch: Path
    seeds: range
    cores_each: int
    """For a contestant that trains one seed."""
    quick: bool
    patient: bool
    """Let the peers run on after the target is decided."""
    given_pythons: dict[str, Path | None]
    _ready: dict[str, Path] = field(default_factory=dict)

    def python(self, side):
        """Its first use is not timed, so that none pays for bytecode or for reading the disk."""
        if side not in self._ready:
            python = self.given_pythons[side] or python_for(side)
            run_lap([python, *_WARM_UPS[side]], self.folder())
            if side == "sb3":
                run_lap([self.python("subgoal"), "-m", "peers.check_numpy_tasks"], self.folder())
            self._ready[side] = python
        return self._ready[side]

    def ours(self, job):
        return job.command(self.python("subgoal"), "racing.our_training")

    def subgoal(self, *arguments):
        return [self.python("subgoal"), "-m", "subgoal", *arguments]

    def folder(self):
        """A new one, and with it an empty compilation cache."""
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def turns(self, job):
        """The job once for each seed; or once, if it trains many."""
        seeds = self.seeds if job.seeds == 1 else self.seeds[:1]
        return [replace(job, seed=seed) for seed in seeds]

    def size(self, full, quick):
        return quick if self.quick else full

    def side_by_side(self, work, items, whole_machine=False):
        """`work` on each item, as many at once as can have cores of their own."""
        cores = sorted(os.sched_getaffinity(0))
        each = len(cores) if whole_machine else min(self.cores_each, len(cores))
        free = queue.SimpleQueue()
        for first in range(0, len(cores) - each + 1, each):
            free.put(cores[first : first + each])

        def take_cores():
            # This pins the calling thread alone, and the processes that it starts.
            os.sched_setaffinity(0, free.get())

        with ThreadPoolExecutor(free.qsize(), initializer=take_cores) as pool:
            return list(pool.map(work, items))
