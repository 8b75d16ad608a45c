"""One module for each use case. A service owns its transactions."""
