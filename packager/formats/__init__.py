"""What is stored and published: manifests, release directories, compressed files and jars."""
