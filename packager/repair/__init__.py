"""`slim` and `extract`, which fix what `verify-load` finds in an application."""
