"""Reads the data in `platforms/`, and users' recipes."""
