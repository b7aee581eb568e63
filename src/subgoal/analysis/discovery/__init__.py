"""Proposes goals for a task that has none."""
