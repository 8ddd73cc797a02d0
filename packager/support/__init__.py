"""Plumbing: disk, network, threads and the tool's own cache."""
