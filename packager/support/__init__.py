"""Threads, text for a terminal, and the order of versions."""
