"""What the stored runs were trained on, and how. Editing this makes them another task's runs."""

import gymnasium as gym
import numpy as np

import subgoal


class Workshop(gym.Env):
    """Every kind of observation, an action with an open bound, and a named reward."""

    observation_space = gym.spaces.Dict(
        camera=gym.spaces.Box(0, 255, (16, 16), np.uint8),
        gauges=gym.spaces.Box(-np.inf, np.inf, (2,), np.float64),
        grid=gym.spaces.Box(0, 255, (2, 2), np.uint8),
        shelf=gym.spaces.Tuple([gym.spaces.Discrete(3, start=1), gym.spaces.MultiBinary(2)]),
        note=gym.spaces.Text(5),
    )
    action_space = gym.spaces.Box(np.float32([-1, 0]), np.float32([1, np.inf]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1)
        return self.observe(), {"rewards": {"effort": 0.0}}

    def step(self, action):
        self.position += float(action[0])
        done, effort = self.position > 2, {"effort": float(action[1])}
        return self.observe(), done - 0.1, done, False, {"rewards": effort}

    def observe(self):
        noise = self.np_random
        return {
            "camera": noise.integers(256, size=(16, 16), dtype=np.uint8),
            "gauges": np.array([self.position, noise.normal(500, 10)]),
            "grid": noise.integers(5, size=(2, 2), dtype=np.uint8),
            "shelf": (int(noise.integers(1, 4)), noise.integers(2, size=2, dtype=np.int8)),
            "note": "hello",
        }


workshop = subgoal.Task(
    env=lambda: gym.wrappers.TimeLimit(Workshop(), 12),
    goals=[subgoal.Goal("halfway", lambda seen, _: seen["gauges"][0] > 1)],
    success=lambda seen, _: seen["gauges"][0] > 2,
)
taxi = subgoal.Task("Taxi-v4", action_mask="action_mask")
lake = subgoal.Task(
    "FrozenLake-v1",
    goals=[subgoal.Goal("second row", lambda cell, _: cell == 4)],
    place=lambda cell, _: int(cell),
)


def _small(*levels, **more):
    sizes = {"layers": [4], "memory_size": 4, "head_layers": []} | more
    return {f"{level}.{key}": value for level in levels for key, value in sizes.items()}


_BOTH = ("controller", "meta")
_REPLAY = {"replay": 64, "replay_start": 16, "batch": 2}
_FEW = {"training.envs": 2, "training.period": 8}
QUICK = {"run.evaluations": 2, "run.evaluation_episodes": 8}

RUNS = {
    "default": {"task": "corridor", "episodes": 100},
    "reinforce": {
        "task": "corridor",
        "agent": "rh-reinforce",
        "seeds": 2,
        "steps": 300,
        "settings": _small(*_BOTH) | {"controller.kind": "learned"},
    },
    "q": {
        "task": "gridworld",
        "agent": "hdrqn-v2",
        "steps": 400,
        "settings": _small(*_BOTH, **_REPLAY) | _FEW | {"task.view": 3},
    },
    "three-levels": {
        "task": "crafting",
        "steps": 1500,
        "settings": _small(*_BOTH) | {"training.envs": 4, "training.period": 8},
    },
    "host": {
        "task": f"{__file__}:workshop",
        "steps": 400,
        "settings": _small(*_BOTH, convolutions=[[2, 4, 4]], trace_length=4)
        | _FEW
        | {"goals.bonus": 0.0},
    },
    "host-q": {
        "task": f"{__file__}:taxi",
        "agent": "dqn",
        "steps": 500,
        "settings": _small("controller", layers=[2], frames=2, **_REPLAY) | _FEW,
    },
    "restarts": {
        "task": f"{__file__}:lake",
        "steps": 400,
        "settings": _small(*_BOTH, highlights=4, trace_length=4) | {"training.envs": 4},
    },
}
STUDY = {
    "title": "A stored study",
    "tasks": [workshop],
    "agents": ["ppo", "r-ppo"],
    "seeds": 2,
    "steps": 200,
    "settings": _small("controller", convolutions=[[2, 4, 4]], trace_length=4) | _FEW | QUICK,
    "claims": [{"claim": "Memory helps", "of": {"agent": "r-ppo"}, "than": {"agent": "ppo"}}],
}


def train(name, out, times=1):
    """The command that made the run, with a multiple of its budget."""
    case = RUNS[name]
    budget = {unit: times * case[unit] for unit in ("steps", "episodes") if unit in case}
    settings = QUICK | case.get("settings", {})
    return subgoal.train(**case | budget | {"settings": settings}, out=out, progress=False)


def greedy_actions(run):
    """For each seed, the goals and actions of three episodes."""
    return [
        [[step.goal, np.asarray(step.action).tolist()] for step in run.rollout(seed, env_seed=n)][
            :30
        ]
        for seed in run.seeds
        for n in range(3)
    ]
