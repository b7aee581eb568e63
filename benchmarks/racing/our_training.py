"""Carries out a job with `subgoal.train`."""

import tempfile

import subgoal
from racing.job import given_job, report_progress


def main(job):
    def note(status):
        score = None
        if greedy := status.evaluation:
            if greedy.evaluated != job.episodes:
                raise SystemExit(f"Ours plays {greedy.evaluated} episodes, not {job.episodes}.")
            score = greedy.success if job.metric == "success" else greedy.mean_return
        return report_progress(job, status.seed, status.steps, score)

    evaluations = job.spacing and job.budget // job.spacing
    with tempfile.TemporaryDirectory(dir=".") as folder:
        subgoal.train(
            job.task,
            job.agent,
            seed=job.seed,
            seeds=job.seeds,
            settings={"run.evaluations": evaluations, "run.evaluation_episodes": 1} | job.settings,
            out=folder,
            callback=note,
            progress=False,
            **{job.unit: job.budget},
        )


if __name__ == "__main__":
    main(given_job())
