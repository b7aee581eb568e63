"""Tries a task before training, and names what is wrong with it."""
