"""Turns a load plan into commands for a runner, and the runner's events into findings."""
