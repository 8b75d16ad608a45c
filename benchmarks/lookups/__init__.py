"""Look-ups: the sets, the benchmark, and the training of their weights."""
