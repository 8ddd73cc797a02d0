"""Results for people and for programs. Each format has one file."""
