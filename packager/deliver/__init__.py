"""Gets bundles to a bucket, to a cache and into a JVM."""
