"""Works out what a JVM will load, checks that, and decides what fails."""
