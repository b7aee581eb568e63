"""Tasks and goals, how their spaces are read, and the built-in tasks."""
