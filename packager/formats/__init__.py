"""What is stored and published: manifests, trees, compressed files and jars."""
