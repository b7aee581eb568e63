"""Plots, pages and animations."""
