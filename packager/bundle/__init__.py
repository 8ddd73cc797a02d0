"""Collects, relocates and packs libraries, and installs the result in the output folder."""
