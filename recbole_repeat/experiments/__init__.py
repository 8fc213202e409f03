"""Many runs at once: benchmarks with their reports, and searches for settings."""
