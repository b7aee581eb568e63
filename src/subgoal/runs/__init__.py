"""The run folder; training into one and loading from one."""
