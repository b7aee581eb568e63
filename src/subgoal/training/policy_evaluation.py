"""Evaluates a `Policy` one step at a time, for when the drivers cannot stand in for it."""

import math

import jax
import numpy as np

from subgoal.agents.policy import Policy, final_statistics
from subgoal.tasks.task import Task
from subgoal.training.driver import Ticker, closing
from subgoal.training.evaluation import Evaluation, summarise
from subgoal.training.keys import env_seeds
from subgoal.training.rollout import play

EPISODES = 100
"""By default. Each step is a call from Python, as with a slow environment."""


def evaluate_policy(
    policy: Policy, task: Task, episodes: int, stream: int, ticker: Ticker | None
) -> Evaluation:
    counts, successes = [], []
    with closing(task.make_env()) as env:
        for seed in env_seeds("evaluation", stream, 0, episodes):
            episode = play(policy, task, env, seed)
            counts.append(final_statistics(policy))
            successes.append(bool(episode.success))
            if ticker:
                ticker(len(episode))
            if len(episode) >= (policy.agent.cap or math.inf):
                break
    together = jax.tree.map(lambda *each: np.stack(each), *counts)
    rows = together.as_rows(np.array(successes), cost_toward_goals=1)
    return summarise(policy.agent, np.asarray(rows))
