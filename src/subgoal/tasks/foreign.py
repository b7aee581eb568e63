"""What to do with an environment that is written for another interface."""

import gymnasium as gym


def advice_for(env: object) -> str | None:
    if isinstance(env, tuple) and env:
        # gymnax.make gives an environment and its parameters.
        return advice_for(env[0])
    # Classes are asked, since some wrappers raise for attributes that are not set yet.
    kind, own = type(env), getattr(env, "__dict__", {})
    names = {*dir(kind), *own}
    if isinstance(env, gym.Env):
        return None
    if isinstance(env, gym.vector.VectorEnv) or "num_envs" in names:
        return (
            "It is a vector environment, and subgoal makes the copies itself. Give a function that "
            "makes a single one, and set training.envs."
        )
    if names & {"possible_agents", "agent_iter", "max_num_agents"}:
        return (
            "It has several agents, as in PettingZoo, and subgoal trains one. Write a "
            "gymnasium.Env that plays the others, or that takes all their actions as one Dict."
        )
    if names & {"step_env", "default_params"}:
        return (
            "It is written in JAX, as in gymnax. Write a subgoal.JaxEnv whose `reset`, `step` and "
            "`observe` call it."
        )
    if hasattr(env, "to_gymnasium"):
        return "It is a JaxEnv. Give the object itself as `env`, and not a function or a class."
    if any(base.__module__.startswith("gym.") for base in kind.__mro__):
        return "It is written for the old Gym. Wrap it with shimmy's GymV21CompatibilityV0."
    return None
