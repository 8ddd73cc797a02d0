"""Operating systems, C libraries, CPUs, and the named systems that libraries run on."""
