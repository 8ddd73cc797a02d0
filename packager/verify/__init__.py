"""Checks that return findings, and runners that load for real."""
