"""Steps a Gymnasium environment at random, with no agent, in one process for each core."""

import multiprocessing
import os

import gymnasium as gym
import numpy as np
from racing.job import given_job, report_progress

REPORTS = 20


def play(job, seed, steps):
    env = gym.make(job.task, disable_env_checker=True)
    env.reset(seed=seed)
    actions = np.random.default_rng(seed).integers(env.action_space.n, size=steps).tolist()
    for step, action in enumerate(actions, start=1):
        if any(env.step(action)[2:4]):
            env.reset()
        if step % (steps // REPORTS) == 0:
            report_progress(job, seed, step)


def main(job):
    cores = len(os.sched_getaffinity(0))
    shares = [(job, job.seed * cores + core, job.budget // cores) for core in range(cores)]
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        pool.starmap(play, shares, chunksize=1)


if __name__ == "__main__":
    main(given_job())
