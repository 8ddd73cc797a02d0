"""Runs `packager` from the checkout, setting it up first if need be."""

import sys

from environment import hand_over, prepare

if __name__ == "__main__":
    hand_over(prepare(), "-m", "packager", *sys.argv[1:])
