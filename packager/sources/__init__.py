"""Pinned downloads, archives and folders."""
