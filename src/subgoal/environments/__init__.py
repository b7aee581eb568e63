"""Batches of environments. Both kinds keep to `agents.timestep.BatchedEnv`."""
