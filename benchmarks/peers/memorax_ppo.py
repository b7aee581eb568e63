"""Carries out a job with memorax's recurrent PPO, on one of our compiled environments."""

import functools
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from gymnax.environments.spaces import Discrete
from memorax.algorithms import PPO, PPOConfig
from memorax.networks import MLP, RNN, FeatureExtractor, Network, heads
from racing.job import given_job, report_progress

import subgoal
from subgoal.compiling import jit


@dataclass(frozen=True)
class Settings:
    """Tuned for gridworld. docs/speed.md lists what else was tried."""

    envs: int = 64
    period: int = 32
    minibatches: int = 4
    epochs: int = 1
    gamma: float = 0.97
    trace_decay: float = 0.8
    learning_rate: float = 0.005
    entropy: float = 0.01
    width: int = 64
    bonus: float = 0.0
    cost_weight: float = 0.3


class Episode(NamedTuple):
    state: Any
    moves: jax.Array
    met: jax.Array


class Shaped:
    """gymnax's interface, with the inputs and the bonus that `sb3_envs.py` gives."""

    def __init__(self, task, settings):
        self.task, self.rules, self.settings = task, task.env, settings
        self.actions = int(self.rules.action_space.n)

    def action_space(self, _):
        return Discrete(self.actions)

    def reset(self, key, _):
        state, met = self.rules.reset(key), jnp.zeros(len(self.task.goals), bool)
        return self._observe(state, -1, met), Episode(state, jnp.int32(0), met)

    def step(self, key, episode, action, _):
        step_key, reset_key = jax.random.split(key)
        state, reward, terminated = self.rules.step(episode.state, action, step_key)
        seen, info = self.rules.observe(state), self.rules.facts(state)
        reached = jnp.array([goal.reached(seen, info) for goal in self.task.goals])
        reward *= jnp.where(reward < 0, self.settings.cost_weight, 1)
        reward += self.settings.bonus * jnp.sum(reached & ~episode.met)
        episode = Episode(state, episode.moves + 1, episode.met | reached)
        over = terminated | (episode.moves >= self.rules.max_steps)
        seen, episode = jax.tree.map(
            functools.partial(jnp.where, over),
            self.reset(reset_key, None),
            (self._observe(state, action, reached), episode),
        )
        return seen, episode, reward.astype(jnp.float32), over, {"success": info["success"]}

    def _observe(self, state, action, reached):
        last = jax.nn.one_hot(action, self.actions)
        return jnp.concatenate([self.rules.observe(state).ravel(), last, reached])


def make_agent(job, settings):
    env = Shaped(subgoal.find_task(job.task), settings)
    config = PPOConfig(
        name="PPO",
        num_envs=settings.envs,
        num_eval_envs=job.episodes,
        num_steps=settings.period,
        gamma=settings.gamma,
        gae_lambda=settings.trace_decay,
        num_minibatches=settings.minibatches,
        update_epochs=settings.epochs,
        normalize_advantage=True,
        clip_coef=0.2,
        clip_vloss=False,
        ent_coef=settings.entropy,
        vf_coef=0.5,
    )

    def network(head):
        encoder = FeatureExtractor(MLP(settings.width, normalizer=nn.LayerNorm))
        return Network(encoder, RNN(nn.GRUCell(settings.width)), head)

    actor, critic = network(heads.Categorical(env.actions)), network(heads.VNetwork())
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(settings.learning_rate))
    return PPO(config, env, None, actor, critic, optimiser, optimiser)


def main(job):
    jax.config.update("jax_compilation_cache_dir", f"{os.environ['XDG_CACHE_HOME']}/memorax")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    agent = make_agent(job, Settings(**job.settings))

    # It gets the options that make our own programs compile sooner.
    @jit
    def train(key, state):
        return agent.train(key, state, job.spacing)[:2]

    @jit
    def greedy_success(key, state):
        _, steps = agent.evaluate(key, state, agent.env.rules.max_steps)
        first_end = steps.done.argmax(axis=0, keepdims=True)
        return jnp.take_along_axis(steps.info["success"], first_end, axis=0).mean()

    key, state = jit(agent.init)(jax.random.key(job.seed))
    # A weak type, here or in the reward, would compile the training twice.
    state = state.replace(step=np.int32(0))
    for _ in range(job.budget // job.spacing):
        key, state = train(key, state)
        report_progress(job, job.seed, state.step)
        if report_progress(job, job.seed, state.step, greedy_success(key, state)):
            break


if __name__ == "__main__":
    main(given_job())
