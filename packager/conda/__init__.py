"""Turns the names of conda-forge's packages into their files: the solver, the lock file, and the unpacked result."""
