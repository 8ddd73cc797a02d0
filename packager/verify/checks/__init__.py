"""Static checks. Each returns findings."""
