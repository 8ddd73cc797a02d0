"""Turns whatever the user has into folders of libraries to judge."""
