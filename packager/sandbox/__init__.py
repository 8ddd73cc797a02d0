"""Runs load tests in a confined child process: natively, under Wine or under qemu."""
