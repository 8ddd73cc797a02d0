"""Container images: their layers, their root file system, and the command that they start."""
