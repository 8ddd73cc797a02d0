"""Reads folders and archives as one kind of file tree, and writes files without losing any."""
