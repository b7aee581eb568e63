"""One update of the thesis's pixel network against PyTorch's, and the memory of a full replay.

python benchmarks/pixel_update.py [PYTHON_WITH_TORCH]

Ours is timed inside real training, so it also pays for an environment step, acting and storing.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import subgoal

PEER = Path(__file__).parent / "peers" / "torch_pixel_update.py"
PIXELS = {"task.observation": "pixels", "run.evaluations": 0, "run.evaluation_episodes": 1}
ONE_UPDATE_PER_STEP = {
    "training.envs": 1,
    "training.period": 1,
    "controller.batch": 32,
    "controller.trace_length": 8,
    "controller.replay": 20_000,
    "controller.replay_start": 16,
}


def seconds_per_update(folder):
    settings = PIXELS | ONE_UPDATE_PER_STEP | {"run.checkpoint_seconds": 1e9}
    run = subgoal.train(
        "gridworld", "drqn", steps=400, settings=settings, out=folder, progress=False
    )
    timing = run.timing()
    return np.median((np.diff(timing["seconds"]) / np.diff(timing["steps"]))[10:])


def peak_gigabytes(folder):
    """Of a two-level run that fills its replay of 100,000 steps, saves, and then resumes."""
    changes = [f"--set={key}={value}" for key, value in (PIXELS | {"training.period": 32}).items()]
    for steps in (110_000, 115_000):
        train = ["train", "gridworld", "--agent=hdrqn-v1", f"--steps={steps}", f"--out={folder}"]
        subprocess.run(
            [sys.executable, "-m", "subgoal", *train, *changes], check=True, capture_output=True
        )
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9


def main(peer_python=sys.executable):
    with tempfile.TemporaryDirectory() as folder:
        print(f"peak memory  {peak_gigabytes(f'{folder}/memory'):.2f} GB")
        ours = seconds_per_update(f"{folder}/speed")
    theirs = float(subprocess.check_output([peer_python, PEER]))
    print(f"subgoal      {ours * 1000:.1f} ms\nPyTorch      {theirs * 1000:.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
