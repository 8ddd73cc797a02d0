"""A typed request and a function for each command. These are the public API."""
