"""Class files, jars, class paths, the `java` command line, and what is known about popular jars."""
