"""Carries out a job with `subgoal.train`."""

import tempfile

import subgoal
from racing.job import given_job, report_progress


def main(job):
    def note(status):
        score = None
        if greedy := status.evaluation:
            score = greedy.success if job.metric == "success" else greedy.mean_return
        return report_progress(job, status.seed, status.steps, score)

    evaluations = job.spacing and job.budget // job.spacing
    run = {"evaluations": evaluations, "interim_episodes": job.episodes, "evaluation_episodes": 1}
    with tempfile.TemporaryDirectory(dir=".") as folder:
        subgoal.train(
            job.task,
            job.agent,
            seed=job.seed,
            seeds=job.seeds,
            settings={"run": run} | job.settings,
            out=folder,
            callback=note,
            progress=False,
            **{job.unit: job.budget},
        )


if __name__ == "__main__":
    main(given_job())
