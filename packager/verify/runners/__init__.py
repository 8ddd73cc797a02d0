"""Real loads, in a child process."""
