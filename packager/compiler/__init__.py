"""Compiles C and C++ for every platform, with one pinned cross compiler."""
