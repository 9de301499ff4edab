"""Real servers and product processes for tests and benchmarks. Nothing here needs pytest."""
