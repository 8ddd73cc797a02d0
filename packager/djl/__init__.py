"""Everything that is particular to DJL, the Deep Java Library: its cache, its index, its jars and its JNI library."""
