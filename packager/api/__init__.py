"""Reads a library's C headers for each platform, and writes one Java API that is right on all of them."""
