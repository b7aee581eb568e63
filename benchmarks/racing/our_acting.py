"""Times `Policy.act` on a briefly trained default agent, and reports the mean of each seed."""

import time

import subgoal
from racing.job import given_job, report

UNTIMED = 100


def seconds_per_act(policy, env, calls):
    seconds, over = [], True
    for _ in range(UNTIMED + calls):
        if over:
            observation, info = env.reset()
            policy.reset()
        began = time.perf_counter()
        action = policy.act(observation, info)
        seconds.append(time.perf_counter() - began)
        observation, _, terminated, truncated, info = env.step(action)
        over = terminated or truncated
    return sum(seconds[UNTIMED:]) / calls


def main(job):
    brief = {"run.evaluations": 0, "run.evaluation_episodes": 1}
    run = subgoal.train(
        job.task, steps=1000, seed=job.seed, seeds=job.seeds, settings=brief, progress=False
    )
    for seed in run.seeds:
        report(seconds=seconds_per_act(run.policy(seed), run.task.make_env(), job.budget))


if __name__ == "__main__":
    main(given_job())
