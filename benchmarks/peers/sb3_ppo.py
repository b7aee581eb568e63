"""Carries out a job with sb3-contrib's RecurrentPPO."""

import dataclasses
import functools
import multiprocessing
import os
from pathlib import Path

import numpy as np
import torch
from racing.job import given_job, report_progress
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

from peers import gymnasium_tasks, numpy_tasks
from peers.sb3_envs import Shaped
from peers.sb3_networks import Convolutions, Dense
from peers.sb3_settings import TUNED

BUILT_IN = {
    "corridor": numpy_tasks.Corridor,
    "landmark-grid": numpy_tasks.LandmarkGrid,
    "gridworld": numpy_tasks.Gridworld,
    "pixels": numpy_tasks.PixelGridworld,
}
EVALUATION_SEEDS = 1_000_000


def make_batch(task, count, seed):
    if task in BUILT_IN:
        return BUILT_IN[task](count, seed)
    taxi = "taxi" in Path(task).name
    encode = gymnasium_tasks.encode_taxi if taxi else gymnasium_tasks.encode_minigrid
    return gymnasium_tasks.Example(task, encode, count, seed)


def make_model(task, settings, seed):
    network = {
        "lstm_hidden_size": settings.memory,
        "shared_lstm": settings.shared_memory,
        "enable_critic_lstm": not settings.shared_memory,
        "net_arch": list(settings.head_layers),
        "activation_fn": torch.nn.ReLU,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        "features_extractor_class": Convolutions if task == "pixels" else Dense,
        "features_extractor_kwargs": {"width": settings.dense},
    }
    env = Shaped(make_batch(task, settings.envs, seed), settings)
    model = RecurrentPPO(
        "MlpLstmPolicy",
        VecNormalize(env, norm_reward=False, epsilon=0.01) if settings.standardise else env,
        n_steps=settings.period,
        batch_size=settings.batch,
        n_epochs=settings.epochs,
        gamma=settings.gamma,
        gae_lambda=settings.trace_decay,
        learning_rate=settings.learning_rate,
        ent_coef=settings.entropy,
        normalize_advantage=settings.normalise_advantages,
        policy_kwargs=network,
        seed=seed,
        device="cpu",
    )
    with torch.no_grad():
        model.policy.value_net.weight *= settings.value_gain
        for lstm in filter(None, (model.policy.lstm_actor, model.policy.lstm_critic)):
            forget_gates = lstm.bias_ih_l0.chunk(4)[1]
            forget_gates += torch.linspace(0, settings.keep_bias, settings.memory)
    model.set_logger(Logger(None, []))
    return model


def greedy_score(model, env, metric):
    """The mean over one episode in each environment."""
    scores, playing = np.zeros(env.num_envs), np.ones(env.num_envs, bool)
    seen, memory, scaler = env.reset(), None, model.get_vec_normalize_env()
    while playing.any():
        seen = scaler.normalize_obs(seen) if scaler else seen
        actions, memory = model.predict(seen, memory, deterministic=True)
        rewards, terminated, truncated = env.move(np.where(playing, actions, -1))
        scores += playing * (env.batch.success if metric == "success" else rewards)
        playing &= ~(terminated | truncated)
        seen = env.observe()
    return scores.mean()


def train(job, seed):
    settings = dataclasses.replace(TUNED[Path(job.task).name], **job.settings)
    torch.backends.mkldnn.enabled = settings.onednn
    model = make_model(job.task, settings, seed)
    trial = job.spacing and Shaped(
        make_batch(job.task, job.episodes, EVALUATION_SEEDS + seed), settings
    )
    evaluations = 0
    while model.num_timesteps < job.budget:
        model.learn(settings.envs * settings.period, reset_num_timesteps=False)
        score = None
        if trial and model.num_timesteps // job.spacing > evaluations:
            evaluations = model.num_timesteps // job.spacing
            score = greedy_score(model, trial, job.metric)
        if report_progress(job, seed, model.num_timesteps, score):
            break


def main(job):
    cores = len(os.sched_getaffinity(0))
    torch.distributions.Distribution.set_default_validate_args(False)
    # Only convolutions are large enough to gain from threads.
    torch.set_num_threads(cores if job.task == "pixels" else 1)
    if job.seeds == 1:
        train(job, job.seed)
        return
    # Forking shares one import of PyTorch among the processes.
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        seeds = range(job.seed, job.seed + job.seeds)
        pool.map(functools.partial(train, job), seeds, chunksize=1)


if __name__ == "__main__":
    main(given_job())
