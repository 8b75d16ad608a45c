"""One thing under several names: entities as records, the search, its evidence, and what is kept of it."""
